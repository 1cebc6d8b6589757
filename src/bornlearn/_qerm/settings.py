"""Settings: what is done to a copy before every qubit is measured in Z."""

from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bornlearn._checks import check_count, check_limit
from bornlearn._physics import clifford, recognition
from bornlearn._physics.clifford import CX, GATE_NAMES, TURN_TO_Z, Gates, H, as_gates
from bornlearn._physics.evolution import Program, compile_gates, compile_rotations, evolve
from bornlearn._physics.gates import BASIC_GATES, Complex, Gate, name_gates, two_qubit_depth
from bornlearn._physics.paulis import LETTERS, Paulis, Words, n_words, unpack_bits
from bornlearn._physics.stabilizer import check_width
from bornlearn._physics.statevector import check_dense

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

MAX_MATRIX_ENTRIES = 2**24

_ROTATIONS = np.array([np.eye(2), [[1, 1], [1, -1]], np.eye(2), [[1, -1j], [1, 1j]]])
_ROTATIONS[1::2] *= 0.5**0.5
_CODES = bytes.maketrans(LETTERS.encode(), bytes(range(4)))


class Setting:
    """An immutable measurement circuit, equal to any other of the same kind and content.

    Attributes
    ----------
    n_qubits : int
        The width of one copy.
    n_bits : int
        How many bits a shot gives. Ancillas start in zero and come last.
    copies : int
        How many copies a shot spends.
    basis : str or None
        The letters of a `ProductSetting`, with qubit 0 rightmost.
    """

    n_qubits: int
    n_bits: int
    copies: ClassVar[int] = 1
    basis: str | None = None
    _key: Hashable

    def _freeze(self, n_qubits: int, n_bits: int, content: Hashable, **fields: object) -> None:
        check_width("a setting", n_bits)
        key = (type(self).__name__, n_qubits, n_bits, content)
        vars(self).update(fields, n_qubits=n_qubits, n_bits=n_bits, _key=key)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a setting cannot be changed")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Setting) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        inside = repr(self.basis) if self.basis else f"<{self.n_qubits} qubits, {self.n_bits} bits>"
        return f"{type(self).__name__}({inside})"

    @property
    def clifford(self) -> Gates | None:
        """Clifford gates on all ``n_bits`` qubits with the same outcomes, if any are known."""
        raise NotImplementedError

    @property
    def rotations(self) -> Complex | None:
        """One unitary a qubit, shape (n_qubits, 2, 2), if the setting is known to be no more."""
        return None

    @property
    def gates(self) -> Gates | None:
        """`clifford`, if the setting has one copy and no ancillas."""
        return self.clifford if self.n_bits == self.n_qubits else None

    @cached_property
    def basic_gates(self) -> tuple[Gate, ...]:
        """The gates of `circuit`."""
        assert self.clifford is not None
        return name_gates(self.clifford)

    @property
    def two_qubit_depth(self) -> int:
        """The number of layers of two-qubit gates in `circuit`."""
        return two_qubit_depth(self.basic_gates)

    def circuit(self) -> "QuantumCircuit":
        """A new circuit of basic gates on ``n_bits`` qubits that measures qubit i into bit i."""
        from bornlearn.circuits.measuring import measuring_circuit

        return measuring_circuit(self.basic_gates, self.n_bits)

    @cached_property
    def _program(self) -> Program:
        if (rotations := self.rotations) is not None:
            return compile_rotations(rotations)
        return compile_gates([(g.matrix(), g.qubits) for g in self.basic_gates], self.n_bits)

    def apply(self, vectors: Complex) -> Complex:
        """Each outcome's amplitude, shape (rows, 2**n_bits), for each row of ``vectors``."""
        check_dense("a setting and its states", self.n_bits, len(vectors))
        return evolve(vectors, self._program, self.n_bits)

    def isometry(self) -> Complex:
        """The matrix of shape (2**n_bits, 2**(copies * n_qubits)) that is applied before Z."""
        width = self.copies * self.n_qubits
        _check_entries(1 << (self.n_bits + width))
        return self.apply(np.eye(1 << width, dtype=np.complex128)).T

    def read(self, paulis: Paulis) -> tuple[NDArray[np.int64], Words, NDArray[np.bool_]]:
        """The strings that this setting measures, as (rows, masks, flips).

        The eigenvalue of string ``rows[k]``, its own sign included, is -1 to the power
        ``parity(outcome & masks[k]) ^ flips[k]``.
        """
        if paulis.n_qubits != self.n_qubits:
            raise ValueError(f"paulis must be on {self.n_qubits} qubits, got {paulis.n_qubits}")
        if self.basis is None and self.gates is None:
            masks = np.zeros((0, n_words(self.n_bits)), np.uint64)
            return np.zeros(0, np.int64), masks, np.zeros(0, np.bool_)
        return self._read(paulis)

    @cached_property
    def _observables(self) -> Paulis:
        assert self.gates is not None
        return clifford.conjugate(clifford.invert(self.gates), clifford.every_z(self.n_qubits))

    def _read(self, paulis: Paulis) -> tuple[NDArray[np.int64], Words, NDArray[np.bool_]]:
        assert self.gates is not None
        measured = self._observables
        rows = clifford.commuting_rows(paulis.x, paulis.z, measured.x, measured.z)
        diagonal = clifford.conjugate(self.gates, paulis.take(rows))
        return rows, diagonal.z, diagonal.negative

    def to_json(self) -> dict[str, Any]:
        """Plain data that `setting_from_json` reads back."""
        raise NotImplementedError


