"""Step A3: the threshold oracle, the Grover iterate, and the circuits that a search runs."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit

from bornlearn._checks import check_count
from bornlearn._physics.estimation.addends import address_bits
from bornlearn.circuits._expansion import check_gates
from bornlearn.circuits.knn._blocks import (
    Block,
    blank,
    flip_if,
    negate_below,
    negate_if,
    sizes_of,
    unbox,
    wires,
    write,
)
from bornlearn.circuits.knn.loading import uniform_index


def _check_below(name: str, value: object, limit: int) -> int:
    if (count := check_count(name, value, minimum=0)) >= limit:
        raise ValueError(f"{name} must be below {limit}, got {value}")
    return count


def threshold_oracle(
    n_rows: int,
    *,
    bits: int,
    reading: int,
    row: int,
    members: Sequence[int] = (),
    folded: bool = True,
) -> QuantumCircuit:
    """Change the sign of each (reading, index) that comes before ``(reading, row)``.

    Indices among ``members``, and those from ``n_rows`` on, are never marked.

    Returns
    -------
    QuantumCircuit
        On ``index``, ``reading`` of ``bits`` bits, and a ``borrowed`` qubit, which may hold
        anything and is restored. With ``folded=False``, ``estimate`` takes the place of
        ``reading``, and its value y counts as min(y, 2**bits − y).

    Examples
    --------
    >>> from qiskit.quantum_info import Operator
    >>> import bornlearn as bl
    >>> oracle = bl.circuits.threshold_oracle(2, bits=1, reading=1, row=1)
    >>> Operator(oracle).data.diagonal()[:4].real.round().tolist()  # by reading, then index
    [-1.0, -1.0, -1.0, 1.0]
    """
    n_rows, bits = check_count("n_rows", n_rows), check_count("bits", bits)
    p, size = address_bits(n_rows), 2**bits
    reading = _check_below("reading", reading, size if folded else size // 2 + 1)
    row = _check_below("row", row, n_rows)
    excluded = sorted({_check_below("each of members", member, n_rows) for member in members})
    # A key is marked if it lies below an odd number of these.
    limits = [reading << p | row]
    if not folded and reading:
        mirror = size - reading
        limits += [mirror + 1 << p, size << p]
        limits += [mirror << p, mirror << p | row] if mirror != reading else []
    name = "reading" if folded else "estimate"
    circuit = blank("threshold_oracle", index=p, **{name: bits}, borrowed=1)
    index, (*key, borrowed) = wires(circuit, "index"), circuit.qubits
    # The two passes cancel unless the borrowed qubit flips between them, as eligible rows make it.
    for _ in range(2):
        for limit in limits:
            negate_below(circuit, borrowed, key, limit)
        circuit.h(borrowed)
        negate_below(circuit, borrowed, index, n_rows)
        circuit.h(borrowed)
        for member in excluded:
            flip_if(circuit, index, member, borrowed)
    return circuit


def grover_iterate(preparation: QuantumCircuit, oracle: QuantumCircuit) -> QuantumCircuit:
    """``oracle``, then the reflection about the state that ``preparation`` makes from zero.

    The reflection covers every register. The oracle acts on the registers that share its names,
    and a last register named ``borrowed`` is lent any other qubits.

    Examples
    --------
    >>> from qiskit import QuantumCircuit
    >>> from qiskit.quantum_info import Statevector
    >>> import bornlearn as bl
    >>> uniform = bl.circuits.uniform_index(4)
    >>> marks_three = QuantumCircuit(*uniform.qregs)
    >>> _ = marks_three.cz(0, 1)
    >>> iterate = bl.circuits.grover_iterate(uniform, marks_three)
    >>> Statevector(uniform).evolve(iterate).probabilities().round(3).tolist()
    [0.0, 0.0, 0.0, 1.0]
    """
    sizes, shared = sizes_of(preparation), sizes_of(oracle)
    shared.pop("borrowed", None)
    if not shared or not shared.items() <= sizes.items() or oracle.width() > preparation.width():
        raise ValueError(f"oracle must have registers among {sizes}, got {sizes_of(oracle)}")
    prepare = Block(preparation.copy())
    circuit = preparation.copy_empty_like("grover_iterate")
    circuit.global_phase = np.pi
    lent = dict.fromkeys([*wires(circuit, *shared), *circuit.qubits])
    circuit.append(Block(oracle.copy()), list(lent)[: oracle.num_qubits])
    circuit.append(prepare.inverse(), circuit.qubits)
    negate_if(circuit, circuit.qubits, 0)
    circuit.append(prepare, circuit.qubits)
    return circuit


class SearchCircuits:
    """The circuits of one query's search, from `QKNeighborsClassifier.circuits`.

    Parameters
    ----------
    distance : QuantumCircuit
        From `windowed_estimation`, `estimated_distance` or `squared_distance`.
    n_rows : int
    fuse : bool, default=False
        In `read` and `round`, multiply out each block of up to four qubits. A simulator runs that
        about three times faster, but its noise model would not see the gates.

    Attributes
    ----------
    distance : QuantumCircuit
        Writes the distance of row ``index`` into ``reading``, or unfolded into ``estimate``.
    preparation : QuantumCircuit
        `uniform_index`, then ``distance``.

    Examples
    --------
    >>> from qiskit.primitives import StatevectorSampler
    >>> import bornlearn as bl
    >>> distance = bl.circuits.squared_distance([[1], [-1]], [1], bits=2, narrow=True)
    >>> search = bl.circuits.SearchCircuits(distance, 2)
    >>> shots = StatevectorSampler().run([search.read(1)], shots=1).result()[0].data.outcome
    >>> search.decode(shots.to_bool_array(order="little"))
    [(1, 4)]
    >>> search.round(1, search.threshold(reading=4, row=1), read=False).num_clbits
    1
    """

    def __init__(self, distance: QuantumCircuit, n_rows: int, *, fuse: bool = False) -> None:
        self._sizes, self.n_rows = sizes_of(distance), check_count("n_rows", n_rows)
        self._output = "reading" if "reading" in self._sizes else "estimate"
        p = address_bits(self.n_rows)
        if self._output not in self._sizes or self._sizes.get("index") != p:
            raise ValueError(
                f"distance must have a reading and an index of {p} qubits, got {self._sizes}"
            )
        self.distance, self._fuse = distance, fuse
        self.preparation = blank("preparation", **self._sizes)
        self._uniform = blank("uniform", **self._sizes)
        self._uniform.compose(uniform_index(n_rows), wires(self._uniform, "index"), inplace=True)
        self.preparation.compose(self._uniform, inplace=True)
        self.preparation.append(Block(distance), distance.qubits)

    def threshold(self, *, reading: int, row: int, members: Sequence[int] = ()) -> QuantumCircuit:
        """The `threshold_oracle` for these registers."""
        bits, folded = self._sizes[self._output], self._output == "reading"
        return threshold_oracle(
            self.n_rows, bits=bits, reading=reading, row=row, members=members, folded=folded
        )

    def read(self, row: int) -> QuantumCircuit:
        """Read one row's distance, ready for a sampler. See `decode`."""
        circuit = blank("read", **self._sizes)
        write(circuit, wires(circuit, "index"), _check_below("row", row, self.n_rows))
        circuit.compose(self._opened[0], inplace=True, copy=False)
        return self._measured(circuit, self._output)

    def iterate(self, threshold: QuantumCircuit) -> QuantumCircuit:
        """One Grover iterate, from and to a state in which the distance is not yet written.

        This is `grover_iterate` seen from before ``distance``, which spares a round that needs
        only the row from running ``distance`` once more.

        >>> from bornlearn.circuits import SearchCircuits, squared_distance
        >>> search = SearchCircuits(squared_distance([[1], [0], [-1]], [1], bits=2), 3)
        >>> iterate = search.iterate(search.threshold(reading=1, row=1))
        >>> [step.name for step in iterate.data[:3]]
        ['squared_distance', 'threshold_oracle', 'squared_distance_dg']
        """
        distance = Block(self.distance)
        return self._iterate(distance, Block(threshold.copy()), distance.inverse())

    def round(
        self, iterations: int, threshold: QuantumCircuit, *, read: bool = True
    ) -> QuantumCircuit:
        """Prepare, run ``iterations`` Grover iterates and measure, ready for a sampler.

        With ``read=False`` only the row is measured, and `decode` gives it the reading 0.
        """
        circuit = self._uniform.copy("search_round")
        if check_count("iterations", iterations, minimum=0):
            distance, undo = self._opened
            check_gates((2 * iterations + 1) * len(distance))
            iterate = self._iterate(distance, unbox(threshold), undo)
            for _ in range(iterations):
                circuit.compose(iterate, inplace=True, copy=False)
        if not read:
            return self._measured(circuit)
        circuit.compose(self._opened[0], inplace=True, copy=False)
        return self._measured(circuit, self._output)

    def decode(self, bits: np.ndarray) -> list[tuple[int, int]]:
        """Each shot's (row, reading), from bits of shape (shots, clbits) with bit 0 first."""
        p, size = self._sizes["index"], 2 ** self._sizes[self._output]
        keys = (sum(bit << place for place, bit in enumerate(shot)) for shot in bits.tolist())
        outcomes = [(key % 2**p, key >> p) for key in keys]
        if self._output == "reading":
            return outcomes
        return [(row, min(y, size - y)) for row, y in outcomes]

    @cached_property
    def _opened(self) -> tuple[QuantumCircuit, QuantumCircuit]:
        """The distance oracle and its inverse as gates, which every threshold shares."""
        distance = unbox(self.distance, fuse=self._fuse)
        return distance, distance.inverse()

    def _iterate(self, distance: Any, threshold: Any, undo: Any) -> QuantumCircuit:
        circuit = blank("search_iterate", **self._sizes)
        circuit.global_phase = np.pi
        lent = list(dict.fromkeys([*wires(circuit, "index", self._output), *circuit.qubits]))
        for part, on in ((distance, circuit.qubits), (threshold, lent), (undo, circuit.qubits)):
            circuit.compose(part, on[: part.num_qubits], inplace=True, copy=False)
        circuit.compose(self._uniform.inverse(), inplace=True)
        # Arithmetic is undone exactly, so its registers are back at zero and need no reflection.
        exact = self.distance.name == "squared_distance"
        negate_if(circuit, wires(circuit, "index") if exact else circuit.qubits, 0)
        circuit.compose(self._uniform, inplace=True)
        return circuit

    def _measured(self, circuit: QuantumCircuit, *outputs: str) -> QuantumCircuit:
        key = wires(circuit, "index", *outputs)
        circuit.add_register(ClassicalRegister(len(key), "outcome"))
        circuit.measure(key, circuit.clbits)
        return circuit
