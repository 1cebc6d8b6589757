"""Trying a fixed procedure on fresh runs, each on one state.

The proof is in docs/appendix/record-proofs.md.
"""

from math import log
from typing import NamedTuple

import numpy as np

from bornlearn._arrays import Floats, Integers, Words
from bornlearn._qerm.counts import Counts
from bornlearn._qerm.loop.batches import Batch, Results, share_out
from bornlearn._qerm.predictors.observed import Observed
from bornlearn._qerm.predictors.predictor import Predictor
from bornlearn._qerm.predictors.stopping import StoppingRule
from bornlearn._qerm.preparations import Preparations, Quota, stratified
from bornlearn._qerm.proofs.bounds import Interval, chernoff_interval
from bornlearn._qerm.settings import Setting

TRIAL = "trial"
MAX_TRIAL_SHOTS = 10**7
"""Shots in runs of several, whose order must be kept."""


def one_state_batch(
    setting: Setting, preparations: Preparations, shots: Integers, purpose: str
) -> Batch:
    """``shots[s]`` shots of each state s. Both copies of a two-copy shot are of that state."""
    stride = 1 if setting.copies == 1 else len(shots) + 1
    quota = {state * stride: n for state, n in enumerate(shots.tolist()) if n}
    # Where each label is its one state, a laboratory knows it by the label alone.
    one_each = np.array_equal(preparations.labels, np.arange(len(shots)))
    by_label = one_each and preparations.pooled and preparations.names is None
    return Batch(
        setting,
        int(shots.sum()),
        purpose=purpose,
        quota=Quota("label" if by_label else "state", quota),
    )


def by_state(setting: Setting, counts: Counts, preparations: Preparations) -> Counts:
    """The answer to `one_state_batch`, with one label and one state for each row."""
    keys = counts.origins
    states = keys // (1 if setting.copies == 1 else len(preparations) + 1)
    return Counts(preparations.labels[states], counts.outcomes, counts.counts, states)


def drawn_states(preparations: Preparations, n: int, rng: np.random.Generator) -> Integers:
    """How often each state comes up in ``n`` stratified draws by weight."""
    order, drawn = np.argsort(preparations.labels, kind="stable"), np.zeros(len(preparations), int)
    drawn[order] = stratified(n, preparations.weights[order], rng)
    return drawn


def usable_share(rounds: int) -> float:
    """Of a budget, what runs of unknown length may expect to use. The rest sees them all end."""
    return (0.3, 0.55, 0.7, 0.85)[min(max(rounds, 1), 4) - 1]


def runs_within(
    shots: float, lengths: Floats | float, n_states: int, runs_seen: Floats | float
) -> Floats:
    """How many runs the usable ``shots`` last for, if ``runs_seen`` had these mean lengths."""
    runs = np.maximum(shots / lengths, 1)
    # Every state is left with shots that no run reads, and few runs say little of their length.
    spare = 0.4 * np.sqrt(np.minimum(n_states / runs, 1)) + 2 / np.sqrt(np.maximum(runs_seen, 1))
    return np.asarray(np.maximum(runs / (1 + spare), 1))


class Finding(NamedTuple):
    """The mean loss of the runs that ended, and an interval that allows for all of them."""

    risk: float
    interval: Interval


