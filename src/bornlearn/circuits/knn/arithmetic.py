"""The distance oracle in fixed-point arithmetic, which needs no estimation."""

from collections.abc import Iterator

from numpy.typing import ArrayLike
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import Qubit

from bornlearn._physics.estimation.addends import (
    address_bits,
    carry_count,
    column_heights,
    product_columns,
)
from bornlearn.circuits._expansion import expand
from bornlearn.circuits.knn._arguments import check_bits, check_names, check_query, check_rows
from bornlearn.circuits.knn._blocks import AND, Block, Wires, blank, wires
from bornlearn.circuits.knn._integers import increment
from bornlearn.circuits.knn._tables import word_lookup

# A qubit, and whether it is its complement that is added.
_Bit = tuple[Qubit, bool]


def squared_distance(
    rows: ArrayLike, query: ArrayLike, *, bits: int, narrow: bool = False
) -> QuantumCircuit:
    """Look up row ``index`` and its ‖x‖², and add ‖v‖² − 2 x·v to that in ``reading``.

    Parameters
    ----------
    rows : integer array of shape (rows, features)
    query : integer array of shape (features,)
    bits : int
        The width of a coordinate, sign included.
    narrow : bool, default=False
        Add the same bits with no carry qubits and many more gates, to fit a simulator.

    Returns
    -------
    QuantumCircuit
        On ``index``, ``reading``, ``row``, ``carries``, which are left for the inverse to erase,
        and ``work``, which starts and ends at zero.

    Examples
    --------
    >>> from qiskit.quantum_info import Statevector
    >>> import bornlearn as bl
    >>> circuit = bl.circuits.squared_distance([[-1], [0]], [1], bits=2, narrow=True)
    >>> reading = [circuit.find_bit(qubit).index for qubit in circuit.qregs[1]]
    >>> int(Statevector(circuit).probabilities(reading).argmax())  # row 0: (−1 − 1)²
    4
    """
    check_names(rows, query=query)
    rows, bits = check_rows(rows, kinds="iu"), check_bits(bits)
    table, (point,) = rows.tolist(), check_query(query, rows, kinds="iu").tolist()
    largest = max(abs(value) for row in (*table, point) for value in row)
    if largest.bit_length() >= bits:
        raise ValueError(f"bits must be at least {largest.bit_length() + 1} here, got {bits}")
    columns, constant = product_columns(point, bits)
    p, width, row_bits = address_bits(len(rows)), len(columns), len(point) * bits
    carries = 0 if narrow else carry_count(column_heights(columns, constant))
    circuit = blank(
        "squared_distance",
        index=p,
        reading=width,
        row=row_bits,
        carries=carries,
        work=max(p - 1, 1),
    )
    row, reading, work = (wires(circuit, name) for name in ("row", "reading", "work"))
    lookup = word_lookup([_word(each, bits, width) for each in table], p, width + row_bits)
    circuit.append(Block(lookup), [*wires(circuit, "index"), *reading, *row, *work[: p - 1]])
    # The constant's ones are added as the complement of a qubit at zero.
    addends = [[(row[place], negated) for place, negated in column] for column in columns]
    for place, column in enumerate(addends):
        if constant >> place & 1:
            column.append((work[0], True))
    if narrow:
        _add_by_increments(circuit, addends, reading)
    else:
        _add_saving_carries(circuit, addends, reading, iter(wires(circuit, "carries")))
    return circuit


def _word(row: list[int], bits: int, width: int) -> int:
    """‖x‖² in the low ``width`` bits, and then each coordinate in two's complement."""
    coordinates = sum(value % 2**bits << feature * bits for feature, value in enumerate(row))
    return coordinates << width | sum(value**2 for value in row)


def _complement(circuit: QuantumCircuit, addends: list[_Bit]) -> None:
    for qubit, negated in addends:
        if negated:
            circuit.x(qubit)


def _add_by_increments(circuit: QuantumCircuit, columns: list[list[_Bit]], total: Wires) -> None:
    for place, column in enumerate(columns):
        _complement(circuit, column)
        for qubit, _ in column:
            increment(circuit, total[place:], qubit)
        _complement(circuit, column)


def _add_saving_carries(
    circuit: QuantumCircuit, columns: list[list[_Bit]], total: Wires, spare: Iterator[Qubit]
) -> None:
    """Add each column into its qubit of ``total``, at one AND for every two bits."""
    carries: list[Qubit] = []
    for column, digit in zip(columns, total, strict=True):
        _complement(circuit, column)
        addends, carries = [*(qubit for qubit, _ in column), *carries], []
        for start in range(0, len(addends), 2):
            pair = addends[start : start + 2]
            if digit == total[-1]:
                circuit.cx(pair, digit)
            else:
                carries.append(next(spare))
                _add_pair(circuit, pair, digit, carries[-1])
        _complement(circuit, column)


def _add_pair(circuit: QuantumCircuit, pair: Wires, digit: Qubit, carry: Qubit) -> None:
    """Add one or two qubits to ``digit`` and restore them. The carry of three is their majority."""
    first, *second = pair
    for pivot in second:
        circuit.cx(pivot, [first, digit])
    circuit.append(AND, [first, digit, carry])
    for pivot in second:
        circuit.cx(pivot, [first, carry])
    circuit.cx(first, digit)


def erase_by_measurement(circuit: QuantumCircuit) -> QuantumCircuit:
    """``circuit`` as the bill prices it: a measurement in place of each Toffoli that only erases.

    The result has mid-circuit measurements and conditions, into one more bit, ``erased``. It
    does the same to the qubits, whatever is measured.

    >>> from bornlearn.circuits import erase_by_measurement, squared_distance
    >>> undo = squared_distance([[1], [-1]], [1], bits=2).inverse()
    >>> "ccx" in erase_by_measurement(undo).count_ops()
    False
    """
    erasing = AND.inverse().name
    leaves, phase = expand(
        circuit, lambda step: step.is_standard_gate() or step.name in (erasing, "mcx", "measure")
    )
    result, outcome = circuit.copy_empty_like(), ClassicalRegister(1, "erased")
    result.global_phase = phase
    result.add_register(outcome)
    for step, on, into in leaves:
        if step.name != erasing:
            result.append(step.operation, on, into, copy=False)
            continue
        first, second, target = on
        result.h(target)
        result.measure(target, outcome)
        with result.if_test((outcome, 1)):
            result.cz(first, second)
            result.x(target)
    return result
