import math
import re
from dataclasses import replace

import numpy as np
import pytest
import stim
from qiskit import QuantumCircuit, qasm2

import bornlearn as bl
from bornlearn import plots
from bornlearn._report.qerm.circuit import lay_out
from tests.qerm import habits

from .reading import answer, words


def marks(ax, marker):
    return [tuple(line.get_xdata()) for line in ax.lines if line.get_marker() == marker]


def test_a_page_holds_the_answer_and_its_evidence(ising):
    found, candidates, source = ising
    page = plots.qerm_page(found, candidates, source, random_state=0)
    low, high = (float(share) / 100 for share in re.findall(r"([\d.]+)%", answer(page)))
    assert 0 <= found.risk_interval[0] - low < 1e-4
    assert 0 <= high - found.risk_interval[1] < 1e-4
    assert answer(page).startswith(f"Measuring {found.predictor.name} tells ferromagnet from")
    text, paper = words(page), bl.plan(candidates, strategy="paper").copies
    for fact in (
        f"Helstrom limit, {source.best_risk():.4f}",
        f"exact risk is {source.risk(found.predictor):.4f}",
        f"asks for {paper:,} to certify ε = 0.05, which is {paper / found.copies:.3g} times",
        found.assumptions[0][1:],
        "hold for all candidates at once",
        "Seed 0",
        f"bornlearn {bl.__version__}",
        *(f"{n} {step.copies:,} " for n, step in enumerate(found.history, 1)),
        *(f"{each.name} {each.estimate:.4f}" for each in found.leaders),
    ):
        assert fact in text
    listed = qasm2.loads(re.search(r"OPENQASM.*;", text.partition("leading")[0])[0])
    assert listed.count_ops() == found.predictor.circuit().count_ops()


def test_plots_draw_the_selections_own_numbers(ising):
    found, candidates, source = ising
    ax = plots.leaders(found, source)
    assert marks(ax, "|") == [found.risk_interval, *(each[2:] for each in found.leaders[1:])]
    assert marks(ax, "x") == [(source.risk(found.predictor),)]
    assert (source.best_risk(),) * 2 in marks(ax, "None") + marks(ax, "")
    race = plots.race(found).lines[0].get_xydata()
    np.testing.assert_array_equal(race, [step[:2] for step in found.history])
    others = [bl.plan(candidates, strategy=name).copies for name in ("paper", "naive")]
    assert marks(plots.copies(found, candidates), "o") == [(n,) for n in [found.copies, *others]]


@pytest.mark.parametrize("labels", [["up", "down"], ["down", "up"]])
def test_the_stated_rule_is_the_predictors(labels):
    source = bl.Ensemble.from_vectors(np.eye(4)[[0, 1]], labels)
    candidates = bl.Measurements.from_paulis(["ZZ"])
    page = plots.qerm_page(bl.learn(candidates, source, random_state=0), candidates)
    assert f"bits 0 and 1 have even parity, predict {labels[0]}; if odd, {labels[1]}" in words(page)
    assert "Seed not recorded" in words(page)
    assert "is not known here" in words(page)


def test_a_capped_run_is_compared_at_the_epsilon_that_it_reached(ising):
    _, candidates, source = ising
    found = bl.learn(candidates, source, max_copies=200, random_state=0)
    page, reached = plots.qerm_page(found, candidates, source), math.ceil(found.epsilon * 1e4) / 1e4
    assert answer(page).endswith("but the choice is not certified.")
    fair = bl.plan(candidates, strategy="paper", epsilon=reached).copies
    assert f"asks for {fair:,} to certify ε = {reached:g}" in words(page)


def test_a_run_that_shows_nothing_claims_nothing(ising):
    _, candidates, source = ising
    found = bl.learn(candidates, source, max_copies=1, strategy="fixed", random_state=0)
    text = words(plots.qerm_page(found, candidates, source))
    assert "too few to compare" in text
    assert "not shown to beat a blind guess" in text
    assert "times as many" not in text


def test_noise_that_voids_the_comparison_is_owned_up_to(ising):
    from bornlearn._qerm.loop.audit import INTERVAL_ONLY

    found, candidates, _ = ising
    noisy = replace(found, certified=False, assumptions=(*found.assumptions, INTERVAL_ONLY))
    text = words(plots.qerm_page(noisy, candidates))
    assert "certifies the interval alone" in text
    assert "Rivals, not certified" in text
    assert not re.search("at once|times as many|is within", text)


@pytest.mark.parametrize("entangling", [False, True])
@pytest.mark.parametrize(
    ("habit", "reason"), [(habits.dropping, "went missing"), (habits.drifting, "source changed")]
)
def test_a_withheld_result_says_why_and_claims_no_comparison(habit, reason, entangling):
    found = habits.run(habit, 0, epsilon=0.05, qubit_wise=not entangling)
    page = plots.qerm_page(found, habits.CANDIDATES)
    assert answer(page).endswith("the certificate is withheld.")
    assert ("error is unknown" in answer(page)) == (habit is habits.drifting)
    assert reason in words(page)
    assert not re.search("at once|times as many|is within|ran out|too few", words(page))


