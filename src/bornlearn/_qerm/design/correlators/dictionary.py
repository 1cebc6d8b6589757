"""The correlators that a rule may use, each with a price in nats for being one of so many.

Sums over sites suit uniform lattices, and are learned from a few dozen shots. Sums along the
correlations that the shots themselves show suit shuffled qubits. Families, which weigh a pattern
site by site, suit disorder. Single products, found by search, suit the rest.
"""

from collections.abc import Iterator
from functools import lru_cache, reduce
from itertools import combinations, product
from math import comb, log
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from bornlearn._arrays import Floats, Integers
from bornlearn._physics.walsh import walsh
from bornlearn._qerm.design.correlators.sums import FORMS, Channels, Columns, Correlator, products

_WINDOWS = [
    (0,),
    (0, 1),
    (0, 2),
    (0, 1, 2),
    (0, 3),
    (0, 1, 2, 3),
    (0, 1, 3),
    (0, 2, 3),
    (0, 2, 4),
    (0, 1, 3, 4),
]
# Far enough for the vertical bonds of a square lattice of a thousand sites.
_FARTHEST_PAIR = 32
_WIDEST_FOR_WALSH = 14
_LARGEST_FAMILY = 600
# Multiplications in one search for single products.
_SEARCH_WORK = 4e8


class Pattern(NamedTuple):
    """Products, and ways to add them up: a row of ``signs`` and a price for each.

    ``bent`` offers each sum's size and square too, and ``by_site`` the products as a family.
    """

    terms: Integers
    signs: Integers
    prices: Floats
    bent: bool = False
    by_site: bool = False


