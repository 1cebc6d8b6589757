import signal
from types import SimpleNamespace

import numpy as np
import pytest
import stim
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.primitives import (
    BackendSamplerV2,
    BaseSamplerV2,
    BitArray,
    DataBin,
    SamplerPubResult,
    StatevectorSampler,
)
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import generate_preset_pass_manager
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_ibm_runtime import SamplerV2 as RuntimeSampler
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from scipy.stats import binom

import bornlearn as bl
from bornlearn.circuits.sampler.identity import identity_of
from tests.circuits.test_sampler import Hidden, Stingy, Subclass
from tests.devices.instances import LINE
from tests.qerm.test_folders import content
from tests.reference.noisy_risk import noisy_risk

PAULIS = bl.Measurements.from_paulis(["ZZ", "XX", "IZ"])


def seeded():
    return StatevectorSampler(seed=np.random.default_rng(7))


class Meter(BaseSamplerV2):
    """Counts the shots but for the probe's, checks circuits against a back end, and can fail."""

    def __init__(self, fail_at=(), backend=None, inner=None):
        self.inner = inner or seeded()
        self.fail_at, self.target = fail_at, backend and backend.target
        self.calls, self.shots, self.circuits = 0, 0, []

    def run(self, pubs, *, shots=None):
        if pubs[0][0].name == "coin":
            return AerSampler().run(pubs, shots=shots)
        self.calls += 1
        if self.calls in self.fail_at:
            raise RuntimeError("the job failed")
        for circuit, _, count in pubs:
            self.shots += count
            self.circuits.append(circuit)
            for each in circuit.data if self.target else ():
                on = tuple(circuit.find_bit(qubit).index for qubit in each.qubits)
                assert each.name == "barrier" or self.target.instruction_supported(each.name, on)
        job = self.inner.run(pubs, shots=shots)
        # Jobs that ran side by side would draw on the stream in any order.
        job.result()
        return job


def tilted_pairs():
    circuits = []
    for angle in (0.3, 1.2, 2.0, 2.9):
        circuits.append(circuit := QuantumCircuit(2))
        circuit.ry(angle, 1)
        circuit.h(0)
        circuit.cx(0, 1)
    return circuits, ["a", "a", "b", "b"]


def triangles():
    """GHZ states of either sign with qubit 1 flipped, by gates that a line must route."""
    circuits = []
    for sign in range(2):
        circuits.append(circuit := QuantumCircuit(3))
        circuit.h(0)
        for pair in ((0, 1), (1, 2), (0, 2), (1, 2)):
            circuit.cx(*pair)
        circuit.x(1)
        circuit.rz(np.pi * sign, 2)
        circuit.measure_all()
    return circuits, ["plus", "minus"]


def holds(found, risk):
    return found.risk_interval[0] - 1e-9 <= risk <= found.risk_interval[1] + 1e-9


def test_the_bill_is_exact_and_the_interval_holds():
    circuits, labels = tilted_pairs()
    meter, weights = Meter(), [1, 3, 2, 2]
    device = bl.Device(circuits, labels, sampler=meter, weights=weights)
    found = bl.learn(PAULIS, device, epsilon=0.1, delta=1e-4, random_state=0)
    assert (found.predictor.name, found.certified, found.copies) == ("ZZ", True, meter.shots)
    assert holds(found, bl.Ensemble.from_circuits(circuits, labels, weights).risk(found.predictor))
    assert meter.calls <= 2 * found.rounds


