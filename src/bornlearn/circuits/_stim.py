"""Stim circuits as Qiskit circuits. Stim's qubit q is qubit q here too."""

from functools import cache, lru_cache
from itertools import product

import stim
from qiskit import QuantumCircuit
from qiskit.circuit import Instruction
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.quantum_info import Pauli

from bornlearn._arrays import Complex
from bornlearn._checks import check_limit
from bornlearn._physics.stabilizer.generators import check_width
from bornlearn.circuits._expansion import check_gates

MAX_ERROR_WEIGHT = 6

ROTATED, JOINT, NOISY = "measure_rotated", "measure_joint", "measure_noisy"
"""Measurements other than a plain one in Z. Each stays one instruction, in case it is final."""

_STANDARD = get_standard_gate_name_mapping()
_GATES = {name: _STANDARD[name.lower()] for name in ("X", "Y", "Z", "H", "S", "CX", "CY", "CZ")}
_GATES |= {"S_DAG": _STANDARD["sdg"], "SWAP": _STANDARD["swap"], "R": _STANDARD["reset"]}
_IGNORED = {"TICK", "DETECTOR", "OBSERVABLE_INCLUDE", "QUBIT_COORDS", "SHIFT_COORDS"}
_IGNORED |= {"I", "II", "I_ERROR", "II_ERROR"}
_REFUSED = {"ELSE_CORRELATED_ERROR", "HERALDED_ERASE", "HERALDED_PAULI_CHANNEL_1", "MPAD"}

_data = cache(stim.gate_data)


def from_stim(source: stim.Circuit, n_qubits: int = 0) -> QuantumCircuit:
    """The same operations on at least ``n_qubits``, since Stim cannot name idle last qubits."""
    check_width("a circuit", source.num_qubits)
    check_gates(_length(source))
    circuit = QuantumCircuit(max(source.num_qubits, n_qubits), source.num_measurements)
    qubits = list(circuit.qubits)
    noisy: list[bool] = []
    for line in source.flattened():
        if line.name in _REFUSED:
            raise ValueError(f"the Stim instruction {line.name} is not supported")
        if line.name in _IGNORED:
            continue
        gate, chances = _GATES.get(line.name), line.gate_args_copy()
        for group in line.target_groups():
            if gate is not None and group[0].is_qubit_target and group[-1].is_qubit_target:
                circuit.append(gate, [qubits[each.value] for each in group], copy=False)
            else:
                _append(circuit, line.name, group, chances, noisy)
    return circuit


def _length(source: stim.Circuit) -> int:
    return sum(
        line.repeat_count * max(1, _length(line.body_copy()))
        if isinstance(line, stim.CircuitRepeatBlock)
        else max(1, len(line.targets_copy()) // (1 + _data(line.name).is_two_qubit_gate))
        for line in source
    )


def _append(
    circuit: QuantumCircuit,
    name: str,
    group: list[stim.GateTarget],
    chances: list[float],
    noisy: list[bool],
) -> None:
    """Append one operation. ``noisy`` lists whether each result so far may be misreported."""
    if any(target.qubit_value is None for target in group):
        _append_feedback(circuit, name, group, noisy)
        return
    qubits = list(dict.fromkeys(target.value for target in group))
    data = _data(name)
    if data.produces_measurements:
        if name == "M" and not any(chances) and not group[0].is_inverted_result_target:
            circuit.measure(qubits[0], len(noisy))
        else:
            kind = NOISY if any(chances) else JOINT if len(qubits) > 1 else ROTATED
            whole = Instruction("measure_reset" if data.is_reset else kind, len(qubits), 1, [])
            whole.definition = _decomposed(_local_text(name, group, qubits))
            circuit.append(whole, qubits, [len(noisy)], copy=False)
        noisy.append(any(chances))
    elif data.is_noisy_gate:
        if any(chances):
            letters = "".join(target.pauli_type for target in group)
            if len(qubits) < len(group):
                raise ValueError(f"the Stim instruction {name} must name each qubit once")
            circuit.append(_channel(name, letters, tuple(chances)), qubits, copy=False)
    else:
        circuit.compose(_decomposed(_local_text(name, group, qubits)), qubits, inplace=True)


def _local_text(name: str, group: list[stim.GateTarget], qubits: list[int]) -> str:
    targets = [
        ("!" if each.is_inverted_result_target else "")
        + each.pauli_type.strip("I")
        + str(qubits.index(each.value))
        for each in group
    ]
    return f"{name} " + ("*" if _data(name).takes_pauli_targets else " ").join(targets)


@lru_cache(maxsize=256)
def _decomposed(text: str) -> QuantumCircuit:
    """One instruction as H, S, CX, X, and measurements and resets in Z."""
    source = stim.Circuit(text)
    circuit = QuantumCircuit(source.num_qubits, source.num_measurements)
    # Stim's decomposition does not carry the inversion of every kind of result, so add it here.
    measures = bool(source.num_measurements)
    inverted = measures and text.count("!") % 2
    for line in (stim.Circuit(text.replace("!", "")) if measures else source).decomposed():
        for group in line.target_groups():
            qubits = [target.value for target in group]
            if line.name in _GATES:
                circuit.append(_GATES[line.name], qubits)
            elif line.name == "M":
                flips = qubits if inverted != group[0].is_inverted_result_target else []
                for qubit in flips:
                    circuit.x(qubit)
                circuit.measure(qubits, 0)
                for qubit in flips:
                    circuit.x(qubit)
            else:
                raise ValueError(f"the Stim instruction {text!r} is not supported")
    return circuit


def _append_feedback(
    circuit: QuantumCircuit, name: str, group: list[stim.GateTarget], noisy: list[bool]
) -> None:
    if name in ("XCZ", "YCZ") or (name == "CZ" and group[0].is_qubit_target):
        name, group = "C" + name[0].replace("C", "Z"), group[::-1]
    record, target = group
    if not (record.is_measurement_record_target and target.is_qubit_target):
        raise ValueError(f"a classical {name} must have a result as control and a qubit as target")
    bit = len(noisy) + record.value
    if bit < 0 or noisy[bit]:
        raise ValueError("feedback must come from an earlier measurement without readout noise")
    with circuit.if_test((circuit.clbits[bit], True)):
        circuit.append(_GATES[name[1]], [target.value])


@lru_cache(maxsize=256)
def _channel(name: str, letters: str, chances: tuple[float, ...]) -> Instruction:
    """A Pauli channel as the ``kraus`` instruction that Qiskit's own channels turn into."""
    if name == "E" or name.endswith("_ERROR"):
        way_out = "split it, or leave it out"
        check_limit("the weight of a correlated error", len(letters), MAX_ERROR_WEIGHT, way_out)
        errors = [letters if name == "E" else name[0]]
    else:
        errors = ["".join(word) for word in product("IXYZ", repeat=len(letters))][1:]
    if len(chances) < len(errors):
        chances = (chances[0] / len(errors),) * len(errors)
    terms = zip(["I" * len(letters), *errors], [1 - sum(chances), *chances], strict=True)
    operators = [chance**0.5 * _matrix(error) for error, chance in terms if chance > 0]
    return Instruction("kraus", len(letters), 0, operators)


@cache
def _matrix(letters: str) -> Complex:
    return Pauli(letters[::-1]).to_matrix()
