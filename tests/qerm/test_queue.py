"""The limits of a queue hold for every strategy, and the guarantee holds within them."""

import json

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.primitives import StatevectorSampler
from qiskit.primitives.containers.sampler_pub import SamplerPub

import bornlearn as bl
from bornlearn._qerm.loop.batches import Batch
from bornlearn._qerm.settings import ProductSetting
from bornlearn._qerm.strategies.race import Race
from tests.qerm import hard
from tests.qerm.instances import random_source

PAULIS = bl.Measurements.local_paulis(3, 2)
SOURCE = random_source(3, seed=1)[0]
LIMITS = {"max_rounds": 4, "max_settings": 16, "min_shots": 45}
CASES = {
    "race": (PAULIS, {}),
    "fixed": (PAULIS, {"strategy": "fixed"}),
    "paper": (PAULIS, {"strategy": "paper"}),
    "shadow": (PAULIS, {"strategy": "shadow"}),
    "pairs": (PAULIS, {"strategy": "pairs", "epsilon": 0.3}),
    "rules": (bl.Measurements.all_rules(["XXX", "ZZZ"]), {"strategy": "race"}),
    "design": (None, {"n_qubits": 3}),
    "rivals": (PAULIS, {"strategy": "design"}),
}


def answer(experiment, source):
    """Finish an experiment, and return each round's requests."""
    rng, rounds = np.random.default_rng(0), []
    while requests := experiment.ask():
        rounds.append(requests)
        experiment.tell_all([(r, source.measure(r.setting, r.quota, rng)) for r in requests])
    return rounds


def start(name, **more):
    candidates, options = CASES[name]
    options = {"epsilon": 0.15, "labels": SOURCE.labels, "qubit_wise": True} | options | more
    terms = {key: value for key, value in options.items() if key not in ("max_copies", "folder")}
    return bl.Experiment(candidates, random_state=0, **options), bl.plan(candidates, **terms)


def assert_within(rounds, found, max_rounds, max_settings, min_shots):
    requests = [request for each in rounds for request in each]
    assert found.rounds == len(rounds) <= max_rounds
    assert found.settings == len({request.setting for request in requests}) <= max_settings
    assert min(shots for request in requests for _, shots in request.runs) >= min_shots
    assert found.copies == sum(request.shots * request.copies for request in requests)


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_a_run_keeps_to_the_limits_and_its_plan(name, noisy):
    experiment, plan = start(name, noisy=noisy, **LIMITS)
    rounds, found = answer(experiment, SOURCE), experiment.selection
    assert_within(rounds, found, **LIMITS)
    assert found.copies <= plan.copies
    assert found.rounds <= plan.rounds <= LIMITS["max_rounds"]
    assert found.certified or name == "design" or (noisy and name == "pairs")
    assert np.ptp(found.risk_interval) < 0.75


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("cap", [1500, 4000])
def test_filling_circuits_never_passes_the_cap(name, cap):
    experiment, _ = start(name, max_copies=cap, **LIMITS)
    assert_within(answer(experiment, SOURCE), experiment.selection, **LIMITS)
    assert experiment.selection.copies <= cap


def test_a_stopping_rule_keeps_to_them():
    source = bl.Ensemble.from_vectors([[1, 0], [0.6, 0.8]], [0, 1])
    experiment = bl.Experiment(labels=[0, 1], n_qubits=1, error=0.05, max_copies=9000, **LIMITS)
    assert_within(answer(experiment, source), experiment.selection, **LIMITS)
    assert experiment.selection.copies <= 9000


def test_a_rare_preparation_gets_its_shots_and_not_its_say():
    """The padding is paid for and thinned away, so the risk is still weighted by the priors."""
    source = bl.Ensemble.from_vectors([[1, 0], [1, 0]], [0, 1], weights=[0.97, 0.03])
    candidates = bl.Measurements.from_paulis(["Z"])
    experiment = bl.Experiment(candidates, labels=[0, 1], priors=[0.97, 0.03], min_shots=400)
    rounds, found = answer(experiment, source), experiment.selection
    assert_within(rounds, found, 6, 2, 400)
    assert found.risk_interval[0] <= 0.03 <= found.risk_interval[1] < 0.1


