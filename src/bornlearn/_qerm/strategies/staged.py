"""``fixed`` and ``race`` for classes too large to list.

A fit is certified either by a bound on all predictors at once, or by testing it on fresh copies
against a lower bound on the best risk. The second is usually far cheaper.
"""

from math import ceil

import numpy as np

from bornlearn._qerm.candidates.unlisted import AllRules
from bornlearn._qerm.conclusion import Verdict
from bornlearn._qerm.loop.batches import Batch, Results
from bornlearn._qerm.predictors.predictor import Predictor
from bornlearn._qerm.proofs.bounds import Interval
from bornlearn._qerm.proofs.fits import FitProof, PovmsProof, RulesProof
from bornlearn._qerm.settings.frames import shared_frame
from bornlearn._qerm.strategies.base import MAX_ROUNDS, Cost, Problem, Strategy
from bornlearn._qerm.strategies.fitting import Fit, Fitter, PovmFitter, RuleFitter

_MAX_TESTS = 3
_SIZE_RATIO = 1.3
_MAX_SIZES = 128
_LARGEST_GROWTH = 8
# The worst-case size leaves this share of epsilon for a fit that is not the empirical best.
_GAP_SHARE = 0.05


class FixedFit(Strategy):
    """One sample of the worst-case size, then fresh copies for the interval."""

    name = "fixed"
    proof: FitProof
    interval_share = FitProof.interval_share
    _n_sizes, _n_tests = 1, 1

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._fitter: Fitter
        candidates, n_labels = problem.candidates, len(problem.labels)
        unions = self._n_sizes, self._n_tests
        if isinstance(candidates, AllRules):
            self._fitter = RuleFitter(list(candidates.settings), problem.loss)
            self.proof = RulesProof(candidates.log_size(n_labels), *unions, problem.delta)
        else:
            frame = shared_frame(candidates.n_qubits, problem.qubit_wise)
            self._fitter, self.survives_noise = PovmFitter(frame, problem.loss), False
            self.proof = PovmsProof(frame, n_labels, *unions, problem.delta)
        self._worst_case = self.proof.size_for((1 - _GAP_SHARE) * problem.epsilon)
        self._smallest_test = self.proof.test_size(problem.epsilon)
        self._padding = padding = (len(self._fitter.settings) + 1) * problem.circuits.most_padding
        unit, cap = self._fitter.unit, problem.max_copies - 2 * padding
        if cap < unit:
            more = f" and {2 * padding:,} more for min_shots" if padding else ""
            raise ValueError(
                f"max_copies must be at least the {unit} bases{more}, got {problem.max_copies}"
            )
        self._reserve = int(min(self._smallest_test, cap / 8))
        self._largest_size = max(1, int(min(self._worst_case, (cap - self._reserve) / unit)))
        self._n, self._rounds, self._tests = 0, 0, 0
        self._fit: Fit | None = None
        self._confusion = np.zeros(problem.loss.shape, np.int64)
        # Of the current fit, once it is tested.
        self._interval: Interval | None = None
        self._tested_risk = 1.0

    def cost(self) -> Cost:
        settings = self._fitter.settings
        copies = self._worst_case * self._fitter.unit + self._smallest_test
        # A fitted POVM is tested on a circuit of its own.
        tested = self._n_tests if isinstance(self._fitter, PovmFitter) else 0
        return Cost(copies, 2, len(settings), lambda: settings, list, later_settings=tested)

    def ask(self, budget: float, rng: np.random.Generator) -> list[Batch]:
        if self._fit is not None:
            return [] if self._interval else self._test(min(self._smallest_test, budget))
        return self._train(self._largest_size, rng)

    def _train(self, size: int, rng: np.random.Generator) -> list[Batch]:
        return self._fitter.design(size - self._n, rng)

    def _test(self, shots: float) -> list[Batch]:
        return [Batch(self._current.setting, int(shots), purpose="test")] if shots >= 1 else []

    def observe(self, results: Results) -> None:
        self._rounds += 1
        batch, counts = results[0]
        if batch.purpose == "test":
            self._tests += 1
            # The stored setting is the one that was run, even if a refit now rounds differently.
            self._fit = self._current._replace(setting=batch.setting)
            self._confusion = self._predictor().confusion_in(counts)
            total = float((self._confusion * self.problem.loss).sum())
            self._interval = self.proof.interval(counts.shots, total)
            self._tested_risk = self.proof.tested_risk(counts.shots, total)
            return
        self._fitter.add(results)
        self._n += sum(counts.shots for _, counts in results) // self._fitter.unit
        self._fit = self._fitter.fit(smooth=True)
        self._interval, self._tested_risk = None, 1.0
        if self._uniform_excess() > self.problem.epsilon and self._n >= self._worst_case:
            self._fit = self._fitter.fit(smooth=False)

    @property
    def _current(self) -> Fit:
        assert self._fit is not None
        return self._fit

    def _uniform_excess(self) -> float:
        return self._current.gap + self.proof.every_deviation(self._n)

    def _best_risk_bound(self) -> float:
        return self.proof.least_risk(self._n, self._current.floor, float(self.problem.loss.min()))

    def standing(self) -> tuple[float, None]:
        by_test = self._tested_risk - self._best_risk_bound()
        return max(0.0, min(self._uniform_excess(), by_test)), None

    def _predictor(self) -> Predictor:
        fit, labels, loss = self._current, self.problem.labels, self.problem.loss
        return Predictor(fit.name, labels, fit.setting, fit.rule, loss, self._confusion, fit.bases)

    def verdict(self) -> Verdict:
        return Verdict(self._predictor(), None, self.standing()[0], self._interval or (0.0, 1.0))