@pytest.mark.parametrize("level", [0, 1, 3])
@pytest.mark.parametrize("given", ["original", "transpiled", "transpiled, with no pass manager"])
def test_layouts_and_routing_are_respected(level, given):
    manager = generate_preset_pass_manager(level, LINE, initial_layout=[4, 0, 2])
    circuits, labels = triangles()
    meter, passes = Meter(backend=LINE), []
    if given != "original":
        circuits = manager.run([each.remove_final_measurements(False) for each in circuits])
    run = manager.run
    manager.run = lambda circuit: passes.append(circuit) or run(circuit)
    if given.endswith("manager"):
        meter, manager = Meter(), None
    options = {"pass_manager": manager, "same_qubits": given == "original"}
    device = bl.Device(circuits, labels, sampler=meter, **options)
    # With qubit 1 flipped, YXY has the sign opposite to YYX and XYY.
    candidates = bl.Measurements.from_paulis(["YXY", "ZZI"])
    found = bl.learn(candidates, device, epsilon=0.3, random_state=0)
    assert (found.predictor.name, found.risk_interval[0]) == ("YXY", 0)
    assert len(passes) == (2 if given == "original" else 0)
    for circuit, label in zip(device.circuits(found.predictor), labels, strict=True):
        assert circuit in meter.circuits
        bits = StatevectorSampler().run([circuit], shots=20).result()[0].data.outcome
        assert set(found.predictor.decide(bits.get_bitstrings())) == {label}


def test_entangling_settings_are_routed_and_certify_only_the_interval():
    manager = generate_preset_pass_manager(1, LINE, initial_layout=[4, 0, 2])
    device = bl.Device(*triangles(), sampler=Meter(backend=LINE), pass_manager=manager)
    candidates = bl.Measurements.from_paulis(["YXY", "ZZI", "IZZ"])
    found = bl.learn(candidates, device, epsilon=0.3, qubit_wise=False, random_state=0)
    assert (found.predictor.name, found.leaders[0].estimate, found.certified) == ("YXY", 0, False)


@pytest.mark.parametrize("aim", [{"coupling_map": LINE.coupling_map}, {"basis_gates": ["u", "cz"]}])
def test_a_pass_manager_needs_no_back_end(aim):
    meter, manager = Meter(), generate_preset_pass_manager(1, **aim, seed_transpiler=0)
    device = bl.Device(*triangles(), sampler=meter, pass_manager=manager)
    candidates = bl.Measurements.from_paulis(["YXY", "ZZI", "IZZ"])
    found = bl.learn(candidates, device, epsilon=0.3, qubit_wise=False, random_state=0)
    assert (found.predictor.name, found.leaders[0].estimate) == ("YXY", 0)
    for circuit in meter.circuits:
        for each in circuit.data:
            on = [circuit.find_bit(qubit).index for qubit in each.qubits]
            assert each.name in (*aim.get("basis_gates", [each.name]), "barrier", "measure")
            assert each.name != "cx" or abs(on[0] - on[1]) == 1


def test_circuits_that_do_not_fit_the_back_end_need_a_pass_manager():
    with pytest.raises(ValueError, match=r"circuits\[0\] has h .* give pass_manager"):
        bl.Device(*triangles(), sampler=BackendSamplerV2(backend=LINE))


def test_ancillas_find_room_beside_a_fixed_layout():
    circuits, labels = tilted_pairs()
    effect = np.diag([0.9, 0.2, 0.1, 0.8])
    candidates = bl.Measurements.from_povms([[effect, np.eye(4) - effect]])
    manager = generate_preset_pass_manager(1, LINE, initial_layout=[3, 1])
    device = bl.Device(circuits, labels, sampler=Meter(backend=LINE), pass_manager=manager)
    found = bl.learn(candidates, device, epsilon=0.2, delta=1e-4, strategy="fixed", random_state=0)
    assert found.predictor.circuit().num_qubits == 3
    assert found.risk_interval[1] < 0.45
    assert holds(found, bl.Ensemble.from_circuits(circuits, labels).risk(found.predictor))


def test_pairs_place_two_copies():
    manager = generate_preset_pass_manager(1, LINE, seed_transpiler=0)
    meter = Meter(backend=LINE)
    device = bl.Device(*triangles(), sampler=meter, pass_manager=manager)
    candidates = bl.Measurements.from_paulis(["YXY", "ZZI", "IZZ"])
    options = {"epsilon": 0.2, "strategy": "pairs", "qubit_wise": False, "random_state": 0}
    found = bl.learn(candidates, device, **options)
    assert (found.predictor.name, found.risk_interval[0]) == ("YXY", 0)
    assert found.copies > meter.shots


