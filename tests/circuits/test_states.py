import numpy as np
import pytest
import stim
from qiskit import QuantumCircuit, QuantumRegister, qasm2, transpile
from qiskit.circuit import Gate, Parameter
from qiskit.circuit import library as gates
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import DensityMatrix, Kraus, Operator, Statevector, random_clifford
from qiskit_aer.noise import depolarizing_error
from qiskit_aer.primitives import SamplerV2
from scipy.stats import unitary_group

from bornlearn import Device, Ensemble, Measurements, learn
from bornlearn._physics.dense.preparing import dense_state
from bornlearn._physics.stabilizer.preparing import as_vectors, stabilizer_state
from bornlearn.circuits.export import lower, to_qasm
from bornlearn.circuits.measuring import read_measurement
from bornlearn.circuits.qasm import load_qasm
from bornlearn.circuits.states import preparations, state_vectors
from tests.qerm.test_settings import haar
from tests.reference import simulation as slow

PEAK = np.exp(-100 * np.linspace(-1, 1, 8) ** 2)
PEAK /= np.linalg.norm(PEAK)
COMPLEX = slow.random_vectors(1, 3, np.random.default_rng(0))[0]


def density(circuit):
    return slow.outer(dense_state(preparations([circuit])[0])).sum(axis=0)


def wrapped(operation):
    circuit = QuantumCircuit(operation.num_qubits, global_phase=0.4)
    circuit.append(operation, circuit.qubits[::-1])
    return circuit


@pytest.mark.parametrize("n", [1, 2, 3, 5, 8, 13])
def test_vectors_match_qiskit_with_their_phase(n):
    circuits = [random_circuit(n, 12, max_operands=min(n, k), seed=k) for k in (1, 2, 2, 4)]
    assert np.allclose(state_vectors(circuits), [Statevector(each).data for each in circuits])


@pytest.mark.parametrize("vector", [PEAK, COMPLEX])
def test_state_preparation_prepares_its_vector(vector):
    circuit = QuantumCircuit(3)
    circuit.initialize(vector)
    assert np.allclose(state_vectors([circuit, lower(circuit)]), vector)
    assert np.allclose(Statevector(lower(circuit)).data, vector)


@pytest.mark.parametrize("name", ["reset", "measure"])
def test_a_subcircuit_may_be_named_like_an_instruction(name):
    inner = QuantumCircuit(1, name=name)
    inner.x(0)
    assert np.allclose(density(wrapped(inner.to_instruction())), np.diag([0, 1]))


@pytest.mark.parametrize("modifier", ["control", "power"])
def test_an_annotated_gate_borrows_no_qubit_as_if_it_held_zero(modifier):
    inner = QuantumCircuit(7)
    inner.mcx([0, 1, 2, 3], 4)
    inner.h([5, 6])
    gate = getattr(inner.to_gate(), modifier)(2, annotated=True)
    circuit = QuantumCircuit(gate.num_qubits)
    circuit.ry(1, circuit.qubits)
    circuit.append(gate, circuit.qubits)
    assert np.allclose(state_vectors([circuit]), Statevector(circuit).data)


@pytest.mark.parametrize("routing", [None, [[0, 1], [1, 2], [2, 3]]])
def test_a_transpiled_circuit_prepares_the_original_state(routing):
    circuit = random_circuit(4, 3, seed=1)
    circuit.append(gates.QFTGate(4), range(4))
    circuit.swap(0, 1)
    moved = transpile(circuit, basis_gates=["u", "cx"], coupling_map=routing, seed_transpiler=0)
    assert not Statevector(moved).equiv(Statevector(circuit))
    assert np.allclose(state_vectors([moved]), Statevector(circuit).data)
    with pytest.raises(ValueError, match="original circuit"):
        read_measurement(moved, None)


def test_final_measurements_and_barriers_are_dropped():
    circuit = random_circuit(3, 4, seed=0)
    measured = circuit.measure_all(inplace=False)
    measured.barrier()
    assert np.allclose(state_vectors([measured]), Statevector(circuit).data)
    assert np.allclose(state_vectors([stim.Circuit("X 1\nMX 0\nMPP X0*Y1\nTICK")]), [0, 0, 1, 0])


def test_a_reset_of_half_a_bell_pair_leaves_a_mixture():
    circuit = stim.Circuit("H 0\nCX 0 1\nR 0")
    assert np.allclose(density(circuit), np.diag([0.5, 0, 0.5, 0]))
    with pytest.raises(ValueError, match="pure state"):
        state_vectors([circuit])


@pytest.mark.parametrize("rounds", [1, 2, 8])
def test_resets_noise_and_measurements_match_density_matrices(rounds):
    damping = Kraus([np.diag([1, 0.8]), np.array([[0, 0.6j], [0, 0]])])
    dephasing = Kraus([np.diag([1, 0]), np.diag([0, 1])])
    circuit, rho = QuantumCircuit(4, 1), DensityMatrix.from_label("0000")
    for k in range(rounds):
        layer = random_circuit(4, 2, seed=k)
        circuit.measure(k % 4, 0)
        circuit.compose(layer, inplace=True)
        circuit.h(k % 4)
        circuit.append(damping, [1])
        circuit.reset(2)
        rho = rho.evolve(dephasing, [k % 4]).evolve(layer).evolve(slow.HADAMARD, [k % 4])
        rho = rho.evolve(damping, [1]).reset([2])
    assert np.allclose(density(circuit), rho.data)