class Dictionary:
    """The candidates for one set of shots.

    Attributes
    ----------
    columns, prices : arrays
        The centred values and the price of each sum.
    families : list of (terms, values)
    """

    def __init__(self, channels: Channels, n_sites: int, shots: Floats) -> None:
        self.channels, self.n_sites, self.shots = channels, n_sites, shots
        self.mixed = len(channels) > n_sites
        patterns = [*_lattice_patterns(n_sites, self.mixed), *self._observed_patterns()]
        self.families: list[tuple[Integers, Channels]] = []
        self._sums: list[tuple[Pattern, int, str]] = []
        columns, prices = [], []
        for pattern in patterns:
            values = products(channels, pattern.terms)
            if pattern.by_site and 1 < len(values) <= _LARGEST_FAMILY:
                self.families.append((pattern.terms, values))
            sums = pattern.signs.astype(np.float32) @ values.astype(np.float32)
            for form in FORMS if pattern.bent else ["sum"]:
                columns.append(FORMS[form](sums))
                prices.append(pattern.prices + (0 if form == "sum" else 2))
                self._sums += [(pattern, row, form) for row in range(len(sums))]
        self.columns = self.centred(np.concatenate(columns))
        self.prices: Floats = np.concatenate(prices)

    def centred(self, columns: Columns) -> Columns:
        """Values less their mean over the shots."""
        # Shifting by one shot's value first makes a constant column exactly zero.
        shifted = columns - columns[:, :1]
        shifted -= (shifted @ (self.shots / self.shots.sum()).astype(np.float32))[:, None]
        return shifted

    def correlator(self, index: int) -> Correlator:
        """The sum in row ``index`` of `columns`."""
        pattern, row, form = self._sums[index]
        used = pattern.signs[row] != 0
        return Correlator(pattern.terms[used], pattern.signs[row, used], form)

    def price(self, weight: int) -> float:
        """What one product of ``weight`` channels costs."""
        return 1 + 0.5 * min(weight, 4) + log(max(comb(len(self.channels), weight), 1))

    def search(self, residuals: Columns, known: list[Correlator], count: int) -> list[Correlator]:
        """About ``count`` single products that follow ``residuals`` (contrasts, rows) best."""
        if self.mixed or self.n_sites > _WIDEST_FOR_WALSH:
            return self._extend(residuals, known, count)
        places = np.arange(self.n_sites)
        outcomes = (1 << places) @ (self.channels < 0)
        spectrum = walsh(np.array([np.bincount(outcomes, r, 1 << self.n_sites) for r in residuals]))
        power = (spectrum**2).sum(axis=0)[1:]
        prices = np.array([self.price(weight) for weight in range(self.n_sites + 1)])
        weights = np.bitwise_count(np.arange(1, 1 << self.n_sites))
        masks = 1 + _largest(power - 2 * prices[weights] * power.mean(), count)
        return [Correlator.single(np.flatnonzero(mask >> places & 1)) for mask in masks]

    def _extend(self, residuals: Columns, known: list[Correlator], count: int) -> list[Correlator]:
        """Try each channel alone, and as one more factor of a channel or of a promising product."""
        all_pairs = len(self.channels) * self.channels.size * len(residuals)
        stride = 1 + int(all_pairs / (25 * _SEARCH_WORK))
        channels, residuals = self.channels[:, ::stride], residuals[:, ::stride]
        room = int(_SEARCH_WORK / (channels.size * len(residuals)))
        stems = [tuple(each.terms[0].tolist()) for each in known if len(each.terms) == 1]
        if not self.mixed:
            n = min(self.n_sites, 64)
            stems += [(site, site + gap) for gap in range(1, n) for site in range(n - gap)]
        stems = list(dict.fromkeys(stem for stem in stems if len(stem) > 1))[:room]
        values = [np.ones(channels.shape[1], np.int8), *channels]
        values += [reduce(np.multiply, channels[list(stem)]) for stem in stems]
        stems = [(), *((channel,) for channel in range(len(channels))), *stems]

        left, right = np.array(values, np.float32), channels.T.astype(np.float32)
        noise = max((residuals**2).sum(), 1e-20)
        power = sum((left * row @ right) ** 2 for row in residuals) / noise
        weights = np.array([len(stem) + 1 for stem in stems])
        if self.mixed:
            power *= 3.0 ** weights[:, None]
        prices = {weight: self.price(weight) for weight in set(weights.tolist())}
        merit = len(residuals) * power - 2 * np.array([prices[w] for w in weights])[:, None]
        found = set()
        for place in _largest(merit.ravel(), 2 * count):
            stem, channel = divmod(int(place), len(channels))
            factors = frozenset(stems[stem]) ^ {channel}
            if factors and len({factor % self.n_sites for factor in factors}) == len(factors):
                found.add(tuple(sorted(factors)))
        return [Correlator.single(factors) for factors in sorted(found)]

    def _observed_patterns(self) -> Iterator[Pattern]:
        """Sums that follow the shots' own correlations. They use no labels, so they are cheap."""
        n, shots = self.n_sites, self.shots
        if n < 4:
            return
        for first in range(0, len(self.channels), n):
            values = self.channels[first : first + n].astype(np.float32)
            weighted = values * (shots / shots.sum()).astype(np.float32)
            means = weighted.sum(axis=1)
            covariance = (weighted @ values.T - np.outer(means, means)).astype(np.float64)
            # Signs that undo any flips of single qubits: of the means, and of the main mode.
            signs = np.where([means, np.linalg.eigh(covariance)[1][:, -1]] > np.zeros(n), 1, -1)
            sites = first + np.arange(n)[:, None]
            yield Pattern(sites, signs * signs[:, :1], np.full(2, 3.0), bent=True)

            # Partial correlations pick out direct neighbours, however far order reaches.
            ridge = 1e-6 + np.trace(covariance) / n * (0.02 + n / shots.sum())
            direct = -np.triu(np.linalg.inv(covariance + ridge * np.eye(n)), 1)
            tree = np.column_stack(minimum_spanning_tree(-np.abs(direct)).nonzero())
            strongest = np.column_stack(np.divmod(_largest(np.abs(direct).ravel(), 2 * n), n))
            for edges in tree, strongest[strongest[:, 0] < strongest[:, 1]]:
                if len(edges):
                    signs = np.where(direct[edges.min(axis=1), edges.max(axis=1)] > 0, 1, -1)
                    terms = first + np.sort(edges).astype(np.int64)
                    yield Pattern(terms, signs[None] * signs[0], np.full(1, 4.0), by_site=True)


