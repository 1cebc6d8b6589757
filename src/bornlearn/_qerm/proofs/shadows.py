"""Proofs for a shared measurement, in which every copy estimates every candidate's risk."""

from math import log

import numpy as np

from bornlearn._arrays import Floats
from bornlearn._qerm.proofs.base import Proof
from bornlearn._qerm.proofs.bounds import (
    Interval,
    bernstein_radius,
    bernstein_size,
    chernoff_interval,
    difference_at_any_time,
)

_CEILING_SHARE = 0.1


class ShadowProof(Proof):
    """One tail for each of ``size`` estimators, each within ``reach`` of its own mean."""

    _interval_confidence: float

    def __init__(
        self, size: int, variance: float, reach: float, delta: float, share: float = 1.0
    ) -> None:
        super().__init__(delta)
        self._variance, self._reach = variance, reach
        self._confidence = self.claim("estimates", share, log(size))

    def size_for(self, epsilon: float) -> int:
        """The copies that bring `excess` within ``epsilon``."""
        return bernstein_size(epsilon / 2, self._variance, self._reach, self._confidence)

    def excess(self, shots: int) -> float:
        """How much better than the least estimate's candidate the best may be, at a fixed size."""
        return 2 * bernstein_radius(shots, self._variance, self._reach, self._confidence)

    def radius(self, shots: int) -> float:
        """How far from its estimate any candidate's risk may be."""
        return bernstein_radius(shots, self._variance, self._reach, self._interval_confidence)


class FixedShadowProof(ShadowProof):
    """A number of copies that is fixed beforehand, each in a random basis."""

    def __init__(self, size: int, variance: float, reach: float, delta: float) -> None:
        super().__init__(size, variance, reach, delta)
        self._interval_confidence = self.claim_interval(size)


class PauliShadowProof(FixedShadowProof):
    """Random product bases, which measure a string of this weight with chance 3**-weight."""

    def __init__(self, size: int, weight: int, delta: float) -> None:
        super().__init__(size, 3**weight / 4, (3**weight + 1) / 2, delta)

    def interval(self, n: float, total: float) -> Interval:
        """Bounds on one string's risk, from the copies that measured it."""
        return chernoff_interval(n, total, self._interval_confidence)


class SharedRaceProof(ShadowProof):
    """Paired differences at any time, and the bound of a shadow at the one size ``ceiling``."""

    def __init__(
        self, size: int, variance: float, reach: float, epsilon: float, delta: float
    ) -> None:
        super().__init__(size, variance, reach, delta, _CEILING_SHARE)
        self.paired_confidence = self.claim("paired", 1 - _CEILING_SHARE, log(size))
        self.ceiling = self.size_for(epsilon)
        # The run could stop at any size up to the ceiling.
        self._interval_confidence = self.claim_interval(size * self.ceiling)
        self._resolution = epsilon / max(1.0, 2 * variance)

    def excesses(self, shots: int, scales: Floats, totals: Floats, squares: Floats) -> Floats:
        """How much better than the least estimate's candidate each other may be.

        ``totals`` and ``squares`` are of that candidate's estimates less the other's, divided by
        ``scales``, which no such difference exceeds.
        """
        sizes = np.full(len(totals), shots)
        confidence = self.paired_confidence
        bounds = difference_at_any_time(sizes, totals, squares, confidence, self._resolution)
        excesses = scales * np.minimum(bounds, 1)
        return np.minimum(excesses, self.excess(shots)) if shots == self.ceiling else excesses
