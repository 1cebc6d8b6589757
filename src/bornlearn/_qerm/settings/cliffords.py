"""Settings that measure Pauli strings: product bases, Clifford circuits and Bell pairs."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bornlearn._arrays import Bits, Complex, Integers, Mask, Words
from bornlearn._checks import check_count
from bornlearn._physics.pauli.strings import LETTERS, Paulis, unpack_bits
from bornlearn._physics.stabilizer import clifford
from bornlearn._physics.stabilizer.clifford import CX, GATE_NAMES, TURN_TO_Z, Gates, H, as_gates
from bornlearn._qerm.settings.base import Setting

_ROTATIONS = np.array([np.eye(2), [[1, 1], [1, -1]], np.eye(2), [[1, -1j], [1, 1j]]])
_ROTATIONS[1::2] *= 0.5**0.5
_CODES = bytes.maketrans(LETTERS.encode(), bytes(range(4)))


class ProductSetting(Setting):
    """X, Y or Z on each qubit, qubit 0 rightmost. Outcome 0 is eigenvalue +1."""

    basis: str

    def __init__(self, basis: str) -> None:
        if not isinstance(basis, str) or not basis or basis.strip("XYZ"):
            raise ValueError(f"basis must be a string of X, Y and Z, got {basis!r}")
        self._freeze(len(basis), len(basis), str(basis), basis=str(basis))

    @cached_property
    def _codes(self) -> Bits:
        return basis_codes([self.basis])[0]

    @cached_property
    def string(self) -> Paulis:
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

    def _read(self, paulis: Paulis) -> tuple[Integers, Words, Mask]:
        rows = clifford.agreeing_rows(paulis.x, paulis.z, self.string.x, self.string.z)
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


def pauli_setting(paulis: Paulis) -> Setting:
    """One setting that measures all of some commuting strings, with no entangling if possible."""
    x, z = paulis.x, paulis.z
    used = np.array([np.bitwise_or.reduce(part, axis=0) for part in (x & ~z, x & z, z & ~x)])
    letters = unpack_bits(used, paulis.n_qubits)
    if letters.sum(axis=0).max() > 1:
        return _GroupSetting(paulis)
    return ProductSetting("".join("ZXY"[code] for code in (letters[0] + 2 * letters[1])[::-1]))


def basis_codes(bases: Sequence[str]) -> Bits:
    """Indices into `LETTERS`, shape (bases, qubits), column q being qubit q."""
    codes = np.frombuffer("".join(bases).encode().translate(_CODES), np.uint8)
    return codes.reshape(len(bases), -1)[:, ::-1]


def product_settings(codes: Bits) -> list[Setting]:
    """A setting for each row of `basis_codes`."""
    return [ProductSetting(name) for name in Paulis.from_codes(codes).names()]
