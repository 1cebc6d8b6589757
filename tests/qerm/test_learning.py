import json

import numpy as np
import pytest
import stim
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import bornlearn as bl
from bornlearn import Measurements
from tests.qerm import hard
from tests.qerm.instances import random_povms, random_source
from tests.reference import grouping
from tests.reference.simulation import pauli

LISTED = ["naive", "paper", "fixed", "shadow", "race", "pairs", "auto"]


@pytest.fixture(scope="module")
def ising():
    return Measurements.local_paulis(4, 2), bl.datasets.ising(4)


def test_the_paper_costs_what_theorem_2_says(ising):
    candidates, source = ising
    found = bl.plan(candidates, epsilon=0.07, delta=0.02, strategy="paper")
    sizes = np.ones(len(candidates), int)
    assert found.copies == grouping.theorem_2(found.groups, sizes, 0.07, 0.02)
    spent = bl.learn(candidates, source, epsilon=0.07, delta=0.02, strategy="paper", random_state=0)
    assert (spent.copies, spent.rounds, spent.settings) == (found.copies, 1, found.settings)
    singles = np.arange(len(candidates))[:, None]
    assert bl.plan(candidates, strategy="naive").copies == grouping.theorem_2(
        singles, sizes, 0.05, 0.05
    )


def test_example_1():
    candidates, source = bl.datasets.octant_axes(), bl.datasets.octant()
    paper = bl.plan(candidates, strategy="paper")
    assert (paper.copies, len(paper.groups)) == (5_886_312, 191)
    found = bl.learn(candidates, source, random_state=0)
    assert found.certified
    assert found.copies <= 2000
    assert source.risk(found.predictor) <= 0.2662 + 0.05


@pytest.mark.parametrize("strategy", ["paper", "fixed"])
def test_on_orthogonal_states_it_is_classical_erm(strategy):
    rng = np.random.default_rng(0)
    table = rng.integers(3, size=(40, 8))
    x, y = rng.integers(8, size=300), rng.integers(3, size=300)
    candidates = Measurements.from_functions(table)
    options = {"strategy": strategy, "max_copies": 300, "priors": "observed", "min_shots": 1}
    experiment = bl.Experiment(candidates, labels=[0, 1, 2], **options)
    (request,) = experiment.ask()
    counts = {k: {f"{v:03b}": int(((x == v) & (y == k)).sum()) for v in range(8)} for k in range(3)}
    experiment.tell(request.id, counts)
    assert request.basis == "ZZZ"
    assert experiment.selection.index == (table[:, x] != y).mean(axis=1).argmin()


def test_fixed_observes_a_compatible_class_as_often_as_stated():
    candidates = Measurements.from_paulis(["ZI", "IZ", "ZZ"])
    assert bl.plan(candidates, strategy="fixed").copies == np.ceil(800 * np.log(6 / 0.05))


@pytest.mark.parametrize("strategy", LISTED)
def test_each_strategy_certifies_within_its_plan(ising, strategy):
    candidates, source = ising
    ceiling = bl.plan(candidates, strategy=strategy)
    found = bl.learn(candidates, source, strategy=strategy, random_state=1)
    risks = source.risk(candidates)
    assert found.certified
    assert found.strategy == ceiling.strategy != "auto"
    assert found.predictor.name == candidates.names[found.index]
    assert risks[found.index] <= risks.min() + found.epsilon
    assert found.risk_interval[0] <= risks[found.index] <= found.risk_interval[1]
    assert np.ptp(found.risk_interval) <= 0.2
    assert found.copies <= ceiling.copies
    assert found.rounds <= ceiling.rounds <= 15
    again = bl.learn(candidates, source, strategy=strategy, random_state=1)
    assert again.to_json() == found.to_json()


