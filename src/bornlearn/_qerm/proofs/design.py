"""How a designed predictor is compared with rivals. docs/appendix/guarantees.md has the proof.

The predictor is frozen before its first *test* copy. Each rival gets one bound on how much better
it may be. Only the best rival's bound must hold, so there is no union over the class.
"""

from math import log

import numpy as np

from bornlearn._arrays import Floats
from bornlearn._qerm.proofs.bounds import (
    Interval,
    difference_at_any_time,
    distinct_counts,
    interval_at_any_time,
    lower_at_levels,
)

ATTEMPT_SHARES = 0.8, 0.1
"""Of delta, for the first predictor and for a second, if the first is retrained."""
RACE_SHARE = 0.1
"""Of delta, for the race among rivals that follows if neither can be certified."""

# Each side of the joint test keeps this much of its stake, and bets with the rest.
_OWN_KEPT, _RIVAL_KEPT = 0.15, 0.3
# The bets that weigh most: those that suit a predictor well ahead of its rivals.
_OWN_BET, _RIVAL_BET = 0.35, 1.1
_LEVELS = 40


class DesignBounds:
    """Bounds that hold at all times, for one attempt. ``epsilon`` only tunes the bets."""

    def __init__(self, epsilon: float, delta: float, attempt: int) -> None:
        self._epsilon = epsilon
        alpha = ATTEMPT_SHARES[attempt] * delta
        self.joint_confidence = log(1 / alpha)
        # The rival's stake may have sunk to what it keeps by the time that the predictor is frozen.
        self.paired_confidence = log(1 / (_RIVAL_KEPT * alpha))
        # Both tails of all attempts, with the race's own interval, take a strategy's δ/2.
        self._tail_confidence = log(4 / alpha)
        # The two stakes multiply to less than 1 / alpha. If the predictor's lies between two
        # neighbouring levels, the rival's is under 1 / alpha over the lower one.
        levels = np.geomspace(_OWN_KEPT, 1 / (alpha * _RIVAL_KEPT), _LEVELS + 1)
        self._own_confidences = np.log((levels[1:] - _OWN_KEPT) / (1 - _OWN_KEPT))
        stakes = 1 / (alpha * levels[:-1])
        self._rival_confidences = np.log((stakes - _RIVAL_KEPT) / (1 - _RIVAL_KEPT))

    def apart(self, tests: float, test_total: float, n: Floats, totals: Floats) -> Floats:
        """The predictor's excess over rivals that were observed ``n`` times, on no test copy."""
        if not tests:
            return np.ones(len(n))
        n, totals, places = distinct_counts(n, totals)
        gains = np.array([tests]), np.array([tests - test_total])
        upper = 1 - lower_at_levels(*gains, self._own_confidences, self._epsilon, _OWN_BET)
        lower = lower_at_levels(n, totals, self._rival_confidences, self._epsilon, _RIVAL_BET)
        return np.asarray((upper - np.where(n > 0, lower, 0)).max(axis=0)[places])

    def paired(self, tests: float, totals: Floats, squares: Floats) -> Floats:
        """Its excess over rivals that the test copies measure too, from differences of losses."""
        n = np.full(len(totals), float(tests))
        resolution = 1.5 * self._epsilon
        return difference_at_any_time(n, totals, squares, self.paired_confidence, resolution)

    def interval(self, tests: float, test_total: float) -> Interval:
        """Bounds on the predictor's own risk."""
        return interval_at_any_time(tests, test_total, self._tail_confidence, self._epsilon)
