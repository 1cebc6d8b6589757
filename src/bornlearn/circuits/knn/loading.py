"""Step A1: the rows' indices in superposition, and rows and queries as amplitudes.

A circuit with a register named ``flags`` succeeds on the branch where all of it reads zero.
"""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from qiskit import ClassicalRegister, QuantumCircuit

from bornlearn._checks import check_count
from bornlearn._physics.estimation.addends import address_bits
from bornlearn.circuits.knn._arguments import check_names, check_query, check_rows, pad
from bornlearn.circuits.knn._blocks import Block, blank, flip_if, prefixes_below, wires
from bornlearn.circuits.knn._tables import load_directions, rotate_by_table, shift_phases


def index_superposition(n_rows: int) -> QuantumCircuit:
    """Hadamards, a comparator and a measurement. Reading 0 leaves ``index`` uniform below M.

    That happens at least half of the time. Registers: ``index``, ``flags``; bit ``rejected``.

    Examples
    --------
    >>> from qiskit.quantum_info import Statevector
    >>> import bornlearn as bl
    >>> circuit = bl.circuits.index_superposition(3).remove_final_measurements(inplace=False)
    >>> Statevector(circuit).probabilities()[:4].round(3).tolist()  # where the flag reads 0
    [0.25, 0.25, 0.25, 0.0]
    """
    n_rows = check_count("n_rows", n_rows)
    circuit = blank("index_superposition", index=address_bits(n_rows), flags=1)
    index, flag = circuit.qubits[:-1], circuit.qubits[-1]
    circuit.h(index)
    circuit.x(flag)
    for leading, value in prefixes_below(index, n_rows):
        flip_if(circuit, leading, value, flag)
    circuit.add_register(ClassicalRegister(1, "rejected"))
    circuit.measure(flag, 0)
    return circuit


def uniform_index(n_rows: int) -> QuantumCircuit:
    """Take ``index`` from zero to the uniform superposition of exactly ``n_rows`` values.

    Nothing is measured, so it can be undone inside a Grover iterate.

    >>> from qiskit.quantum_info import Statevector
    >>> from bornlearn.circuits import uniform_index
    >>> Statevector(uniform_index(3)).probabilities().round(3).tolist()
    [0.333, 0.333, 0.333, 0.0]
    """
    n_rows = check_count("n_rows", n_rows)
    circuit = blank("uniform_index", index=address_bits(n_rows))
    # The indices fall into one block of 2**place for each one of M. Choose the block first: it is
    # that of the highest such qubit left at zero.
    ones = [place for place in range(n_rows.bit_length()) if n_rows >> place & 1]
    for place, above in reversed(list(zip(ones, [*ones[1:], None], strict=True))[1:]):
        angle = 2 * math.atan(math.sqrt(n_rows % 2**place / 2**place))
        if above is None:
            circuit.ry(angle, place)
        else:
            circuit.cry(angle, above, place)
    for place in range(ones[0]):
        circuit.h(place)
    for lower, upper in pairwise(ones):
        circuit.x(upper)
        for place in range(lower, upper):
            # On a qubit at zero this is a controlled Hadamard, which more simulators lack.
            circuit.cry(math.pi / 2, upper, place)
        circuit.x(upper)
    return circuit


def data_lookup(rows: ArrayLike) -> QuantumCircuit:
    """Load row ``index`` with its length: the flagged branch holds x_i / max‖x‖.

    ``rows`` is real, of shape (rows, features). Registers: ``index``, ``data``, ``flags``.

    Examples
    --------
    >>> from qiskit.quantum_info import Statevector
    >>> import bornlearn as bl
    >>> circuit = bl.circuits.data_lookup([[3, 4], [0, 10]])
    >>> Statevector(circuit).data[[0, 2]].real.round(3).tolist()  # row 0, over 10
    [0.3, 0.4]
    """
    return _lookup(pad(check_rows(rows)), controlled=False)