def test_preparations_that_measure_and_branch():
    circuits = []
    for flip in range(2):
        circuits.append(circuit := QuantumCircuit(2, 1))
        circuit.h(0)
        circuit.measure(0, 0)
        with circuit.if_test((0, flip)):
            circuit.x(1)
    device = bl.Device(circuits, [0, 1], sampler=AerSampler(seed=1))
    found = bl.learn(PAULIS, device, epsilon=0.3, random_state=0)
    assert (found.predictor.name, found.leaders[0].estimate) == ("-ZZ", 0)


def test_a_simulator_of_wide_states_gets_clifford_gates_only():
    circuits = [QuantumCircuit(40), QuantumCircuit(40)]
    circuits[1].h(0)
    device = bl.Device(circuits, [0, 1], sampler=AerSampler())
    assert device.clifford_only
    assert bl.design(device, max_copies=400, random_state=0).risk_interval[0] <= 0.25


def test_settings_are_interleaved():
    meter = Meter()
    device = bl.Device(*tilted_pairs(), sampler=meter)
    bl.learn(PAULIS, device, epsilon=0.1, strategy="paper", random_state=0)
    in_x = np.array([circuit.count_ops()["h"] > 1 for circuit in meter.circuits])
    assert np.count_nonzero(np.diff(in_x)) > 4


class Flaky(AerSimulator):
    """Every other job fails."""

    calls = shots = 0

    def run(self, circuits, **options):
        self.calls += 1
        if self.calls % 2:
            raise RuntimeError("the job failed")
        self.shots += len(circuits) * options["shots"]
        return super().run(circuits, **options)


def test_failed_jobs_cost_nothing_and_change_nothing(tmp_path):
    def run(backend, folder):
        device = bl.Device(*tilted_pairs(), sampler=BackendSamplerV2(backend=backend))
        return bl.learn(PAULIS, device, epsilon=0.3, folder=folder, random_state=3)

    unbroken, flaky = run(AerSimulator(), None), Flaky()
    while True:
        try:
            found = run(flaky, tmp_path)
            break
        except RuntimeError:
            assert bl.Experiment.open(tmp_path).copies == flaky.shots
    assert found.to_json() == unbroken.to_json() == run(flaky, tmp_path).to_json()
    assert flaky.shots == found.copies


def test_a_round_that_a_device_began_cannot_be_told_by_hand(tmp_path):
    device = bl.Device(*tilted_pairs(), sampler=Meter([2], inner=AerSampler()))
    with pytest.raises(RuntimeError):
        bl.learn(PAULIS, device, folder=tmp_path, random_state=0)
    experiment = bl.Experiment.open(tmp_path)
    with pytest.raises(ValueError, match="let learn finish it"):
        experiment.tell(experiment.ask()[0].id, {0: {"00": 1}})
    circuits, labels = tilted_pairs()
    with pytest.raises(ValueError, match="other states, weights or back end"):
        bl.learn(
            PAULIS,
            bl.Device(circuits[::-1], labels, sampler=Meter()),
            folder=tmp_path,
            random_state=0,
        )


def noisy_aer(flip, where="backend_options", **options):
    noise = NoiseModel()
    noise.add_all_qubit_readout_error(ReadoutError([[1 - flip, flip], [flip, 1 - flip]]))
    noise.add_all_qubit_quantum_error(depolarizing_error(0.01, 2), "cx")
    return AerSampler(options={where: {"noise_model": noise}}, **options)


def learn_in(folder, sampler):
    device = bl.Device(*tilted_pairs(), sampler=sampler)
    return bl.learn(PAULIS, device, epsilon=0.3, folder=folder, random_state=0)


def test_a_dry_run_is_no_certificate_for_another_device(tmp_path):
    found = learn_in(tmp_path, Meter(inner=AerSampler()))
    before = content(tmp_path)
    for other in (noisy_aer(0.3), StatevectorSampler(), Hidden(None)):
        with pytest.raises(ValueError, match="another sampler or noise model"):
            learn_in(tmp_path, other)
    assert learn_in(tmp_path, AerSampler(seed=2)).to_json() == found.to_json()
    assert content(tmp_path) == before


