from functools import partial

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.primitives import StatevectorSampler
from qiskit.quantum_info import Operator, Statevector, random_unitary

import bornlearn as bl
from bornlearn._qerm.sources.describing import described
from bornlearn._qerm.sources.readout import Readout

# The labels differ on qubit 0 alone, so that a reversed order would show.
ANGLES, LABELS = [0.4, 0.9, -0.4, -1.2], ["right", "right", "left", "left"]
PAULIS = bl.Measurements.from_paulis(["IX", "XI", "IZ", "ZY"])


def prepared(angle):
    circuit = QuantumCircuit(2)
    circuit.ry(2 * angle, 0)
    circuit.h(1)
    return circuit


class Bench:
    """Answers with an array, keeps the bill, and raises at the calls that it is told to."""

    def __init__(self, fail_at=(), seed=0):
        self.fail_at, self.rng, self.calls, self.shots = fail_at, np.random.default_rng(seed), 0, 0

    def __call__(self, angle, setting, shots):
        self.calls += 1
        if self.calls in self.fail_at:
            raise TimeoutError("the laser lost its lock")
        self.shots += shots
        qubits = [[np.cos(angle), np.sin(angle)], [0.5**0.5, 0.5**0.5]]
        ones = np.abs(np.einsum("qij,qj->qi", setting.rotations, qubits)[:, 1]) ** 2
        return self.rng.random((shots, 2)) < ones


def learn(measure, folder=None, name="bench", preparations=ANGLES, **options):
    apparatus = bl.Apparatus(
        preparations, LABELS, measure=measure, n_qubits=2, weights=[1, 3, 2, 2], name=name
    )
    options = {"epsilon": 0.2, "delta": 1e-3, "random_state": 0} | options
    return bl.learn(PAULIS, apparatus, folder=folder, **options)


def strings(bits):
    return ["".join(str(int(bit)) for bit in row[::-1]) for row in bits]


def counts(bits):
    return dict(zip(*np.unique(strings(bits), return_counts=True), strict=True))


@pytest.mark.parametrize("form", [np.asarray, strings, counts, lambda bits: (1.0 * bits).tolist()])
def test_every_form_of_answer_gives_the_right_predictor_and_bill(form):
    bench = Bench()
    found = learn(lambda *arguments: form(bench(*arguments)))
    assert (found.predictor.name, found.certified) == ("-IX", True)
    truth = bl.Ensemble.from_circuits(list(map(prepared, ANGLES)), LABELS, [1, 3, 2, 2])
    assert found.risk_interval[0] <= truth.risk(found.predictor) <= found.risk_interval[1]
    assert bench.shots == found.copies


def test_the_circuit_serves_qiskit_and_two_copies_come_as_a_pair():
    sampler, pairs = StatevectorSampler(seed=np.random.default_rng(0)), []

    def measure(angles, setting, shots):
        pairs.append(setting.copies == 2)
        state = prepared(angles[1]).tensor(prepared(angles[0])) if pairs[-1] else prepared(angles)
        circuit = setting.circuit.compose(state, front=True)
        return sampler.run([circuit], shots=shots).result()[0].join_data()

    found = learn(measure, strategy="pairs", qubit_wise=False, epsilon=0.3, max_copies=3000)
    assert found.predictor.name == "-IX"
    assert any(pairs)


def test_gates_put_the_first_qubit_highest():
    circuit = QuantumCircuit(2)
    circuit.unitary(random_unitary(4, seed=0), [0, 1])
    settings = []

    def measure(angle, setting, shots):
        settings.append(setting)
        raise SystemExit

    apparatus = bl.Apparatus(ANGLES, LABELS, measure=measure, n_qubits=2)
    with pytest.raises(SystemExit):
        bl.learn(bl.Measurements.from_circuits([circuit], [[0, 1, 1, 0]]), apparatus)
    (readout,) = settings
    assert isinstance(readout, Readout)
    assert readout.basis is readout.rotations is None
    state = Statevector(prepared(0.3))
    wanted = state.evolve(circuit).probabilities()
    for matrix, qubits in readout.gates:
        state = state.evolve(Operator(matrix), qubits[::-1])
    assert np.allclose(state.probabilities(), wanted)