@pytest.mark.parametrize(("name", "strategy"), hard.CASES)
@given(cap=st.integers(3, 3000), qubit_wise=st.booleans())
def test_max_copies_is_a_hard_cap(name, strategy, cap, qubit_wise):
    candidates, source, _, loss = hard.instance(name)
    options = {"strategy": strategy, "loss": loss, "qubit_wise": qubit_wise, "random_state": cap}
    found = bl.learn(candidates, source, epsilon=0.001, max_copies=cap, **options)
    assert 0 < found.copies <= cap
    assert found.certified == (found.epsilon <= 0.001)
    assert not found.certified or cap > 200


def test_too_few_copies_support_the_epsilon_of_the_formula():
    candidates, source = Measurements.from_paulis(["IZ", "ZZ"]), bl.datasets.ising(2)
    found = bl.learn(candidates, source.draw(500, random_state=0), strategy="paper")
    assert (found.copies, found.certified) == (500, False)
    assert found.epsilon == pytest.approx(np.sqrt(8 / 500 * np.log(8 / 0.05)))


@pytest.mark.parametrize("strategy", ["race", "pairs"])
def test_exact_ties_end_within_the_ceiling_even_if_planning_stalls(strategy, monkeypatch):
    from bornlearn._qerm.strategies import pace, pairs

    monkeypatch.setattr(pace.Pace, "growth_limit", lambda *_: 1.0)
    monkeypatch.setattr(pairs.Pairs, "_adaptive_needs", lambda _: (5, 5))
    source = bl.Ensemble.from_density_matrices([np.eye(4) / 4] * 2, [0, 1])
    candidates = Measurements.all_paulis(2)
    found = bl.learn(candidates, source, strategy=strategy, random_state=0)
    assert found.certified
    assert 14 <= found.rounds <= 15
    assert found.copies <= bl.plan(candidates, strategy=strategy).copies


def test_a_race_survives_an_empty_first_round():
    experiment = bl.Experiment(Measurements.local_paulis(2, 1), labels=[0, 1])
    first = experiment.ask()
    for request in first:
        experiment.tell(request.id, {})
    assert sum(r.shots for r in experiment.ask()) == sum(r.shots for r in first)


def test_a_weight_2_class_is_learned_on_100_stabilizer_qubits():
    ghz = "H 0\n" + "\n".join(f"CX 0 {q}" for q in range(1, 50)) + "\nH 99\n"
    circuits = [stim.Circuit(ghz + f"H 70\n{flip}CX 70 80") for flip in ("", "X 80\n")]
    source = bl.Ensemble.from_circuits(circuits, ["even", "odd"])
    found = bl.learn(Measurements.local_paulis(100, 2), source, random_state=0)
    assert found.certified
    assert source.risk(found.predictor) == pytest.approx(0)
    assert found.copies < 5000


@pytest.mark.parametrize("name", ["YXZIY", "-ZIYXX"])
def test_pairs_finds_a_hidden_string_and_its_sign(name):
    states = [(np.eye(32) + sign * 0.8 * pauli(name)) / 32 for sign in (1, -1)]
    source = bl.Ensemble.from_density_matrices(states, [0, 1])
    found = bl.learn(Measurements.all_paulis(5), source, strategy="pairs", random_state=0)
    assert (found.predictor.name, found.certified) == (name, True)
    assert found.copies <= 2000


def test_pairs_reads_listed_strings_wider_than_a_word():
    circuits = [stim.Circuit(f"{flip}H 0\nS 0\nCX 0 69") for flip in ("", "X 0\n")]
    names = ["X" + "I" * 68 + "Y", "Z" + "I" * 68 + "Z", "Y" + "I" * 68 + "Y"]
    source = bl.Ensemble.from_circuits(circuits, [0, 1])
    found = bl.learn(Measurements.from_paulis(names), source, strategy="pairs", random_state=0)
    assert (found.predictor.name, found.certified) == (names[0], True)


def test_all_povms_finds_the_y_basis_and_not_its_transpose():
    source = bl.Ensemble.from_vectors([[0.7071, 0.7071j], [0.7071, -0.7071j]], ["+i", "-i"])
    found = bl.learn(Measurements.all_povms(1), source, random_state=0)
    assert found.certified
    assert source.risk(found.predictor) < 0.005


