"""Scoring the final predictor state by state, where the states are a sample of many more."""

from math import log

import numpy as np

from bornlearn._qerm.counts import Counts
from bornlearn._qerm.loop.batches import Batch
from bornlearn._qerm.predictors.predictor import Predictor
from bornlearn._qerm.preparations import Preparations, Quota, stratified
from bornlearn._qerm.proofs.bounds import hoeffding_size
from bornlearn._qerm.proofs.new_states import UNKNOWN, NewStates, new_state_risk
from bornlearn._qerm.settings import Setting
from bornlearn._qerm.strategies.base import Strategy

# With more, the spread between states outweighs that of their shots.
_SHOTS_A_STATE = 16


class SampledStates:
    """Held-out states if there are any, and else all of them, with a union over the class."""

    PURPOSE = "new states"

    def __init__(self, strategy: Strategy) -> None:
        problem = strategy.problem
        self._problem, self._rows = problem, np.zeros(0, np.int64)
        self.is_sample, self.held_out, self.shots = False, False, 0
        preparations = problem.preparations
        if preparations is None or preparations.distinct is None:
            return
        among = preparations.weights > 0
        distinct = preparations.distinct_by_label(among).values()
        # One state for each label is the task itself, and no sample.
        self.is_sample = any(len(rows) > 1 for rows in distinct)
        if preparations.held_out is not None:
            self.held_out, among = True, among & preparations.held_out
        self._log_size = strategy.log_choices(held_out=self.held_out)
        self._rows = np.concatenate(list(preparations.distinct_by_label(among).values()))
        # No bet gains much more than one nat a state, so a larger union leaves nothing to bound.
        if self.is_sample and self._log_size < len(self._rows):
            most = 2 * hoeffding_size(problem.epsilon, log(2 / problem.delta))
            self.shots = min(_SHOTS_A_STATE * len(self._rows), most)

    @property
    def padding(self) -> int:
        """The most shots that ``min_shots`` may add."""
        return len(self._rows) * (self._problem.circuits.min_shots - 1) if self.shots else 0

    def ask(self, setting: Setting, shots: int, rng: np.random.Generator) -> list[Batch]:
        """Shots spread evenly over the states, whatever their weights."""
        if shots < 1:
            return []
        counts = stratified(shots, np.ones(len(self._rows)), rng).tolist()
        by_state = {row: n for row, n in zip(self._rows.tolist(), counts, strict=True) if n}
        return [Batch(setting, shots, purpose=self.PURPOSE, quota=Quota("state", by_state))]

    def score(self, predictor: Predictor, counts: Counts | None) -> NewStates | None:
        """The risk on new states, from the answer to `ask`."""
        preparations = self._problem.preparations
        if preparations is None or not self.is_sample:
            return None
        if counts is None or counts.states is None:
            return UNKNOWN
        losses = predictor.loss[counts.labels, predictor.rule.decide(counts.outcomes)]
        states, places = np.unique(counts.states, return_inverse=True)
        means = np.bincount(places, losses * counts.counts) / np.bincount(places, counts.counts)
        labels, priors = preparations.labels[states], preparations.priors
        delta = self._problem.delta
        risk, (low, high) = new_state_risk(means, labels, priors, delta, self._log_size)
        # A state that repeats may be a copy, or may really be that common. This allows for both.
        shift = unevenness(preparations)
        interval = max(low - shift, 0.0), min(high + shift, 1.0)
        return NewStates(risk if shift <= self._problem.epsilon else None, interval)


def unevenness(preparations: Preparations) -> float:
    """How far, in total variation, each label's distinct states are from being equally likely."""
    assert preparations.distinct is not None
    distance = 0.0
    for label in np.flatnonzero(preparations.priors):
        own = preparations.labels == label
        weights = np.bincount(preparations.distinct[own], preparations.weights[own])
        weights = weights[weights > 0]
        distance += np.abs(weights - weights.mean()).sum() / 2
    return float(distance)
