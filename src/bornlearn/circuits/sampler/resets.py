"""Resets and early measurements, for samplers that simulate one pure state for all shots."""

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Gate, Qubit

from bornlearn._checks import check_limit
from bornlearn.circuits._expansion import expand
from bornlearn.circuits.states import split_final_measurements

MAX_PURIFIED_QUBITS = 24
"""Qubits that `StatevectorSampler` is given once each reset has an ancilla."""


def _is_plain(instruction: CircuitInstruction) -> bool:
    if instruction.is_standard_gate() or instruction.name in ("measure", "reset", "barrier"):
        return True
    return instruction.name in ("delay", "kraus") or isinstance(instruction.operation, Gate)


def branches(circuit: QuantumCircuit) -> bool:
    """Whether a circuit may reset or measure before its end."""
    unitary = all(_is_plain(each) and each.name not in ("reset", "kraus") for each in circuit.data)
    return not unitary or _measures_early(circuit)


def purified(circuit: QuantumCircuit) -> QuantumCircuit:
    """The same outcomes with no reset, since a state vector would follow one branch for all shots.

    A reset swaps its qubit with a new ancilla, and an early measurement copies it to one.
    """
    if not branches(circuit):
        return circuit
    leaves, final = split_final_measurements(expand(circuit, _is_plain)[0])
    pure, used = circuit.copy_empty_like(), set[int]()
    for instruction, on, into in leaves:
        if instruction.name == "kraus" or instruction.is_control_flow():
            raise ValueError(
                f"StatevectorSampler cannot run {instruction.name}; use qiskit_aer's SamplerV2"
            )
        if instruction.name not in ("reset", "measure"):
            pure.append(instruction.operation, on)
            used.update(() if instruction.name == "barrier" else on)
        elif on[0] in used or instruction.name == "measure":
            ancilla = Qubit()
            pure.add_bits([ancilla])
            if instruction.name == "reset":
                pure.swap(on[0], ancilla)
            else:
                pure.cx(on[0], ancilla)
                pure.measure(ancilla, into[0])
    for instruction, on, into in final:
        pure.append(instruction.operation, on, into)
    what = "the number of qubits with an ancilla for each reset"
    check_limit(what, pure.num_qubits, MAX_PURIFIED_QUBITS, "use qiskit_aer's SamplerV2")
    return pure


def _measures_early(circuit: QuantumCircuit) -> bool:
    measured: set[Qubit] = set()
    for instruction in circuit.data:
        if instruction.name == "measure":
            measured.update(instruction.qubits)
        elif measured and instruction.name != "barrier" and measured & set(instruction.qubits):
            return True
    return False