@pytest.mark.parametrize("qubit_wise", [False, True])
def test_all_povms_nears_the_helstrom_limit_for_many_labels(qubit_wise):
    source, _ = random_source(2, n_labels=3)
    found = bl.learn(
        Measurements.all_povms(2), source, max_copies=8000, qubit_wise=qubit_wise, random_state=0
    )
    assert source.best_risk() <= source.risk(found.predictor) <= source.best_risk() + 0.015
    assert np.ptp(found.risk_interval) < 0.11


def test_all_rules_generalises_when_outcomes_outnumber_copies():
    def product(angle):
        return np.prod(np.meshgrid(*[[np.cos(angle), np.sin(angle)]] * 16), axis=0).ravel()

    source = bl.Ensemble.from_vectors([product(0.55), product(1.02)], ["low", "high"])
    candidates = Measurements.all_rules(["X" * 16, "Z" * 16])
    found = bl.learn(candidates, source, max_copies=1000, random_state=0)
    assert found.predictor.name == "rule in " + "Z" * 16
    assert source.risk(found.predictor) < 0.08
    assert found.risk_interval[0] <= source.risk(found.predictor) <= found.risk_interval[1]


@pytest.mark.parametrize(
    "candidates", [Measurements.from_paulis(["Z"]), Measurements.all_rules("Z")]
)
def test_several_copies_are_combined_by_likelihood_and_not_by_majority(candidates):
    # Both labels read 0 more often than 1, so a majority vote would stay at chance.
    vectors = np.sqrt([[0.95, 0.05], [0.6, 0.4]])
    found = bl.learn(candidates, bl.Ensemble.from_vectors(vectors, [0, 1]), random_state=0)
    y = np.arange(400) % 2
    assert (found.predictor.predict(vectors[y], random_state=0) == y).mean() < 0.75
    assert (found.predictor.predict(vectors[y], copies=60, random_state=0) == y).mean() > 0.97


