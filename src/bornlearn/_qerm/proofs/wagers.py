"""Bets on a loss less its forecast for the label, so that only the spread within labels costs.

A *stratum* is a label where priors are known, and else all labels together. Forecasts come from
earlier rounds, and a poor one only widens a bound. docs/appendix/guarantees.md has the proofs.
"""

from typing import NamedTuple

import numpy as np

from bornlearn._arrays import Floats
from bornlearn._qerm.proofs.bounds import first_rejected

# Of its whole wealth: the most that a paired bet may lose on one copy.
_MOST_AT_RISK = 0.9


class Losses(NamedTuple):
    """One round's observations of some candidates. Each array has the shape (strata, candidates).

    ``forecasts`` lie strictly between 0 and 1, and were made before the round.
    """

    n: Floats
    totals: Floats
    forecasts: Floats

    def in_round(self, number: int) -> "Losses":
        """One round, of several that are stacked along a middle axis."""
        return Losses(*(array[:, number] for array in self))

    def mirrored(self) -> "Losses":
        """The same for one less the loss."""
        return Losses(self.n, self.n - self.totals, 1 - self.forecasts)

    def less(self, n: Floats, totals: Floats) -> "Losses":
        """Without some of the observations."""
        left = self.n - n
        return Losses(left, (self.totals - totals).clip(0, left), self.forecasts)


class Wealth(NamedTuple):
    """Σ exp(gains + slopes × x) over the first axis is a supermartingale at the true x.

    It grows with x, which gives an upper bound. Row t is what has become of a stake on ``bets[t]``.
    """

    gains: Floats
    slopes: Floats
    bets: Floats

    def bound(self, confidence: float) -> Floats:
        """The x beyond which the wealth has reached e^confidence."""
        return first_rejected(self.gains - confidence, self.slopes)


def bet_on_mean(losses: Losses, priors: Floats, bets: Floats) -> tuple[Floats, Floats]:
    """A round's gains and slopes for an upper bound on the mean loss.

    With Z = 1 − loss and a centre c for each stratum, a copy multiplies the wealth by at least
    (1 + λ(Z − c)) exp(−λ(E Z − E c)), where λ is a bet and E is over the priors too.
    """
    n, totals, forecasts = losses.mirrored()
    slopes = bets * n.sum(axis=0)
    gains = -slopes
    for stratum, prior in enumerate(priors):
        # The centre that gains most if the forecast is right. It keeps λc under 1.
        root = np.sqrt((1 + bets) ** 2 - 4 * bets * forecasts[stratum])
        centre = 2 * forecasts[stratum] / (1 + bets + root)
        if_one, if_zero = np.log1p(bets * (1 - centre)), np.log1p(-bets * centre)
        gains = gains + totals[stratum] * if_one + (n[stratum] - totals[stratum]) * if_zero
        gains += slopes * prior * centre
    return gains, slopes


def bet_apart(
    leader: Losses, rivals: Losses, priors: Floats, stakes: Floats
) -> tuple[Floats, Floats]:
    """The same for the leader's risk less each rival's, from copies that measured only one.

    Both sides' bets add up to ``stakes``, so the wealth depends on the difference alone.
    """
    leader_bets = stakes / np.maximum(leader.n.sum(axis=0), 1)
    rival_bets = stakes / np.maximum(rivals.n.sum(axis=0), 1)
    leader_gains, leader_slopes = bet_on_mean(leader, priors, leader_bets)
    rival_gains, rival_slopes = bet_on_mean(rivals.mirrored(), priors, rival_bets)
    return leader_gains + rival_gains + rival_slopes, leader_slopes


def bet_paired(
    moments: Floats, centres: Floats, priors: Floats, bets: Floats
) -> tuple[Floats, Floats]:
    """The same from copies that measured both. Bets are cut to what is safe.

    ``moments`` are the number, sum and sum of squares of the differences D, each of shape (strata,
    rivals). A copy multiplies the wealth by at least (1 − λ(D − c)) exp(λ(E D − E c)).
    """
    n, totals, _ = moments
    reach = 1 - centres
    bets = np.minimum(bets, _MOST_AT_RISK / reach.max(axis=0))
    slopes = bets * n.sum(axis=0)
    gains = -bets * (totals - n * centres).sum(axis=0) - slopes * (priors @ centres)
    for stratum, squares in enumerate(squares_about(moments, centres)):
        at_risk = bets * reach[stratum]
        gains += (np.log1p(-at_risk) + at_risk) * squares / reach[stratum] ** 2
    return gains, slopes


def squares_about(moments: Floats, centres: Floats) -> Floats:
    """Σ (D − centre)², from the number, sum and sum of squares of D."""
    n, totals, squares = moments
    return np.asarray((squares - 2 * centres * totals + n * centres**2).clip(0))
