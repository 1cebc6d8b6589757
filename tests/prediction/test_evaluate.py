"""Scoring a predictor that is already fixed."""

from dataclasses import replace

import numpy as np
import pytest
from qiskit import QuantumCircuit
from scipy.stats import binom

import bornlearn as bl
from bornlearn._qerm.evaluation.trial import Trial
from bornlearn._qerm.predictors.stopping import StoppingRule
from tests.prediction import coins
from tests.qerm.playing import answer
from tests.reference import certificates as manual

SOURCE = coins.source()
PAULI = bl.learn(bl.Measurements.from_paulis(["Z"]), coins.records(5000, 99)).predictor
STOPS = replace(PAULI, stopping=StoppingRule(np.zeros(2), np.zeros(2), 3.0, 12))
PROCEDURES = pytest.mark.parametrize(
    ("predictor", "copies"), [(PAULI, None), (PAULI, 5), (STOPS, None), (STOPS, 4)]
)


@PROCEDURES
def test_intervals_hold_the_exact_risk(predictor, copies):
    misses = np.zeros(2)
    for seed in range(25):
        options = {"copies": copies, "delta": 0.2, "random_state": seed}
        fresh = bl.evaluate(predictor, SOURCE, max_copies=6000, **options)
        recorded = bl.evaluate(predictor, coins.records(1000, seed), **options)
        for place, (found, weights) in enumerate([(fresh, coins.WEIGHTS), (recorded, None)]):
            risk, shots = coins.truth(predictor, weights=weights, copies=copies)
            low, high = found.risk_interval
            misses[place] += not low <= risk <= high
            assert low <= found.risk <= high < low + 0.1
            assert found.test_copies == pytest.approx(shots, rel=0.15)
            assert found.copies <= 6000
    assert misses.max() <= binom.isf(1e-4, 25, 0.2)


def test_a_run_stays_on_one_state():
    """Mixing a label's states within a run would make 25 copies all but certain."""
    stubborn = coins.source([0, 0, 0, 1, 1], [0, 0, 0, 0, 1], None)
    assert bl.evaluate(PAULI, stubborn, copies=25, random_state=0).risk == pytest.approx(0.2)


def play(trial, budgets):
    rng = np.random.default_rng(0)
    for budget in budgets:
        trial.observe(answer(trial.ask(budget, rng), SOURCE, rng, None))
    return trial


def test_the_bound_is_the_manuals_and_counts_unfinished_runs_for_the_worst():
    trial = play(Trial(STOPS, STOPS.stopping, SOURCE.preparations, 500, 2, 3.0), [700, 400])
    confusion = trial.observed.confusion((2, 2))
    wrong, unfinished = confusion.sum() - confusion.trace(), 500 - confusion.sum()
    assert 0 < unfinished < 250
    low, high = trial.finding(STOPS.loss, 0.1).interval
    assert low == pytest.approx(manual.chernoff(500, wrong, 0.05)[0])
    assert high == pytest.approx(manual.chernoff(500, wrong + unfinished, 0.05)[1])
    trial.stand_ins = 1
    assert trial.finding(STOPS.loss, 0.1).interval == pytest.approx((0, 1))


def test_lost_shots_widen_the_interval():
    def losing(shots):
        trial = play(Trial(PAULI, PAULI.procedure(3), SOURCE.preparations, 500, 1), [1500])
        trial.stand_ins = shots
        return trial.finding(PAULI.loss, 0.1)

    wrong = 500 * losing(0).risk
    assert losing(9).interval[0] == pytest.approx(manual.chernoff(500, wrong - 9, 0.05)[0])
    assert losing(9).interval[1] == pytest.approx(manual.chernoff(500, wrong + 9, 0.05)[1])


def test_a_function_is_scored_at_any_width():
    circuits = [QuantumCircuit(300) for _ in range(2)]
    circuits[1].h(299)
    mine = bl.Predictor.from_function(lambda bits: bits[:, 299], basis="Z" * 300, labels=[0, 1])
    wide = bl.Ensemble.from_circuits(circuits, [0, 1])
    found = bl.evaluate(mine, wide, max_copies=2000, delta=1e-4, random_state=0)
    assert found.risk_interval[0] < 0.25 < found.risk_interval[1]
    assert found.confusion[0].tolist() == [1000, 0]