KINDS = {
    "paulis": lambda: Measurements.all_paulis(2),
    "unsharp": lambda: Measurements.from_povms(random_povms(3, 2, 4)),
    "rules": lambda: Measurements.all_rules(["XZ", "YY"]),
    "povms": lambda: Measurements.all_povms(2),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_predictors_circuit_and_rule_are_its_effects(kind):
    source, _ = random_source(2)
    predictor = bl.learn(KINDS[kind](), source, epsilon=0.2, random_state=0).predictor
    body = predictor.circuit().remove_final_measurements(inplace=False)
    state = QuantumCircuit(body.num_qubits)
    state.u(0.4, 1.1, 0.3, 0)
    state.u(2.0, 0.2, 0.9, 1)
    state.cx(0, 1)
    chances = Statevector(state.compose(body)).probabilities_dict()
    first = sum(p for bits, p in chances.items() if predictor.decide(str(bits)) == 0)
    vector = Statevector(state).data[:4]
    assert first == pytest.approx((vector.conj() @ predictor.effects()[0] @ vector).real, abs=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_a_selection_survives_a_file(kind, tmp_path):
    vectors = np.random.default_rng(0).normal(size=(4, 4))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    source = bl.Ensemble.from_vectors(vectors, [(1, "é"), (2, "=b")] * 2)
    found = bl.learn(KINDS[kind](), source, epsilon=0.2, random_state=0)
    found.save(tmp_path / "found.json")
    loaded = bl.Selection.load(tmp_path / "found.json")
    assert (loaded.to_json(), str(loaded)) == (found.to_json(), str(found))
    for copies in (1, 7):
        before, after = (
            s.predictor.predict(vectors, copies=copies, random_state=0) for s in (found, loaded)
        )
        assert before.tolist() == after.tolist()


@given(st.data())
def test_a_damaged_selection_is_refused_or_still_usable(ising, data):
    saved = json.loads(bl.learn(*ising, strategy="fixed", epsilon=0.5, random_state=0).to_json())
    part = data.draw(st.sampled_from([saved, saved["predictor"], saved["predictor"]["rule"]]))
    part[data.draw(st.sampled_from(sorted(part)))] = data.draw(
        st.sampled_from([None, "x", [], [9], -1])
    )
    try:
        loaded = bl.Selection.from_json(json.dumps(saved))
    except ValueError as error:
        assert "not a saved selection" in str(error)  # noqa: PT017
    else:
        assert loaded.predictor.name in str(loaded)
        assert len(loaded.predictor.predict(np.eye(16))) == 16


def test_the_classifier_spends_states_once(ising):
    candidates, source = ising
    states, y = source.draw(30_000, random_state=0)
    model = bl.QERMClassifier(candidates, random_state=0).fit(states, y)
    assert model.selection_.certified
    with pytest.raises(ValueError, match="only once"):
        model.fit(states, y)
    fresh, truth = source.draw(4000, random_state=1)
    # Four standard deviations: a false alarm once in 15,000.
    expected = 1 - source.risk(model.selection_.predictor)
    assert model.score(fresh, truth) == pytest.approx(expected, abs=4 * 0.5 / 4000**0.5)
    with pytest.raises(ValueError, match="only once"):
        model.predict(fresh)
    with pytest.raises(ValueError, match="copies must be 1"):
        model.selection_.predictor.predict(source.draw(3)[0], copies=2)


def test_the_classifier_works_on_recipes_inside_scikit_learn():
    X, y = np.tile(np.eye(4)[:3], (6, 1)), np.tile(["a", "b", "c"], 6)
    model = bl.QERMClassifier(max_copies=3000, copies=5, random_state=0)
    assert clone(model).get_params() == model.get_params()
    assert cross_val_score(model, X, y, cv=2).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epsilon": 0}, "epsilon"),
        ({"epsilon": float("nan")}, "epsilon"),
        ({"epsilon": 1e-300}, "epsilon"),
        ({"delta": 1}, "delta"),
        ({"delta": 1e-310}, "delta"),
        ({"strategy": "best"}, "strategy"),
        ({"max_copies": 0}, "max_copies"),
        ({"loss": [[0, 2], [1, 0]]}, "loss"),
        ({"random_state": -1}, "random_state"),
        ({"candidates": ["ZZZZ"]}, "candidates"),
        ({"candidates": Measurements.all_paulis(2)}, "4 qubits"),
        ({"source": np.eye(16)}, "source"),
        ({"source": random_source(4, n_labels=3)[0]}, "predict 2 labels"),
        ({"strategy": "pairs", "loss": [[0, 1], [0.5, 0]]}, "equal for both"),
        (
            {
                "strategy": "pairs",
                "candidates": Measurements.from_paulis(["ZIII"], both_signs=False),
            },
            "both signs",
        ),
        ({"strategy": "paper", "candidates": Measurements.all_povms(4)}, "listed class"),
    ],
)
def test_bad_arguments_are_named(ising, options, message):
    with pytest.raises(ValueError, match=message):
        bl.learn(**dict(zip(["candidates", "source"], ising, strict=True)) | options)


def test_a_tiny_delta_is_not_printed_as_certainty():
    source, _ = random_source(1)
    found = bl.learn(Measurements.all_paulis(1), source, epsilon=0.3, delta=1e-20, random_state=0)
    assert str(found).count("with probability 1 − 1e-20") == 2


@pytest.mark.parametrize("strategy", ["auto", "design"])
def test_records_show_progress_too(strategy):
    records, calls = bl.Records([0, 1], ["ZZ"] * 2, ["00", "11"], [200, 200]), []
    candidates = bl.Measurements.from_paulis(["IZ"])
    bl.learn(candidates, records, strategy=strategy, progress=lambda *done: calls.append(done))
    assert (calls[0], calls[-1]) == ((0, 400), (400, 400))
    assert calls == sorted(calls)
