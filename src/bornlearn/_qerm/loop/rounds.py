"""One round of a strategy: what has come back, what is still owed, and what went missing."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from bornlearn._arrays import Integers
from bornlearn._qerm.counts import Counts, join_counts
from bornlearn._qerm.loop.batches import Batch, Results
from bornlearn._qerm.loop.requests import Request
from bornlearn._qerm.preparations import Quota

_MOST_DOUBLINGS = 6
_LARGEST_URN = 10**9 - 1  # NumPy's limit for a hypergeometric draw.


class ClosedRound(NamedTuple):
    """What the strategy sees of a round.

    ``lost`` shots ran and gave no outcome, and ``missing`` ones were never made up. If there are
    either, the round differs in at most ``unknown`` shots from a fair one of the planned size.
    """

    results: Results
    lost: int = 0
    missing: int = 0
    unknown: int = 0


class Round:
    """A strategy's batches, each with its quota, and what has come back for them.

    If ``exact``, the strategy sees just what it asked for: a shortfall is asked for again as far
    as the limits allow, and a surplus is thinned at random. Neither step looks at outcomes.
    """

    def __init__(self, batches: Sequence[Batch], exact: bool) -> None:
        self.batches, self.exact = batches, exact
        self._quotas = [batch.quota for batch in batches if batch.quota is not None]
        self._parts: list[list[Counts]] = [[] for _ in batches]
        self._requests: list[list[Request]] = [[] for _ in batches]
        self._delivered: dict[int, Counter[int]] = {}
        self._stated_lost = 0
        # For each request, the labels or states that were run, with no word on how many were lost.
        self._unstated: dict[int, set[int]] = {}

    def __contains__(self, request: Request) -> bool:
        return request.id in self._delivered

    def open(self, request: Request) -> None:
        """Expect an answer to a request."""
        self._requests[request.batch].append(request)
        self._delivered[request.id] = Counter()
        self._unstated[request.id] = set()

    def add(self, request: Request, counts: Counts, lost: int | None) -> None:
        """Take counts. ``lost`` is None if nobody has said why any shots are missing.

        A row with a count of 0 says that its label or state was run. ``lost`` speaks only for the
        labels or states in ``counts``.
        """
        self._delivered[request.id].update(_shots_by_key(counts, request.quota))
        named = counts.labels if request.quota.by == "any" else keys_of(counts, request.quota)
        if lost is None:
            self._unstated[request.id].update(np.unique(named).tolist())
        else:
            self._stated_lost += lost
            self._unstated[request.id].difference_update(np.unique(named).tolist())
        with_shots = counts if counts.counts.all() else counts.take(counts.counts > 0)
        self._parts[request.batch].append(with_shots)

    def ran_whole(self, request: Request) -> None:
        """Note that all of a request was run, even the labels or states that gave no shot."""
        self._unstated[request.id].update(request.quota.shots)

    def unexplained(self, request: Request) -> int:
        """The shots that runs lack for no stated reason. They count as lost."""
        delivered, wanted = self._delivered[request.id], request.quota.shots
        # With just the shots asked for, under other labels, none is unaccounted for.
        if delivered.total() == request.shots:
            return 0
        keys = self._unstated[request.id]
        if request.quota.by == "any" and keys:
            # Nothing shows which label lacks the shots, so every one must be spoken for.
            keys = set(wanted)
        lacking = (wanted.get(key, 0) - delivered[key] for key in keys)
        return sum(max(shots, 0) for shots in lacking)

    @property
    def lost(self) -> int:
        """The shots that ran and gave no outcome, as far as is known."""
        requests = chain.from_iterable(self._requests)
        return self._stated_lost + sum(map(self.unexplained, requests))

    @property
    def lost_copies(self) -> int:
        """The most copies that the lost shots took."""
        return self.lost * max(batch.setting.copies for batch in self.batches)

    def undelivered(self, request: Request) -> int:
        """The shots that a request lacks, for whatever reason."""
        return (Counter(request.quota.shots) - self._delivered[request.id]).total()

    def is_full(self) -> bool:
        """Whether every batch has all its shots, and no shortfall is left to explain."""
        if any(self._lacking(place) for place in range(len(self.batches))):
            return False
        return self.lost == self._stated_lost

    def shortfall(self, *, with_spares: bool) -> list[tuple[int, Quota]]:
        """Each batch that still needs shots, and how many to ask for.

        An apparatus that loses a share of its shots may never deliver the last one. So after two
        fruitless tries there are a few spares.
        """
        wanted = []
        for place, quota in enumerate(self._quotas if self.exact else ()):
            lacking = self._lacking(place)
            if with_spares:
                lacking = {key: shots + self._spare(place, key) for key, shots in lacking.items()}
            if lacking:
                wanted.append((place, Quota(quota.by, lacking)))
        return wanted

    def thinned(self, rng: np.random.Generator) -> dict[int, Counts]:
        """What is kept of each batch whose surplus must be set aside."""
        if not self.exact:
            return {}
        return {
            place: _thin(join_counts(self._parts[place]), quota, rng)
            for place, quota in enumerate(self._quotas)
            if self._total(place) - Counter(quota.shots)
        }

    def close(self, kept: Mapping[int, Counts]) -> ClosedRound:
        """The round's outcome, given `thinned`."""
        results = [
            (batch, kept[place] if place in kept else join_counts(self._parts[place]))
            for place, batch in enumerate(self.batches)
            if self._total(place) or not self.exact
        ]
        missing = sum(quota.total for _, quota in self.shortfall(with_spares=False))
        changed = sum(map(self._changed, range(len(self.batches))))
        unknown = self._stated_lost + changed if missing else max(self.lost, changed)
        return ClosedRound(results, self.lost, missing, unknown)

    def _changed(self, place: int) -> int:
        """For each key, the more of what the first request lacks and what later ones brought."""
        first = self._requests[place][0]
        delivered = self._delivered[first.id]
        lacking, later = Counter(first.quota.shots) - delivered, self._total(place) - delivered
        return (lacking | later).total()

    def _total(self, place: int) -> Counter[int]:
        first, *later = (self._delivered[request.id] for request in self._requests[place])
        return sum(later, first)

    def _lacking(self, place: int) -> dict[int, int]:
        total, wanted = self._total(place), self._quotas[place].shots
        return {key: n - total[key] for key, n in wanted.items() if total[key] < n}

    def _spare(self, place: int, key: int) -> int:
        fruitless = 0
        for request in reversed(self._requests[place]):
            if self._delivered[request.id][key] or fruitless > _MOST_DOUBLINGS:
                break
            fruitless += 1
        return int(2 ** max(fruitless - 1, 0)) - 1