def test_a_strategy_that_ignores_the_limits_is_stopped(monkeypatch):
    def greedy(self, budget, rng):
        return [Batch(ProductSetting("".join(rng.choice(list("XYZ"), 3))), 1) for _ in range(9)]

    monkeypatch.setattr(Race, "ask", greedy)
    experiment, _ = start("race", **LIMITS)
    assert_within(answer(experiment, SOURCE), experiment.selection, **LIMITS)


@pytest.mark.parametrize("rounds", [1, 2, 3])
@pytest.mark.parametrize("name", ["paulis", "axes"])
def test_a_race_of_few_rounds_still_certifies(name, rounds):
    candidates, source, _, _ = hard.instance(name)
    options = {"strategy": "race", "epsilon": 0.1, "max_rounds": rounds + (name == "axes")}
    found = bl.learn(candidates, source, random_state=0, **options)
    assert found.certified
    assert found.rounds <= options["max_rounds"]
    assert found.copies <= bl.plan(candidates, **options).copies


def test_a_sample_keeps_a_round_for_new_states():
    vectors = np.random.default_rng(0).normal(size=(40, 2)) * 0.2 + np.eye(2)[np.arange(40) % 2]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    source = bl.Ensemble.from_vectors(vectors, np.arange(40) % 2).as_sample()
    found = bl.design(source, max_rounds=2, max_settings=4, min_shots=20, random_state=0)
    assert (found.rounds, found.new_state_risk < 0.2) == (2, True)
    assert found.copies <= 20_000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_rounds": 1, "qubit_wise": True}, "max_rounds must be at least 2"),
        ({"max_settings": 5, "qubit_wise": True}, "max_settings must be at least 10"),
        ({"max_rounds": 3, "strategy": "design"}, "max_rounds must be at least 4"),
        ({"min_shots": 0}, "min_shots"),
        ({"max_rounds": 2.5}, "max_rounds"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused_beforehand(options, message):
    with pytest.raises(ValueError, match=message):
        bl.plan(PAULIS, **options)


def test_limits_that_conflict_or_mean_nothing_are_refused():
    with pytest.raises(ValueError, match=r"max_copies must be at least .* with this min_shots"):
        bl.learn(PAULIS, SOURCE, max_copies=100, min_shots=80)
    records = bl.Records([0, 1], ["ZZZ"] * 2, ["000", "111"], [5, 5])
    with pytest.raises(ValueError, match="max_rounds must be left out for records"):
        bl.learn(PAULIS, records, max_rounds=3)


def test_a_folder_keeps_its_limits(tmp_path):
    first, _ = start("race", folder=tmp_path, **LIMITS)
    first.ask()
    with pytest.raises(ValueError, match="max_rounds 4 and not 5"):
        start("race", folder=tmp_path, **LIMITS | {"max_rounds": 5})
    later = bl.Experiment.open(tmp_path)
    assert_within(answer(later, SOURCE), later.selection, **LIMITS)


def test_the_defaults_on_hardware_suit_a_queue():
    chance = bl.Ensemble.from_density_matrices([np.eye(32) / 32] * 2, [0, 1])
    experiment = bl.Experiment(bl.Measurements.all_paulis(5), epsilon=0.2, random_state=0)
    rounds = answer(experiment, chance)
    assert_within(rounds, experiment.selection, 6, 500, 32)
    assert sum(len(request.shots_by_label) for each in rounds for request in each) < 2000
    assert experiment.selection.certified


def test_thousands_of_circuits_are_sent_only_if_asked_for(tmp_path):
    candidates = bl.Measurements.all_paulis(6)
    with pytest.raises(ValueError, match=r"never sent unasked; give max_settings=730"):
        bl.Experiment(candidates, folder=tmp_path / "run")
    assert not (tmp_path / "run").exists()
    assert "give max_settings=730" in repr(bl.plan(candidates, qubit_wise=True))
    assert bl.plan(candidates, qubit_wise=True, max_settings=730).refusal is None
    assert len(bl.Experiment(candidates, max_settings=730).ask()) == 729
    states = {f"state {k}": k % 2 for k in range(400)}
    with pytest.raises(ValueError, match="never sent unasked"):
        bl.Experiment(n_qubits=4, states=states)


def test_the_commands_take_the_limits(command, tmp_path):
    task = "--qubits", 3, "--candidates", "paulis:2", "--max-rounds", 3, "--min-shots", 500
    shown = json.loads(command("plan", *task, "--json").out)
    assert shown["rounds"] == 3
    assert shown["limits"]["min_shots"] > shown["limits"]["no limit given"]
    assert "max-rounds" in command("plan", *task).out
    assert "cannot be met" in command("plan", *task, "--max-settings", 2).err
    assert command("lab", "start", tmp_path / "lab", "--labels", "a,b", *task).code == 0
    requests = bl.Experiment.open(tmp_path / "lab").ask()
    assert min(min(request.shots_by_label.values()) for request in requests) >= 500
    np.savez(tmp_path / "states.npz", vectors=np.eye(8)[:2], labels=[0, 1])
    found = json.loads(command("learn", tmp_path / "states.npz", *task[2:], "--json").out)
    assert found["rounds"] <= 3
    assert found["copies"] >= 1000


@pytest.mark.parametrize(("given", "least"), [(None, 32), (700, 700)])
def test_no_circuit_on_a_device_is_cut_below_min_shots(given, least):
    sent = []

    class Recording(StatevectorSampler):
        def run(self, pubs, *, shots=None):
            pubs = [SamplerPub.coerce(pub, shots) for pub in pubs]
            sent.extend(pub.shots for pub in pubs if pub.circuit.name != "coin")
            return super().run(pubs)

    circuits = [QuantumCircuit(2), QuantumCircuit(2), QuantumCircuit(2)]
    circuits[1].ry(2.0, 0)
    circuits[2].ry(2.4, 0)
    sampler = Recording(seed=np.random.default_rng(0))
    device = bl.Device(circuits, [0, 1, 1], weights=[5, 4, 1], sampler=sampler)
    candidates = bl.Measurements.from_paulis(["XX", "ZZ", "ZI"])
    found = bl.learn(candidates, device, epsilon=0.2, min_shots=given, random_state=0)
    assert min(sent) >= least
    assert sum(sent) == found.copies


def clusters(n_states):
    """Two labels of one qubit, whose states spread a little."""
    angles = np.linspace(0, 0.2, n_states) + np.arange(n_states) % 2
    vectors = np.column_stack([np.cos(angles), np.sin(angles)])
    return bl.Ensemble.from_vectors(vectors, np.arange(n_states) % 2)


def design_by_state(n_states, **options):
    states = {f"state {k:02}": k % 2 for k in range(n_states)}
    experiment = bl.Experiment(n_qubits=1, states=states, random_state=0, **options)
    source = clusters(n_states)
    rounds, found = answer(experiment, source), experiment.selection
    assert found.copies <= options["max_copies"]
    return rounds, found


def test_filling_the_circuits_of_training_leaves_a_stopping_rule_its_trial():
    limits = {"max_rounds": 6, "max_settings": 20, "min_shots": 32}
    rounds, found = design_by_state(40, error=0.1, max_copies=10_500, **limits)
    assert_within(rounds, found, **limits)
    assert found.certified


def test_the_default_min_shots_leaves_two_copies_their_trial():
    _, found = design_by_state(40, together=2, error=0.1, max_copies=6000)
    assert np.ptp(found.risk_interval) < 0.6


def test_runs_of_one_shot_are_not_lengthened_by_padding():
    """The rare label is always misread. Counting its padding would make it half the risk."""
    source = bl.Ensemble.from_vectors([[1, 0], [1, 0]], [0, 1], weights=[0.97, 0.03])
    options = {"error": 0.2, "max_copies": 20_000, "min_shots": 500, "random_state": 0}
    low, high = bl.design(source, **options).risk_interval
    assert low <= 0.03 <= high < 0.2


@pytest.mark.parametrize(
    ("source", "options"),
    [(clusters(40), {"error": 0.05, "max_copies": 4000}), (clusters(40).as_sample(), {})],
)
def test_a_cap_that_leaves_no_training_or_no_interval_is_refused(source, options):
    with pytest.raises(ValueError, match=r"max_copies must be at least .* with this min_shots"):
        bl.design(source, **{"max_copies": 3000, "min_shots": 20} | options)


def test_training_against_rivals_goes_on_in_the_settings_that_it_has_used():
    chance = bl.Ensemble.from_density_matrices([np.eye(4) / 4] * 2, [0, 1])
    rivals = bl.Measurements.local_paulis(2, 2)
    options = {"strategy": "design", "epsilon": 0.2, "max_settings": 12, "random_state": 0}
    experiment = bl.Experiment(rivals, **options)
    assert_within(answer(experiment, chance), experiment.selection, 12, 12, 32)
    assert experiment.selection.certified


def test_a_fit_that_meets_its_cap_is_still_tested():
    limits = {"max_rounds": 3, "max_settings": 30, "min_shots": 32}
    options = {"strategy": "race", "epsilon": 0.2, "max_copies": 4000, "random_state": 0}
    experiment = bl.Experiment(bl.Measurements.all_povms(2), labels=[0, 1], **options, **limits)
    rounds, found = answer(experiment, random_source(2, seed=1)[0]), experiment.selection
    assert_within(rounds, found, **limits)
    assert found.copies <= 4000
    assert np.ptp(found.risk_interval) < 0.75


def answer_short(experiment, source, share, lost):
    """Finish an experiment whose every shot comes back by chance. Return the copies that ran."""
    rng, ran = np.random.default_rng(0), 0
    while requests := experiment.ask():
        answers = []
        for request in requests:
            counts = source.measure(request.setting, request.quota, rng)
            counts = counts._replace(counts=rng.binomial(counts.counts, share))
            ran += request.copies * (request.shots if lost is None else counts.shots)
            answers.append((request, counts))
        experiment.tell_all(answers, lost=lost)
    return ran


@pytest.mark.parametrize("lost", [None, 0])
@pytest.mark.parametrize("name", CASES)
def test_making_up_for_shots_keeps_to_stated_limits(name, lost):
    experiment, _ = start(name, max_copies=4000, **LIMITS)
    ran, found = answer_short(experiment, SOURCE, 0.8, lost), experiment.selection
    assert found.copies <= ran <= 4000
    assert found.rounds <= LIMITS["max_rounds"]
    assert found.risk_interval[0] <= SOURCE.risk(found.predictor) <= found.risk_interval[1]
    assert found.withheld or lost == 0


def test_a_cap_is_kept_at_the_cost_of_the_default_min_shots_and_not_the_certificate():
    source = bl.Ensemble.from_vectors(np.eye(2), [0, 1])
    experiment = bl.Experiment(n_qubits=1, max_copies=1280, random_state=0)
    assert answer_short(experiment, source, 0.97, lost=0) <= 1280
    assert experiment.selection.certified


@pytest.mark.parametrize("lost", [None, 0])
def test_shots_that_cannot_be_made_up_count_for_the_worst(lost, tmp_path):
    """Only the errors stay away, so the shots that are told would show a risk of 0."""
    experiment = bl.Experiment(n_qubits=1, depth=0, max_rounds=2, folder=tmp_path, random_state=0)
    # Shots that are said never to have run are asked for once more, in vain.
    for share in (1, 0.7) if lost is None else (1, 0.7, 0):
        answers = []
        for request in experiment.ask():
            told = {y: {str(y): int(share * n)} for y, n in request.shots_by_label.items()}
            answers.append((request, request.read(told)))
        experiment.tell_all(answers, lost=lost)
    assert bl.Experiment.open(tmp_path).ask() == []
    found = experiment.selection
    assert (found.rounds, found.certified) == (2, False)
    assert ("never came back" if lost == 0 else "went missing") in found.withheld[0]
    assert 0.3 < found.risk_interval[1] < 0.6


def test_a_run_without_any_shot_says_so_and_can_still_be_told():
    experiment = bl.Experiment(bl.Measurements.from_paulis(["Z"]), max_rounds=1)
    (request,) = experiment.ask()
    experiment.tell(request.id, {}, lost=0)
    with pytest.raises(ValueError, match="no shot has come back"):
        experiment.ask()
    experiment.tell(request.id, {y: {str(y): n} for y, n in request.shots_by_label.items()})
    assert experiment.selection.certified


def test_a_round_is_planned_without_building_its_gates(monkeypatch):
    monkeypatch.delattr("bornlearn._physics.stabilizer.clifford.diagonalise")
    candidates = bl.Measurements.from_paulis(["XXXX", "YYYY", "ZZZZ", "XYZX", "YZXZ"])
    requests = bl.Experiment(candidates, noisy=False, strategy="paper").ask()
    monkeypatch.undo()
    assert any(request.setting.basis is None for request in requests)
