"""Batches that observe the candidates of a listed class, within a run's distinct settings."""

from collections.abc import Sequence
from functools import cached_property

from bornlearn._arrays import Integers
from bornlearn._qerm.candidates.listed import Leeway, Listed, Partition
from bornlearn._qerm.limits import Circuits
from bornlearn._qerm.loop.batches import Batch
from bornlearn._qerm.settings import Setting


class Covers:
    """The settings that see the whole class are set aside first, and others use what is left.

    ``times`` is the most that the whole class may have to be observed.
    """

    def __init__(
        self,
        candidates: Listed,
        partition: Partition,
        circuits: Circuits,
        times: int,
        most_settings: float,
    ) -> None:
        self._candidates, self._partition, self._circuits = candidates, partition, circuits
        self._times, self._most_settings = times, most_settings

    @cached_property
    def whole(self) -> list[Batch]:
        """Batches that observe every candidate ``times`` times, within the limit if any can."""
        batches = self._candidates.cover_evenly(self._partition, self._times)
        n_groups = len(self._partition.groups)
        if len(batches) > max(self._most_settings, n_groups):
            return self._candidates.cover_by_groups(self._partition, [self._times] * n_groups)
        return batches

    @property
    def fewest_settings(self) -> int:
        """The lowest limit at which the whole class is still seen."""
        return min(len(self.whole), len(self._partition.groups))

    def evenly(self, times: int) -> list[Batch]:
        """The same settings, for another number of observations."""
        return [b._replace(shots=-(-b.shots * times // self._times)) for b in self.whole]

    def of(
        self, wanted: Integers, needs: Integers, used: Sequence[Setting], unmet: float = 0.0
    ) -> list[Batch]:
        """Batches that observe each of ``wanted`` as it needs, but for a share ``unmet`` in all."""
        if not len(wanted):
            return []
        if self._most_settings == float("inf"):
            leeway = Leeway(unmet, self._circuits.fewest_shots)
            return self._candidates.cover(self._partition, wanted, needs, used, leeway)
        known = list(dict.fromkeys([*used, *(batch.setting for batch in self.whole)]))
        spare = max(self._most_settings - len(known), 0)
        leeway = Leeway(unmet, self._circuits.fewest_shots, spare)
        batches = self._candidates.cover(self._partition, wanted, needs, known, leeway)
        return batches if leeway.allows(batches, known) else self.evenly(int(needs.max()))
