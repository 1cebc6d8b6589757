"""The gates that a program may use without defining them."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from qiskit import qasm2
from qiskit.circuit import Gate
from qiskit.circuit import library as lib


class Builtin(NamedTuple):
    angles: int
    qubits: int
    make: Callable[..., Gate]


def _idle(_duration: float) -> Gate:
    return lib.IGate()


def _unitary(matrix: np.ndarray) -> Gate:
    return lib.UnitaryGate(matrix, check_input=False)


def _phase_on(index: int, angle: float) -> Gate:
    return _unitary(np.diag(np.exp(1j * angle * (np.arange(4) == index))))


def _pswap(angle: float) -> Gate:
    return _unitary(np.diag(np.exp(1j * angle * np.array([0, 1, 1, 0])))[[0, 2, 1, 3]])


def _equator(angle: float) -> np.ndarray:
    """cos(angle) X + sin(angle) Y."""
    return np.array([[0, np.exp(-1j * angle)], [np.exp(1j * angle), 0]])


def _molmer_sorensen(first: float, second: float, angle: float) -> Gate:
    axis = np.kron(_equator(second), _equator(first))
    return _unitary(np.cos(angle / 2) * np.eye(4) - 1j * np.sin(angle / 2) * axis)


def _rxxyyzz(xx: float, yy: float, zz: float) -> Gate:
    return _unitary(
        lib.RXXGate(xx).to_matrix() @ lib.RYYGate(yy).to_matrix() @ lib.RZZGate(zz).to_matrix()
    )


# Qiskit's own u0 and delay write out one gate for each unit of time.
_QELIB1 = {
    gate.name: Builtin(gate.num_params, gate.num_qubits, gate.constructor)
    for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS
} | {"u0": Builtin(1, 1, _idle), "delay": Builtin(1, 1, _idle), "id": Builtin(0, 1, lib.IGate)}

_VERSION3 = {
    "U": Builtin(3, 1, lib.UGate),
    "CX": _QELIB1["cx"],
    "phase": _QELIB1["p"],
    "cphase": _QELIB1["cp"],
}

# The digits of cphaseshift01 and cphaseshift10 give the first operand first.
_BRAKET = {
    "i": _QELIB1["id"],
    "si": _QELIB1["sdg"],
    "ti": _QELIB1["tdg"],
    "v": _QELIB1["sx"],
    "vi": _QELIB1["sxdg"],
    "cv": _QELIB1["csx"],
    "cnot": _QELIB1["cx"],
    "ccnot": _QELIB1["ccx"],
    "phaseshift": _QELIB1["p"],
    "cphaseshift": _QELIB1["cp"],
    "cphaseshift00": Builtin(1, 2, partial(_phase_on, 0)),
    "cphaseshift01": Builtin(1, 2, partial(_phase_on, 2)),
    "cphaseshift10": Builtin(1, 2, partial(_phase_on, 1)),
    "xx": _QELIB1["rxx"],
    "yy": Builtin(1, 2, lib.RYYGate),
    "zz": _QELIB1["rzz"],
    "xy": Builtin(1, 2, lambda angle: lib.XXPlusYYGate(-angle)),
    "iswap": Builtin(0, 2, lib.iSwapGate),
    "pswap": Builtin(1, 2, _pswap),
    "ecr": Builtin(0, 2, lib.ECRGate),
    "prx": Builtin(2, 1, lib.RGate),
    "gpi": Builtin(1, 1, lambda angle: _unitary(_equator(angle))),
    "gpi2": Builtin(1, 1, partial(lib.RGate, np.pi / 2)),
    "ms": Builtin(3, 2, _molmer_sorensen),
}

_HQSLIB1 = {
    "Rz": _QELIB1["rz"],
    "U1q": Builtin(2, 1, lib.RGate),
    "ZZ": Builtin(0, 2, partial(lib.RZZGate, np.pi / 2)),
    "RZZ": _QELIB1["rzz"],
    "Rxxyyzz": Builtin(3, 2, _rxxyyzz),
    "cs": Builtin(0, 2, lib.CSGate),
    "csdg": Builtin(0, 2, lib.CSdgGate),
}

# hqslib1 defines these otherwise than Qiskit and pytket read them, so a file must define its own.
_DISPUTED_IN_HQSLIB1 = ("cu3", "c3sqrtx", "c4x")


@cache
def builtin_gates(version: int, quantinuum: bool) -> dict[str, Builtin]:
    """The gates of one OpenQASM version, with or without Quantinuum's hqslib1."""
    gates = _QELIB1 if version == 2 else _QELIB1 | _VERSION3 | _BRAKET
    if not quantinuum:
        return gates
    return {name: gates[name] for name in gates if name not in _DISPUTED_IN_HQSLIB1} | _HQSLIB1
