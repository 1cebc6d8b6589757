"""`design` from end to end."""

import numpy as np
import pytest
import stim

import bornlearn as bl
from bornlearn._qerm.design import fitting
from tests.design import hard


@pytest.fixture(scope="module")
def chain():
    return bl.datasets.ising(8)


def test_a_small_budget_comes_close_to_the_best_product_basis(chain):
    runs = [bl.design(chain, max_copies=1200, random_state=seed) for seed in range(5)]
    # Z allows 0.165, and X 0.171.
    assert np.median([chain.risk(found.predictor) for found in runs]) < 0.18
    for found in runs:
        assert found.copies <= 1200
        assert (found.against, found.epsilon) == ("every measurement", found.risk_interval[1])


def test_rivals_are_cleared_on_few_copies(chain):
    rivals = bl.Measurements.local_paulis(8, 2)
    found = bl.design(chain, rivals=rivals, random_state=0)
    assert (found.certified, found.against) == (True, "rivals")
    assert chain.risk(found.predictor) < chain.risk(rivals).min() - 0.1
    assert found.copies < 2000 < bl.plan(rivals, strategy="design").copies


def test_a_saved_selection_decides_alike(chain, tmp_path):
    found = bl.design(chain, max_copies=500, random_state=0)
    found.save(tmp_path / "found.json")
    loaded = bl.Selection.load(tmp_path / "found.json")
    outcomes = [f"{number:08b}" for number in range(256)]
    assert np.array_equal(loaded.predictor.decide(outcomes), found.predictor.decide(outcomes))
    assert loaded.history == found.history


def ghz(width, noise=0.0):
    chain = "H 0\n" + "\n".join(f"CX {qubit} {qubit + 1}" for qubit in range(width - 1))
    circuits = [stim.Circuit(f"{chain}\nZ_ERROR({p}) 0") for p in (noise, 1 - noise)]
    return bl.Ensemble.from_circuits(circuits, ["plus", "minus"])


def test_a_run_with_nothing_left_to_gain_stops_early():
    found = bl.design(ghz(50), random_state=0)
    assert found.certified
    assert found.copies < 1000
    assert found.predictor.explain().splitlines()[-1].endswith(("X2 … X49", "Y2 … Y49"))


def test_with_no_signal_it_says_so():
    found = bl.design(ghz(3, noise=0.5), depth=0, random_state=0)
    assert found.predictor.name == "a constant"
    assert "not shown to beat that" in str(found)
    assert found.copies < 18_000


def test_depth_limits_the_circuit():
    bells = np.array([[1, 0, 0, 1], [1, 0, 0, -1], [0, 1, 1, 0], [0, 1, -1, 0]]) / np.sqrt(2)
    source = bl.Ensemble.from_vectors(bells, range(4))
    for depth, risk in (0, 0.5), (1, 0):
        found = bl.design(source, depth=depth, max_copies=800, random_state=0)
        assert found.predictor.setting.two_qubit_depth == depth
        assert source.risk(found.predictor) == pytest.approx(risk)


def test_states_that_exist_once_set_the_budget(chain):
    assert bl.design(chain.draw(300, random_state=0), random_state=0).copies <= 300


def answer(experiment, source, rng):
    for request in experiment.ask():
        counts = {}
        for label, shots in request.shots_by_label.items():
            law = source.probabilities(request.setting)[source.labels.index(label)].clip(0)
            drawn = rng.multinomial(shots, law / law.sum())
            counts[label] = {f"{k:0{source.n_qubits}b}": n for k, n in enumerate(drawn) if n}
        experiment.tell(request.id, counts)


def test_a_laboratory_takes_four_rounds_and_twenty_product_settings():
    source, rng = bl.datasets.ising(4), np.random.default_rng(0)
    experiment = bl.Experiment(n_qubits=4, labels=source.labels, max_copies=3000, random_state=0)
    while requests := experiment.ask():
        assert not any(request.setting.two_qubit_depth for request in requests)
        answer(experiment, source, rng)
    found = experiment.selection
    assert found.rounds <= 4
    assert found.settings <= 20
    assert found.risk_interval[0] < source.risk(found.predictor) < found.risk_interval[1]


@pytest.mark.parametrize("name", ["A rival is just over ε better", "No rivals, and a faint signal"])
def test_a_folder_resumes_in_every_phase_as_if_unbroken(name, tmp_path):
    source, rivals, cap = hard.instances()[name]
    options = {"n_qubits": 3, "labels": [0, 1], "epsilon": 0.1, "max_copies": cap}
    results = []
    for folder in None, tmp_path / "run":
        experiment = bl.Experiment(
            rivals, strategy="design", folder=folder, random_state=0, **options
        )
        rng = np.random.default_rng(0)
        while experiment.ask():
            answer(experiment, source, rng)
            experiment = experiment if folder is None else bl.Experiment.open(folder)
        results.append(experiment.selection.to_json())
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: bl.design(s, depth=-1), "depth must be"),
        (lambda s: bl.design(s, rivals=bl.Measurements.all_paulis(2)), "8 qubits"),
        (lambda s: bl.design(s, rivals="paulis:2"), "must be Measurements"),
        (lambda s: bl.plan(n_qubits=2, strategy="race"), "give candidates"),
        (lambda s: bl.plan(bl.Measurements.all_paulis(2), depth=1), "limits a designed"),
        (lambda s: bl.Experiment(labels="ab"), "n_qubits"),
    ],
)
def test_bad_arguments_are_refused(chain, call, message):
    with pytest.raises(ValueError, match=message):
        call(chain)


def test_practice_buys_no_shots_that_a_fit_would_leave_out(monkeypatch):
    circuits = [
        stim.Circuit(f"X_ERROR({p}) " + " ".join(map(str, range(30)))) for p in (0.45, 0.55)
    ]
    source = bl.Ensemble.from_circuits(circuits, [0, 1])
    options = {"max_copies": 40_000, "epsilon": 0.01, "max_settings": 2}
    monkeypatch.setattr(fitting, "_MOST_ROWS", 3000)
    found = bl.design(source, random_state=0, **options)
    assert found.history[-2].copies < 4000