class ProductSetting(Setting):
    """X, Y or Z on each qubit, qubit 0 rightmost. Outcome 0 is eigenvalue +1."""

    basis: str

    def __init__(self, basis: str) -> None:
        if not isinstance(basis, str) or not basis or basis.strip("XYZ"):
            raise ValueError(f"basis must be a string of X, Y and Z, got {basis!r}")
        self._freeze(len(basis), len(basis), str(basis), basis=str(basis))

    @cached_property
    def _codes(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.basis[::-1].encode().translate(_CODES), np.uint8)

    @cached_property
    def _string(self) -> Paulis:
        return Paulis.from_codes(self._codes[None])

    @cached_property
    def clifford(self) -> Gates:
        codes = enumerate(self._codes.tolist())
        return as_gates((kind, qubit, -1) for qubit, code in codes for kind in TURN_TO_Z[code])

    @property
    def rotations(self) -> Complex:
        return _ROTATIONS[self._codes]

    @property
    def two_qubit_depth(self) -> int:
        return 0

    def _read(self, paulis: Paulis) -> tuple[NDArray[np.int64], Words, NDArray[np.bool_]]:
        rows = clifford.agreeing_rows(paulis.x, paulis.z, self._string.x, self._string.z)
        return rows, paulis.x[rows] | paulis.z[rows], paulis.negative[rows]

    def to_json(self) -> dict[str, Any]:
        return {"kind": "product", "basis": self.basis}


class CliffordSetting(Setting):
    """A Clifford circuit on the copy's own qubits."""

    _gates: Gates

    def __init__(self, n_qubits: int, gates: ArrayLike) -> None:
        n_qubits = check_count("n_qubits", n_qubits)
        rows = np.asarray(gates) if np.size(gates) else as_gates([])
        if rows.dtype.kind not in "iu" or rows.ndim != 2 or rows.shape[1] != 3:
            raise ValueError(f"gates must be integers of shape (gates, 3), got {rows.shape}")
        kind, a, b = rows.T
        second = np.where(kind < CX, b == -1, (b >= 0) & (b < n_qubits) & (b != a))
        valid = (kind >= 0) & (kind < len(GATE_NAMES)) & (a >= 0) & (a < n_qubits) & second
        if not valid.all():
            wrong = rows[valid.argmin()].tolist()
            raise ValueError(f"gates must be Clifford gates on {n_qubits} qubits, got {wrong}")
        content = rows.astype(np.int32).tobytes()
        frozen = np.frombuffer(content, np.int32).reshape(-1, 3)
        self._freeze(n_qubits, n_qubits, content, _gates=frozen)

    @property
    def clifford(self) -> Gates:
        return self._gates

    def to_json(self) -> dict[str, Any]:
        gates = [[gate.name, *gate.qubits] for gate in self.basic_gates]
        return {"kind": "clifford", "n_qubits": self.n_qubits, "gates": gates}


