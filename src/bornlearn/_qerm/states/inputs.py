"""States as people have them (arrays, Qiskit and QuTiP objects, circuits), checked and banked."""

from collections.abc import Iterator, Sequence
from os import PathLike
from typing import Any

import numpy as np

from bornlearn._arrays import Complex
from bornlearn._checks import check_limit
from bornlearn._physics.dense.statevector import check_dense, factorise
from bornlearn._qerm.states.bank import Bank
from bornlearn._qerm.states.circuits import bank_of_circuits
from bornlearn._qerm.states.mps import MatrixProductStates, is_mps, read_chains
from bornlearn._qerm.states.vectors import Vectors

MAX_MATRIX_QUBITS = 12
NORM_TOLERANCE = 1e-2
"""Wide enough for 0.71 typed for 1/√2, and narrow enough to catch data that is not a state."""
MATRIX_TOLERANCE = 1e-3


def as_bank(states: Any, *, name: str = "states", kind: str | None = None) -> Bank:
    """Vectors, density matrices, circuits or matrix product states, one or many, as a bank.

    ``kind`` may insist that bare arrays be "vectors", "matrices" or "mps".
    """
    if isinstance(states, Bank):
        return states
    if is_mps(states):
        states = [states]
    if kind == "mps" or (isinstance(states, list | tuple) and states and is_mps(states[0])):
        if kind not in ("mps", None):
            raise ValueError(f"{name} must be arrays, got matrix product states; use from_mps")
        chains = read_chains(states, name)
        return Bank.of_each(MatrixProductStates(chains), len(chains))
    if _is_circuit(states) or _library(states) in ("qiskit", "qutip"):
        states = [states]
    elif not isinstance(states, list | tuple):
        lazy = isinstance(states, Iterator | Sequence) and not hasattr(states, "__array__")
        states = list(states) if lazy else np.asarray(states)
    if isinstance(states, np.ndarray) and (states.dtype.kind not in "OU" or states.ndim != 1):
        return _from_array(states, name, kind)
    items = list(states)
    if not items:
        raise ValueError(f"{name} must not be empty")
    circuits = [_is_circuit(item) for item in items]
    if all(circuits):
        return bank_of_circuits(items, name)
    if any(circuits):
        raise ValueError(f"{name} must be all circuits or all arrays of numbers, got some of each")
    return _from_items(items, name, kind)


def _library(thing: object) -> str:
    return type(thing).__module__.partition(".")[0]


def _is_circuit(thing: object) -> bool:
    names = {base.__name__ for base in type(thing).__mro__}
    in_qiskit = not names.isdisjoint({"QuantumCircuit", "StabilizerState"})
    return isinstance(thing, str | PathLike) or _library(thing) == "stim" or in_qiskit


def _from_items(items: Sequence[Any], name: str, kind: str | None) -> Bank:
    if np.isscalar(items[0]):
        return _from_array(_numbers(items, name), name, kind)
    arrays = [_item_array(item, f"{name}[{row}]") for row, item in enumerate(items)]
    for row, array in enumerate(arrays):
        if array.shape[:1] != arrays[0].shape[:1]:
            raise ValueError(
                f"{name} must all have the same size, got shape {arrays[0].shape} at row 0 and "
                f"{array.shape} at row {row}"
            )
    if any(_library(item) in ("qiskit", "qutip") for item in items):
        # These objects say what they are, so kets and density matrices may be mixed.
        kind = "vectors" if all(array.ndim == 1 for array in arrays) else "matrices"
    if len({array.shape for array in arrays}) == 1:
        _check_shape((len(arrays), *arrays[0].shape), name)
        return _from_array(np.array(arrays), name, kind)
    banks = [_from_array(array[None], f"{name}[{row}]", None) for row, array in enumerate(arrays)]
    return Bank.of_parts(banks, [[row] for row in range(len(banks))])


def _item_array(item: Any, name: str) -> Any:
    if _library(item) == "qutip":
        return _from_qutip(item, name)
    if _library(item) == "qiskit" and not hasattr(item, "probabilities"):
        raise ValueError(f"{name} must be a state or a circuit, got {type(item).__name__}")
    return _numbers(item, name)


def _from_qutip(item: Any, name: str) -> Any:
    """QuTiP's first subsystem is its highest bit, and becomes qubit 0."""
    if not (getattr(item, "isket", False) or getattr(item, "isoper", False)):
        found = getattr(item, "type", type(item).__name__)
        raise ValueError(f"{name} must be a ket or a density matrix, got a QuTiP {found}")
    sizes = item.dims[0]
    if len(sizes) > 1 and set(sizes) != {2}:
        raise ValueError(f"{name} must be made of qubits, got subsystems of sizes {sizes}")
    _check_shape((1, *item.shape), name)
    if len(sizes) > 1:
        item = item.permute(list(range(len(sizes)))[::-1])
    return item.full()[:, 0] if item.isket else item.full()