def test_aers_noise_instructions_are_followed():
    circuit = QuantumCircuit(1)
    circuit.append(depolarizing_error(0.2, 1), [0])
    assert np.allclose(density(circuit), np.diag([0.9, 0.1]))


def test_teleportation_delivers_the_state():
    circuit = QuantumCircuit(3, 2)
    circuit.u(0.3, 0.5, 0.7, 0)
    sent = Statevector(circuit).data[:2]
    circuit.h(1)
    circuit.cx([1, 0], [2, 1])
    circuit.h(0)
    circuit.measure([0, 1], [0, 1])
    with circuit.if_test((circuit.clbits[1], 0)) as otherwise:
        circuit.id(2)
    with otherwise:
        circuit.x(2)
    for value in (1, 3):
        with circuit.if_test((circuit.cregs[0], value)):
            circuit.z(2)
    assert np.allclose(density(circuit), np.kron(slow.outer([sent])[0], np.eye(4) / 4))


UNITARIES = sorted(
    name for name, data in stim.gate_data().items() if data.is_unitary and "SPP" not in name
)


def test_every_stim_gate_is_translated():
    for name in [*UNITARIES, "SPP"]:
        targets = "Y2*!X0" if name == "SPP" else "2 0"
        circuit = stim.Circuit(f"H 0 2\nS 0\nCX 2 1\nH 2\nCY 0 2\n{name} {targets}")
        expected = circuit.to_tableau().to_state_vector(endian="little")
        assert abs(np.vdot(expected, state_vectors([circuit])[0])) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize(
    "lines",
    [
        "MR 0; RY 2",
        "MX 0; CX rec[-1] 1",
        "MY !0; CY rec[-1] 2",
        "M !1; CZ 0 rec[-1]; MRY 2; XCZ 1 rec[-1]",
        "MRX !1; YCZ 0 rec[-1]",
        "MPP !X0*Z1*Y2; CX rec[-1] 1",
        "MYY 0 !2; MZZ 0 1; CZ rec[-2] 0; CX rec[-1] 1",
        "REPEAT 3 {; MX 1; CX 1 2 rec[-1] 0; }",
        "X_ERROR(0.2) 0; DEPOLARIZE1(0.3) 1 2; DEPOLARIZE2(0.2) 0 2",
        "PAULI_CHANNEL_1(0.1,0.2,0.3) 1; E(0.3) X0 Z2; Y_ERROR(1) 1",
        "PAULI_CHANNEL_2(0.3,0,0,0,0,0,0.2,0,0,0,0,0,0,0.1,0) 2 0; M 0; CX rec[-1] 1",
    ],
)
def test_stim_channels_match_stims_own_samples(lines):
    text = "H 0 2; S 0; CX 2 1; H 2; CY 0 2; H 1; " + lines + "; H 0 1 2"
    circuit = stim.Circuit(text.replace(";", "\n"))
    rho = density(circuit)
    for basis in ("XXX", "ZZZ", "YYY", "XYZ", "YZX", "ZXY", "XZY", "YXZ", "ZYX"):
        ending = stim.Circuit("\n".join(f"M{p} {q}" for q, p in enumerate(basis[::-1])))
        bits = (circuit + ending).compile_sampler(seed=0).sample(4000)[:, -3:]
        assert slow.fits(np.bincount(bits @ [1, 2, 4], minlength=8), slow.basis_law([rho], basis))
    branches = stabilizer_state(preparations([circuit])[0])
    assert np.allclose(slow.outer(as_vectors(branches)).sum(axis=0), rho)
    ((generators, _, noise),) = branches
    parts = noise.mixture(generators) if noise else [(generators, 1)]
    assert np.allclose(
        sum(weight * slow.stabilized(each.names(), 3) for each, weight in parts), rho
    )


def test_results_that_are_never_read_again_do_not_multiply_the_work():
    lines = "REPEAT 40 {\nH 0\nMR 0\nCX rec[-1] 1\n}"
    assert np.allclose(density(stim.Circuit(lines)), np.diag([0.5, 0, 0.5, 0]))


def test_clifford_circuits_are_known_by_their_matrices():
    circuit = QuantumCircuit(200)
    circuit.ry(np.pi / 2, 0)
    circuit.ecr(0, 199)
    circuit.append(random_clifford(3, seed=0), [0, 5, 199])
    assert Ensemble.from_circuits([circuit, QuantumCircuit(200)], [0, 1]).n_qubits == 200
    circuit.rx(1e-6, 3)
    assert stabilizer_state(preparations([circuit])[0]) is None


