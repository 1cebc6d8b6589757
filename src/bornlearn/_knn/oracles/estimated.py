"""The oracles that write a distance into a flag, and read it by amplitude estimation."""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bornlearn._knn.metric.distances import TiledRows, aligned_zeros, lengths, project
from bornlearn._knn.metric.eigenbasis import Spectrum
from bornlearn._knn.oracles.base import Design
from bornlearn._knn.oracles.registers import PhaseTable, Registers, Settings, Slack
from bornlearn._knn.search.median import read_flags, search_flags
from bornlearn._knn.search.minimum import Neighbors
from bornlearn._knn.search.schedule import Schedule
from bornlearn._knn.search.windowed import Check, Precision, search_checked

# Queries share a pass over the table, in groups that hold one float for each query and row.
_SMALLEST_GROUP, _LARGEST_GROUP = 8, 32
_GROUP_FLOATS = 2**18
# A group may take as much memory as the table, or half as much from this many rows on.
_LONG_TABLE = 2**19
_EXACT_FLAGS = Check(np.empty((1, 1, 1)), np.empty((1, 1)), np.empty(0))
_STATE_ROUNDING = 1e-14


class _Tuning(NamedTuple):
    """Per query: B, the distance that a flag of 1 means, the phase bits, and a `Precision`."""

    bounds: np.ndarray
    units: np.ndarray
    phase_bits: np.ndarray
    precisions: np.ndarray