class _GroupSetting(CliffordSetting):
    """The `CliffordSetting` of commuting strings. Planning needs no gates, so they wait for use."""

    def __init__(self, paulis: Paulis) -> None:
        vars(self).update(n_qubits=paulis.n_qubits, n_bits=paulis.n_qubits, _paulis=paulis)

    def __getattr__(self, name: str) -> Any:
        if name not in ("_gates", "_key"):
            raise AttributeError(name)
        vars(self).update(vars(CliffordSetting(self.n_qubits, clifford.diagonalise(self._paulis))))
        return vars(self)[name]


class BellSetting(Setting):
    """CX(q, q + n) then H(q) on two copies, the first on qubits 0 to n - 1."""

    copies = 2

    def __init__(self, n_qubits: int) -> None:
        n_qubits = check_count("n_qubits", n_qubits)
        self._freeze(n_qubits, 2 * n_qubits, None)

    @cached_property
    def clifford(self) -> Gates:
        n = self.n_qubits
        return as_gates(gate for q in range(n) for gate in ((CX, q, q + n), (H, q, -1)))

    def to_json(self) -> dict[str, Any]:
        return {"kind": "bell", "n_qubits": self.n_qubits}


class CircuitSetting(Setting):
    """A user's circuit as a list of basic gates, none merged or reordered."""

    def __init__(self, n_qubits: int, n_bits: int, gates: Iterable[Gate]) -> None:
        n_qubits = check_count("n_qubits", n_qubits)
        n_bits = check_count("n_bits", n_bits, minimum=n_qubits)
        listed = tuple(gates)
        for name, qubits, angles in listed:
            known = BASIC_GATES.get(name) == (len(qubits), len(angles))
            placed = all(type(qubit) is int and 0 <= qubit < n_bits for qubit in qubits)
            finite = all(abs(angle) < np.inf for angle in angles)
            if not (known and placed and finite and len(set(qubits)) == len(qubits)):
                raise ValueError(
                    f"gates must be basic gates on {n_bits} qubits, got {(name, qubits, angles)}"
                )
        self._freeze(n_qubits, n_bits, listed, basic_gates=listed)

    def __hash__(self) -> int:
        return hash((self.n_bits, len(self.basic_gates), self.basic_gates[-64:]))

    @cached_property
    def clifford(self) -> Gates | None:
        rows = []
        for gate in self.basic_gates:
            found = recognition.clifford_gates(gate.matrix(), gate.qubits)
            if found is None:
                return None
            rows += found
        return as_gates(rows)

    @cached_property
    def rotations(self) -> Complex | None:
        if self.n_bits > self.n_qubits or self.two_qubit_depth:
            return None
        rotations = _ROTATIONS[np.zeros(self.n_qubits, np.int64)]
        for gate in self.basic_gates:
            rotations[gate.qubits[0]] = gate.matrix() @ rotations[gate.qubits[0]]
        return rotations

    def to_json(self) -> dict[str, Any]:
        gates = [[name, list(qubits), list(angles)] for name, qubits, angles in self.basic_gates]
        return {"kind": "circuit", "n_qubits": self.n_qubits, "n_bits": self.n_bits, "gates": gates}