def test_text_and_files_are_read(tmp_path):
    text = 'OPENQASM 2.0; include "qelib1.inc"; qreg q[2]; x q[0];'
    (tmp_path / "a.qasm").write_text(text)
    (tmp_path / "a.stim").write_text("\ufeffX 0\r\n", encoding="utf-8")
    vectors = state_vectors([text, tmp_path / "a.qasm", str(tmp_path / "a.stim")])
    assert np.allclose(vectors, [0, 1, 0, 0])
    with pytest.raises(ValueError, match=r"missing\.stim"):
        state_vectors([tmp_path / "missing.stim"])


def doubling(levels):
    gate = gates.CXGate()
    for level in range(levels):
        body = QuantumCircuit(2)
        body.append(gate, [0, 1])
        body.append(gate, [1, 0])
        gate = Gate(f"g{level}", 2, [])
        gate.definition = body
    return wrapped(gate)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: doubling(60), "gates after expansion"),
        (lambda: stim.Circuit("REPEAT 1000000000 {\nH 0\n}"), "gates after expansion"),
        (lambda: stim.Circuit("H 16000000"), "number of qubits"),
        (lambda: stim.Circuit("HERALDED_ERASE(0.1) 0"), "HERALDED_ERASE"),
        (lambda: stim.Circuit("M(0.1) 0\nCX rec[-1] 1"), "readout noise"),
        (lambda: stim.Circuit("CX sweep[0] 1"), "a result as control"),
        (lambda: wrapped(gates.RXGate(Parameter("t"))), "free parameters"),
        (lambda: wrapped(gates.RXGate(np.nan)), "finite"),
        (lambda: wrapped(Gate("mystery", 1, [])), "mystery"),
        (lambda: wrapped(Gate("x", 1, [])), "cannot be written as gates"),
    ],
)
def test_what_cannot_be_simulated_is_refused(make, cause):
    with pytest.raises(ValueError, match=cause):
        state_vectors([make()])


def impostor():
    body = QuantumCircuit(1, name="h")
    body.rx(0.3, 0)
    return body.to_gate()


AWKWARD = {
    "qft": lambda: gates.QFTGate(3),
    "hamiltonian": lambda: gates.HamiltonianGate(slow.pauli("XY") + slow.pauli("ZI"), 0.3),
    "diagonal": lambda: gates.DiagonalGate(np.exp(1j * np.arange(8.0) ** 2)),
    "multiplexed": lambda: gates.UCRYGate([0.1, 0.5, 0.9, 2.0]),
    "preparation": lambda: gates.StatePreparation(COMPLEX),
    "unitary": lambda: gates.UnitaryGate(haar(8)),
    "open control": lambda: gates.XGate().control(3, ctrl_state=2, annotated=False),
    "annotated": lambda: gates.SXGate().control(2, annotated=True),
    "permutation": lambda: gates.PermutationGate([1, 2, 0]),
    "legacy": lambda: gates.CUGate(0.1, 0.2, 0.3, 0.4),
    "impostor": impostor,
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_exports_load_back_to_the_same_operator_and_phase(kind):
    circuit = wrapped(AWKWARD[kind]())
    expected = Operator(circuit).data
    assert np.allclose(state_vectors([circuit])[0], expected[:, 0])
    for loaded in (qasm2.loads(to_qasm(circuit)), load_qasm(to_qasm(circuit, version=3))):
        assert np.allclose(Operator(loaded).data, expected)


def test_a_register_may_be_named_like_a_gate():
    circuit = QuantumCircuit(QuantumRegister(1, "x"), QuantumRegister(1, "t"))
    circuit.ch(0, 1)
    for loaded in (qasm2.loads(to_qasm(circuit)), load_qasm(to_qasm(circuit, version=3))):
        assert Operator(loaded) == Operator(circuit)


@pytest.mark.parametrize("digits", [9, 12])
def test_a_rounded_unitary_can_be_written_as_gates(digits):
    gate = gates.UnitaryGate(unitary_group.rvs(4, random_state=digits).round(digits))
    for circuit in (wrapped(gate), wrapped(gate.control(1, annotated=True))):
        assert np.allclose(Operator(lower(circuit)).data, Operator(circuit).data, atol=1e-7)


def test_a_rounded_unitary_prepares_and_measures_on_a_device():
    unitary = unitary_group.rvs(4, random_state=0).round(12)
    zero = wrapped(gates.UnitaryGate(unitary))
    one = wrapped(gates.UnitaryGate(unitary[:, ::-1]))
    rules = [{"00": 0, "01": 0, "10": 1, "11": 1}, {"00": 1, "01": 1, "10": 0, "11": 0}]
    undoing = Measurements.from_circuits([zero.inverse()] * 2, rules)
    assert Ensemble.from_circuits([zero, one], [0, 1]).risk(undoing) == pytest.approx([0, 1])
    device = Device([zero, one], [0, 1], sampler=SamplerV2())
    assert learn(undoing, device, epsilon=0.3, random_state=0).index == 0
