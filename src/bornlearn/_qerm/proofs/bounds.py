"""Concentration bounds. The proofs beside this file use no others; see docs/appendix/guarantees.md.

A bound takes ``confidence`` = ln(1 / its chance of failing), so that unions are sums.
"""

from collections.abc import Callable
from functools import cache
from math import ceil, log, sqrt

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from bornlearn._arrays import Floats, Integers
from bornlearn._qerm.proofs.blocks import column_blocks

Interval = tuple[float, float]

_BET_RATIO = 1.7
_NEWTON_STEPS = 3


def divergence(mean: ArrayLike, other: ArrayLike) -> Floats:
    """The relative entropy of a coin of bias ``mean`` from one of bias ``other``."""
    mean, other = np.asarray(mean), np.asarray(other)
    return rel_entr(mean, other) + rel_entr(1 - mean, 1 - other)


def hoeffding_radius(n: float, confidence: float) -> float:
    """One tail of the mean of a fixed number of draws from [0, 1]."""
    return sqrt(confidence / (2 * n)) if n else np.inf


def hoeffding_size(radius: float, confidence: float) -> int:
    """The fewest draws for which `hoeffding_radius` is at most ``radius``."""
    return ceil(confidence / (2 * radius**2))


def bernstein_radius(n: float, variance: float, reach: float, confidence: float) -> float:
    """One tail of the mean of a fixed number of draws, each within ``reach`` of its own mean."""
    if not n:
        return np.inf
    linear = reach * confidence / (3 * n)
    return linear + sqrt(linear**2 + 2 * variance * confidence / n)


def bernstein_size(radius: float, variance: float, reach: float, confidence: float) -> int:
    """The fewest draws for which `bernstein_radius` is at most ``radius``."""
    return ceil((2 * variance + 2 * reach * radius / 3) * confidence / radius**2)


def chernoff_interval(n: float, total: float, confidence: float) -> Interval:
    """Both tails, each at ``confidence``, for a fixed number of draws from [0, 1]."""
    if not n:
        return 0.0, 1.0
    mean = min(max(total / n, 0.0), 1.0)
    inside, outside = np.full(2, mean), np.array([0.0, 1.0])
    for _ in range(40):
        middle = (inside + outside) / 2
        rejected = n * divergence(mean, middle) > confidence
        inside, outside = np.where(rejected, inside, middle), np.where(rejected, middle, outside)
    return float(outside[0]), float(outside[1])


@cache
def bet_grid(smallest: float, largest: float, likely: float | None = None) -> tuple[Floats, Floats]:
    """A geometric grid of bets and their log weights, as columns.

    Small bets decide the costly near ties, so they weigh most, unless a ``likely`` one is named.
    """
    smallest = min(smallest, largest)
    bets = np.geomspace(smallest, largest, 1 + ceil(log(largest / smallest, _BET_RATIO)))
    weights = bets**-0.5 if likely is None else np.exp(-(np.log(bets / likely) ** 2) / 0.6) + 0.08
    return bets[:, None], np.log(weights / weights.sum())[:, None]


def _mean_bets(epsilon: float, likely: float | None = None) -> tuple[Floats, Floats]:
    return bet_grid(2 * epsilon, 3.0, likely)


def _solve_mixture(start: Floats, terms: Callable[[Floats], tuple[Floats, Floats]]) -> Floats:
    """Move ``start`` towards the root of ln Σ exp(terms), given the terms and their slopes.

    The function is convex and positive at ``start``, so Newton's steps never cross the root:
    stopping early only loosens the bound.
    """
    point = start
    for _ in range(_NEWTON_STEPS):
        values, slopes = terms(point)
        top = values.max(axis=0)
        shares = np.exp(values - top)
        mass = shares.sum(axis=0)
        point = point - np.maximum(top + np.log(mass), 0) * mass / (shares * slopes).sum(axis=0)
    return point


def first_rejected(gains: Floats, slopes: Floats) -> Floats:
    """For each column, an x from which on Σ exp(gains + slopes × x) is at least 1; or infinity.

    Terms that do not grow with x are left out, which only loosens the bound.
    """
    gains, slopes = np.broadcast_arrays(gains, slopes)
    bounds = np.empty(gains.shape[1])
    for block in column_blocks(len(bounds)):
        bounds[block] = _first_rejected(gains[:, block], slopes[:, block])
    return bounds


def _first_rejected(gains: Floats, slopes: Floats) -> Floats:
    useful = (slopes > 0) & np.isfinite(gains)
    bounded = useful.any(axis=0)
    # Unlike indexing, `compress` keeps rows contiguous, which sums over the bets need to be quick.
    gains = np.where(useful, gains, -np.inf).compress(bounded, axis=1)
    slopes = np.where(useful, slopes, 1.0).compress(bounded, axis=1)
    bounds = np.full(useful.shape[1], np.inf)
    start = (-gains / slopes).min(axis=0)
    bounds[bounded] = _solve_mixture(start, lambda x: (gains + slopes * x, slopes))
    return bounds