def keys_of(counts: Counts, quota: Quota) -> Integers:
    """The key of ``quota`` that each row counts towards."""
    if quota.by == "any":
        return np.zeros_like(counts.labels)
    if quota.by == "label":
        return counts.labels
    assert counts.states is not None
    return counts.states


def _shots_by_key(counts: Counts, quota: Quota) -> dict[int, int]:
    keys, places = keys_of(counts, quota), None
    # Keys of pairs of states are too sparse to count by position.
    if quota.by == "state":
        places, keys = np.unique(keys, return_inverse=True)
    totals = np.bincount(keys, counts.counts).tolist()
    named = range(len(totals)) if places is None else places.tolist()
    return {key: int(total) for key, total in zip(named, totals, strict=True) if total}


def _thin(counts: Counts, quota: Quota, rng: np.random.Generator) -> Counts:
    keys, kept = keys_of(counts, quota), counts.counts.copy()
    for key, shots in _shots_by_key(counts, quota).items():
        wanted = quota.shots.get(key, 0)
        if shots > wanted:
            kept[keys == key] = _subset(kept[keys == key], wanted, rng)
    return counts._replace(counts=kept).take(kept > 0)


def _subset(urn: Integers, size: int, rng: np.random.Generator) -> Integers:
    """A uniformly random subset. Halving by coin tosses treats all shots alike, so it stays one."""
    if urn.sum() <= _LARGEST_URN:
        return rng.multivariate_hypergeometric(urn, size)
    half = rng.binomial(urn, 0.5)
    if half.sum() >= size:
        return _subset(half, size, rng)
    return half + _subset(urn - half, size - int(half.sum()), rng)