def _lookup(rows: np.ndarray, *, controlled: bool) -> QuantumCircuit:
    p, n = map(address_bits, rows.shape)
    circuit = blank("data_lookup", index=p, data=n, flags=1, enable=controlled)
    index, data, (flag,) = (wires(circuit, name) for name in ("index", "data", "flags"))
    control = circuit.qubits[-1] if controlled else None
    lengths = np.hypot.reduce(rows, axis=1)
    load_directions(circuit, rows, index, data, control)
    angles = 2 * np.arccos(lengths / (lengths.max() or 1.0))
    rotate_by_table(circuit, "y", angles, index, flag, control)
    return circuit


def difference(rows: ArrayLike, query: ArrayLike) -> QuantumCircuit:
    """Interfere row ``index`` with the query: the flagged branch holds (x_i − v)/B.

    B is max‖x‖ + ‖v‖. The table of rows does not depend on the query.

    Parameters
    ----------
    rows : real array of shape (rows, features)
    query : real array of shape (features,)

    Returns
    -------
    QuantumCircuit
        On ``index``, ``data`` and two ``flags``: the length's, and the interfering ancilla.

    Examples
    --------
    >>> from qiskit.quantum_info import Statevector
    >>> import bornlearn as bl
    >>> circuit = bl.circuits.difference([[3, 0], [0, -1]], [0, 1])  # B = 3 + 1
    >>> Statevector(circuit).data[[0, 2]].real.round(3).tolist()  # row 0: (3, −1)/4
    [0.75, -0.25]
    """
    check_names(rows, query=query)
    rows = check_rows(rows)
    rows, query = pad(rows), pad(check_query(query, rows), rows=False)
    p, n = map(address_bits, rows.shape)
    circuit = blank("difference", index=p, data=n, flags=2)
    branch = circuit.qubits[-1]
    longest, reach = (np.hypot.reduce(part, axis=1).max() for part in (rows, query))
    # With nothing but zeros, the rows' branch is the one that leaves no flagged amplitude.
    split = 2 * np.arctan2(np.sqrt(longest), np.sqrt(reach)) if reach else np.pi
    circuit.ry(split, branch)
    circuit.append(Block(_lookup(rows, controlled=True)), circuit.qubits)
    circuit.x(branch)
    load_directions(circuit, -query, [], wires(circuit, "data"), branch)
    circuit.x(branch)
    circuit.ry(-split, branch)
    return circuit


def swap_test(states: ArrayLike, query: ArrayLike) -> QuantumCircuit:
    """Compare state ``index`` with the query: the flag reads 0 with probability (1 − F)/2.

    ``states`` has shape (states, amplitudes) and ``query`` shape (amplitudes,); only their
    directions count. Registers: ``index``, ``data``, ``probe``, ``flags``.

    Examples
    --------
    >>> from qiskit.quantum_info import Statevector
    >>> import bornlearn as bl
    >>> circuit = bl.circuits.swap_test([[1, 0], [0, 1]], [1, 1])  # F = 1/2
    >>> Statevector(circuit).probabilities([3]).round(3).tolist()
    [0.25, 0.75]
    """
    check_names(states, query=query)
    states = check_rows(states, name="states", kinds="iufc")
    query = check_query(query, states, kinds="iufc")
    if not (states.any(axis=1).all() and query.any()):
        raise ValueError("states and query must not hold a zero vector")
    p, n = map(address_bits, states.shape)
    circuit = blank("swap_test", index=p, data=n, probe=n, flags=1)
    index, data, probe = (wires(circuit, name) for name in ("index", "data", "probe"))
    for vectors, address, into in ((pad(states), index, data), (pad(query, rows=False), [], probe)):
        load_directions(circuit, np.abs(vectors), address, into)
        shift_phases(circuit, np.angle(vectors), address, into)
    flag = circuit.qubits[-1]
    circuit.h(flag)
    for one, other in zip(data, probe, strict=True):
        circuit.cswap(flag, one, other)
    circuit.h(flag)
    circuit.x(flag)
    return circuit
