"""What every proof offers: a list of the bounds that it relies on, each with its share of delta."""

from math import log
from typing import Literal, NamedTuple

from bornlearn._qerm.proofs.bounds import Interval, chernoff_interval, hoeffding_size

Statement = Literal["certificate", "interval"]


class Claim(NamedTuple):
    """exp(``log_union``) one-tailed bounds, which all hold but with probability ``share`` × δ."""

    statement: Statement
    share: float
    log_union: float


class Proof:
    """Turns counts into bounds. It knows nothing of how the counts were planned.

    A proof gets every confidence from `claim`, so ``claims`` lists all the ways in which it can be
    wrong. The shares of one statement add up to at most 1.
    """

    #: Of delta, for its own interval. A check has the rest, so either may be reported.
    interval_share = 0.5

    def __init__(self, delta: float) -> None:
        self.delta = delta
        self.claims: dict[str, Claim] = {}

    def claim(
        self, name: str, share: float, log_union: float = 0.0, statement: Statement = "certificate"
    ) -> float:
        """Record a claim, and return the confidence that each of its bounds must have."""
        assert name not in self.claims
        self.claims[name] = Claim(statement, share, log_union)
        return log_union - log(share * self.delta)

    def claim_interval(self, choices: float) -> float:
        """Claim both tails for each of the ``choices`` that the counts could lead to."""
        return self.claim("interval", self.interval_share, log(2 * choices), "interval")


class CheckProof(Proof):
    """A fixed number of fresh copies of one predictor, at the share of delta not ``spent``."""

    def __init__(self, delta: float, spent: float) -> None:
        super().__init__(delta)
        self.interval_share = 1 - spent
        self._confidence = self.claim_interval(1)

    def shots(self, radius: float) -> int:
        """Enough to hold any risk within ``radius``."""
        return hoeffding_size(radius, self._confidence)

    def interval(self, shots: int, total: float, unknown: int = 0) -> Interval:
        """Each of ``unknown`` shots stands in for a lost one, whose loss may have been anything."""
        low = chernoff_interval(shots, total - unknown, self._confidence)[0]
        high = chernoff_interval(shots, total + unknown, self._confidence)[1]
        return low, high