class _Estimated(ABC):
    """The search and the design that these oracles share."""

    name: str

    def __init__(self, width: int, spacing: float, settings: Settings) -> None:
        self.width, self.settings, self.slack = width, settings, Slack(settings, spacing)

    @abstractmethod
    def _tune(self, queries: np.ndarray, schedule: Schedule) -> _Tuning: ...

    @abstractmethod
    def _write_flags(self, queries: np.ndarray, tuning: _Tuning, out: np.ndarray) -> Check:
        """Fill ``out`` with the flag probabilities, and say how to get exact distances."""

    @abstractmethod
    def _stored(self, query: np.ndarray) -> dict[str, Any]:
        """The fields of a `Design` that hold this oracle's data."""

    @abstractmethod
    def _distances(self, query: np.ndarray, rows: np.ndarray) -> np.ndarray: ...

    def _tuning(
        self,
        bounds: np.ndarray,
        units: np.ndarray,
        rounding: ArrayLike,
        phase_bits: ArrayLike = 0,
        shrink: ArrayLike = 1.0,
        stretch: ArrayLike = 1.0,
    ) -> _Tuning:
        """The defaults are for flags that distort no distance."""
        gaps = self.slack.widest_gap, self.slack.gap_share
        bits, *fields = np.broadcast_arrays(phase_bits, units, *gaps, shrink, stretch, rounding)
        return _Tuning(bounds, units, bits, np.column_stack(fields))

    def design(self, query: np.ndarray, schedule: Schedule) -> Design:
        tuning = self._tune(query[None], schedule)
        bits = int(tuning.phase_bits[0]), int(self.slack.amplitude_bits(tuning.units, schedule)[0])
        registers = Registers(self.name, len(query), schedule, *bits).estimated(self.settings)
        precision = Precision(*tuning.precisions[0].tolist())

        def check(rows: np.ndarray) -> np.ndarray:
            distances = self._distances(query, rows)
            return np.where(distances > precision.rounding, distances, 0.0)

        return Design(
            registers,
            unit=precision.unit,
            check=check,
            precision=precision if registers.window else None,
            **self._stored(query),
        )

    def search(self, queries: np.ndarray, schedule: Schedule, streams: np.ndarray) -> Neighbors:
        tuning = self._tune(queries, schedule)
        bits = self.slack.amplitude_bits(tuning.units, schedule)
        group = queries.shape[1] if self.width < _LONG_TABLE else queries.shape[1] // 2
        group = min(max(group, _SMALLEST_GROUP), _LARGEST_GROUP)
        group = min(max(group, _GROUP_FLOATS // self.width), len(queries))
        buffer = aligned_zeros(group, self.width)
        parts = []
        for start in range(0, len(queries), group):
            block = slice(start, start + group)
            own = _Tuning(*(field[block] for field in tuning))
            flags = buffer[: len(own.units)]
            check = self._write_flags(queries[block], own, flags)
            if self.settings.median:
                repeats = self.settings.repeats or schedule.repeats
                parts.append(search_flags(flags, bits[block], repeats, schedule, streams[block]))
            else:
                parts.append(search_checked(flags, own.precisions, check, schedule, streams[block]))
        found = Neighbors.join(parts)
        if self.settings.median:
            return found._replace(distances=_as_distances(found.distances, tuning, bits))
        return found

    def read(self, query: np.ndarray, schedule: Schedule, stream: np.ndarray) -> np.ndarray:
        tuning, flags = self._tune(query[None], schedule), np.empty((1, self.width))
        self._write_flags(query[None], tuning, flags)
        bits = self.slack.amplitude_bits(tuning.units, schedule)
        repeats = self.settings.repeats or schedule.repeats
        readings = read_flags(flags[0, : schedule.n_rows], 2 ** int(bits[0]), repeats, stream)
        return _as_distances(readings[None], tuning, bits)[0]


def _as_distances(readings: np.ndarray, tuning: _Tuning, bits: np.ndarray) -> np.ndarray:
    return tuning.units[:, None] * np.sin(np.pi * readings / 2.0 ** bits[:, None])


def _bounds(longest: float, query_lengths: np.ndarray) -> np.ndarray:
    """B for each query. When every vector is zero, any B prepares the same nothing."""
    bounds = longest + query_lengths
    return np.where(bounds > 1e-100, bounds, 1.0)


class PhaseOracle(_Estimated):
    """The paper's oracle: phase estimation of exp(iπΣ) and a rotation apply Σ^(−1/2)."""

    name = "phase"

    def __init__(
        self, rows: np.ndarray, spectrum: Spectrum, spacing: float, settings: Settings
    ) -> None:
        self.rows, self.spectrum, self.whitener = rows, spectrum, spectrum.whitener
        self.table = PhaseTable(spectrum.values)
        self.longest = float(lengths(rows).max())
        self.radii = np.sort(lengths(rows @ self.whitener))
        self.tiled = TiledRows(rows, spectrum.vectors)
        super().__init__(self.tiled.width, spacing, settings)

    def _tune(self, queries: np.ndarray, schedule: Schedule) -> _Tuning:
        bounds = _bounds(self.longest, lengths(queries))
        units = bounds / math.sqrt(self.spectrum.values[0])
        # The triangle inequality bounds the K-th distance without reading any distance.
        farthest = lengths(project(queries, self.whitener)) + self.radii[schedule.n_neighbors - 1]
        allowed = self.slack.distortion(farthest)
        bits = self.settings.phase_bits or self.table.bits_for(allowed)
        worst = self.table.distortion(bits) if isinstance(bits, int) else allowed
        rounding = self.spectrum.rounding(queries)
        return self._tuning(bounds, units, rounding, bits, 1 - allowed, 1 + worst)

    def _write_flags(self, queries: np.ndarray, tuning: _Tuning, out: np.ndarray) -> Check:
        weights = np.array([self.table.weights(bits) for bits in tuning.phase_bits.tolist()])
        points = project(queries, self.tiled.basis)
        self.tiled.forms(points, weights / tuning.bounds[:, None] ** 2, out)
        return Check(self.tiled.tiles, points, 1 / self.spectrum.values)

    def _stored(self, query: np.ndarray) -> dict[str, Any]:
        vectors = self.spectrum.vectors
        covariance = vectors * self.table.eigenvalues @ vectors.T
        return {
            "rows": self.rows,
            "query": query,
            "covariance": covariance,
            "floor": self.table.floor,
        }

    def _distances(self, query: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return lengths((self.rows[rows] - query) @ self.whitener)


class AmplitudeOracle(_Estimated):
    """Rows are whitened beforehand, so the flagged branch already has the distance as length."""

    name = "amplitude"

    def __init__(
        self, rows: np.ndarray, spectrum: Spectrum, spacing: float, settings: Settings
    ) -> None:
        self.rows, self.spectrum, self.whitener = rows, spectrum, spectrum.whitener
        self.longest = float(lengths(rows @ self.whitener).max())
        self.tiled = TiledRows(rows, self.whitener)
        super().__init__(self.tiled.width, spacing, settings)

    def _tune(self, queries: np.ndarray, schedule: Schedule) -> _Tuning:
        bounds = _bounds(self.longest, lengths(project(queries, self.whitener)))
        return self._tuning(bounds, bounds, self.spectrum.rounding(queries))

    def _write_flags(self, queries: np.ndarray, tuning: _Tuning, out: np.ndarray) -> Check:
        weights = np.ones_like(queries) / tuning.bounds[:, None] ** 2
        self.tiled.forms(project(queries, self.tiled.basis), weights, out)
        return _EXACT_FLAGS

    def _stored(self, query: np.ndarray) -> dict[str, Any]:
        return {"rows": self.rows @ self.whitener, "query": query @ self.whitener}

    def _distances(self, query: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return lengths((self.rows[rows] - query) @ self.whitener)


class FidelityOracle(_Estimated):
    """A swap test raises the flag with probability (1 − F)/2; the distance is √(1 − F)."""

    name = "fidelity"

    def __init__(self, states: np.ndarray, spacing: float, settings: Settings) -> None:
        self.states = states
        super().__init__(len(states), spacing, settings)

    def _tune(self, queries: np.ndarray, schedule: Schedule) -> _Tuning:
        ones = np.ones(len(queries))
        return self._tuning(ones, math.sqrt(2) * ones, _STATE_ROUNDING)

    def _write_flags(self, queries: np.ndarray, tuning: _Tuning, out: np.ndarray) -> Check:
        for query, flags in zip(queries, out, strict=True):
            flags[:] = _infidelities(self.states, query) / 2
        return _EXACT_FLAGS

    def _stored(self, query: np.ndarray) -> dict[str, Any]:
        return {"rows": self.states, "query": query}

    def _distances(self, query: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.sqrt(_infidelities(self.states[rows], query))


def _infidelities(states: np.ndarray, query: np.ndarray) -> np.ndarray:
    overlaps = states @ query.conj()
    infidelities = 1 - overlaps.real**2 - overlaps.imag**2
    # That difference is all rounding for nearly equal states; their orthogonal part is not.
    near = np.flatnonzero(infidelities < 1e-8)
    orthogonal = states[near] - overlaps[near, None] * query
    infidelities[near] = np.vecdot(orthogonal, orthogonal).real
    return infidelities
