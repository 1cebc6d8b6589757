"""Step A3: the threshold oracle, the Grover iterate, and the circuits that a search runs."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit

from bornlearn._checks import check_count
from bornlearn.circuits._expansion import check_gates
from bornlearn.circuits.knn._blocks import (
    Block,
    bits_to_address,
    blank,
    flip_if,
    negate_if,
    prefixes_below,
    sizes_of,
    unbox,
    wires,
    write,
)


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
    """
    n_rows, bits = check_count("n_rows", n_rows), check_count("bits", bits)
    p, size = bits_to_address(n_rows), 2**bits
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
            for leading, value in prefixes_below(key, limit):
                negate_if(circuit, [borrowed, *leading], value << 1 | 1)
        for leading, value in (*prefixes_below(index, n_rows), *((index, m) for m in excluded)):
            flip_if(circuit, leading, value, borrowed)
    return circuit


def grover_iterate(preparation: QuantumCircuit, oracle: QuantumCircuit) -> QuantumCircuit:
    """``oracle``, then the reflection about the state that ``preparation`` makes from zero.

    The reflection covers every register. The oracle acts on the registers that share its names,
    and a last register named ``borrowed`` is lent any other qubits.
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
        From `estimated_distance` or `squared_distance`.
    n_rows : int
    fuse : bool, default=False
        In `read` and `round`, multiply out each block of up to four qubits. A simulator runs that
        about three times faster, but its noise model would not see the gates.

    Attributes
    ----------
    distance : QuantumCircuit
        Writes the distance of row ``index`` into ``reading``, or unfolded into ``estimate``.
    preparation : QuantumCircuit
        Hadamards on ``index``, then ``distance``.
    """

    def __init__(self, distance: QuantumCircuit, n_rows: int, *, fuse: bool = False) -> None:
        self._sizes, self.n_rows = sizes_of(distance), check_count("n_rows", n_rows)
        self._output = "reading" if "reading" in self._sizes else "estimate"
        p = bits_to_address(self.n_rows)
        if self._output not in self._sizes or self._sizes.get("index") != p:
            raise ValueError(
                f"distance must have a reading and an index of {p} qubits, got {self._sizes}"
            )
        self.distance, self._fuse = distance, fuse
        self.preparation = blank("preparation", **self._sizes)
        self.preparation.h(wires(distance, "index"))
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
        circuit.compose(self._opened["distance"], inplace=True, copy=False)
        return self._measured(circuit)

    def round(self, iterations: int, threshold: QuantumCircuit) -> QuantumCircuit:
        """Prepare, run ``iterations`` Grover iterates and measure, ready for a sampler."""
        circuit = self._opened["preparation"].copy("search_round")
        if check_count("iterations", iterations, minimum=0):
            check_gates((2 * iterations + 1) * len(circuit))
            iterate = grover_iterate(self.preparation, threshold)
            opened = iterate.copy_empty_like()
            for step in iterate.data:
                # The two long blocks are the same for every threshold, and are opened once.
                part = self._opened.get(step.name)
                if part is None:
                    part = unbox(QuantumCircuit.from_instructions([step], qubits=step.qubits))
                opened.compose(part, step.qubits, inplace=True, copy=False)
            for _ in range(iterations):
                circuit.compose(opened, inplace=True, copy=False)
        return self._measured(circuit)

    def decode(self, bits: np.ndarray) -> list[tuple[int, int]]:
        """Each shot's (row, reading), from bits of shape (shots, clbits) with bit 0 first."""
        p, size = self._sizes["index"], 2 ** self._sizes[self._output]
        keys = (sum(bit << place for place, bit in enumerate(shot)) for shot in bits.tolist())
        outcomes = [(key % 2**p, key >> p) for key in keys]
        return (
            outcomes if self._output == "reading" else [(i, min(y, size - y)) for i, y in outcomes]
        )

    @cached_property
    def _opened(self) -> dict[str, QuantumCircuit]:
        distance = unbox(self.distance, fuse=self._fuse)
        preparation = blank("preparation", **self._sizes)
        preparation.h(wires(preparation, "index"))
        preparation.compose(distance, inplace=True, copy=False)
        undo = preparation.inverse()
        return {"distance": distance, "preparation": preparation, "preparation_dg": undo}

    def _measured(self, circuit: QuantumCircuit) -> QuantumCircuit:
        key = wires(circuit, "index", self._output)
        circuit.add_register(ClassicalRegister(len(key), "outcome"))
        circuit.measure(key, circuit.clbits)
        return circuit