def _numbers(values: Any, name: str) -> Any:
    try:
        array = np.asarray(values)
        if array.dtype == object and array.ndim:
            array = array.astype(np.complex128)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a rectangular array of numbers") from None
    if array.dtype.kind not in "biufc":
        found = type(array.item(0)).__name__ if array.size else "nothing"
        raise ValueError(f"{name} must hold numbers or circuits, got {found}")
    return array


def _check_shape(shape: tuple[int, ...], name: str) -> None:
    """Check the size of (rows, d), (rows, d, 1) or (rows, d, d) before anything is copied."""
    n = max(shape[1].bit_length() - 1, 0)
    if len(shape) > 2 and shape[2] > 1:
        way_out = "give the vectors or the circuit that it is made of"
        check_limit(f"the number of qubits in a matrix in {name}", n, MAX_MATRIX_QUBITS, way_out)
    check_dense(name, n, shape[0] * (shape[2] if len(shape) > 2 else 1))


def _from_array(values: Any, name: str, kind: str | None) -> Bank:
    array = _numbers(values, name)
    given = array.shape
    if not array.size:
        raise ValueError(f"{name} must not be empty")
    if array.ndim > 1 and array.shape[-1] == 1:
        array = array[..., 0]
    if array.ndim == 1 or (kind != "vectors" and array.ndim == 2 and _is_one_matrix(array)):
        array = array[None]
    d = array.shape[-1] if array.ndim else 0
    allowed = [
        (d,) * rank for rank, each in ((1, "vectors"), (2, "matrices")) if kind in (each, None)
    ]
    if d < 2 or d & (d - 1) or array.shape[1:] not in allowed:
        shapes = " or ".join(f"(rows{', 2**qubits' * len(shape)})" for shape in allowed)
        raise ValueError(f"{name} must have shape {shapes}, got {given}{_if_shots(array)}")
    _check_shape(array.shape, name)
    finite = np.isfinite(array).reshape(len(array), -1).all(axis=1)
    if not finite.all():
        raise ValueError(f"{name} must be finite, got NaN or infinity in row {finite.argmin()}")
    if array.ndim == 3:
        return Bank.of_mixtures([_mixture(each, name, row) for row, each in enumerate(array)])
    vectors = np.array(array, np.complex128, order="C")
    with np.errstate(over="ignore", invalid="ignore"):
        norms = np.sqrt(np.vecdot(vectors, vectors).real)
    unit = np.abs(norms - 1) <= NORM_TOLERANCE
    if not unit.all():
        row = unit.argmin()
        raise ValueError(
            f"{name} must have norm 1, got {norms[row]:.6g} in row {row}{_if_shots(array)}"
        )
    vectors /= norms[:, None]
    return Bank.of_each(Vectors(vectors), len(vectors))


def _if_shots(array: Any) -> str:
    """The way out, for an array that was refused as states and looks like measured bits."""
    bits = array.ndim > 1 and np.isin(array[0], (-1, 0, 1)).all()
    return "; if these are measured shots, use Records.from_snapshots" if bits else ""


def _is_one_matrix(array: Any) -> bool:
    # A density matrix's squared entries add up to at most 1, and those of d unit rows to d ≥ 2.
    square = array.shape[0] == array.shape[1]
    trace_one = square and abs(np.trace(array) - 1) <= NORM_TOLERANCE
    return bool(trace_one and np.linalg.norm(array) < 1.2 and _asymmetry(array) <= MATRIX_TOLERANCE)


def _asymmetry(matrix: Any) -> float:
    return float(np.abs(matrix - 1.0 * matrix.conj().T).max())


def _mixture(values: Any, name: str, row: int) -> Complex:
    matrix = np.asarray(values, np.complex128)
    if (error := _asymmetry(matrix)) > MATRIX_TOLERANCE:
        raise ValueError(f"{name} must be Hermitian, got an error of {error:.3g} in row {row}")
    trace = np.trace(matrix).real
    if not abs(trace - 1) <= NORM_TOLERANCE:
        raise ValueError(f"{name} must have trace 1, got {trace:.6g} in row {row}")
    rows = factorise((matrix + matrix.conj().T) / 2)
    negative = trace - np.vdot(rows, rows).real
    if not negative >= -MATRIX_TOLERANCE:
        raise ValueError(
            f"{name} must be positive semidefinite, got negative eigenvalues that add up to "
            f"{negative:.3g} in row {row}"
        )
    return rows