def _largest(values: Floats, count: int) -> Integers:
    """The places of the ``count`` largest values, in no order."""
    count = min(count, len(values))
    return np.argpartition(-values, count - 1)[:count]


@lru_cache(maxsize=8)
def _lattice_patterns(n: int, mixed: bool) -> list[Pattern]:
    """Sums over the sites of a line, which hold the bonds of a lattice numbered row by row too."""
    patterns = []
    distant = [(0, distance) for distance in range(4, _FARTHEST_PAIR + 1)]
    for rank, offsets in enumerate([*_WINDOWS, *distant]):
        spellings = _spellings(offsets) if mixed else [(0,) * len(offsets)]
        if offsets[-1] >= n or not spellings:
            continue
        price = log(1 + rank) + log(len(spellings))
        signs, surcharges = _ways_to_add(n, offsets[-1], short=offsets in _WINDOWS)
        sites = (np.arange(signs.shape[1])[:, None] + offsets) % n
        for letters in spellings:
            uniform = len(set(letters)) == 1
            terms = sites + n * np.array(letters)
            bent, by_site = uniform and rank < 2, uniform and rank < (3 if mixed else 5)
            patterns.append(Pattern(terms, signs, price + surcharges, bent, by_site))
    for first in range(0, 3 * n if mixed else n, n):
        patterns += _whole_patterns(first + np.arange(n), mixed)
    return patterns


def _spellings(offsets: tuple[int, ...]) -> list[tuple[int, ...]]:
    """The letters worth trying on a window in mixed bases, where long strings are rarely seen."""
    if offsets in _WINDOWS[:4]:
        return list(product(range(3), repeat=len(offsets)))
    return [(letter,) * 2 for letter in range(3)] if len(offsets) == 2 else []


def _ways_to_add(n: int, span: int, *, short: bool) -> tuple[Integers, Floats]:
    """Signs by starting site, and their prices: plain, alternating, on a ring, even and odd."""
    starts = np.arange(n if short and n > 2 * span else n - span)
    inside, even = starts + span < n, starts % 2 == 0
    ways = [(inside, 0.0), (inside * np.where(even, 1, -1), 1.0)]
    if short:
        ways += [(starts >= 0, 0.5), (inside & even, 1.5), (inside & ~even, 1.5)]
        # The ends of an open chain differ from its bulk.
        ways.append((inside & ((starts == 0) | (starts + span == n - 1)), 2.0))
    distinct: dict[tuple[int, ...], float] = {}
    for signs, price in ways:
        if signs.any():
            distinct.setdefault(tuple(signs.astype(np.int64).tolist()), price)
    return np.array(list(distinct)), np.array(list(distinct.values()))


def _whole_patterns(sites: Integers, mixed: bool) -> Iterator[Pattern]:
    """Parities of the whole register, all pairs as a family, and how often a letter was read."""
    n, one = len(sites), np.ones((1, 1), np.int64)
    if mixed:
        yield Pattern(np.column_stack([sites, sites]), np.ones((1, n), np.int64), np.ones(1))
    for subset, price in (sites, 2.0), (sites[::2], 3.0), (sites[1::2], 3.0):
        if len(subset) > 2:
            yield Pattern(subset[None], one, np.full(1, price))
    for weight in () if mixed else (2, 3):
        if n > weight + 1 and comb(n, weight) <= _LARGEST_FAMILY // 2:
            terms = np.array(list(combinations(sites, weight)))
            yield Pattern(terms, np.zeros((0, len(terms)), np.int64), np.zeros(0), by_site=True)
