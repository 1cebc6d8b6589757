"""Choosing a stopping rule, by rehearsing many on shots that the rule did not learn from.

Nothing here can affect a guarantee: a fresh trial bounds the error of whatever is chosen.
"""

from collections.abc import Sequence
from math import log
from typing import NamedTuple

import numpy as np

from bornlearn._arrays import Floats, Integers, Mask
from bornlearn._qerm.counts import Counts
from bornlearn._qerm.evaluation.trial import runs_within
from bornlearn._qerm.predictors.predictor import Predictor
from bornlearn._qerm.predictors.stopping import StoppingRule
from bornlearn._qerm.predictors.walks import rehearse
from bornlearn._qerm.preparations import stratified
from bornlearn._qerm.proofs.bounds import divergence
from bornlearn._qerm.records.sampling import shuffled_shots

_MARGINS = np.append(0, np.geomspace(0.5, 64, 99))
_CAPS = 4 ** np.arange(6)
SHUFFLES, _RUNS_A_SHUFFLE = 4, 8000
_MOST_SHOTS = 2**18
# Runs that share shots in other orders count for more than the runs that fit end to end.
_REUSE = 1.2
# In standard errors: the room that is left for bad luck, here and in the trial.
_CAUTION = 1.8


class Tuned(NamedTuple):
    """A stopping rule, and what the rehearsal leads one to expect.

    ``runs`` are enough for the trial, and ``lengths`` are the shots of a run on each state.
    """

    stopping: StoppingRule
    risk: float
    runs: int
    lengths: Floats


class Rehearsal:
    """Every stopping rule of a grid, tried on one predictor's counts by state.

    ``labels`` and ``weights`` are the states'. No run may take more than ``most_shots``.
    """

    def __init__(
        self,
        predictor: Predictor,
        counts: Counts,
        labels: Integers,
        weights: Floats,
        most_shots: float,
        shuffles: int = SHUFFLES,
    ) -> None:
        assert counts.states is not None
        rng, loss = np.random.default_rng(0), predictor.loss
        most_of_a_state = max(_MOST_SHOTS // len(labels), 64)
        rows = shuffled_shots(counts.counts, counts.states, most_of_a_state, rng)
        # The shots' evidence, state after state, and whose each is.
        self._evidence = predictor.evidence(predictor.setting, counts.outcomes)[rows]
        self._owners = counts.states[rows]
        self._sizes = np.bincount(self._owners, minlength=len(labels))
        priors = np.bincount(labels, weights, len(loss))
        # The states that were measured stand in for their label's others.
        weights = weights * (self._sizes > 0)
        weights = weights * (priors / np.bincount(labels, weights, len(loss)).clip(1e-300))[labels]
        # A mistake on a label weighs as its prior times its cost.
        self._start = np.log((priors * np.ptp(loss, axis=1)).clip(1e-9))
        self._caps = np.unique(_CAPS.clip(max=max(most_shots, 1)).astype(np.int64))
        self._offsets = self._offsets_to_try(labels, weights > 0)
        self._risks, self._shots = np.ones((2, 1, 1, 1))
        if weights.any():
            losses = np.ascontiguousarray(loss[labels][:, loss.argmin(axis=1)])
            self._risks, self._shots = self._rehearse(weights, losses, shuffles, rng)

    def _offsets_to_try(self, labels: Integers, seen: Mask) -> list[Floats]:
        """None; and for two labels, shifts towards the middle of their hardest states.

        A label's likelihood is that of a mixture, under which a hard state may drift the wrong way.
        """
        none = np.zeros(self._evidence.shape[1])
        if len(none) > 2 or len(set(labels[seen].tolist())) < 2:
            return [none]
        ratios = self._evidence[:, 0] - self._evidence[:, 1]
        drifts = np.bincount(self._owners, ratios, len(seen)) / self._sizes.clip(1)
        first, second = (drifts[seen & (labels == label)] for label in (0, 1))
        middle = (np.quantile(first, 0.05) + np.quantile(second, 0.95)) / 2
        return [none, *(np.array([0, share * middle]) for share in (0.5, 1))]

    def _rehearse(
        self, weights: Floats, losses: Floats, shuffles: int, rng: np.random.Generator
    ) -> Floats:
        """The mean loss and shots of a run, each of shape (offsets, margins, caps)."""
        edges = np.append(0, self._sizes.cumsum())
        totals = np.zeros((2, len(self._offsets), len(_MARGINS), len(self._caps)))
        for _ in range(shuffles):
            evidence = self._evidence[np.lexsort((rng.random(len(self._owners)), self._owners))]
            states = np.repeat(np.arange(len(weights)), stratified(_RUNS_A_SHUFFLE, weights, rng))
            firsts = edges[states] + rng.integers(self._sizes[states])
            for place, offsets in enumerate(self._offsets):
                rules = self._start, offsets, _MARGINS, self._caps
                totals[:, place] += rehearse(evidence, edges, (states, firsts), rules, losses)
        return totals / (shuffles * _RUNS_A_SHUFFLE)

    def promise(self, error: float) -> tuple[float, float]:
        """The least risk that is of use, and the fewest shots that reach it. For comparing."""
        risk = max(float(self._risks.min()), 0.7 * error)
        return risk, float(self._shots[self._risks <= risk].min())

    def tuned(self, error: float, delta: float, trial_shots: float) -> Tuned:
        """The rule of fewest shots whose risk ``trial_shots`` should show to be under ``error``.

        If there is none, the one that comes nearest.
        """
        risks, shots, confidence = self._risks, self._shots, log(2 / delta)
        rehearsed = _REUSE * max(len(self._evidence), 1) / shots
        runs = runs_within(trial_shots, shots, len(self._sizes), rehearsed)
        # Wilson's bound, since the variance goes with the true risk and not with a lucky estimate.
        room = _CAUTION**2 * (1 / rehearsed + 1 / runs)
        feared = np.minimum(risks + room / 2 + np.sqrt(risks * room + room**2 / 4), 1)
        with np.errstate(divide="ignore"):
            needed = np.where(feared < error, confidence / divergence(feared, error), np.inf)
        allowed = needed <= runs
        if not allowed.any():
            uppers = risks + np.sqrt(2 * risks * confidence / runs) + confidence / runs
            doubtful = uppers + (feared - risks) / 2
            # Out of reach, a slightly lower error is not worth many more copies.
            allowed = doubtful <= doubtful.min() * (1.05 if uppers.min() > 1.3 * error else 1)
        # Of rules that cost the same, the one with the lowest margin and cap is the plainest.
        best = np.unravel_index(np.where(allowed, shots + risks, np.inf).argmin(), shots.shape)
        offsets, margin, cap = self._offsets[best[0]], _MARGINS[best[1]], self._caps[best[2]]
        usual = float(shots[best].clip(1, cap))
        stopping = StoppingRule(self._start, offsets, float(margin), int(cap), usual)
        # Each state's shots for each run, drawn towards the mean where it had few.
        ended = stopping.runs(self._evidence, self._sizes, self._sizes).finished
        lengths = (self._sizes + usual) / (np.bincount(self._owners, ended, len(self._sizes)) + 1)
        return Tuned(stopping, float(risks[best]), int(min(3 * needed[best], runs[best])), lengths)


def best_for_runs(promises: Sequence[tuple[float, float]]) -> int:
    """Which setting to go on with. The first, the best on one copy, stays unless clearly beaten."""
    risk, shots = promises[0]
    best = min(range(len(promises)), key=promises.__getitem__)
    other_risk, other_shots = promises[best]
    return best if other_risk < 0.7 * risk or other_shots < 0.8 * shots else 0