def test_a_function_that_raises_loses_no_shot(tmp_path):
    bench = Bench(fail_at=(2, 3, 7, 12))
    for _ in bench.fail_at:
        with pytest.raises(TimeoutError, match=r"(?s)its lock.*from measure\(preparations\[\d\]"):
            learn(bench, tmp_path)
        assert bl.Experiment.open(tmp_path).copies == bench.shots > 0
    found = learn(bench, tmp_path)
    assert (found.copies, found.certified, found.delivered) == (bench.shots, True, 1)
    assert learn(bench, tmp_path).to_json() == found.to_json()
    assert found.copies == bench.shots


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda bits: bits[:, :1], r"must return bits of shape \(\d+, 2\), or counts, got shape"),
        (lambda bits: bits[1:], "got shape"),
        (lambda bits: None, "or counts, got None"),
        (lambda bits: [[0], [0, 1]], "rows of unequal length"),
        (lambda bits: -np.ones(bits.shape), r"turn eigenvalues into bits"),
        (lambda bits: bits * np.nan, "zeros and ones, got nan"),
        (lambda bits: {"00": len(bits) - 1}, "dropping shots by their outcome"),
        (lambda bits: {"000": len(bits)}, "2 zeros and ones"),
        (lambda bits: {"00": 0.5, "11": 0.5}, "whole number"),
    ],
)
def test_a_wrong_answer_is_an_error_that_keeps_the_earlier_ones(tmp_path, spoil, message):
    bench = Bench()

    def measure(*arguments):
        return bench(*arguments) if bench.calls < 5 else spoil(Bench()(*arguments))

    with pytest.raises(ValueError, match=rf"measure\(preparations.*{message}"):
        learn(measure, tmp_path)
    assert bl.Experiment.open(tmp_path).copies == bench.shots


@pytest.mark.parametrize("form", [np.asarray, counts])
@pytest.mark.parametrize("max_copies", [None, 12])
def test_a_function_that_seeds_itself_anew_is_refused(tmp_path, form, max_copies):
    with pytest.raises(ValueError, match=r"repeats its random stream.*outside the function"):
        learn(lambda *arguments: form(Bench()(*arguments)), tmp_path, max_copies=max_copies)
    assert bl.Experiment.open(tmp_path).copies == 0


@pytest.mark.parametrize("flip", [0, 0.02])
def test_certain_or_nearly_certain_outcomes_are_no_repeated_stream(flip):
    rng = np.random.default_rng(0)

    def measure(bit, setting, shots):
        return (rng.random(shots) < flip) ^ bit

    for seed in range(20):
        apparatus = bl.Apparatus([0, 1], ["up", "down"], measure=measure, n_qubits=1)
        candidates = bl.Measurements.from_paulis(["Z"])
        assert bl.learn(candidates, apparatus, epsilon=0.3, random_state=seed).certified


def test_a_folder_needs_a_name_and_refuses_another_apparatus(tmp_path):
    with pytest.raises(ValueError, match="a folder needs the apparatus's name"):
        learn(Bench(), tmp_path, name=None)
    learn(Bench(), tmp_path)
    assert learn(Bench(fail_at=[1]), tmp_path, preparations=np.array(ANGLES)).certified
    for other in ({"name": "other bench"}, {"preparations": ANGLES[::-1]}):
        with pytest.raises(ValueError, match="holds another experiment"):
            learn(Bench(), tmp_path, **other)


def as_matrix(angle):
    circuit = QuantumCircuit(2)
    circuit.unitary(Operator(prepared(angle)), [0, 1])
    return circuit


class Pulse:
    def __init__(self, angle):
        self.angle = angle

    def play(self):
        return self.angle


@pytest.mark.parametrize(
    "make",
    [
        prepared,
        as_matrix,
        Pulse,
        lambda x: Pulse(x).play,
        lambda x: lambda: x,
        lambda x: (lambda angles: lambda: angles)(np.array([x])),
        lambda x: eval(f"lambda: prepared({x})"),
        lambda x: eval("lambda: THETA", {"THETA": x}),
        lambda x: partial(prepared, x),
        lambda x: {"h": [x]},
    ],
)
def test_preparations_are_known_by_content(make):
    def identity(angles):
        given = list(map(make, angles))
        return bl.Apparatus(given, LABELS, measure=Bench(), n_qubits=2, name="bench").identity()

    assert identity(ANGLES) == identity(ANGLES) != identity([0.4001, *ANGLES[1:]])


def test_text_that_looks_like_an_address_is_content_too():
    assert described("waveform 0x1f400000") != described("waveform 0x1f800000")


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"preparations": "abcd"}, "preparations must be a list"),
        ({"preparations": [1, 2]}, "one entry for each of the 2 preparations"),
        ({"measure": None}, "measure must be a function"),
        ({"n_qubits": 0}, "n_qubits"),
        ({"name": 3}, "name must be some text"),
    ],
)
def test_bad_input_is_refused(changed, message):
    given = {"preparations": ANGLES, "labels": LABELS, "measure": Bench(), "n_qubits": 2}
    with pytest.raises(ValueError, match=message):
        bl.Apparatus(**given | changed)
