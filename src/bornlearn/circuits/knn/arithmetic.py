"""The distance oracle in fixed-point arithmetic, which needs no estimation."""

from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from bornlearn.circuits.knn._arrays import check_bits, check_query, check_rows
from bornlearn.circuits.knn._blocks import Block, bits_to_address, blank, chunks, wires, write
from bornlearn.circuits.knn._integers import add, negate
from bornlearn.circuits.knn._tables import word_lookup


def squared_distance(rows: ArrayLike, query: ArrayLike, *, bits: int) -> QuantumCircuit:
    """Look up row ``index``, subtract the query, and add up the squares in ``reading``.

    Parameters
    ----------
    rows : integer array of shape (rows, features)
    query : integer array of shape (features,)
    bits : int
        The width of a coordinate, sign included.

    Returns
    -------
    QuantumCircuit
        On ``index``, ``reading``, ``row`` (left holding signs and differences), and ``scratch``
        and ``work``, which start and end at zero.
    """
    rows, bits = check_rows(rows, kinds="iu"), check_bits(bits)
    table, (point,) = rows.tolist(), check_query(query, rows, kinds="iu").tolist()
    largest = max(abs(value) for row in (*table, point) for value in row)
    if largest.bit_length() >= bits:
        raise ValueError(f"bits must be at least {largest.bit_length() + 1} here, got {bits}")
    # A difference takes one more bit than a coordinate.
    p, n, width = bits_to_address(len(rows)), len(point), bits + 1
    total = 2 * bits + (n - 1).bit_length()
    circuit = blank(
        "squared_distance", index=p, reading=total, row=n * width, scratch=max(width, p - 1), work=1
    )
    scratch, zero = wires(circuit, "scratch"), circuit.qubits[-1]
    words = [sum(x % 2**width << j * width for j, x in enumerate(row)) for row in table]
    lookup = Block(word_lookup(words, p, n * width))
    circuit.append(lookup, [*wires(circuit, "index", "row"), *scratch[: p - 1]])
    square = _add_square(bits, total)
    for cell, value in zip(chunks(wires(circuit, "row"), n), point, strict=True):
        write(circuit, scratch[:width], -value)
        add(circuit, scratch[:width], cell, zero)
        write(circuit, scratch[:width], -value)
        negate(circuit, cell[:-1], cell[-1])
        circuit.append(square, [*cell[:-1], *wires(circuit, "reading"), *scratch[:width], zero])
    return circuit


def _add_square(bits: int, total_bits: int) -> Block:
    """a² is the sum over k of 4**k times the number with bits a_k, 0, a_k·a_(k+1), …"""
    circuit = blank("add_square", value=bits, total=total_bits, scratch=bits + 1, work=1)
    value, total, scratch = (wires(circuit, name) for name in ("value", "total", "scratch"))

    def toggle_products(place: int) -> None:
        circuit.cx(value[place], scratch[0])
        for higher, product in zip(value[place + 1 :], scratch[2:], strict=False):
            circuit.ccx(value[place], higher, product)

    for place in range(bits):
        upper = total[2 * place :]
        toggle_products(place)
        add(circuit, scratch[: len(upper)], upper, circuit.qubits[-1])
        toggle_products(place)
    return Block(circuit)
