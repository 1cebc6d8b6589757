"""The majority vote. Ties go to the nearest tied neighbour, so the names of classes never count."""

import numpy as np


def vote(labels: np.ndarray) -> np.ndarray:
    """The winner of each row of integer ``labels``, of shape (queries, K) and nearest first."""
    queries = np.arange(len(labels))
    ballots = labels + queries[:, None] * (labels.max() + 1)
    _, which, counts = np.unique(ballots.ravel(), return_inverse=True, return_counts=True)
    return labels[queries, counts[which].reshape(labels.shape).argmax(axis=1)]


def vote_shares(labels: np.ndarray, n_classes: int) -> np.ndarray:
    """Each class's share of each row of ``labels``, with the winner of `vote` the largest."""
    queries = np.arange(len(labels))
    shares = np.zeros((len(labels), n_classes))
    np.add.at(shares, (queries[:, None], labels), 1)
    shares /= labels.shape[1]
    winners = vote(labels)
    # One unit in the last place makes argmax break ties as the vote does.
    outvoted = np.flatnonzero(shares.argmax(axis=1) != winners)
    shares[outvoted, winners[outvoted]] = np.nextafter(shares[outvoted, winners[outvoted]], 1)
    return shares