def test_a_page_leads_with_the_risk_on_new_states():
    X, y = habits.tilted_states(40, np.random.default_rng(0))
    found = bl.QERMClassifier(habits.CANDIDATES, random_state=0).fit(X, y).selection_
    page = plots.qerm_page(found, habits.CANDIDATES)
    shown = [float(share) / 100 for share in re.findall(r"([\d.]+)%", answer(page))]
    assert shown == pytest.approx(found.new_state_interval, abs=1e-4)
    assert answer(page).endswith("% of the time on new states.")
    assert "is about these 80 states" in words(page)
    assert "On new states this is not shown to beat a blind guess" in words(page)


def test_records_name_what_they_leave_out():
    counts = {"a": {"ZZ": {"00": 9000, "11": 1000}}, "b": {"ZZ": {"01": 8000, "00": 2000}}}
    records, candidates = bl.Records.from_counts(counts), bl.Measurements.local_paulis(2, 2)
    text = words(plots.qerm_page(bl.learn(candidates, records), candidates, records))
    assert "do not cover 24 of the candidates" in text
    assert "the best that the records cover" in text
    assert "times as many" not in text


def test_all_rules_meet_theorem_2_as_one_group_a_basis():
    source = bl.Ensemble.from_vectors(np.eye(2), ["a", "b"])
    rules, loss = bl.Measurements.all_rules(["X", "Z"]), [[0, 1], [0.5, 0]]
    page = plots.qerm_page(bl.learn(rules, source, loss=loss, random_state=0), rules, source)
    assert f"asks for {2 * math.ceil(8 / 0.05**2 * math.log(2 * 2 * 4 / 0.05)):,}" in words(page)
    assert "On these outcomes a 0 b 1" in words(page)
    assert "has a risk of" in answer(page)
    assert "blind guess has risk 0.2500" in words(page)


def test_all_povms_have_no_theorem_2():
    source = bl.Ensemble.from_vectors([[1, 0], [0.6, 0.8], [0.6, 0.8j]], list("abc"))
    povms = bl.Measurements.all_povms(1)
    text = words(plots.qerm_page(bl.learn(povms, source, random_state=0), povms, source))
    assert "Theorem 2 needs a finite class" in text
    assert "are ancillas" in text


def test_a_wide_circuit_shows_the_wires_that_matter():
    plus, minus = stim.Circuit("H 3 70\nI 79"), stim.Circuit("H 3 70\nZ 70\nI 79")
    source = bl.Ensemble.from_circuits([plus, minus], ["plus", "minus"])
    candidates = bl.Measurements.from_paulis(["I" * 9 + "X" + "I" * 66 + "XIII"])
    found = bl.learn(candidates, source, random_state=0)
    page = plots.qerm_page(found, candidates, source)
    assert answer(page).startswith("Measuring -X3 X70 tells")
    assert "shows 2 of 80 qubits" in words(page)
    assert [text.get_text() for text in plots.circuit(found).texts] == ["q3", "q70", "H", "H"]


def test_a_deep_circuit_is_cut_and_keeps_its_order():
    deep = QuantumCircuit(3)
    for _ in range(10):
        deep.cx(0, 2)
        deep.t(1)
    candidates = bl.Measurements.from_circuits([deep], [[0, 1] * 4])
    source = bl.Ensemble.from_vectors(np.eye(8)[:2], [0, 1])
    diagram = lay_out(bl.learn(candidates, source, random_state=0).predictor)
    assert diagram.cut
    assert [[gate.name for gate in column] for column in diagram.columns] == [["cx"], ["t"]] * 4


def test_arguments_from_another_run_are_refused(ising):
    found, candidates, _ = ising
    with pytest.raises(ValueError, match="source must be the one"):
        plots.leaders(found, bl.datasets.octant())
    with pytest.raises(ValueError, match="candidates must be those"):
        plots.copies(found, bl.Measurements.local_paulis(4, 1))
    with pytest.raises(ValueError, match="found must be a Selection"):
        plots.race(candidates)
    with pytest.raises(ValueError, match="ax must be one"):
        plots.race(found, ax=[])


def test_a_page_of_predictions_leads_with_the_errors():
    ones = bl.Predictor.from_function(lambda bits: bits[:, 0], basis="Z", labels=[0, 1])
    names = ["run=1", "run=2", "run=3"]
    states = bl.Records([0, 0, 1], ["Z"] * 3, ["0", "1", "1"], [9, 9, 9], states=names)
    page = plots.prediction_page(ones, states)
    assert answer(page) == "The predictor labels 1 of 3 states wrongly."
    assert "Phase diagram" not in words(page)
