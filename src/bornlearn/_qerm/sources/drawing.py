"""Drawing an ensemble's shots: from a table where outcomes are few, and else state by state."""

import weakref
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bornlearn._arrays import Floats, Integers
from bornlearn._checks import check_limit
from bornlearn._physics.dense.shots import settle
from bornlearn._qerm.counts import MAX_SHOTS, Counts
from bornlearn._qerm.preparations import Quota
from bornlearn._qerm.settings import Setting
from bornlearn._qerm.states.base import MAX_OUTCOME_WORDS, check_outcomes, distinct_rows

if TYPE_CHECKING:
    from bornlearn._qerm.sources.ensemble import Ensemble

_SMALL_TABLE = 2**11
_CACHED_PROBABILITIES = 2**21

_Mixture = tuple[Integers, Floats]
"""Components, and their chances."""


class ShotDrawer:
    """Draws for one ensemble, and keeps the tables that it has worked out."""

    def __init__(self, ensemble: "Ensemble") -> None:
        # The ensemble holds its drawer. A cycle would keep large states until a full collection.
        self._ensemble: Ensemble = weakref.proxy(ensemble)
        self._tables: dict[Setting, Floats] = {}
        self._cached = 0

    def measure(self, setting: Setting, quota: Quota, rng: np.random.Generator) -> Counts:
        """See `InstantSource.measure`."""
        self._ensemble.bank.check(setting)
        shots = quota.total
        check_limit("the number of shots of one setting", shots, MAX_SHOTS, "ask for fewer")
        if not shots:
            return Counts.empty(setting.n_bits)
        if quota.by == "any":
            priors = self._ensemble.priors
            chances = priors if setting.copies == 1 else np.outer(priors, priors)
            by_key = dict(enumerate(rng.multinomial(shots, settle(chances.ravel())).tolist()))
            quota = Quota("label", {key: count for key, count in by_key.items() if count})
        if quota.by == "label" and self._has_few_outcomes(setting, shots):
            return self._draw_counts(setting, quota, rng)
        return self._draw_shots(setting, quota, rng)

    def _has_few_outcomes(self, setting: Setting, shots: int) -> bool:
        components, labels, _ = self._ensemble.pooled
        if not components.has_table(setting):
            return False
        cells = len(self._ensemble.labels) ** setting.copies << setting.n_bits
        many = shots >= min(cells, MAX_OUTCOME_WORDS)
        return many or max(cells, len(labels) << setting.n_bits) <= _SMALL_TABLE

    def _table(self, setting: Setting) -> Floats:
        """Each label's distribution of outcomes, shape (labels**copies, 2**n_bits)."""
        table = self._tables.get(setting)
        if table is None:
            joint = self._ensemble.probabilities(setting)
            table = np.array([settle(row / row.sum()) if row.any() else row for row in joint])
            # A setting stays alive as a key, so charge its own size too.
            cost = table.size + (256 if setting.basis else 256 + (2 << 2 * setting.n_bits))
            if self._cached + cost <= _CACHED_PROBABILITIES:
                self._tables[setting], self._cached = table, self._cached + cost
        return table

    def _draw_counts(self, setting: Setting, quota: Quota, rng: np.random.Generator) -> Counts:
        table = self._table(setting)
        drawn = np.zeros(table.shape, np.int64)
        for key, shots in quota.shots.items():
            # NumPy gives its rounding error to the last outcome, which must thus be a possible one.
            possible = table[key].nonzero()[0]
            drawn[key, possible] = rng.multinomial(shots, table[key, possible])
        labels, outcomes = drawn.nonzero()
        return Counts(labels, outcomes.astype(np.uint64)[:, None], drawn[labels, outcomes])

    def _draw_shots(self, setting: Setting, quota: Quota, rng: np.random.Generator) -> Counts:
        by_state = quota.by == "state"
        components = self._ensemble.bank.components if by_state else self._ensemble.pooled[0]
        mixtures = self._state_mixtures if by_state else self._label_mixtures
        members, times, keys = [], [], []
        for key, shots in quota.shots.items():
            copies = (key,) if setting.copies == 1 else divmod(key, len(mixtures))
            rows, counts = _draw_members([mixtures[each] for each in copies], shots, rng)
            members.append(rows)
            times.append(counts)
            keys += [key] * len(counts)
        which, outcomes, counts = components.sample(
            setting, np.concatenate(members), np.concatenate(times), rng
        )
        origins = np.array(keys)[which]
        if not by_state:
            return Counts(origins, outcomes, counts)
        labels = self._ensemble.preparations.label_keys(origins, setting.copies)
        return Counts(labels, outcomes, counts, origins)

    @cached_property
    def _label_mixtures(self) -> list[_Mixture]:
        return [_mixture(members, weights) for members, weights in self._ensemble.by_label()]

    @cached_property
    def _state_mixtures(self) -> list[_Mixture]:
        owners, shares = self._ensemble.bank.owners, self._ensemble.bank.shares
        parts = np.split(np.arange(len(owners)), np.flatnonzero(np.diff(owners)) + 1)
        return [_mixture(members, shares[members]) for members in parts]


def _mixture(members: Integers, weights: Floats) -> _Mixture:
    if len(members) == 1:
        return members, np.ones(1)
    kept = weights > 0
    return members[kept], settle(weights[kept] / weights.sum()) if kept.any() else weights[kept]


def _draw_members(
    copies: Sequence[_Mixture], shots: int, rng: np.random.Generator
) -> tuple[Integers, Integers]:
    """A component for each copy of each shot: distinct rows of shape (m, copies), and counts."""
    (first, chances), *others = copies
    if not others:
        times = rng.multinomial(shots, chances)
        return first[times > 0, None], times[times > 0]
    second, second_chances = others[0]
    if len(first) * len(second) <= shots:
        times = rng.multinomial(shots, np.outer(chances, second_chances).ravel())
        rows, columns = np.divmod(np.flatnonzero(times), len(second))
        return np.column_stack([first[rows], second[columns]]), times[times > 0]
    check_outcomes(shots, 1)
    each = [rng.choice(members, shots, p=weights) for members, weights in copies]
    pairs, _, times = distinct_rows(np.column_stack(each))
    return pairs, times
