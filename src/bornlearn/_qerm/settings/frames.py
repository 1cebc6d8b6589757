"""A shared measurement: Clifford bases, one picked at random for each copy, that see everything."""

from functools import cache

import numpy as np

from bornlearn._arrays import Complex, Floats
from bornlearn._physics.pauli.unbiased_bases import ternary_digits, unbiased_groups
from bornlearn._physics.walsh import from_pauli_traces, pauli_traces, paulis_by_number, walsh
from bornlearn._qerm.loop.batches import Results
from bornlearn._qerm.settings import ProductSetting, Setting, pauli_setting


def frame_size(n_qubits: int, qubit_wise: bool) -> int:
    """The number of (basis, outcome) pairs."""
    return int((3**n_qubits if qubit_wise else 2**n_qubits + 1) * 2**n_qubits)


class Frame:
    """All product bases, or the far fewer mutually unbiased ones, with linear inversion.

    A copy's snapshot is Σ_P P · (eigenvalue read) / (d · chance that P is measured), over the
    strings that its basis measures. Its mean is the state.
    """

    def __init__(self, n_qubits: int, qubit_wise: bool) -> None:
        self.dimension = 2**n_qubits
        self.settings: list[Setting]
        if qubit_wise:
            letters = np.array(list("XYZ"))[ternary_digits(n_qubits)]
            self.settings = [ProductSetting("".join(row)) for row in letters]
        else:
            generators = unbiased_groups(n_qubits)[:, 1 << np.arange(n_qubits)]
            self.settings = [pauli_setting(paulis_by_number(row, n_qubits)) for row in generators]
        strings = paulis_by_number(np.arange(self.dimension**2), n_qubits)
        self._strings = np.zeros((len(self.settings), self.dimension), np.int64)
        self._signs = np.zeros(self._strings.shape)
        for place, setting in enumerate(self.settings):
            rows, masks, flips = setting.read(strings)
            self._strings[place, masks[:, 0]] = rows
            self._signs[place, masks[:, 0]] = 1 - 2 * flips
        self._gains = len(self.settings) / np.bincount(self._strings.ravel())[self._strings]
        self._places = {setting: place for place, setting in enumerate(self.settings)}

    @property
    def snapshot_norm(self) -> float:
        """The largest Frobenius norm of a snapshot."""
        return float(np.sqrt((self._gains**2).sum(axis=1).max() / self.dimension))

    @property
    def largest_gain(self) -> float:
        """One over the least chance that a string is measured."""
        return float(self._gains.max())

    def tabulate(self, results: Results, n_labels: int) -> Floats:
        """Counts of shape (labels, bases, outcomes)."""
        table = np.zeros((n_labels, *self._strings.shape))
        for batch, (labels, outcomes, counts, _) in results:
            cells = labels, outcomes[:, 0].astype(np.int64)
            np.add.at(table[:, self._places[batch.setting]], cells, counts)
        return table

    def on_projectors(self, matrices: Complex) -> Floats:
        """tr(M Π) for each outcome's projector Π. (..., d, d) in, (..., bases, outcomes) out."""
        return self._traces(matrices, self._signs)

    def on_snapshots(self, matrices: Complex) -> Floats:
        """Like `on_projectors`, for each outcome's snapshot."""
        return self._traces(matrices, self._signs * self._gains)

    def sum_projectors(self, weights: Floats) -> Complex:
        """Σ weight · Π. (..., bases, outcomes) in, (..., d, d) out."""
        return self._sum(weights, self._signs)

    def sum_snapshots(self, weights: Floats) -> Complex:
        """Like `sum_projectors`, for snapshots."""
        return self._sum(weights, self._signs * self._gains)

    def _traces(self, matrices: Complex, factors: Floats) -> Floats:
        return walsh(pauli_traces(matrices)[..., self._strings] * factors) / self.dimension

    def _sum(self, weights: Floats, factors: Floats) -> Complex:
        terms = (walsh(weights) * factors).reshape(-1, self._strings.size)
        traces = np.array([np.bincount(self._strings.ravel(), row) for row in terms], np.float64)
        return from_pauli_traces(traces.reshape(*weights.shape[:-2], -1))


@cache
def shared_frame(n_qubits: int, qubit_wise: bool) -> Frame:
    """The frame for this width, built once."""
    return Frame(n_qubits, qubit_wise)