def test_single_use_states_and_labels_from_a_table():
    assert bl.evaluate(PAULI, SOURCE.draw(500, random_state=0)).confusion.sum() == 500
    found = bl.evaluate(PAULI, bl.Records(["1", "1"], ["Z", "Z"], ["0", "1"], [100, 300]))
    assert (found.risk, found.confusion.tolist()) == (0.25, [[0, 0], [100, 300]])


def test_training_shots_get_no_interval():
    bits = np.random.default_rng(0).random((20, 60, 30)) < np.tile([0.4, 0.6], 10)[:, None, None]
    names, labels = np.array([f"s{k}" for k in range(20)]), np.arange(20) % 2

    def part(states, shots):
        return bl.Records.from_snapshots(bits[states, shots], labels[states], states=names[states])

    saved = bl.design(part(slice(10), slice(30)), random_state=0).to_json()
    predictor = bl.Selection.from_json(saved).predictor
    again = bl.evaluate(predictor, part(slice(5, 20), slice(29, None, -1)))
    assert again.risk_interval == (0, 1)
    assert "learned from these very shots" in str(again)
    assert "did not learn" not in str(again)
    same_states = bl.evaluate(predictor, part(slice(10), slice(30, 60)))
    assert (same_states.withheld, same_states.new_state_interval) == ((), None)
    assert bl.evaluate(predictor, part(slice(10, 20), slice(30))).new_state_interval is not None


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((len, SOURCE), {}, "from_function"),
        ((PAULI, bl.datasets.ising(2)), {}, "must be on 1 qubits"),
        ((PAULI, coins.source(labels=list("aaabbb"))), {}, "has the label 'a'"),
        ((PAULI, SOURCE), {"copies": 9, "max_copies": 8}, "at least the 9 of one prediction"),
        ((PAULI, SOURCE.draw(9)), {"copies": 2}, "prepare a state again"),
        ((PAULI, coins.records(50, 0)), {"copies": 51}, "at most 50"),
        ((PAULI, bl.Records([0, 1], ["X", "Z"], ["0", "1"])), {}, "no shot in it"),
        ((PAULI, bl.Records(None, ["Z"], ["0"])), {}, "must have labels"),
    ],
)
def test_refusals(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        bl.evaluate(*arguments, **options)


def test_the_seed_of_training_does_not_bring_its_shots_back():
    same = bl.Ensemble.from_vectors(np.full((2, 2**10), 2.0**-5), [0, 1])
    rules = bl.Measurements.all_rules(["Z" * 10])
    found = bl.learn(rules, same, strategy="fixed", max_copies=11_428, random_state=0)
    low, high = bl.evaluate(found, same, delta=0.001, random_state=0).risk_interval
    assert low < 0.5 < high


def test_one_copy_is_one_shot_of_any_predictor_and_any_source():
    default, one = (bl.evaluate(PAULI, SOURCE, copies=n, random_state=0) for n in (None, 1))
    assert default.risk_interval == one.risk_interval
    tilted = replace(STOPS, stopping=replace(STOPS.stopping, start=np.array([2.5, 0])))
    for source in SOURCE, SOURCE.draw(4000, random_state=0):
        found = bl.evaluate(tilted, source, copies=1, delta=0.001, random_state=0)
        low, high = found.risk_interval
        assert low < coins.truth(tilted, copies=1)[0] < high < low + 0.08
        assert found.test_copies == 1


def test_training_shots_are_known_again_without_their_basis():
    rng, labels = np.random.default_rng(0), np.arange(400) % 2
    bits, fresh = rng.random((2, 400, 12)) < 0.3 + 0.2 * labels[:, None]
    found = bl.design(bl.Records.from_snapshots(bits, labels, basis="X"), random_state=0)
    again = bl.evaluate(found, bl.Records.from_snapshots(bits, labels, basis=None))
    assert again.risk_interval == (0, 1)
    assert not bl.evaluate(found, bl.Records.from_snapshots(fresh, labels, basis=None)).withheld
