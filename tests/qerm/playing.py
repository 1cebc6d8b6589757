"""A strategy played against a simulated source, without the loop around it."""

import numpy as np

from bornlearn._qerm.loop.planning import pose_problem
from bornlearn._qerm.loop.rounds import ClosedRound
from bornlearn._qerm.preparations import Quota
from tests.reference.certificates import pauli_losses


def problem_for(candidates, source, *, known_priors=True, **options):
    defaults = {"loss": None, "max_copies": None, "qubit_wise": True, "noisy": False}
    problem = pose_problem(candidates, source.labels, **defaults | options)
    return problem.of(source.preparations if known_priors else None)


def answer(batches, source, rng, preparations):
    results = []
    for batch in batches:
        quota = batch.quota or Quota("any", {0: batch.shots})
        if batch.quota is None and preparations is not None:
            quota = preparations.draw(batch.shots, batch.setting.copies, rng)
        results.append((batch, source.measure(batch.setting, quota, rng)))
    return results


def play(strategy, source, seed=0, rounds=99):
    """The results of each round, until the strategy stops or ``rounds`` are over."""
    rng, played = np.random.default_rng(seed), []
    while len(played) < rounds and (batches := strategy.ask(np.inf, rng)):
        played.append(answer(batches, source, rng, strategy.problem.preparations))
        strategy.observe(played[-1])
    return played


def play_to_the_end(planner, source, seed=0):
    """The same for a strategy with its last round."""
    rng, played = np.random.default_rng(seed), []
    while batches := planner.ask(np.inf, rng):
        played.append(answer(batches, source, rng, None))
        planner.observe(ClosedRound(played[-1]))
    return played


def shots_of(results, names):
    """A round's labels, and the loss of each Pauli candidate that each shot informs."""
    labels, losses = [], []
    for batch, counts in results:
        labels.append(counts.labels.repeat(counts.counts))
        outcomes = counts.outcomes[:, 0].astype(int).repeat(counts.counts)
        losses.append(pauli_losses(names, batch.setting.basis, labels[-1], outcomes))
        if batch.members is not None:
            losses[-1][:, np.setdiff1d(np.arange(len(names)), batch.members)] = np.nan
    return np.concatenate(labels), np.concatenate(losses)