def lower_at_any_time(n: ArrayLike, total: ArrayLike, confidence: float, epsilon: float) -> Floats:
    """Lower bounds on the means of draws from [0, 1], valid at all sample sizes at once.

    A mean μ is rejected once Σ_k w_k exp(λ_k total) / (1 + μ (e^λ_k − 1))^n reaches
    e^confidence. ``epsilon`` only tunes the bets λ_k.
    """
    n, total, places = distinct_counts(n, total)
    return lower_at_levels(n, total, np.array([confidence]), epsilon, None)[0, places]


def distinct_counts(n: ArrayLike, total: ArrayLike) -> tuple[Floats, Floats, Integers]:
    """The distinct pairs, of which a large class has few, and the place of each given one."""
    n, total = np.broadcast_arrays(np.atleast_1d(n), total)
    width = total.max(initial=0) + 1
    # Small whole numbers, as the usual loss gives, are tabulated far sooner than sorted.
    if (n.max(initial=0) + 1) * width <= 8 * len(n):
        cells = (n * width + total).astype(np.int64)
        occupied = np.bincount(cells) > 0
        sizes, totals = np.divmod(np.flatnonzero(occupied), float(width))
        places = (occupied.cumsum() - 1)[cells]
        if np.array_equal(sizes[places], n) and np.array_equal(totals[places], total):
            return sizes, totals, places
    cases, places = np.unique(n + 1j * total, return_inverse=True)
    return cases.real, cases.imag, places


def lower_at_levels(
    n: Floats, total: Floats, confidences: Floats, epsilon: float, likely: float | None
) -> Floats:
    """`lower_at_any_time` at several confidences, shape (confidences, cases).

    The bets near ``likely`` weigh most, if it is given.
    """
    sizes = np.maximum(n, 1)
    bets, log_weights = (each[:, None] for each in _mean_bets(epsilon, likely))
    growth, gains = np.expm1(bets), log_weights + bets * total - confidences[:, None]

    def terms(mean: Floats) -> tuple[Floats, Floats]:
        return gains - sizes * np.log1p(mean * growth), -sizes * growth / (1 + mean * growth)

    start = (np.expm1(gains / sizes) / growth).max(axis=0).clip(0)
    return _solve_mixture(start, terms).clip(0, 1)


def upper_at_any_time(n: ArrayLike, total: ArrayLike, confidence: float, epsilon: float) -> Floats:
    """The mirror image of `lower_at_any_time`."""
    return 1 - lower_at_any_time(n, np.subtract(n, total), confidence, epsilon)


def interval_at_any_time(n: float, total: float, confidence: float, epsilon: float) -> Interval:
    """Both tails, each at ``confidence``."""
    arguments = n, total, confidence, epsilon
    return float(lower_at_any_time(*arguments)[0]), float(upper_at_any_time(*arguments)[0])


def decisive_size(upper_confidence: float, lower_confidence: float, epsilon: float) -> int:
    """From this many draws on, the two any-time bounds are within ``epsilon``, whatever is seen.

    By Hoeffding's lemma, one bet alone keeps a bound within (confidence − ln w)/(λ n) + λ/8.
    """
    bets, log_weights = _mean_bets(epsilon)
    upper, lower = ((level - log_weights) / bets for level in (upper_confidence, lower_confidence))
    room = epsilon - (bets + bets.T) / 8
    return ceil(((upper + lower.T)[room > 0] / room[room > 0]).min()) + 1


def difference_at_any_time(
    n: Floats, total: Floats, squares: Floats, confidence: float, resolution: float
) -> Floats:
    """Upper bounds on the means of draws of at most 1, valid at all sample sizes at once.

    A mean Δ is rejected once Σ_k w_k exp(λ_k (nΔ − total) − ψ(λ_k) squares) reaches
    e^confidence, with ψ(λ) = −ln(1 − λ) − λ. ``resolution`` only tunes the bets λ_k.
    """
    bets, log_weights = bet_grid(resolution, 0.9)
    gains = log_weights - bets * total + (np.log1p(-bets) + bets) * squares
    return first_rejected(gains - confidence, bets * n)


def difference_rate(margin: Floats, mean_square: Floats) -> Floats:
    """The evidence per draw that the best bet gains in `difference_at_any_time`; for planning."""
    mean_square = np.maximum(mean_square, margin / 8)
    return margin - mean_square * np.log1p(margin / mean_square)