def test_an_identity_follows_the_noise_and_not_the_seed_wrapper_or_use():
    fake = RuntimeSampler(FakeManilaV2())
    samplers = [
        *(noisy_aer(0.1), noisy_aer(0.2), noisy_aer(0.3, "run_options"), AerSampler(), fake),
        *(AerSampler.from_backend(FakeManilaV2()), Subclass()),
        *(BackendSamplerV2(backend=GenericBackendV2(2, seed=seed)) for seed in (0, 1)),
    ]
    names = list(map(identity_of, samplers))
    assert len(set(names)) == len(names)
    circuit = QuantumCircuit(1)
    circuit.measure_all()
    samplers[-1].run([circuit], shots=1).result()
    assert identity_of(samplers[-1]) == names[-1]
    assert identity_of(Meter(inner=noisy_aer(0.1, seed=5))) == names[0]
    assert identity_of(AerSampler.from_backend(FakeManilaV2())) == names[5]
    assert identity_of(StatevectorSampler(seed=3)) == names[6]


def test_short_jobs_are_kept_and_made_up_for(tmp_path):
    def run(sampler, folder):
        device = bl.Device(*tilted_pairs(), sampler=sampler)
        return bl.learn(
            PAULIS, device, strategy="fixed", epsilon=0.2, folder=folder, random_state=0
        )

    meter = Meter([2], inner=AerSampler())
    with pytest.raises(RuntimeError):
        run(Stingy(meter), tmp_path)
    assert bl.Experiment.open(tmp_path).copies == meter.shots > 0
    found = run(Stingy(meter), tmp_path)
    assert found.copies == meter.shots >= run(AerSampler(), None).copies
    assert (found.certified, found.delivered < 1) == (False, True)


class Heralding(BaseSamplerV2):
    """Of its first job after the probe, keeps only the shots that read 0."""

    lossy = True

    def run(self, pubs, *, shots=None):
        results = list(AerSampler().run(pubs, shots=shots).result())
        if self.lossy and pubs[0][0].name != "coin":
            self.lossy = False
            arrays = [result.data.outcome.array for result in results]
            kept = [BitArray(bits[bits[:, 0] == 0], 1) for bits in arrays]
            results = [SamplerPubResult(DataBin(outcome=bits)) for bits in kept]
        return SimpleNamespace(result=lambda: results)


def test_a_run_that_lost_its_only_shot_is_lost_too():
    circuits = [QuantumCircuit(1) for _ in range(200)]
    for circuit in circuits:
        circuit.h(0)
    device = bl.Device(circuits, [0, 1] * 100, sampler=Heralding())
    candidates = bl.Measurements.from_paulis(["Z"])
    found = bl.learn(candidates, device, strategy="fixed", epsilon=0.5, random_state=0)
    assert not found.certified
    assert "went missing" in found.withheld[0]


def test_the_register_outcome_is_ours_even_if_a_preparation_has_one():
    circuits = []
    for label in range(2):
        circuits.append(
            circuit := QuantumCircuit(QuantumRegister(1), ClassicalRegister(1, "outcome"))
        )
        circuit.h(0)
        circuit.measure(0, 0)
        condition = circuit.cregs[0], 1 - label
        with circuit.if_test(condition), circuit.if_test(condition):
            circuit.x(0)
    device = bl.Device(circuits, [0, 1], sampler=AerSampler())
    found = bl.learn(bl.Measurements.from_paulis(["Z"]), device, epsilon=0.3, random_state=0)
    for label, each in enumerate(AerSampler().run(device.circuits(found.predictor)).result()):
        assert set(found.predictor.decide(each.data.outcome.get_bitstrings())) == {label}
        assert len(each.data.outcome_.get_counts()) == 2


def test_a_simulator_loads_each_circuit_about_once_a_round():
    meter = Meter(inner=RuntimeSampler(AerSimulator()))
    # This sampler must be unseeded, so use a strategy whose requests do not depend on outcomes.
    device = bl.Device(*tilted_pairs(), sampler=meter)
    found = bl.learn(PAULIS, device, epsilon=0.3, strategy="fixed", random_state=0)
    assert len(meter.circuits) <= 2 * 4 * found.rounds < found.copies


