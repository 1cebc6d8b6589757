"""Preparations and measurements on a back end's physical qubits, each transpiled once."""

import copy
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from qiskit import QuantumCircuit, QuantumRegister
from qiskit.exceptions import QiskitError
from qiskit.transpiler import CouplingMap, StagedPassManager
from qiskit.transpiler.passes.routing.algorithms import ApproximateTokenSwapper

from bornlearn.circuits.sampler.preparations import (
    body_of,
    check_native,
    final_qubits,
    outcome_register,
    read_all,
    side_by_side,
    width_of,
)
from bornlearn.circuits.sampler.saving import digest, from_text, to_text
from bornlearn.circuits.sampler.targets import target_of, transpiler_for


class Layouts:
    """Joins preparations to measurements.

    A preparation is transpiled with a barrier and a measurement of each qubit at its end. Those
    tell the transpiler that readout matters, and tell us where each qubit ends up. A measurement
    is then translated, and routed if need be, from just those qubits.

    With ``same_qubits``, every preparation ends on the qubits of the first. Otherwise readout noise
    alone could tell the labels apart.
    """

    def __init__(
        self, circuits: Sequence[object], pass_manager: Any, backend: Any, same_qubits: bool
    ) -> None:
        self._pass_manager, self._same_qubits = pass_manager, same_qubits
        self._given = read_all(circuits)
        self.n_qubits = width_of(self._given[0])
        self._bodies = [body_of(circuit) for circuit in self._given]
        self._target = target_of(pass_manager, backend)
        if pass_manager is None and self._target is not None:
            check_native(self._bodies, self._target)
        # What another run of the transpiler might do differently, and so is kept in a folder.
        self._kept: dict[str, QuantumCircuit] = {}
        self._tails: dict[tuple[str, tuple[int, ...]], QuantumCircuit] = {}
        self._routers: dict[tuple[int, ...], Any] = {}
        # For one copy and for two, the transpiled preparation that the others must end like.
        self._models: dict[int, QuantumCircuit] = {}
        self._fixed = [
            row
            for row, circuit in enumerate(self._given)
            if pass_manager is None or circuit.layout is not None
        ]
        if same_qubits:
            self._check_fixed()

    def __len__(self) -> int:
        return len(self._given)

    @property
    def is_undecided(self) -> bool:
        """Whether the pass manager has circuits to transpile, and has yet to see any."""
        return len(self._fixed) < len(self) and not self._kept

    def digest(self, *, whole: bool = True) -> str:
        """Tells these preparations from others, as `saving.digest` does."""
        if not whole:
            return digest(self._bodies, whole=False)
        return digest(self._marked((row,)) for row in range(len(self)))

    def join(self, rows: tuple[int, ...], measurement: QuantumCircuit) -> QuantumCircuit:
        """One or two preparations, then the measurement, whose bits are the circuit's last."""
        try:
            head, places = _split(self._head(rows))
            tail = self._tail(measurement, places, head.num_qubits)
        except QiskitError as error:
            raise ValueError(
                f"pass_manager cannot fit circuits{list(rows)} and a measurement of "
                f"{measurement.num_qubits} qubits to the back end: {error.message}"
            ) from None
        width = max(head.num_qubits, tail.num_qubits)
        outcome = outcome_register(tail.num_clbits, head)
        whole = QuantumCircuit(QuantumRegister(width, "q"), head.clbits, *head.cregs, outcome)
        whole.compose(head, range(head.num_qubits), head.clbits, inplace=True, copy=False)
        whole.compose(tail, range(tail.num_qubits), outcome, inplace=True, copy=False)
        return whole

    def save(self, without: Iterable[str]) -> dict[str, str]:
        """The transpiled parts, other than those named, as text."""
        return {key: to_text(self._kept[key]) for key in sorted(self._kept.keys() - without)}

    def restore(self, saved: Mapping[str, str]) -> None:
        """Use the parts that an earlier run transpiled."""
        parts = {key: from_text(text) for key, text in saved.items()}
        for row in self._fixed:
            stored = parts.get(_key((row,)))
            if stored is None or (stored.layout is not None and self._given[row].layout is None):
                continue
            # It ran as it was given, so it shows what a version-1 folder's digest cannot. But such
            # a folder has lost the units of delays.
            given = parts[_key((row,))] = self._marked((row,))
            if "delay" not in given.count_ops() and digest([stored]) != digest([given]):
                raise ValueError(
                    f"circuits[{row}] is not the circuit that the folder ran; repeat its source, "
                    "or name a new folder"
                )
        shared = sorted(parts.keys() & self._kept.keys())
        if any(digest([parts[key]]) != digest([self._kept[key]]) for key in shared):
            raise ValueError(
                "this Device has already transpiled its circuits in another way than the folder "
                "did; make a new Device for the folder"
            )
        self._kept |= parts
        heads = [head for key, head in parts.items() if key.startswith("preparation")]
        for head in heads:
            self._models.setdefault(len(head.cregs[-1]) // self.n_qubits, head)
        ends = {tuple(_split(head)[1]) for head in heads}
        if self._same_qubits and len(ends) > len(self._models):
            warnings.warn(
                "this folder reads its preparations from different qubits, as it was begun, so "
                "readout noise alone may tell the labels apart; a new folder would use the same",
                stacklevel=2,
            )

    def _check_fixed(self) -> None:
        ends = {row: final_qubits(self._given[row]) for row in self._fixed}
        for row, qubits in ends.items():
            first = self._fixed[0]
            if qubits != ends[first]:
                raise ValueError(
                    f"circuits[{first}] ends on qubits {ends[first]} and circuits[{row}] on "
                    f"{qubits}, so readout noise alone could tell them apart; give the original "
                    "circuits and a pass_manager, or same_qubits=False if that is what you study"
                )

    def _marked(self, rows: tuple[int, ...]) -> QuantumCircuit:
        """The preparations as they were given, then the measurements that mark their qubits."""
        if len(rows) == 1:
            return _with_marks(self._bodies[rows[0]], final_qubits(self._given[rows[0]]))
        if any(self._given[row].layout is not None for row in rows):
            raise ValueError(
                "two copies cannot be placed side by side once they are transpiled; "
                "give the original circuits and a pass_manager"
            )
        both = side_by_side(self._bodies[rows[0]], self._bodies[rows[1]])
        return _with_marks(both, range(both.num_qubits))

    def _head(self, rows: tuple[int, ...]) -> QuantumCircuit:
        if _key(rows) not in self._kept:
            head = self._marked(rows)
            if self._pass_manager is not None and self._given[rows[0]].layout is None:
                head = self._placed(rows, head)
            self._kept[_key(rows)] = head
        return self._kept[_key(rows)]

    def _placed(self, rows: tuple[int, ...], marked: QuantumCircuit) -> QuantumCircuit:
        """Transpiled, and with ``same_qubits`` ending where the model does."""
        copies = len(rows)
        first = (self._fixed[0],) if self._fixed and copies == 1 else (0,) * copies
        if not self._same_qubits or (rows == first and copies not in self._models):
            return self._pass_manager.run(marked)
        if copies not in self._models:
            self._models[copies] = self._head(first)
        model = self._models[copies]
        wanted = _split(model)[1]
        head = self._pass_manager.run(marked)
        if _split(head)[1] != wanted and _starts_elsewhere(head, model):
            head = self._starting_on(wanted).run(marked)
        body, places = _split(head)
        if places == wanted:
            return head
        swaps = self._swaps(dict(zip(places, wanted, strict=True)), body.num_qubits)
        return _with_marks(body.compose(swaps, range(swaps.num_qubits)), wanted)

    def _starting_on(self, qubits: list[int]) -> Any:
        """The user's pass manager, with these qubits in place of its own choice of layout."""
        manager = copy.copy(self._pass_manager)
        staged = isinstance(manager, StagedPassManager) and "layout" in manager.stages
        if staged and self._target is not None:
            manager.layout = self._router(tuple(qubits)).layout
        return manager

    def _swaps(self, moves: dict[int, int], width: int) -> QuantumCircuit:
        """Gates of the back end that move the qubit at each key to its value."""
        coupling = None if self._target is None else self._target.build_coupling_map()
        graph = (coupling or CouplingMap.from_full(width)).graph.to_undirected(multigraph=False)
        swaps = QuantumCircuit(width)
        for pair in ApproximateTokenSwapper(graph, seed=0).map(moves):
            swaps.swap(*pair)
        return swaps if self._target is None else self._router(tuple(range(width))).run(swaps)

    def _tail(self, measurement: QuantumCircuit, places: list[int], width: int) -> QuantumCircuit:
        on = (*places, *self._ancillas(places, measurement.num_qubits - len(places), width))
        key = digest([measurement])
        name = f"measurement {key} on {' '.join(map(str, on))}"
        if name in self._kept:
            return self._kept[name]
        if (key, on) not in self._tails:
            if self._target is None:
                empty = QuantumCircuit(max(on) + 1, len(on))
                self._tails[key, on] = empty.compose(measurement, on)
            else:
                self._tails[key, on] = self._router(on).run(measurement)
            if measurement.num_nonlocal_gates():
                self._kept[name] = self._tails[key, on]
        return self._tails[key, on]

    def _router(self, on: tuple[int, ...]) -> Any:
        if on not in self._routers:
            assert self._target is not None
            self._routers[on] = transpiler_for(self._target, on)
        return self._routers[on]

    def _ancillas(self, places: list[int], count: int, width: int) -> list[int]:
        """The nearest qubits that hold no part of the state, and so hold zero."""
        coupling = self._target.build_coupling_map() if count and self._target is not None else None
        if coupling is None:
            return [qubit for qubit in range(width + count) if qubit not in places][:count]
        free = [qubit for qubit in coupling.physical_qubits if qubit not in places]
        if len(free) < count:
            raise ValueError(
                f"a measurement needs {len(places) + count} qubits with its ancillas, "
                f"but the back end has {coupling.size()}"
            )
        return sorted(free, key=lambda qubit: coupling.distance_matrix[qubit, places].sum())[:count]


def _key(rows: tuple[int, ...]) -> str:
    return f"preparation {' '.join(map(str, rows))}"


def _starts_elsewhere(head: QuantumCircuit, model: QuantumCircuit) -> bool:
    """Whether the pass manager chose its own layouts, and not the same for these two."""
    if head.layout is None:
        return False
    start = head.layout.initial_index_layout(filter_ancillas=True)
    return model.layout is None or start != model.layout.initial_index_layout(filter_ancillas=True)


def _with_marks(body: QuantumCircuit, places: Sequence[int]) -> QuantumCircuit:
    marked, marks = body.copy(), outcome_register(len(places), body)
    marked.add_register(marks)
    marked.barrier(places)
    marked.measure(places, marks)
    return marked


def _split(marked: QuantumCircuit) -> tuple[QuantumCircuit, list[int]]:
    """A preparation without its marking measurements, and the qubits that those were on."""
    marks = {bit: place for place, bit in enumerate(marked.cregs[-1])}
    own = [bit for bit in marked.clbits if bit not in marks]
    head, places = QuantumCircuit(marked.qubits, own, *marked.cregs[:-1]), [0] * len(marks)
    for instruction in marked.data:
        if instruction.name == "measure" and instruction.clbits[0] in marks:
            places[marks[instruction.clbits[0]]] = marked.find_bit(instruction.qubits[0]).index
        else:
            head.append(instruction, copy=False)
    return head, places
