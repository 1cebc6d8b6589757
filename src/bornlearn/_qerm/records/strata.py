"""Risks from records, state by state.

The proof is in docs/appendix/record-proofs.md.

A label's states weigh equally, so it does not matter how the shots were shared among them.
"""

from math import log
from typing import NamedTuple

import numpy as np

from bornlearn._arrays import Floats, Integers
from bornlearn._qerm.counts import Counts
from bornlearn._qerm.proofs.bounds import Interval, chernoff_interval, hoeffding_radius
from bornlearn._qerm.proofs.new_states import NewStates, new_state_risk
from bornlearn._qerm.records.records import Records

PRIORS_SHARE = 0.1
"""Of delta, where the labels' shares stand in for priors that labels may have been drawn from."""


class Spread(NamedTuple):
    """How observations are shared among a label's states. All have shape (options, labels).

    Of the states with n > 0 observations: their number, Σ n, Σ 1/n and the least n.
    """

    states: Floats
    shots: Floats
    inverse: Floats
    fewest: Floats

    @classmethod
    def empty(cls, n_options: int, n_labels: int) -> "Spread":
        """Nothing observed."""
        states, shots, inverse = np.zeros((3, n_options, n_labels))
        return cls(states, shots, inverse, np.full_like(states, np.inf))

    @classmethod
    def of(cls, records: Records, by_state: Floats | Integers) -> "Spread":
        """One option, from each state's observations."""
        seen, size = by_state > 0, len(records.labels)
        labels, n = records.state_labels[seen], by_state[seen].astype(np.float64)
        fewest = np.full(size, np.inf)
        np.minimum.at(fewest, labels, n)
        sums = (np.bincount(labels, each, size).astype(float) for each in (None, n, 1 / n))
        return cls(*(each[None] for each in (*sums, fewest)))

    def take(self, options: Integers | list[int]) -> "Spread":
        """Some of the options."""
        return Spread(*(each[options] for each in self))

    def put(self, options: Integers | int, other: "Spread") -> None:
        """Give some of the options the spread of one."""
        for ours, theirs in zip(self, other, strict=True):
            ours[options] = theirs[0]


def shots_by_state(records: Records, states: Integers | None, counts: Integers | Floats) -> Floats:
    """Counts added up for each of `Records.states`."""
    assert states is not None
    return np.bincount(states, counts, len(records.states)).astype(np.float64)


def means_by_state(counts: Counts, features: np.ndarray) -> tuple[Integers, Floats]:
    """The states that have shots, and on each the mean of each column of the rows' ``features``."""
    assert counts.states is not None
    shots = np.bincount(counts.states, counts.counts)
    states = np.flatnonzero(shots)
    sums = [np.bincount(counts.states, counts.counts * column)[states] for column in features.T]
    return states, np.transpose(sums) / shots[states, None]


class RiskBounds:
    """Bounds on the risks of some options, on the recorded states.

    ``losses[k, y]`` is the sum of option k's mean losses over those states of label y that it was
    observed on. Each other state may have any loss. ``delta`` is what is left for the bounds once
    the priors have had their share, and ``slack`` widens them all.
    """

    def __init__(
        self,
        records: Records,
        loss: Floats,
        spread: Spread,
        losses: Floats,
        delta: float,
        slack: float = 0.0,
    ) -> None:
        self._priors, self._spread, self._losses = records.priors, spread, losses
        self._slack, self._ranges = slack, np.ptp(loss, axis=1)
        self._weights = records.weight_of_a_state
        self._observed = losses @ self._weights
        self._missing = (records.states_by_label - spread.states) * self._weights
        self._least, self._most = (self._missing @ end for end in (loss.min(1), loss.max(1)))
        self.delta, self.priors_delta, self._shift = delta, 0.0, 0.0
        if not (records.priors_stated or records.named):
            self.priors_delta = PRIORS_SHARE * delta
            self.delta -= self.priors_delta
            subsets = len(records.labels) * log(2)
            self._shift = hoeffding_radius(records.copies, subsets - log(self.priors_delta))

    @property
    def estimates(self) -> Floats:
        """A label's states that were not observed are taken to be like those that were."""
        return np.asarray(self._losses / self._spread.states.clip(1) @ self._priors)

    def radii(self, confidence: float) -> Floats:
        """Hoeffding's, for one tail of the observed states' part."""
        variance = self._spread.inverse @ (self._weights * self._ranges) ** 2
        return np.asarray(np.sqrt(variance * confidence / 2))

    def doubts(self, confidence: float) -> Floats:
        """What to add to estimates before comparing them. It steers a choice, and bounds nothing.

        It charges for the states not observed only as much as if chance had picked them.
        """
        sampling = np.sqrt(confidence / (2 * self._spread.states.clip(1))).clip(max=1)
        return np.asarray(self.radii(confidence) + (self._missing * sampling) @ self._ranges)

    def lowers(self, confidence: float) -> Floats:
        """For each option a lower bound, which fails with probability e^−confidence."""
        return self._widened(self._observed - self.radii(confidence) + self._least, -1)

    def interval(self, option: int, confidence: float) -> Interval:
        """Both tails, each at ``confidence``, by the better of two bounds on one moment."""
        spread, mean = self._spread.take([option]), self._observed[option]
        radius = self.radii(confidence)[option]
        weight, heaviest = spread.states[0] @ self._weights, (self._weights / spread.fewest).max()
        if not weight:
            return 0.0, 1.0
        low, high = chernoff_interval(weight / heaviest, mean / heaviest, confidence)
        low = max(mean - radius, weight * low) + self._least[option]
        high = min(mean + radius, weight * high) + self._most[option]
        return float(self._widened(low, -1)), float(self._widened(high, 1))

    def _widened(self, bounds: Floats, sign: int) -> Floats:
        """Other priors move a risk by their distance times the largest risk of one label."""
        bounds = np.clip(bounds + sign * self._slack, 0, 1)
        if self._shift:
            bounds = bounds + sign * self._shift * np.minimum(bounds / self._priors.min(), 1)
        return np.clip(bounds, 0, 1)


def new_states_of(
    records: Records, states: Integers, means: Floats, delta: float, log_size: float = 0.0
) -> NewStates:
    """The risk on new states, from the mean losses of some; see `new_state_risk`."""
    labels, priors = records.state_labels[states], records.priors
    if len({records.given_names[state] for state in states.tolist()}) == len(states):
        return new_state_risk(means, labels, priors, delta, log_size)
    # States of one name, such as those of one job, need not be independent. So labels stand apart.
    parts = []
    for label in np.flatnonzero(priors):
        own = means[labels == label]
        share = delta / np.count_nonzero(priors)
        parts.append(new_state_risk(own, np.zeros(len(own), np.int64), np.ones(1), share, log_size))
    weights, risks = priors[priors > 0], [part.risk for part in parts]
    low, high = (weights @ [part.interval for part in parts]).clip(0, 1).tolist()
    return NewStates(None if None in risks else float(weights @ np.array(risks)), (low, high))
