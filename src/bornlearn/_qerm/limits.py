"""What a queue allows a run, besides its copies."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from bornlearn._checks import check_count
from bornlearn._qerm.loop.batches import Batch, share_out
from bornlearn._qerm.preparations import Preparations, Quota


class Limits(NamedTuple):
    """Hard limits, as the user gave them. None leaves one to the defaults.

    ``max_rounds`` and ``max_settings`` (distinct ones) are for the whole run. ``min_shots`` is for
    each circuit that runs, which is one preparation in one setting.
    """

    max_rounds: int | None = None
    max_settings: int | None = None
    min_shots: int | None = None

    def checked(self) -> "Limits":
        """The same as plain positive integers, or an error that names the argument."""
        given = self._asdict().items()
        return Limits(*(None if n is None else check_count(name, n) for name, n in given))


class Circuits:
    """What ``min_shots`` means for a batch, which runs as one circuit for each preparation.

    A job on a device has one number of shots for all its circuits. So ``in_multiples`` of
    ``min_shots``, a round fits in few jobs.

    Attributes
    ----------
    a_setting : int
        The circuits that one setting takes.
    fewest_shots : int
        The smallest batch worth asking for. In a smaller one, padding would be thrown away.
    most_padding : int
        The most shots that a batch of any size may need on top, to fill its circuits.
    smallest_bill : int
        The most that a batch of ``fewest_shots`` costs; 0 if no batch is ever enlarged.
    """

    def __init__(
        self,
        preparations: Preparations | None,
        min_shots: int | None,
        *,
        by_state: bool,
        in_multiples: bool,
    ) -> None:
        self.min_shots, self._chances = min_shots or 1, np.ones(1)
        if preparations is not None:
            partial = preparations.held_out is not None
            by_label = preparations.pooled and not by_state and not partial
            chances = preparations.priors if by_label else preparations.weights
            self._chances = chances[chances > 0]
            # With states held out, a state's share depends on the batch.
            if partial:
                self._chances = np.zeros(len(self._chances))
        self._in_multiples = in_multiples
        self.a_setting = len(self._chances)
        self.fewest_shots = self.min_shots * self.a_setting if self.min_shots > 1 else 1
        self.most_padding = (self.min_shots - 1) * self.a_setting
        least = self.fewest_shots
        self.smallest_bill = least + self.padding(least) if self.min_shots > 1 else 0

    def padding(self, shots: int) -> int:
        """The most shots that a batch in proportion may need on top. More shots need no more."""
        if self.min_shots == 1 or self._in_multiples:
            return self.most_padding
        sure = np.floor(shots * self._chances) - 1
        return int((self.min_shots - sure.clip(1, self.min_shots)).sum())

    def _enlarged(self, shots: int) -> int:
        least = self.fewest_shots
        return -(-shots // least) * least if self._in_multiples else max(shots, least)

    def bill(self, batches: Iterable[Batch]) -> int:
        """The most copies that `enlarged` batches in proportion may cost."""
        sizes = [self._enlarged(batch.shots) for batch in batches]
        return sum(shots + self.padding(shots) for shots in sizes)

    def short(self, sizes: Iterable[int]) -> int:
        """How many batches of these sizes may cost more than their shots."""
        return sum(self.padding(shots) > 0 for shots in sizes) if self.min_shots > 1 else 0

    def enlarged(self, batches: Sequence[Batch], budget: float) -> list[Batch]:
        """Batches of at least `fewest_shots`. If their bill is too high, the smallest go."""
        least, price = self.fewest_shots, self.smallest_bill
        if self.min_shots == 1:
            return list(batches)
        if self.bill(batches) <= budget:
            return [batch._replace(shots=self._enlarged(batch.shots)) for batch in batches]
        kept = sorted(batches, key=lambda batch: -batch.shots)[: int(budget // price)]
        more = share_out(
            [max(batch.shots - least, 0) for batch in kept], budget - price * len(kept)
        )
        if self._in_multiples:
            more = [n - n % least for n in more]
        return [batch._replace(shots=least + n) for batch, n in zip(kept, more, strict=True)]

    def padded(self, quota: Quota) -> Quota:
        """What is asked for in place of ``quota``. The surplus is thinned away at random."""
        least, shots = self.min_shots, quota.shots.items()
        if self._in_multiples:
            return Quota(quota.by, {key: -(-n // least) * least for key, n in shots})
        return Quota(quota.by, {key: max(n, least) for key, n in shots})