class Trial:
    """A number of runs that is fixed beforehand, on states that are drawn by their weights.

    A state's shots form one stream, which its runs read one after another. Later rounds lengthen
    the streams that ran out.

    Parameters
    ----------
    lengths : array of shape (states,)
        A guess at the shots in a run. It only decides how many are asked for.
    """

    def __init__(
        self,
        predictor: Predictor,
        procedure: StoppingRule,
        preparations: Preparations | None,
        runs: int,
        rounds: int,
        lengths: Floats | float = 1.0,
    ) -> None:
        self.predictor, self.procedure, self._preparations = predictor, procedure, preparations
        self._planned, self._rounds_left, self._guess = runs, rounds, lengths
        self._wanted: Integers | None = None
        self._stream_states = np.zeros(0, np.int64)
        self._evidence = np.zeros((0, len(predictor.labels)))
        self.observed = Observed(*np.zeros((5, 0), np.int64))
        #: Shots that stand in for lost ones, whose outcomes may have been any.
        self.stand_ins = 0

    def ask(self, budget: float, rng: np.random.Generator) -> list[Batch]:
        """The next round, or nothing once every run has ended or no more can be had."""
        setting, preparations = self.predictor.setting, self._preparations
        if self._rounds_left < 1 or self._planned < 1 or budget < setting.copies:
            return []
        # Every run needs a shot, and cutting them down after their draw would favour some states.
        runs = int(min(self._planned, budget // setting.copies))
        if preparations is None:
            return [Batch(setting, runs, purpose=f"{TRIAL} {runs} 0")]
        # The batch carries this seed, so that a stored run can draw the same states and orders.
        seed = int(rng.integers(2**63))
        wanted = self._draw(runs, seed) if self._wanted is None else self._wanted
        shots = share_out(self._shots_for(wanted).tolist(), budget // setting.copies)
        purpose = f"{TRIAL} {wanted.sum()} {seed}"
        if not any(shots):
            return []
        return [one_state_batch(setting, preparations, np.array(shots), purpose)]

    def _draw(self, runs: int, seed: int) -> Integers:
        assert self._preparations is not None
        return drawn_states(self._preparations, runs, np.random.default_rng([seed, 0]))

    def _shots_for(self, wanted: Integers) -> Integers:
        most, seen, size = self.procedure.most_shots, self.observed, len(wanted)
        done = seen.finished
        ended = np.bincount(done.states, done.counts, size)
        left = wanted - ended
        read = np.bincount(seen.states, seen.shots, size)
        enough = left * most - (read - np.bincount(done.states, done.shots, size))
        if self.predictor.stopping is None:
            return enough.astype(np.int64)
        lengths = (read + self._guess) / (ended + 1)
        if self._rounds_left == 1:
            shots = lengths * (1.2 * left + 5 * np.sqrt(left) + 5)
        elif self._rounds_left == 2 and ended.any():
            shots = lengths * (left + np.sqrt(left))
        else:
            # Too few shots cost a round, but too many are wasted.
            shots = lengths * left * (0.9 if ended.any() and self._rounds_left < 6 else 0.5)
        return np.minimum(np.ceil(np.maximum(shots, left)), enough).astype(np.int64)

    def observe(self, results: Results) -> None:
        """Take a round's counts."""
        ((batch, counts),) = results
        runs, seed = map(int, batch.purpose.split()[1:])
        self._rounds_left -= 1
        preparations = self._preparations
        if preparations is not None:
            counts = by_state(batch.setting, counts, preparations)
        if self.procedure.most_shots == 1:
            self.observed = Observed.of_shots(counts, self._from_one_shot(counts.outcomes))
            self._rounds_left = 0
            return
        assert preparations is not None
        if self._wanted is None:
            self._wanted = self._draw(runs, seed)
        # Counts have lost their order. A random one makes them independent shots again.
        rng = np.random.default_rng([seed, 1])
        rows = rng.permutation(np.repeat(np.arange(len(counts.counts)), counts.counts))
        evidence = self.predictor.evidence(self.predictor.setting, counts.outcomes)[rows]
        stream_states = np.append(self._stream_states, counts.origins[rows])
        order = np.argsort(stream_states, kind="stable")
        self._stream_states = stream_states[order]
        self._evidence = np.vstack([self._evidence, evidence])[order]
        sizes = np.bincount(stream_states, minlength=len(preparations))
        found = self.procedure.runs(self._evidence, sizes, self._wanted)
        self.observed = Observed.of_runs(self.predictor, found, self._wanted, preparations.labels)

    def _from_one_shot(self, outcomes: Words) -> Integers:
        predictor, ones = self.predictor, np.ones(len(outcomes), np.int64)
        if predictor.stopping is None:
            return predictor.rule.decide(outcomes)
        evidence = predictor.evidence(predictor.setting, outcomes)
        return predictor.weigh(self.procedure.runs(evidence, ones, ones))[0]

    @property
    def extra_truncation(self) -> float:
        """A run's copies of a truncated state add up their errors. A conclusion allows for one."""
        copies = self.procedure.most_shots * self.predictor.setting.copies
        return (copies - 1) * (self._preparations.truncation if self._preparations else 0.0)

    def finding(self, loss: Floats, delta: float) -> Finding:
        """The procedure's risk, with half of delta for each tail."""
        seen, done = self.observed, self.observed.finished
        runs, confidence = int(seen.counts.sum()), log(2 / delta)
        least, most = (float(seen.counts @ losses) for losses in seen.losses(loss))
        # One shot changes one run of a fixed length, but it shifts all later runs of a stream.
        spoiled = runs if self.stand_ins and self.predictor.stopping else self.stand_ins
        low = chernoff_interval(runs, least - spoiled, confidence)[0] - self.extra_truncation
        high = chernoff_interval(runs, most + spoiled, confidence)[1] + self.extra_truncation
        ended = done.counts.sum()
        risk = done.counts @ done.losses(loss)[0] / ended if ended else np.nan
        return Finding(float(risk), (max(low, 0.0), min(high, 1.0)))
