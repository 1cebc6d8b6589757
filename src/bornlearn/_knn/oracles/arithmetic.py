"""The oracle in fixed-point arithmetic, whose reading is exact on rounded rows."""

import math

import numpy as np

from bornlearn._knn.metric.distances import lengths, project, searchable
from bornlearn._knn.metric.eigenbasis import Spectrum
from bornlearn._knn.oracles.base import Design
from bornlearn._knn.oracles.registers import Registers, Settings, Slack, word_bits_for
from bornlearn._knn.search.exact import search_ranks
from bornlearn._knn.search.minimum import Neighbors
from bornlearn._knn.search.schedule import Schedule, certified_schedule

_BLOCK_FLOATS = 2**20
# Neighbours that rounding could not tell apart may be much nearer than those it returned.
_UNRESOLVED = 16


class ArithmeticOracle:
    """Whitened rows in fixed point. A query with very near neighbours is searched again, finer.

    Inside, lengths are in steps of the first search.
    """

    def __init__(
        self, rows: np.ndarray, spectrum: Spectrum, spacing: float, settings: Settings
    ) -> None:
        self.spectrum, self.tolerance = spectrum, settings.tolerance
        self.fraction_bits = Slack(settings, spacing).fraction_bits(rows.shape[1])
        self.unit = 2.0**-self.fraction_bits
        self.encoder = spectrum.whitener / self.unit
        points = rows @ self.encoder
        self.largest = max(points.max(), -points.min())
        word_bits_for(self.largest)  # Refuses rows that no word can hold.
        self.screened = searchable(points)

    def _encode(self, queries: np.ndarray) -> np.ndarray:
        points = project(queries, self.encoder)
        word_bits_for(np.abs(points).max())
        return points

    def _distances(self, queries: np.ndarray, points: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The exact distances of ``rows``, of shape (queries, K)."""
        distances = self.unit * lengths(self.screened.rows[rows] - points[:, None])
        return np.where(distances > self.spectrum.rounding(queries)[:, None], distances, 0.0)

    def _finer(self, steps: np.ndarray, farthest: np.ndarray) -> np.ndarray:
        """The step for each query's next search, or the same if ``farthest`` keeps the promise."""
        blur, farthest = 2 * math.sqrt(len(self.encoder)), farthest / self.unit
        least = farthest - blur * steps
        settled = (farthest == 0) | (blur * steps <= self.tolerance * least)
        if settled.all():
            return steps
        guess = np.maximum(least, farthest / _UNRESOLVED)
        wanted = np.where(settled, 1.0, self.tolerance * guess / ((1 + self.tolerance) * blur))
        return np.where(settled, steps, np.minimum(2 ** np.floor(np.log2(wanted)), steps / 2))

    def design(self, query: np.ndarray, schedule: Schedule, step: float = 1.0) -> Design:
        points = self._encode(query[None])
        registers = Registers(
            "arithmetic",
            len(query),
            schedule,
            word_bits=word_bits_for(max(self.largest, np.abs(points).max()) / step),
            fraction_bits=self.fraction_bits - round(math.log2(step)),
            query=tuple((points[0] * self.unit).tolist()),
        )

        def finer(farthest: float) -> Design | None:
            (wanted,) = self._finer(np.array([step]), np.array([farthest]))
            return None if wanted == step else self.design(query, _next_schedule(schedule), wanted)

        return Design(
            registers,
            np.rint(self.screened.rows / step).astype(np.int64),
            np.array(registers.codes),
            self.unit * step,
            check=lambda rows: self._distances(query[None], points, rows[None])[0],
            finer=finer,
        )

    def search(self, queries: np.ndarray, schedule: Schedule, streams: np.ndarray) -> Neighbors:
        size = max(_BLOCK_FLOATS // (schedule.n_neighbors * queries.shape[1]), 1)
        blocks = (slice(start, start + size) for start in range(0, len(queries), size))
        return Neighbors.join(
            self._search(queries[block], schedule, streams[block], np.ones(len(queries[block])))
            for block in blocks
        )

    def _search(
        self, queries: np.ndarray, schedule: Schedule, streams: np.ndarray, steps: np.ndarray
    ) -> Neighbors:
        points, each = self._encode(queries), np.arange(len(queries))[:, None]
        ranks, calls = search_ranks(schedule, streams)
        rows = self.screened.nearest(points, int(ranks.max()) + 1, steps)[0][each, ranks]
        distances = self._distances(queries, points, rows)
        order = each, np.argsort(distances, kind="stable")
        rows, distances = rows[order], distances[order]
        finer = self._finer(steps, distances[:, -1])
        again = finer < steps
        if again.any():
            later = _next_schedule(schedule)
            found = self._search(queries[again], later, streams[again], finer[again])
            rows[again], distances[again] = found.indices, found.distances
            calls[again] += found.oracle_calls
        return Neighbors(rows, distances, calls)

    def read(self, query: np.ndarray, schedule: Schedule, stream: np.ndarray) -> np.ndarray:
        return self.unit * lengths(np.rint(self.screened.rows) - np.rint(self._encode(query[None])))


def _next_schedule(schedule: Schedule) -> Schedule:
    """Each further search may fail half as often, so all together fail at most twice as often."""
    return certified_schedule(schedule.n_rows, schedule.n_neighbors, schedule.delta / 2)
