"""Circuits in the basic gates, and as OpenQASM that loads back to the same operator."""

from collections.abc import Collection

from qiskit import QuantumCircuit, QuantumRegister, qasm2, qasm3
from qiskit.circuit import CircuitInstruction
from qiskit.circuit.library import U1Gate, get_standard_gate_name_mapping
from qiskit.exceptions import QiskitError

from bornlearn._physics.gates import BASIC_GATES
from bornlearn.circuits._expansion import expand


def lower(circuit: QuantumCircuit, names: Collection[str] = BASIC_GATES) -> QuantumCircuit:
    """The same operator, global phase included, in the gates of these names.

    Nothing is merged or moved into a layout, and no idle qubit is assumed to hold zero.
    """

    def keep(instruction: CircuitInstruction) -> bool:
        if instruction.is_standard_gate():
            return instruction.name in names
        return instruction.name in ("measure", "reset", "barrier")

    leaves, phase = expand(circuit, keep)
    qubits, clbits = list(circuit.qubits), list(circuit.clbits)
    lowered = QuantumCircuit(
        qubits, clbits, *circuit.qregs, *circuit.cregs, name=circuit.name, global_phase=phase
    )
    for instruction, on, into in leaves:
        operation = instruction.operation
        if instruction.is_control_flow():
            operation = operation.replace_blocks(lower(each, names) for each in operation.blocks)
        lowered.append(operation, [qubits[q] for q in on], [clbits[c] for c in into], copy=False)
    return lowered


def to_qasm(circuit: QuantumCircuit, *, version: int = 2) -> str:
    """OpenQASM 2 or 3 text that needs only the version's standard include file.

    A circuit without measurements keeps its global phase, which matters once it is controlled.

    Examples
    --------
    >>> import bornlearn as bl
    >>> bl.circuits.to_qasm(bl.circuits.uniform_index(2), version=3).splitlines()[:2]
    ['OPENQASM 3.0;', 'include "stdgates.inc";']
    """
    if version not in (2, 3):
        raise ValueError(f"version must be 2 or 3, got {version!r}")
    # OpenQASM 3 and Qiskit disagree on the phase of u3.
    names = BASIC_GATES.keys() - {"u3"} if version == 3 else BASIC_GATES
    lowered = _with_safe_names(lower(circuit, names))
    phase = 0 if "measure" in lowered.count_ops() else lowered.global_phase
    lowered.global_phase = 0
    try:
        if version == 3 and isinstance(phase, float) and phase:
            return f"{qasm3.dumps(lowered)}gphase({phase});\n"
        if phase != 0 and lowered.num_qubits:
            # Two gates that differ only by their phase.
            lowered.append(U1Gate(2 * phase), [0])
            lowered.rz(-2 * phase, 0)
        return qasm2.dumps(lowered) + "\n" if version == 2 else qasm3.dumps(lowered)
    except QiskitError as error:
        raise ValueError(
            f"circuit cannot be written as OpenQASM {version}: {error.message}"
        ) from None


def _with_safe_names(circuit: QuantumCircuit) -> QuantumCircuit:
    """Rename quantum registers such as ``x`` and ``t``, which would clash with gates."""
    gates = get_standard_gate_name_mapping()
    if all(register.name not in gates for register in circuit.qregs):
        return circuit
    names = [f"{each.name}_qubits" if each.name in gates else each.name for each in circuit.qregs]
    registers = [
        QuantumRegister(name=name, bits=list(each))
        for name, each in zip(names, circuit.qregs, strict=True)
    ]
    renamed = QuantumCircuit(list(circuit.qubits), list(circuit.clbits), *registers, *circuit.cregs)
    return renamed.compose(circuit, copy=False)
