"""Running totals of each listed candidate's loss, and the counts behind them."""

from collections.abc import Iterator

import numpy as np

from bornlearn._arrays import Floats, Integers
from bornlearn._qerm.candidates.listed import Listed
from bornlearn._qerm.candidates.readouts import Readout
from bornlearn._qerm.counts import Counts, join_counts
from bornlearn._qerm.loop.batches import Batch, Results
from bornlearn._qerm.settings import Setting


class Tally:
    """``n[k]`` observations of candidate k, whose losses add up to ``total[k]``."""

    def __init__(self, candidates: Listed, loss: Floats) -> None:
        self._candidates, self._loss = candidates, loss
        self.n, self.total = np.zeros((2, len(candidates)))
        self._history: dict[tuple[Setting, bytes | None], tuple[Batch, Counts]] = {}

    @property
    def means(self) -> Floats:
        """Empirical risks; one half for a candidate not yet observed."""
        return np.divide(self.total, self.n, out=np.full(len(self.n), 0.5), where=self.n > 0)

    @property
    def settings(self) -> list[Setting]:
        """The settings used so far."""
        return [setting for setting, _ in self._history]

    def add(self, results: Results, n_strata: int = 1) -> Floats:
        """Score a round, and return its own observations and totals, shape (2, strata, class).

        With more than one stratum, each is a label.
        """
        n, total = added = np.zeros((2, n_strata, len(self.n)))
        for batch, counts in results:
            readout = self._candidates.readout(batch.setting, batch.members)
            for stratum, part in _by_stratum(counts, n_strata):
                np.add.at(n[stratum], readout.members, float(part.shots))
                np.add.at(total[stratum], readout.members, readout.moments(part, self._loss)[0])
            key = batch.setting, None if batch.members is None else batch.members.tobytes()
            if key in self._history:
                counts = join_counts([self._history[key][1], counts])
            self._history[key] = batch, counts
        # Rounding must not carry a total outside its range.
        total.clip(0, n, out=total)
        self.n += n.sum(axis=0)
        self.total += total.sum(axis=0)
        return added

    def shared(self, results: Results, leader: int, rivals: Integers, n_strata: int) -> Floats:
        """What a round's copies of both the leader and a rival add up to: see `RaceProof.joint`.

        ``rivals`` is sorted.
        """
        sums = np.zeros((4, n_strata, len(rivals)))
        for batch, counts, own in self.informing(leader, results):
            among = rivals if batch.members is None else np.intersect1d(rivals, batch.members)
            if not len(among):
                continue
            readout = self._candidates.readout(batch.setting, among)
            places = np.searchsorted(rivals, readout.members)
            for stratum, part in _by_stratum(counts, n_strata):
                losses = (own.chances(0, part.outcomes) * self._loss[part.labels]).sum(axis=1)
                behind, squares = readout.moments(part, self._loss, losses)
                own_total = losses @ part.counts
                sums[0, stratum, places] += part.shots
                sums[1, stratum, places] += own_total
                sums[2, stratum, places] += own_total + behind
                sums[3, stratum, places] += squares
        return sums

    def informing(
        self, index: int, results: Results | None = None
    ) -> Iterator[tuple[Batch, Counts, Readout]]:
        """The batches of ``results``, or so far, that measure a candidate, with their readouts."""
        alone = np.array([index])
        for batch, counts in self._history.values() if results is None else results:
            if batch.members is None or index in batch.members:
                readout = self._candidates.readout(batch.setting, alone)
                if len(readout.members):
                    yield batch, counts, readout

    def confusion(self, index: int) -> Integers:
        """Counts of (true label, prediction) for one candidate."""
        confusion = np.zeros(self._loss.shape)
        for _, counts, readout in self.informing(index):
            chances = readout.chances(0, counts.outcomes)
            np.add.at(confusion, counts.labels, chances * counts.counts[:, None])
        return confusion.round().astype(np.int64)


def _by_stratum(counts: Counts, n_strata: int) -> Iterator[tuple[int, Counts]]:
    if n_strata == 1:
        yield 0, counts
        return
    for label in np.flatnonzero(np.bincount(counts.labels)).tolist():
        yield label, counts.take(counts.labels == label)
