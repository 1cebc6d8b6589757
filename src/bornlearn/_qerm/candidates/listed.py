"""What every listed class offers to the strategies."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from math import ceil, log
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bornlearn._arrays import Floats, Integers
from bornlearn._physics.pauli.grouping import MAX_EXACT
from bornlearn._qerm.candidates.base import Candidates
from bornlearn._qerm.candidates.readouts import Readout
from bornlearn._qerm.labels import check_loss
from bornlearn._qerm.loop.batches import Batch
from bornlearn._qerm.predictors.rules import Rule
from bornlearn._qerm.settings import Setting
from bornlearn._text import list_labels

if TYPE_CHECKING:
    from bornlearn._qerm.sources.ensemble import Ensemble

T = TypeVar("T")


def theorem_2_copies(n_groups: int, log_size: float, epsilon: float, delta: float) -> int:
    """One term of the sum in Theorem 2 of Heidari, Padakandla and Szpankowski."""
    return ceil(8 / epsilon**2 * (log(2 * n_groups / delta) + log_size))


def theorem_2_total(groups: Sequence[Integers], epsilon: float, delta: float) -> int:
    """The whole sum."""
    return sum(theorem_2_copies(len(groups), log(len(group)), epsilon, delta) for group in groups)


class Leeway(NamedTuple):
    """What a cover should do besides being cheap.

    It may leave a share ``unmet`` of all the needs, should give a setting ``fewest_shots``, and
    should use at most ``new_settings`` that are not in use already.
    """

    unmet: float = 0.0
    fewest_shots: int = 1
    new_settings: float = np.inf

    def allows(self, batches: Iterable[Batch], used: Iterable[Setting]) -> bool:
        """Whether ``batches`` have few enough new settings."""
        return len({batch.setting for batch in batches}.difference(used)) <= self.new_settings


class Partition:
    """Groups of compatible candidates, with each group's joint setting built on first use.

    ``slack`` bounds how far a risk read from a group's setting can be from the candidate's own,
    where commutation holds only to a tolerance.
    """

    def __init__(
        self, owner: "Listed", groups: list[Integers], qubit_wise: bool, slack: float = 0.0
    ) -> None:
        self.groups, self.slack = groups, slack
        self._owner, self.qubit_wise = owner, qubit_wise
        self._settings: dict[int, Setting] = {}

    @cached_property
    def group_of(self) -> Integers:
        """Each candidate's group."""
        group_of = np.empty(len(self._owner), np.int64)
        sizes = [len(group) for group in self.groups]
        group_of[np.concatenate(self.groups)] = np.repeat(np.arange(len(sizes)), sizes)
        return group_of

    def largest(self, candidates: Integers, values: NDArray[Any]) -> NDArray[Any]:
        """For each group, the largest of the values of its members among ``candidates``."""
        largest = np.zeros(len(self.groups), values.dtype)
        np.maximum.at(largest, self.group_of[candidates], values)
        return largest

    def batch(self, group: int, shots: int) -> Batch:
        """Shots that inform one group."""
        if group not in self._settings:
            self._settings[group] = self._owner.joint_setting(self.groups[group], self.qubit_wise)
        return Batch(self._settings[group], shots, self.groups[group])

    def copy_groups(self) -> list[Integers]:
        """The groups, safe to hand to a user."""
        return [group.copy() for group in self.groups]

    def settings(self) -> list[Setting]:
        """Every group's setting."""
        return [self.batch(group, 0).setting for group in range(len(self.groups))]

    def batches(self, shots: Iterable[int]) -> list[Batch]:
        """A batch for each group that has any shots."""
        return [self.batch(group, int(count)) for group, count in enumerate(shots) if count]


class Listed(Candidates):
    """A finite class. A kind says how to split it, measure a group and read the outcomes."""

    n_labels: int

    def __str__(self) -> str:
        return f"{len(self):,} candidates"

    def __len__(self) -> int:
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_cache"}

    @property
    def names(self) -> list[str]:
        return [self.name_of(index) for index in range(len(self))]

    def log_size(self, n_labels: int) -> float:
        return log(len(self))

    def name_of(self, index: int) -> str:
        raise NotImplementedError

    def _split(self, qubit_wise: bool, epsilon: float, delta: float) -> Partition:
        raise NotImplementedError

    def joint_setting(self, members: Integers, qubit_wise: bool) -> Setting:
        """One setting that measures all of a group."""
        raise NotImplementedError

    def readout(self, setting: Setting, members: Integers | None) -> Readout:
        """How to score those of ``members`` (sorted; None is all) that ``setting`` measures."""
        raise NotImplementedError

    def risks(self, ensemble: "Ensemble", loss: Floats) -> Floats:
        raise NotImplementedError

    def cached(self, key: Hashable, build: Callable[[], T]) -> T:
        cache = vars(self).setdefault("_cache", {})
        if key not in cache:
            cache[key] = build()
        return cache[key]

    def partition(self, qubit_wise: bool, epsilon: float, delta: float) -> Partition:
        # Only the exact optimum of a small class depends on epsilon and delta.
        key = (bool(qubit_wise), (epsilon, delta) if len(self) <= 2 * MAX_EXACT else None)
        return self.cached(key, lambda: self._split(bool(qubit_wise), epsilon, delta))

    def setting_and_rule(self, index: int) -> tuple[Setting, Rule]:
        """A candidate's own setting and decision rule."""
        members = np.array([index])
        setting = self.joint_setting(members, qubit_wise=True)
        rule = self.readout(setting, members).rule(0)
        assert rule is not None
        return setting, rule

    def cover_by_groups(self, partition: Partition, shots: Iterable[int]) -> list[Batch]:
        """Each group's setting, for its own number of shots."""
        return partition.batches(shots)

    def cover_evenly(self, partition: Partition, times: int) -> list[Batch]:
        """Batches that observe every candidate at least ``times`` times."""
        return self.cover_by_groups(partition, [times] * len(partition.groups))

    def cover(
        self,
        partition: Partition,
        wanted: Integers,
        needs: Integers,
        used: Sequence[Setting],
        leeway: Leeway,
    ) -> list[Batch]:
        """Batches that observe each of ``wanted`` as often as it needs, preferably in ``used``."""
        return partition.batches(partition.largest(wanted, needs))

    def usual_labels(self) -> Sequence[Any]:
        return range(self.n_labels)

    def for_labels(self, labels: Sequence[Any]) -> "Listed":
        if len(labels) != self.n_labels:
            raise ValueError(
                f"candidates predict {self.n_labels} labels, but there are {len(labels)}: "
                f"{list_labels(labels)}; keep {self.n_labels} of them, or learn over "
                "all rules or all POVMs"
            )
        return self

    def risk_on(self, ensemble: "Ensemble", loss: ArrayLike | None) -> Floats:
        self.check_width(ensemble.n_qubits)
        bound = self.for_labels(ensemble.labels)
        return bound.risks(ensemble, check_loss(loss, len(ensemble.labels))).clip(0, 1)


def places_by_key(keys: NDArray[Any]) -> list[Integers]:
    """The positions of each distinct key, in the keys' order."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
