"""`design` on shots that were taken earlier."""

from functools import partial

import numpy as np
import pytest

import bornlearn as bl
from bornlearn._qerm.records.holdout import Holdout


def shadow(rng, shots, n_qubits=10, recipes=None):
    """Label 0 has X = 0.8 on every qubit, and label 1 has Z = 0.8."""
    labels = np.arange(shots) % 2
    recipes = rng.integers(3, size=(shots, n_qubits)) if recipes is None else recipes
    polarised = recipes == 2 * labels[:, None]
    return (rng.random(recipes.shape) < np.where(polarised, 0.1, 0.5)).astype(int), recipes, labels


def planned(rng, bases=("X", "Y", "Z"), shots=300):
    """Only the last basis tells the labels apart."""
    labels = np.arange(shots * len(bases)) % 2
    letters = np.repeat(bases, shots)
    chances = np.where((letters == bases[-1]) & (labels == 1), 0.8, 0.3)
    return (rng.random((len(labels), 6)) < chances[:, None]).astype(np.uint8), labels, letters


def records_of(bits, labels, letters):
    return bl.Records.from_snapshots(bits, labels, basis=[letter * 6 for letter in letters])


@pytest.mark.parametrize("bases", ["XYZ", "ZXY"])
def test_the_best_recorded_basis_is_chosen(bases):
    found = bl.design(records_of(*planned(np.random.default_rng(0), list(bases))), random_state=0)
    assert found.predictor.basis == bases[-1] * 6
    # The best rule, a threshold on the number of ones, errs 8.5% of the time.
    assert found.risk_interval[0] < 0.085 < found.risk_interval[1] < 0.35


def test_held_out_shots_do_not_reach_the_rule():
    bits = np.random.default_rng(0).integers(2, size=(400, 40), dtype=np.uint8)
    labels = bits[:, 0].astype(int)
    records = bl.Records.from_snapshots(bits, labels, basis="Z")
    training = Holdout(records, np.random.default_rng(1)).training.rows.outcomes[:, 0]
    bits[~np.isin(records.rows.outcomes[:, 0], training), 0] ^= 1
    found = bl.design(bl.Records.from_snapshots(bits, labels, basis="Z"), random_state=1)
    assert found.predictor.explain().splitlines()[2:] == ["  A = Z0"]
    assert found.risk_interval[0] > 0.8


def test_a_rule_for_shadows_labels_new_shadows(tmp_path):
    rng = np.random.default_rng(0)
    bl.design(bl.Records.from_shadows(*shadow(rng, 1200)), random_state=0).save(tmp_path / "s.json")
    found = bl.Selection.load(tmp_path / "s.json")
    bits, recipes, labels = shadow(rng, 2000)
    new = bl.Records.from_shadows(bits, recipes, None, states=range(2000))
    error = (found.predictor.predict(new) != labels).mean()
    assert found.risk_interval[0] < error < min(found.risk_interval[1], 0.16)
    assert "X0 + X1" in found.predictor.explain()
    assert "What was learned" in bl.plots.qerm_page(found).html
    with pytest.raises(ValueError, match="no one circuit"):
        found.predictor.circuit()


def test_bases_that_give_the_label_away_are_refused():
    rng = np.random.default_rng(0)
    recipes = rng.integers(3, size=(600, 10))
    recipes[::2, 4] = 1
    with pytest.raises(ValueError, match="different mixes of bases, as on qubit 4"):
        bl.design(bl.Records.from_shadows(*shadow(rng, 600, recipes=recipes)))
    with pytest.raises(ValueError, match="measure all labels in one basis"):
        bl.design(bl.Records(["a", "b"], ["X", "Z"], ["0", "0"], [50, 50]))


def repeated_bases(rng, n_qubits, n_bases, repeats, n_states=1, *, shared=False):
    """Every state is |0…0⟩. Each label's states are all measured in one list of random bases."""
    lists = rng.integers(3, size=(2, n_bases, n_qubits)).repeat(repeats, axis=1)
    labels = np.arange(2 * n_states) % 2
    recipes = [lists[0 if shared else label] for label in labels]
    bits = [np.where(each == 2, 0, rng.integers(2, size=each.shape)) for each in recipes]
    return bl.Records.from_shadows(bits, recipes, labels)


@pytest.mark.parametrize("error", [None, 0.1])
@pytest.mark.parametrize("shape", [(20, 40, 20), (12, 60, 1, 10), (12, 30, 100), (5, 40, 10)])
def test_repeated_random_bases_are_not_learned_in_place_of_the_states(shape, error):
    records = repeated_bases(np.random.default_rng(0), *shape)
    low, high = bl.design(records, error=error, delta=0.001, random_state=0).risk_interval
    assert low < 0.5 < high


def test_a_shadow_keeps_all_its_shots_if_its_bases_say_nothing_of_the_label():
    rng = np.random.default_rng(0)
    by_chance = bl.Records.from_shadows(*shadow(rng, 3000, n_qubits=4))
    for records in by_chance, repeated_bases(rng, 12, 50, 5, shared=True):
        holdout = Holdout(records, rng, shadows=True)
        assert holdout.training.copies + holdout.testing.copies == records.copies


def test_rivals_are_compared_on_the_same_records():
    records = records_of(*planned(np.random.default_rng(0), shots=2000))
    found = bl.design(records, rivals=bl.Measurements.local_paulis(6, 2), random_state=0)
    assert (found.against, found.certified) == ("rivals", True)
    assert found.uncovered


@pytest.mark.parametrize(
    "work",
    [
        bl.design,
        partial(bl.design, error=0.1),
        partial(bl.design, rivals=bl.Measurements.local_paulis(6, 2)),
        partial(bl.learn, bl.Measurements.local_paulis(6, 2)),
        partial(bl.learn, bl.Measurements.all_rules(["X" * 6, "Y" * 6, "Z" * 6])),
    ],
)
def test_work_on_records_tells_its_progress(work):
    bits, labels, letters = planned(np.random.default_rng(0))
    records = bl.Records.from_snapshots(bits, labels, basis=letters, states=labels)
    told = []
    work(records, progress=lambda *pair: told.append(pair))
    done, totals = np.transpose(told)
    assert set(totals) == {records.copies}
    assert (np.diff(done) >= 0).all()
    assert (done[0], done[-1]) == (0, records.copies)
    assert len(set(done)) > 3