class StagedFit(FixedFit):
    """Grow the sample along a fixed ladder of sizes until a test is likely to pass."""

    name = "race"
    _n_sizes, _n_tests = _MAX_SIZES, _MAX_TESTS

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.largest_test = self.proof.test_size(problem.epsilon / 4)
        self._most_rounds = min(max(self.rounds_allowed(MAX_ROUNDS), 2), MAX_ROUNDS)
        # The bounds hold at each rung at once, so the data may choose which rungs to stop at.
        rungs = (ceil(self._largest_size / _SIZE_RATIO**step) for step in range(_MAX_SIZES))
        self._ladder = sorted({min(rung, self._largest_size) for rung in rungs})

    def cost(self) -> Cost:
        cost, early_tests = super().cost(), (_MAX_TESTS - 1) * self.largest_test
        return cost._replace(copies=cost.copies + early_tests, rounds=self._most_rounds)

    def ask(self, budget: float, rng: np.random.Generator) -> list[Batch]:
        # The last test's budget has a round's padding taken out of it too.
        spare = budget - self._reserve - self._padding
        ahead = [n for n in self._ladder if 0 < (n - self._n) * self._fitter.unit <= spare]
        if self._fit is None:
            first = self._smallest_test / self._fitter.unit if self._most_rounds > 2 else np.inf
            return self._train(_first_from(first, ahead, self._largest_size), rng)
        # Under noise a fitted POVM may never pass, and more training would not help it.
        hopeless = self._tests and self.problem.noisy and not self.survives_noise
        if self.standing()[0] <= self.problem.epsilon or not ahead or hopeless:
            return [] if self._interval else self._test(min(self._smallest_test, budget))
        shortfall = max(self._current.guess - self._best_risk_bound(), 0.0)
        last_chance = self._tests >= _MAX_TESTS - 1 or self._rounds >= self._most_rounds - 2
        if last_chance:
            return self._train(ahead[-1], rng)
        room = 0.75 * (self.problem.epsilon - shortfall)
        if not self._interval and room > self.proof.test_radius(self.largest_test):
            shots = max(self.proof.test_size(room), self._smallest_test)
            if shots <= min(spare, (ahead[-1] - self._n) * self._fitter.unit):
                return self._test(shots)
        # The shortfall falls as 1/√n, and should leave some of epsilon for the test.
        growth = (shortfall / (0.6 * self.problem.epsilon)) ** 2
        growth = min(max(growth, 1.5), _LARGEST_GROWTH)
        return self._train(_first_from(growth * self._n, ahead, ahead[-1]), rng)


def _first_from(least: float, rungs: list[int], otherwise: int) -> int:
    return next((rung for rung in rungs if rung >= least), otherwise)