def test_ctrl_c_keeps_the_job_that_is_running(tmp_path):
    class Interrupted(Meter):
        def run(self, pubs, *, shots=None):
            job = super().run(pubs, shots=shots)
            if self.calls != 1:
                return job
            finished = job.result()

            def result():
                job.result = lambda: finished
                signal.default_int_handler(signal.SIGINT, None)

            job.result = result
            return job

    meter = Interrupted()
    with pytest.raises(KeyboardInterrupt):
        bl.learn(PAULIS, bl.Device(*tilted_pairs(), sampler=meter), folder=tmp_path, random_state=0)
    assert bl.Experiment.open(tmp_path).copies == meter.shots > 0


def test_a_folder_keeps_the_circuits_that_were_certified(tmp_path):
    def device(layout):
        manager = generate_preset_pass_manager(1, LINE, initial_layout=layout)
        return bl.Device(*tilted_pairs(), sampler=Meter(), pass_manager=manager)

    first, later, used = device([0, 1]), device([4, 3]), device([4, 3])
    found = bl.learn(PAULIS, first, epsilon=0.3, folder=tmp_path, random_state=0)
    bl.learn(PAULIS, later, epsilon=0.3, folder=tmp_path, random_state=0)
    assert later.circuits(found.predictor) == first.circuits(found.predictor)
    with pytest.warns(UserWarning, match="no risk was certified"):
        assert used.circuits(found.predictor) != first.circuits(found.predictor)
    with pytest.raises(ValueError, match="make a new Device"):
        bl.learn(PAULIS, used, epsilon=0.3, folder=tmp_path, random_state=0)


def test_intervals_hold_the_noisy_risk_on_a_fake_ibm_back_end():
    backend, (circuits, labels) = FakeManilaV2(), triangles()
    manager = generate_preset_pass_manager(1, backend, initial_layout=[4, 0, 2], seed_transpiler=0)
    sampler = RuntimeSampler(backend, {"simulator": {"seed_simulator": 1}})
    device = bl.Device(circuits, labels, sampler=sampler, pass_manager=manager)
    candidates = bl.Measurements.from_paulis(["YXY"])
    runs = [
        bl.learn(candidates, device, epsilon=0.1, strategy="fixed", random_state=seed)
        for seed in range(6)
    ]
    predictor = runs[0].predictor
    risk = noisy_risk(backend, device.circuits(predictor), labels, predictor.decide)
    assert sum(not holds(found, risk) for found in runs) <= binom.isf(0.01, len(runs), 0.05)
    # The planted fault is to take the noiseless risk for the truth.
    assert not any(holds(found, 0.0) for found in runs)


@pytest.mark.parametrize(
    ("circuits", "labels", "message"),
    [
        (QuantumCircuit(1), [0, 1], "circuits must be a list"),
        ([QuantumCircuit(1)] * 3, [0, 1], "one entry for each of the 3 circuits"),
        ([QuantumCircuit(1), QuantumCircuit(2)], [0, 1], "the same number of qubits"),
        ([QuantumCircuit(1), 5], [0, 1], r"circuits\[1\]: a circuit must be"),
    ],
)
def test_bad_input_is_refused(circuits, labels, message):
    with pytest.raises(ValueError, match=message):
        bl.Device(circuits, labels, sampler=StatevectorSampler())


@pytest.mark.parametrize(
    ("ending", "risk"), [("MX 0", 0), ("M !0", 0), ("MPP X0*X1", 0), ("MX 0\nX 0\nX 0", 0.5)]
)
def test_stims_measurements_are_dropped_only_if_final(ending, risk):
    circuits = [stim.Circuit(f"H 0 1\n{turn} 0\n{ending}") for turn in ("S", "S_DAG")]
    device = bl.Device(circuits, [0, 1], sampler=AerSampler())
    predictor = bl.Predictor.from_function(lambda bits: bits[:, 0], basis="ZY", labels=[0, 1])
    assert bl.Ensemble.from_circuits(circuits, [0, 1]).risk(predictor) == pytest.approx(risk)
    found = bl.evaluate(predictor, device, max_copies=600, random_state=0)
    assert found.risk == pytest.approx(risk, abs=0.1)  # 4.9 standard deviations
