"""The proofs for a race over groups."""

from collections.abc import Iterable
from math import log
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bornlearn._arrays import Floats, Integers, Mask
from bornlearn._qerm.proofs.base import Proof
from bornlearn._qerm.proofs.blocks import column_blocks
from bornlearn._qerm.proofs.bounds import (
    Interval,
    bet_grid,
    decisive_size,
    distinct_counts,
    interval_at_any_time,
    lower_at_any_time,
    upper_at_any_time,
)
from bornlearn._qerm.proofs.wagers import (
    Losses,
    Wealth,
    bet_apart,
    bet_on_mean,
    bet_paired,
    squares_about,
)

# Every number here decides what stored counts mean, so a change to one needs a new `Method`.

# The pooled bounds' share of delta. With few rounds the race is likely to end on them.
_POOLED_SHARE, _POOLED_SHARE_BY_ROUNDS = 0.06, {1: 0.9, 2: 0.7, 3: 0.4}
# Of the rest.
_LOWER_SHARE, _UPPER_SHARE, _JOINT_SHARE = 0.5, 0.2, 0.3
_STAKED_ROUNDS, _SHORTLIST = 4, 256
# Imaginary observations that steady a forecast.
_STEADYING = 8


class PooledRaceProof(Proof):
    """Bounds on each of ``size`` risks, from all its observations alike. They only tighten.

    Attributes
    ----------
    lower, upper : arrays of shape (size,)
        Every upper bound holds, and the best candidate's lower bound.
    decisive : int
        With this many observations, a candidate's two bounds are within ``epsilon``.
    """

    def __init__(
        self, size: int, epsilon: float, delta: float, shares: tuple[float, float] = (0.3, 0.45)
    ) -> None:
        super().__init__(delta)
        self._epsilon = epsilon
        # Any candidate may lead, but the proof uses the lower bound of the true best alone.
        self.pooled_upper_confidence = self.claim("pooled upper", shares[0], log(size))
        self.pooled_lower_confidence = self.claim("pooled lower", shares[1])
        self._interval_confidence = self.claim_interval(size)
        confidences = self.pooled_upper_confidence, self.pooled_lower_confidence
        self.decisive = decisive_size(*confidences, epsilon)
        self.lower, self.upper = np.zeros(size), np.ones(size)

    def tighten(self, n: Floats, total: Floats) -> None:
        """Take every candidate's observations so far, and their total loss."""
        # Each distinct pair is bounded once in a block, so long blocks save work.
        for block in column_blocks(len(n), times=16):
            sizes, totals, places = distinct_counts(n[block], total[block])
            lower = lower_at_any_time(sizes, totals, self.pooled_lower_confidence, self._epsilon)
            upper = upper_at_any_time(sizes, totals, self.pooled_upper_confidence, self._epsilon)
            self.lower[block] = np.maximum(self.lower[block], lower[places])
            self.upper[block] = np.minimum(self.upper[block], upper[places])

    def separate_excess(self, leader: int) -> Floats:
        """How much better than ``leader`` each candidate may be, if it is the best."""
        excess = self.upper[leader] - self.lower
        excess[leader] = 0
        return np.asarray(excess)

    def uncleared(self) -> Integers:
        """Those whose lower bound is over epsilon below the least upper one. None comes back."""
        return np.flatnonzero(self.upper.min() - self.lower > self._epsilon)

    def interval(self, n: float, total: float) -> Interval:
        """Bounds on one candidate's risk that hold for all candidates at once."""
        return interval_at_any_time(n, total, self._interval_confidence, self._epsilon)


class _Round(NamedTuple):
    """The stakes placed before a round, and what it showed of the candidates that still mattered.

    ``counts`` are their observations and total losses, shape (2, strata, kept).
    """

    stakes: dict[int, float]
    kept: Integers
    counts: NDArray[Any]

    def of(self, candidates: Integers) -> Floats:
        """Whoever is uncleared or has a stake by now was kept in every round."""
        places = np.searchsorted(self.kept, candidates)
        assert np.array_equal(self.kept[places], candidates)
        return self.counts.take(places, axis=2)


class Joint(NamedTuple):
    """A leader's wealth against some rivals, and the variance of a shared copy's difference."""

    wealth: Wealth
    paired_variances: Floats

    def take(self, rivals: Mask) -> "Joint":
        """Against some of those rivals."""
        gains, slopes, bets = self.wealth
        wealth = Wealth(gains.compress(rivals, axis=1), slopes.compress(rivals, axis=1), bets)
        return Joint(wealth, self.paired_variances[rivals])


