"""Proofs for a predictor fitted from a class too large to list."""

from abc import ABC, abstractmethod
from math import ceil, log, sqrt

from bornlearn._qerm.proofs.base import Proof
from bornlearn._qerm.proofs.bounds import (
    Interval,
    bernstein_radius,
    chernoff_interval,
    hoeffding_radius,
    hoeffding_size,
)
from bornlearn._qerm.settings.frames import Frame


class FitProof(Proof, ABC):
    """A bound on all predictors at once, and a test of the fit against the best one's floor.

    Training may stop at any of ``n_sizes`` sizes fixed beforehand, and ``n_tests`` fits may be
    tested, each on a fixed number of fresh copies.
    """

    interval_share = 2 / 3

    def __init__(self, n_sizes: int, n_tests: int, delta: float) -> None:
        super().__init__(delta)
        self._best_confidence = self.claim("best predictor", 1 / 3, log(n_sizes))
        self._test_confidence = self.claim("tests", 1 / 3, log(n_tests))
        self._interval_confidence = self.claim_interval(n_tests)

    @abstractmethod
    def one_deviation(self, n: int) -> float:
        """How far above its risk the best predictor's empirical risk may be."""

    @abstractmethod
    def every_deviation(self, n: int) -> float:
        """How far too low any predictor's empirical excess over the best may be: c/√n."""

    def size_for(self, deviation: float) -> int:
        """The sample at which `every_deviation` is within ``deviation``."""
        return ceil((self.every_deviation(1) / deviation) ** 2)

    def test_size(self, radius: float) -> int:
        """The fresh copies that bound a fit's risk within ``radius``."""
        return hoeffding_size(radius, self._test_confidence)

    def test_radius(self, shots: int) -> float:
        """The inverse of `test_size`."""
        return hoeffding_radius(shots, self._test_confidence)

    def interval(self, shots: int, total: float) -> Interval:
        """Bounds on the risk of a fit, from its test."""
        return chernoff_interval(shots, total, self._interval_confidence)

    def least_risk(self, n: int, floor: float, least_loss: float) -> float:
        """A lower bound on the best risk, where no empirical risk is under ``floor``."""
        return max(floor - self.one_deviation(n), least_loss)

    def tested_risk(self, shots: int, total: float) -> float:
        """An upper bound on the risk of a fit, from its test."""
        return chernoff_interval(shots, total, self._test_confidence)[1]


class RulesProof(FitProof):
    """n copies in each basis, for a class of exp(``log_size``) rules."""

    def __init__(self, log_size: float, n_sizes: int, n_tests: int, delta: float) -> None:
        super().__init__(n_sizes, n_tests, delta)
        self._low_confidence = self.claim("every rule", 1 / 6, log(n_sizes) + log_size)
        self._high_confidence = self.claim("best rule", 1 / 6, log(n_sizes))

    def one_deviation(self, n: int) -> float:
        return hoeffding_radius(n, self._best_confidence)

    def every_deviation(self, n: int) -> float:
        too_low = hoeffding_radius(n, self._low_confidence)
        return too_low + hoeffding_radius(n, self._high_confidence)


class PovmsProof(FitProof):
    """n independent snapshots of a labelled state, each in a random basis of ``frame``."""

    def __init__(
        self, frame: Frame, n_labels: int, n_sizes: int, n_tests: int, delta: float
    ) -> None:
        super().__init__(n_sizes, n_tests, delta)
        self._frame = frame
        # With two labels, only one combination of their states matters.
        self._blocks = 1 if n_labels == 2 else n_labels
        self._states_confidence = self.claim("states", 1 / 3, log(n_sizes))

    def one_deviation(self, n: int) -> float:
        # A loss operator less one half has a Frobenius norm of at most √d / 2.
        norm = sqrt(self._frame.dimension) / 2
        variance = self._frame.largest_gain * norm**2
        reach = self._frame.snapshot_norm * norm + 0.5
        return bernstein_radius(n, variance, reach, self._best_confidence)

    def every_deviation(self, n: int) -> float:
        # In units of the largest snapshot: the mean error, and McDiarmid's deviation from it.
        error = 1 / sqrt(n) + 2 * hoeffding_radius(n, self._states_confidence)
        return sqrt(self._blocks * self._frame.dimension) * self._frame.snapshot_norm * error