class MatrixSetting(Setting):
    """A unitary, or an isometry whose extra high bits are ancillas.

    The phase of each row cannot be observed, so `circuit` need not reproduce it.
    """

    _matrix: Complex

    def __init__(self, isometry: ArrayLike) -> None:
        matrix = np.asarray(isometry, np.complex128)
        sizes = matrix.shape if matrix.ndim == 2 else (0, 0)
        if not 2 <= sizes[1] <= sizes[0] or any(size & (size - 1) for size in sizes):
            raise ValueError(
                f"isometry must have shape (2**n_bits, 2**n_qubits), got {matrix.shape}"
            )
        _check_entries(matrix.size)
        error = np.abs(matrix.conj().T @ matrix - np.eye(sizes[1])).max()
        if not error <= 1e-6:
            raise ValueError(f"isometry must have orthonormal columns, got an error of {error:.2g}")
        content = (matrix + 0.0).tobytes()  # Adding zero turns -0.0 into 0.0.
        frozen = np.frombuffer(content, np.complex128).reshape(sizes)
        self._freeze(sizes[1].bit_length() - 1, sizes[0].bit_length() - 1, content, _matrix=frozen)

    @cached_property
    def clifford(self) -> Gates | None:
        return recognition.measuring_gates(self._matrix) if self.n_bits == self.n_qubits else None

    @cached_property
    def basic_gates(self) -> tuple[Gate, ...]:
        if self.clifford is not None:
            return name_gates(self.clifford)
        from bornlearn.circuits.measuring import synthesise

        return synthesise(self._matrix)

    def apply(self, vectors: Complex) -> Complex:
        check_dense("a setting and its states", self.n_bits, len(vectors))
        return vectors @ self._matrix.T

    def isometry(self) -> Complex:
        return self._matrix.copy()

    def to_json(self) -> dict[str, Any]:
        real, imag = self._matrix.real.tolist(), self._matrix.imag.tolist()
        return {"kind": "matrix", "real": real, "imag": imag}


def _check_entries(entries: int) -> None:
    check_limit(
        "the number of entries in a setting's matrix",
        entries,
        MAX_MATRIX_ENTRIES,
        "work with its circuit instead",
    )


def pauli_setting(paulis: Paulis) -> Setting:
    """One setting that measures all of some commuting strings, with no entangling if possible."""
    x, z = paulis.x, paulis.z
    used = np.array([np.bitwise_or.reduce(part, axis=0) for part in (x & ~z, x & z, z & ~x)])
    letters = unpack_bits(used, paulis.n_qubits)
    if letters.sum(axis=0).max() > 1:
        return _GroupSetting(paulis)
    return ProductSetting("".join("ZXY"[code] for code in (letters[0] + 2 * letters[1])[::-1]))


def setting_from_circuit(circuit: object, *, n_qubits: int | None = None) -> Setting:
    """A Qiskit or Stim circuit, or OpenQASM, as a setting. Any extra qubits are ancillas."""
    from bornlearn.circuits.measuring import read_measurement

    if n_qubits is not None:
        check_count("n_qubits", n_qubits)
    gates, width = read_measurement(circuit, n_qubits)
    return CircuitSetting(n_qubits or width, width, gates)


def setting_from_json(data: Mapping[str, Any]) -> Setting:
    """The inverse of `Setting.to_json`. Damaged data raises ValueError."""
    try:
        match data["kind"]:
            case "product":
                return ProductSetting(data["basis"])
            case "bell":
                return BellSetting(data["n_qubits"])
            case "clifford":
                rows = [(GATE_NAMES.index(name), *on, -1)[:3] for name, *on in data["gates"]]
                return CliffordSetting(data["n_qubits"], rows)
            case "circuit":
                gates = (
                    Gate(name, tuple(qubits), tuple(map(float, angles)))
                    for name, qubits, angles in data["gates"]
                )
                return CircuitSetting(data["n_qubits"], data["n_bits"], gates)
            case "matrix":
                real, imag = np.array([data["real"], data["imag"]], np.float64)
                return MatrixSetting(real + 1j * imag)
            case kind:
                raise ValueError(f"its kind {kind!r} is unknown")
    except KeyError as error:
        raise ValueError(f"a saved setting lacks the field {error}") from None
    except (TypeError, ValueError, IndexError, OverflowError) as error:
        raise ValueError(f"a saved setting is damaged: {error}") from None
