"""The user's preparations, read and made ready to be joined to a measurement."""

from collections.abc import Sequence

from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import CircuitInstruction
from qiskit.transpiler import Target

from bornlearn._checks import errors_at
from bornlearn._physics.gates import BASIC_GATES
from bornlearn.circuits._expansion import expand
from bornlearn.circuits.states import (
    MEASUREMENTS,
    as_circuit,
    split_final_measurements,
)

REGISTER = "outcome"

_RUNNABLE = {*BASIC_GATES, "id", "sx", "p", "u", "ecr", "rzz", "swap"}
_NOT_GATES = {*MEASUREMENTS, "reset", "barrier", "delay", "kraus", "quantum_channel"}


def read_all(things: Sequence[object]) -> list[QuantumCircuit]:
    """Circuits of one width, from anything that `as_circuit` takes."""

    def read(row: int, n_qubits: int) -> QuantumCircuit:
        with errors_at(f"circuits[{row}]"):
            return as_circuit(things[row], n_qubits=n_qubits)

    circuits = [read(row, 0) for row in range(len(things))]
    n = max(map(width_of, circuits))
    circuits = [each if width_of(each) == n else read(row, n) for row, each in enumerate(circuits)]
    widths = sorted(set(map(width_of, circuits)))
    if len(widths) > 1 or not n:
        raise ValueError(f"circuits must all have the same number of qubits, got {widths}")
    return circuits


def width_of(circuit: QuantumCircuit) -> int:
    """The number of qubits before any transpiling."""
    return len(final_qubits(circuit))


def final_qubits(circuit: QuantumCircuit) -> list[int]:
    """Where each qubit of the state is at the circuit's end."""
    layout = circuit.layout
    return list(range(circuit.num_qubits)) if layout is None else layout.final_index_layout()


def _is_runnable(instruction: CircuitInstruction) -> bool:
    if instruction.is_standard_gate():
        return instruction.name in _RUNNABLE
    return instruction.name in _NOT_GATES


def body_of(circuit: QuantumCircuit) -> QuantumCircuit:
    """Without final measurements or unused bits, and unless transpiled, in gates that all know."""
    leaves = expand(circuit, _is_runnable if circuit.layout is None else lambda _: True)[0]
    # A barrier must not make a final measurement look early, and a condition may read any bit.
    every_bit = tuple(range(circuit.num_clbits))
    gates = [
        leaf._replace(clbits=every_bit) if leaf.instruction.is_control_flow() else leaf
        for leaf in leaves
        if leaf.instruction.name not in ("barrier", "delay")
    ]
    final = set(map(id, split_final_measurements(gates)[1]))
    leaves = [leaf for leaf in leaves if id(leaf) not in final]
    body = QuantumCircuit(circuit.num_qubits)
    if any(leaf.clbits or leaf.instruction.is_control_flow() for leaf in leaves):
        body = QuantumCircuit(*body.qregs, circuit.clbits, *circuit.cregs)
    for instruction, on, into in leaves:
        if instruction.name in MEASUREMENTS - {"measure"}:
            body.compose(instruction.operation.definition, on, into, inplace=True)
        else:
            body.append(instruction.operation, on, into)
    # The name is kept for the measurement's bits.
    for register in [each for each in body.cregs if each.name == REGISTER]:
        body = _renamed(body, register, outcome_register(len(register), body))
    return body


def _renamed(
    circuit: QuantumCircuit, old: ClassicalRegister, new: ClassicalRegister
) -> QuantumCircuit:
    moved = dict(zip(old, new, strict=True))
    bits = [moved.get(bit, bit) for bit in circuit.clbits]
    registers = [new if each == old else each for each in circuit.cregs]
    renamed = QuantumCircuit(circuit.qubits, bits, *circuit.qregs, *registers).compose(circuit)
    for place, each in enumerate(renamed.data):
        if each.is_control_flow():
            # Composing moves the conditions, but not the bits inside blocks.
            blocks = [_renamed(block, old, new) for block in circuit.data[place].operation.blocks]
            renamed.data[place] = each.replace(operation=each.operation.replace_blocks(blocks))
    return renamed


def check_native(bodies: Sequence[QuantumCircuit], target: Target) -> None:
    """Some noisy simulators would run a gate that their back end lacks, and without noise."""
    for row, body in enumerate(bodies):
        for each in body.data:
            on = tuple(body.find_bit(qubit).index for qubit in each.qubits)
            if each.name != "barrier" and not target.instruction_supported(each.name, on):
                raise ValueError(
                    f"circuits[{row}] has {each.name} on qubits {on}, which the back end lacks; "
                    "give pass_manager=generate_preset_pass_manager(1, backend)"
                )


def side_by_side(first: QuantumCircuit, second: QuantumCircuit) -> QuantumCircuit:
    """Two preparations in one circuit, the first on the lower qubits."""
    n, bits = first.num_qubits, first.num_clbits
    both = QuantumCircuit(2 * n, bits + second.num_clbits)
    both.compose(first, range(n), range(bits), inplace=True)
    both.compose(second, range(n, 2 * n), range(bits, both.num_clbits), inplace=True)
    return both


def outcome_register(size: int, beside: QuantumCircuit) -> ClassicalRegister:
    """A register with the first name of ``outcome``, ``outcome_`` and so on that is free."""
    name = REGISTER
    while any(register.name == name for register in beside.cregs):
        name += "_"
    return ClassicalRegister(size, name)
