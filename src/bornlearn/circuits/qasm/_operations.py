"""What an OpenQASM 3 program does to its qubits, kept light until the circuit is built."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import IfElseOp
from qiskit.circuit.library import GlobalPhaseGate, PhaseGate, UnitaryGate
from qiskit.quantum_info import Operator
from scipy.linalg import schur

from bornlearn._checks import check_limit
from bornlearn.circuits.qasm._source import CONDITION_COST, check_gates

MAX_CONTROLS = 30
MAX_ROOT_QUBITS = 4


class Operation(NamedTuple):
    """A gate, a reset or a measurement."""

    name: str
    make: Callable[..., Any]
    angles: tuple[Any, ...]
    qubits: tuple[int, ...]
    clbits: tuple[int, ...] = ()
    controls: tuple[tuple[int, int], ...] = ()  # (qubit, the value that it must have)
    inverted: bool = False


class Branch(NamedTuple):
    """What happens when a measured bit is 1, and when it is 0."""

    clbit: int
    if_one: Sequence[Any]
    if_zero: Sequence[Any]


def cost(steps: Sequence[Any]) -> int:
    """What ``steps`` count as towards the gate limit."""
    return sum(
        CONDITION_COST + cost(step.if_one) + cost(step.if_zero)
        if isinstance(step, Branch)
        else 1 + len(step.controls) ** 2 * 4 ** len(step.qubits)
        for step in steps
    )


def inverse(gates: list[Operation]) -> list[Operation]:
    return [gate._replace(inverted=not gate.inverted) for gate in reversed(gates)]


def controlled(gates: list[Operation], qubits: Sequence[int], value: int) -> list[Operation]:
    _check_phase_is_agreed(gates)
    most = len(qubits) + max((len(gate.controls) for gate in gates), default=0)
    check_limit("the number of controls on a gate", most, MAX_CONTROLS, "decompose the gate")
    added = tuple((qubit, value) for qubit in qubits)
    return [gate._replace(controls=added + gate.controls) for gate in gates]


def power(gates: list[Operation], exponent: float) -> list[Operation]:
    """Repeat ``gates`` or, for a fractional exponent, take the principal power of their matrix."""
    if exponent.is_integer():
        check_gates(cost(gates) * abs(int(exponent)))
        once = gates if exponent > 0 else inverse(gates)
        return once * abs(int(exponent)) if gates else []
    _check_phase_is_agreed(gates)
    qubits = sorted({qubit for gate in gates for qubit in _wires(gate)[0]})
    what = "the number of qubits under a fractional power"
    check_limit(what, len(qubits), MAX_ROOT_QUBITS, "decompose the gate")
    circuit = QuantumCircuit(max(len(qubits), 1))
    _append(circuit, gates, dict(zip(qubits, circuit.qubits, strict=False)), [])
    diagonal, basis = schur(Operator(circuit).data, output="complex")
    phases = np.angle(np.diag(diagonal))
    phases[phases < 1e-10 - np.pi] = np.pi  # the eigenvalue -1 has the phase +π, rounding or not
    if not qubits:
        return [Operation("gphase", GlobalPhaseGate, (phases[0] * exponent,), ())]
    matrix = (basis * np.exp(1j * exponent * phases)) @ basis.conj().T
    return [Operation("pow", UnitaryGate, (matrix,), tuple(qubits))]


def _check_phase_is_agreed(gates: list[Operation]) -> None:
    """The specification and Qiskit give U, u2 and u3 different global phases."""
    for gate in gates:
        if gate.name in ("u2", "u3") or (gate.name == "U" and gate.angles[0]):
            raise ValueError(
                f"tools disagree on the phase of {gate.name}, which a control or a fractional "
                "power makes visible; write u(theta, phi, lambda) for Qiskit's matrix"
            )


def build(steps: Sequence[Any], n_qubits: int, n_clbits: int) -> QuantumCircuit:
    circuit = QuantumCircuit(n_qubits, n_clbits)
    _append(circuit, steps, circuit.qubits, circuit.clbits)
    return circuit


def _append(circuit: QuantumCircuit, steps: Sequence[Any], qubits: Any, clbits: Any) -> None:
    for step in steps:
        if isinstance(step, Operation) and not step.qubits and not step.controls:
            circuit.global_phase += -step.angles[0] if step.inverted else step.angles[0]
            continue
        on, into = _wires(step)
        on, into = [qubits[index] for index in on], [clbits[index] for index in into]
        if isinstance(step, Operation):
            circuit.append(_instruction(step), on, into, copy=False)
            continue
        value = 1 if step.if_one else 0
        bodies = []
        for block in filter(None, (step.if_one, step.if_zero)):
            bodies.append(QuantumCircuit(on, into))
            _append(bodies[-1], block, qubits, clbits)
        operation = IfElseOp((clbits[step.clbit], value), *bodies)
        circuit.append(operation, on, into, copy=False)


def _wires(step: Operation | Branch) -> tuple[Sequence[Any], Sequence[Any]]:
    if isinstance(step, Operation):
        return [qubit for qubit, _ in step.controls] + list(step.qubits), step.clbits
    inner = [_wires(inner) for inner in (*step.if_one, *step.if_zero)]
    qubits = {qubit for on, _ in inner for qubit in on}
    return sorted(qubits), sorted({step.clbit, *(clbit for _, into in inner for clbit in into)})


def _instruction(step: Operation) -> Any:
    gate, controls = step.make(*step.angles), step.controls
    if not step.qubits:
        # A phase under controls is a phase gate on the last of them.
        (*rest, (_, value)), angle = controls, step.angles[0]
        gate = PhaseGate(angle) if value else UnitaryGate(np.diag([np.exp(1j * angle), 1]))
        controls = tuple(rest)
    if step.inverted:
        gate = gate.inverse()
    if not controls:
        return gate
    state = sum(value << place for place, (_, value) in enumerate(controls))
    return gate.control(len(controls), ctrl_state=state, annotated=False)
