"""What a predictor made of some shots, or of some runs of shots."""

from typing import NamedTuple

import numpy as np

from bornlearn._arrays import Floats, Integers
from bornlearn._qerm.counts import Counts
from bornlearn._qerm.predictors.predictor import Predictor
from bornlearn._qerm.predictors.stopping import Runs

_UNFINISHED = -1
"""The decision of a run whose shots ran out. Bounds allow it any loss."""


class Observed(NamedTuple):
    """Rows of a true label, a state (0 if not known), a decision, how often, and the shots each."""

    labels: Integers
    states: Integers
    decisions: Integers
    counts: Integers
    shots: Integers

    @classmethod
    def of_shots(cls, counts: Counts, decisions: Integers) -> "Observed":
        """Runs of one shot each."""
        states = np.zeros_like(counts.labels) if counts.states is None else counts.states
        return cls(counts.labels, states, decisions, counts.counts, np.ones_like(decisions))

    @classmethod
    def of_runs(
        cls, predictor: Predictor, runs: Runs, wanted: Integers, labels: Integers
    ) -> "Observed":
        """``wanted[s]`` runs of each state s, whose label is ``labels[s]``."""
        states = np.repeat(np.arange(len(wanted)), wanted)
        decisions = np.where(runs.finished, predictor.weigh(runs)[0], _UNFINISHED)
        return cls(labels[states], states, decisions, np.ones_like(states), runs.shots)

    @property
    def finished(self) -> "Observed":
        """The rows that have a decision."""
        return self.take(self.decisions != _UNFINISHED)

    @property
    def mean_shots(self) -> float:
        """Of a run that came to its end."""
        done = self.finished
        return float(done.counts @ done.shots / max(done.counts.sum(), 1))

    def take(self, rows: np.ndarray) -> "Observed":
        """Some of the rows."""
        return Observed(*(column[rows] for column in self))

    def losses(self, loss: Floats) -> tuple[Floats, Floats]:
        """The least and the most that each row may have lost."""
        known, lost = self.decisions != _UNFINISHED, loss[self.labels, self.decisions]
        least, most = loss.min(axis=1)[self.labels], loss.max(axis=1)[self.labels]
        return np.where(known, lost, least), np.where(known, lost, most)

    def confusion(self, shape: tuple[int, ...]) -> Integers:
        """Counts of (true label, prediction)."""
        done, table = self.finished, np.zeros(shape, np.int64)
        np.add.at(table, (done.labels, done.decisions), done.counts)
        return table