class RaceProof(PooledRaceProof):
    """Labels are estimated apart, stakes on likely leaders replace a union, and pairs are tested.

    The pooled bounds remain, as they alone are sure to end the race. ``priors`` are those of the
    strata, and ``rounds`` the most that the race may take.
    """

    def __init__(
        self, size: int, priors: Floats, epsilon: float, delta: float, rounds: int
    ) -> None:
        pooled = _POOLED_SHARE_BY_ROUNDS.get(rounds, _POOLED_SHARE)
        super().__init__(size, epsilon, delta, (pooled / 2, pooled / 2))
        self.lower_confidence = self.claim("lower", _LOWER_SHARE * (1 - pooled))
        # All the stakes add up to at most 1, so each of these is a single supermartingale.
        self.upper_confidence = self.claim("staked upper", _UPPER_SHARE * (1 - pooled))
        self.joint_confidence = self.claim("staked joint", _JOINT_SHARE * (1 - pooled))
        self.priors, self._staked_rounds = priors, min(_STAKED_ROUNDS, rounds - 1)

        # The joint test settles near ties, so lower bounds have no small bets and favour none.
        self._lower_bets = bet_grid(8 * epsilon, 2.2)[0]
        self._upper_grid = bet_grid(2.5 * epsilon, 1.5)
        # The joint test's bets are the gaps that it is best at.
        self._gap_grid = bet_grid(0.7 * epsilon, 2 * epsilon)
        self._rounds: list[_Round] = []
        self._next_stakes: dict[int, float] = {}
        self._staked = np.zeros(0, np.int64)

    def forecasts(self, candidates: Integers) -> Floats:
        """For the next round. A leader that is cleared and has no stake gets one half."""
        kept = np.isin(candidates, self._rounds[-1].kept)
        sums = np.zeros((2, len(self.priors), len(candidates)))
        sums[:, :, kept] = self._counts(candidates[kept]).sum(axis=2)
        return _forecasts(*sums)

    def variances(self, forecasts: Floats) -> Floats:
        """The most that losses with these means can vary within their strata."""
        return np.asarray(self.priors @ (forecasts * (1 - forecasts)))

    def take_round(self, counts: Floats, n: Floats, total: Floats) -> None:
        """Take a round's observations and losses, shape (2, strata, size), and those so far."""
        kept, staked = self._contenders(), self._staked
        self._rounds.append(_Round(self._next_stakes, kept, _compact(counts).take(kept, axis=2)))
        self._next_stakes = {}
        for block in column_blocks(len(kept)):
            lower = 1 - self.lower_wealth(kept[block]).bound(self.lower_confidence)
            self.lower[kept[block]] = np.maximum(self.lower[kept[block]], lower)
        upper = self.upper_wealth(staked).bound(self.upper_confidence)
        self.upper[staked] = np.minimum(self.upper[staked], upper)
        self.tighten(n, total)
        if len(self._rounds) <= self._staked_rounds:
            self._place_stakes(n, total)

    def _counts(self, candidates: Integers) -> Floats:
        """Shape (2, strata, rounds, candidates)."""
        return np.stack([each.of(candidates) for each in self._rounds], axis=2, dtype=np.float64)

    def _losses(self, candidates: Integers) -> Losses:
        """Shape (strata, rounds, candidates). A round's forecasts are from the rounds before it.

        Wealth is worked out afresh from these, which take far less memory than it would.
        """
        counts = self._counts(candidates)
        earlier = np.zeros_like(counts)
        for number in range(1, len(self._rounds)):
            earlier[:, :, number] = earlier[:, :, number - 1] + counts[:, :, number - 1]
        return Losses(counts[0], counts[1], _forecasts(*earlier))

    def _contenders(self) -> Integers:
        """Those whose bounds can still matter. The others' are left as they are."""
        matters = np.zeros(len(self.lower), np.bool_)
        matters[self.uncleared()] = matters[self._staked] = True
        return np.flatnonzero(matters)

    def _place_stakes(self, n: Floats, total: Floats) -> None:
        """Share one round's part of the whole among the likeliest leaders, by their rank."""
        contenders = self._contenders()
        n, total = n[contenders], total[contenders]
        cautious = (total + 1) / (n + 2) + 0.3 / np.sqrt(n + 2)
        ranked = contenders[np.argsort(cautious, kind="stable")[:_SHORTLIST]]
        weights = 1 / np.arange(1, len(ranked) + 1)
        stakes = weights / weights.sum() / self._staked_rounds
        self._next_stakes = dict(zip(ranked.tolist(), stakes.tolist(), strict=True))
        self._staked = np.union1d(self._staked, ranked)

    def lower_wealth(self, contenders: Integers) -> Wealth:
        """For upper bounds on one less the risk."""
        bets = self._lower_bets
        gains, slopes = bet_on_mean(self._losses(contenders).mirrored(), self.priors, bets[:, None])
        return Wealth(gains.sum(axis=1) - log(len(bets)), slopes.sum(axis=1), bets)

    def upper_wealth(self, leaders: Integers) -> Wealth:
        """For upper bounds on the risk. There is none without a stake."""
        if not len(leaders) or not np.isin(leaders, self._staked).all():
            return _no_wealth(len(leaders))
        rounds = bet_on_mean(self._losses(leaders), self.priors, self._upper_grid[0][:, None])
        return self._wealth_of_stakes(
            leaders, np.moveaxis(np.array(rounds), 2, 0), *self._upper_grid
        )

    def has_bet_on(self, leader: int) -> bool:
        """Whether any round came after a stake on ``leader``. If not, `joint` bounds nothing."""
        return any(leader in each.stakes for each in self._rounds)

    def joint(self, leader: int, rivals: Integers, shared: Iterable[Floats]) -> Joint:
        """For upper bounds on the leader's risk less that of each of some uncleared rivals.

        ``shared`` has, for each round, what the copies that measured both add up to: their number,
        the leader's loss, the rival's, and the squared difference; shape (4, strata, rivals).
        """
        if leader not in self._staked or not len(rivals):
            return Joint(_no_wealth(len(rivals)), np.full(len(rivals), np.inf))
        gaps, rounds = self._gap_grid[0], []
        # Of the shared copies of earlier rounds, for the size of the bets.
        seen, squares = np.zeros((2, len(rivals)))
        own_losses, their_losses = self._losses(np.array([leader])), self._losses(rivals)
        for number, sums in zip(range(len(self._rounds)), shared, strict=True):
            n, own_totals, their_totals, square = sums
            own, theirs = own_losses.in_round(number), their_losses.in_round(number)
            own_variance = self.variances(own.forecasts)
            their_variances = self.variances(theirs.forecasts)

            # Until shared copies show otherwise, the two losses are taken to be independent.
            guess = _STEADYING * (own_variance + their_variances)
            bets = gaps * (seen + _STEADYING) / (squares + guess)
            moments = np.array([n, own_totals - their_totals, square])
            centres = own.forecasts - theirs.forecasts
            paired = bet_paired(moments, centres, self.priors, bets)
            seen += n.sum(axis=0)
            squares += squares_about(moments, centres).sum(axis=0)

            own, theirs = own.less(n, own_totals), theirs.less(n, their_totals)
            # Where either has no copy of its own, this is infinite and nothing is bet.
            with np.errstate(divide="ignore"):
                spread = own_variance / own.n.sum(axis=0) + their_variances / theirs.n.sum(axis=0)
            apart = bet_apart(own, theirs, self.priors, gaps / spread)
            rounds.append((paired[0] + apart[0], paired[1] + apart[1]))
        wealth = self._wealth_of_stakes(np.array([leader]), np.array(rounds), *self._gap_grid)
        return Joint(wealth, np.where(seen > 0, (squares + 1) / (seen + 1), np.inf))

    def joint_excess(self, joint: Joint) -> Floats:
        """How much better than the leader each of the rivals may be, if it is the best."""
        return joint.wealth.bound(self.joint_confidence)

    def _wealth_of_stakes(
        self, leaders: Integers, rounds: Floats, bets: Floats, log_weights: Floats
    ) -> Wealth:
        """Each stake is spread over the bets, and takes the gains and slopes of later rounds.

        ``rounds`` has those, in the shape (rounds, 2, bets, columns).
        """
        placed = [*(each.stakes for each in self._rounds), self._next_stakes]
        by_round = np.array([*rounds, np.zeros_like(rounds[0])])
        since = by_round[::-1].cumsum(axis=0)[::-1]
        starts = [start for start, stakes in enumerate(placed) if stakes]
        stakes = np.array([[placed[s].get(k, 0.0) for k in leaders.tolist()] for s in starts])
        with np.errstate(divide="ignore"):
            gains = np.log(stakes)[:, None] + log_weights + since[starts, 0]
        slopes = np.concatenate(since[starts, 1])
        return Wealth(np.concatenate(gains), slopes, np.tile(bets, (len(starts), 1)))


def _forecasts(n: Floats, totals: Floats) -> Floats:
    """Each stratum's mean loss, drawn towards that of all strata."""
    overall = (totals.sum(axis=0) + 1) / (n.sum(axis=0) + 2)
    return np.asarray((totals + _STEADYING * overall) / (n + _STEADYING))


def _compact(counts: Floats) -> NDArray[Any]:
    """The same numbers in the least memory. A large class has few shots, and whole losses."""
    whole = counts.astype(np.min_scalar_type(int(counts.max())))
    return whole if np.array_equal(whole, counts) else counts


def _no_wealth(width: int) -> Wealth:
    return Wealth(np.full((1, width), -np.inf), np.zeros((1, width)), np.ones((1, 1)))
