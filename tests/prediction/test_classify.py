"""Counts in, labels out."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit.primitives import BitArray

import bornlearn as bl
from bornlearn._qerm.counts import bit_strings
from bornlearn._qerm.predictors.saving import RULES
from bornlearn._qerm.predictors.stopping import StoppingRule
from bornlearn._qerm.predictors.walks import rehearse
from tests.qerm.seams.test_rules import predictor_of
from tests.reference.stopping import read

# Both labels read 0 on qubit 0 most of the time, so a majority of decisions always says "cold".
COUNTS = {
    "cold": {"XZ": {"00": 4500, "10": 4500, "01": 1000}},
    "warm": {"XZ": {"00": 7200, "11": 2800}},
}
SELECTION = bl.learn(bl.Measurements.from_paulis(["IZ"]), bl.Records.from_counts(COUNTS))
PAULI = SELECTION.predictor
STOPS = replace(PAULI, stopping=StoppingRule(np.zeros(2), np.zeros(2), 3.0, 200))


def test_likelihoods_succeed_where_a_majority_fails():
    rng = np.random.default_rng(0)
    for label, chance in ("cold", 0.1), ("warm", 0.28):
        found = [PAULI.classify({"00": 201 - n, "01": n}) for n in rng.binomial(201, chance, 300)]
        assert np.mean([each.label == label for each in found]) > 0.99
    assert PAULI.decide("00") == "cold"
    ratio = (0.28 / 0.1) ** 2 * (0.72 / 0.9) ** 3
    few = PAULI.classify(["01", "00", "00", "01", "00"])
    assert few.probabilities == pytest.approx(np.array([1, ratio]) / (1 + ratio), abs=2e-3)
    assert (few.label, few.copies, few.settled) == ("warm", 5, False)


@pytest.mark.parametrize(
    "shots",
    [
        {"01": 2, "10": 1, "11": 0},
        {"0x1": 2, "0x2": 1},
        pd.Series(["01", "10", "01"]),
        pd.Series(["01", "10", "01"]).value_counts(),
        np.array([[1, 0], [0, 1], [1, 0]], bool),
        [[1, 0], [0, 1], [1, 0]],
        iter(["1", "10", "0 1"]),
        BitArray.from_samples(["01", "10", "01"], 2),
        bl.Records(None, ["YZ", "ZZ", "ZX"], ["01", "10", "01"], [2, 1, 50]),
    ],
    ids=lambda shots: type(shots).__name__,
)
def test_every_form_of_shots_reads_alike(shots):
    found, plain = PAULI.classify(shots), PAULI.classify(["01", "10", "01"])
    assert (found.copies, *found.probabilities) == pytest.approx((3, *plain.probabilities))


def old_predictor():
    return bl.Selection.load(Path(__file__).parents[1] / "qerm/version-1/selection.json").predictor


@pytest.mark.parametrize("kind", [*(rule.kind for rule in RULES), "0.1.0"])
def test_every_kind_of_predictor_reads_real_shots(kind):
    predictor = old_predictor() if kind == "0.1.0" else predictor_of(kind)
    n_bits = predictor.setting.n_bits
    shots = bit_strings(np.arange(2**n_bits, dtype=np.uint64)[:, None], n_bits)
    singly = [predictor.classify(shot).label for shot in shots]
    assert singly == predictor.decide(shots).tolist()
    bases = predictor.basis and [predictor.basis] * len(shots)
    assert predictor.predict(bl.Records(None, bases, shots, states=shots)).tolist() == singly
    counts = np.arange(1, len(shots) + 1)
    whole = predictor.classify(dict(zip(shots, counts, strict=True)))
    assert whole.copies == counts.sum() * predictor.setting.copies
    recorded = predictor.predict_proba(bl.Records(None, bases, shots, counts))
    assert recorded == pytest.approx(whole.probabilities[None])
    assert predictor.explain().startswith("Measure ")


def test_other_bases_are_used_rightly_or_refused():
    shots = bl.Records(None, ["ZZ", "ZX", "XX"], ["01"] * 3, [5, 50, 50], states=["s", "s", "t"])
    with pytest.raises(
        ValueError, match="reads the basis ZZ, but 't' has no shot in it, only in XX"
    ):
        PAULI.predict(shots)
    both = {y: {"X": {"0": 900 - 700 * y, "1": 100 + 700 * y}, "Z": {str(y): 1000}} for y in (0, 1)}
    rules = bl.learn(bl.Measurements.all_rules(["X", "Z"]), bl.Records.from_counts(both)).predictor
    assert rules.basis == "Z"
    assert rules.predict(bl.Records(None, ["X", "Y"], ["1", "0"], [9, 99])).tolist() == [1]
    with pytest.raises(ValueError, match="a circuit of its own"):
        predictor_of("singlets").predict(shots)


def test_a_stopping_rule_reads_only_as_far_as_it_needs():
    shots = ["01"] * 3 + ["00", "10"] * 250
    assert STOPS.classify(shots)[::2] == ("warm", 3)
    stream = iter(shots)
    assert STOPS.classify(stream).settled
    assert len(list(stream)) == 500
    assert not STOPS.classify(shots[:2]).settled
    # Counts have no order, so the first key must not be read first.
    found = [STOPS.classify({"01": 20 + n, "00": 5000}, random_state=n) for n in range(20)]
    assert {(each.label, each.settled, each.copies < 60) for each in found} == {
        ("cold", True, True)
    }
    assert bl.Predictor.from_json(STOPS.to_json()).classify(shots).copies == 3


@given(st.integers(0, 99), st.integers(2, 3), st.floats(0, 4), st.integers(1, 8))
def test_runs_agree_with_the_twin(seed, n_labels, margin, most):
    rng = np.random.default_rng(seed)
    start, offsets = rng.normal(size=(2, n_labels))
    sizes, wanted = rng.integers(most, 20, 3), rng.integers(0, 6, 3)
    evidence = rng.normal(size=(sizes.sum(), n_labels))
    runs = StoppingRule(start, offsets, margin, most).runs(evidence, sizes, wanted)
    expected = []
    for stream, times in zip(np.split(evidence, sizes.cumsum()[:-1]), wanted, strict=True):
        for _ in range(times):
            expected.append(read(stream, start, offsets, margin, most))
            stream = stream[expected[-1][1] :]
    assert list(zip(runs.scores.argmax(axis=1), runs.shots, runs.finished, strict=True)) == expected

    margins, caps, losses = np.array([0, margin, 5]), np.array([most, 9]), rng.random((1, n_labels))
    one_run = np.array([0]), np.array([len(evidence) - 2])
    tables = rehearse(
        evidence, np.array([0, len(evidence)]), one_run, (start, offsets, margins, caps), losses
    )
    for row, column in np.ndindex(3, 2):
        stream = np.tile(np.roll(evidence, 2, axis=0), (3, 1))
        label, shots, _ = read(stream, start, offsets, margins[row], caps[column])
        assert (tables[0][row, column], tables[1][row, column]) == (losses[0, label], shots)


def test_a_function_is_a_predictor():
    def leftmost(bits):
        return np.where(bits[:, 69] == 1, "up", "down")

    mine = bl.Predictor.from_function(leftmost, basis="z" * 70, labels=["up", "down"])
    assert (mine.basis, mine.decide("1" + "0" * 69)) == ("Z" * 70, "up")
    found = mine.classify({"1" * 70: 3, "0" * 70: 1})
    assert (found.label, found.probabilities.tolist()) == ("up", [0.25, 0.75])
    with pytest.raises(ValueError, match="cannot be saved"):
        mine.to_json()


def of_function(function):
    return bl.Predictor.from_function(function, basis="Z", labels=[0, 1]).decide(["0", "1"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: PAULI.decide({"00": 90, "01": 10}), r"classify\(counts\)"),
        (lambda: PAULI.classify([]), "must not be empty"),
        (lambda: PAULI.classify({"00": 0}), "must not be empty"),
        (lambda: PAULI.classify({"00": 0.9, "01": 0.1}), "whole number"),
        (lambda: PAULI.classify(["00", "001"]), r"shots\[1\]: outcome must be a string of 2"),
        (lambda: PAULI.classify([[1, -1]]), "for eigenvalues ±1, pass shots < 0"),
        (lambda: PAULI.classify(np.zeros((4, 3))), r"shape \(shots, 2\)"),
        (lambda: PAULI.classify(bl.Records.from_counts(COUNTS)), "of one state"),
        (lambda: PAULI.predict(bl.Records(None, ["Z"], ["0"])), "must have 2 bits a shot"),
        (lambda: PAULI.predict(bl.Records.from_counts(COUNTS), copies=2), "left out for records"),
        (lambda: of_function(lambda bits: 0), "a label a shot"),
        (lambda: of_function(lambda bits: 2 * bits[:, 0]), "one of the labels 0, 1, got 2"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()
