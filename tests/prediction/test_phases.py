"""Phase diagrams, and the commands that lead to them."""

import io
import json

import numpy as np
import pytest
from scipy.optimize import isotonic_regression
from scipy.special import expit
from scipy.stats import binom

import bornlearn as bl
from bornlearn._qerm.predictors.phases import zeros_of
from tests.report.reading import words

BIT = bl.Predictor.from_function(lambda bits: bits[:, 0], basis="Z", labels=[0, 1])


def scanned(values, chances, shots, rng, form="g={}"):
    order = rng.permutation(len(values))
    ones = rng.binomial(shots, chances[order])
    counts, names = np.column_stack([shots - ones, ones]).ravel(), map(form.format, values[order])
    states = np.repeat(list(names), 2)
    return bl.Records(None, ["Z"] * len(counts), ["0", "1"] * len(values), counts, states=states)


@pytest.mark.parametrize("steepness", [4, 400])
def test_the_interval_holds_the_crossing(steepness):
    rng, values, misses = np.random.default_rng(0), np.linspace(0, 1, 21), 0
    for _ in range(15):
        scan = bl.plots.scan_phases(
            BIT, scanned(values, expit(steepness * (values - 0.43)), 200, rng)
        )
        (crossing,) = scan.crossings
        misses += not crossing.low <= 0.43 <= crossing.high
        assert (crossing.before, crossing.after, crossing.high - crossing.low < 0.15) == (
            0,
            1,
            True,
        )
    assert misses <= binom.isf(1e-4, 15, 0.05)
    assert scan.errors[8, 1] == pytest.approx(np.sqrt(scan.probabilities[8].prod() / 200), abs=3e-3)


@pytest.mark.parametrize("size", [1, 2, 3, 30])
def test_zeros_are_those_of_isotonic_regression(size):
    rng = np.random.default_rng(size)
    values, leads = np.sort(rng.random(size)), rng.normal(size=(200, size))
    leads[:100] = leads[:100].round()
    for row, zero in zip(leads, zeros_of(values, leads), strict=True):
        curve = isotonic_regression(row).x.round(12)
        after = np.searchsorted(curve, 0)
        around = slice(max(after - 1, 0), after + 1)
        assert zero == pytest.approx(np.interp(0, curve[around], values[around]))


def test_a_phase_may_have_two_boundaries_or_none():
    rng, values = np.random.default_rng(0), np.linspace(0, 1, 41)
    bump = bl.plots.scan_phases(BIT, scanned(values, expit(6 - 30 * abs(values - 0.5)), 200, rng))
    assert [each.value for each in bump.crossings] == pytest.approx([0.3, 0.7], abs=0.02)
    assert bl.plots.scan_phases(BIT, scanned(values, 0.4 + 0 * values, 50, rng)).crossings == ()


def test_the_plot_draws_error_bars_and_the_crossing():
    values = np.linspace(0, 1, 6)
    ax = bl.plots.phase_diagram(BIT, scanned(values, values, 400, np.random.default_rng(0), "{}"))
    ax.figure.savefig(io.BytesIO(), format="svg")
    assert [bars.has_yerr for bars in ax.containers] == [True, True]
    assert ax.containers[1].lines[0].get_ydata().astype(float) == pytest.approx(values, abs=0.1)
    assert ax.get_legend().texts[-1].get_text().startswith("Crossing: 0.")
    with pytest.raises(ValueError, match="named by numbers"):
        bl.plots.phase_diagram(BIT, bl.Records([0, 1], ["Z", "Z"], ["0", "1"]))


def test_simulated_states_are_scanned_by_their_fields():
    ordered = bl.Predictor.from_function(
        lambda bits: bits.std(axis=1) == 0, basis="ZZZZ", labels=[False, True]
    )
    chain = bl.datasets.ising(4, fields={True: [0.2, 0.5], False: [1.0, 2.0]})
    scan = bl.plots.scan_phases(ordered, chain, copies=2000, random_state=0)
    assert (scan.parameter, scan.values.tolist()) == ("h", [0.2, 0.5, 1, 2])
    assert 0.5 < scan.crossings[0].value < 1
    assert "The label changes from True to False at h = " in words(
        bl.plots.prediction_page(ordered, chain)
    )


def snapshots(path, fields, seed, *, labelled=True):
    """Spins of 12 sites, which line up below g = 0.5. One label is markup."""
    rng, lines = np.random.default_rng(seed), []
    for g in fields:
        label = ("<b>ferro" if g < 0.5 else "para") if labelled else ""
        for spins in np.where(rng.random((150, 12)) < 0.1 + 0.4 * g, -1, 1):
            lines.append(",".join([label, f"g={g}", *map(str, spins)]))
    path.write_text("\n".join(["label,state," + ",".join(f"q{q}" for q in range(12)), *lines]))
    return path


def test_learn_predict_and_evaluate_by_commands(command, tmp_path):
    model, page = tmp_path / "model.json", tmp_path / "page.html"
    train = snapshots(tmp_path / "train.csv", [0.1, 0.2, 0.8, 0.9], 0)
    command("learn", train, "--basis", "Z", "--output", model, "--seed", 0)
    test = snapshots(tmp_path / "test.csv", [0.0, 0.15, 0.3, 0.7, 1.0], 1)
    ran = command("predict", model, test, "--report", page)
    header, first, *_ = ran.out.splitlines()
    assert header == "state,predicted,P(<b>ferro),P(para),copies,label"
    assert (first.split(",")[:3], first.split(",")[4]) == (["g=0.0", "<b>ferro", "1"], "150")
    assert "Accuracy: 1.000, on the 5 states" in ran.err
    assert "<b>" not in page.read_text(encoding="utf-8")
    assert "Phase diagram" in page.read_text(encoding="utf-8")

    between = snapshots(tmp_path / "scan.csv", np.arange(1, 10) / 10, 2, labelled=False)
    found = json.loads(command("predict", model, between, "--json").out)
    assert (found["accuracy"], found["copies"]) == (None, 1350)
    assert found["crossings"][0]["value"] == pytest.approx(0.5, abs=0.12)
    assert "no shot in it, only in XXX" in command("predict", model, between, "--basis", "X").err

    one, many = (
        json.loads(command("evaluate", model, test, "--copies", n, "--json").out) for n in (1, 10)
    )
    assert many["risk"] < one["risk_interval"][0] < one["risk"] < one["risk_interval"][1] < 0.4
    assert np.sum(many["confusion"]) == 75
    assert "these very shots" in command("evaluate", model, train, "--basis", "Z").out


def test_a_target_error_by_commands(command, tmp_path):
    states, model, page = (tmp_path / name for name in ("states.npz", "model.json", "page.html"))
    np.savez(states, states=[[0.96, 0.28], [0.6, 0.8]], labels=["a", "b"])
    options = "--error", 0.05, "--max-copies", 8000, "--seed", 0
    found = json.loads(
        command("learn", states, *options, "--output", model, "--report", page, "--json").out
    )
    assert found["certified"]
    assert "a stopping rule that reads" in page.read_text(encoding="utf-8")
    scored = json.loads(command("evaluate", model, states, "--seed", 0, "--json").out)
    assert scored["test_copies"] == pytest.approx(found["test_copies"], rel=0.2)
    (tmp_path / "shots.csv").write_text("outcome,count\n0,490\n1,10\n")
    row = json.loads(command("predict", model, tmp_path / "shots.csv", "--seed=0", "--json").out)
    assert (row["settled"], row["copies"] < 100) == ([True], True)
    assert (
        "without --candidates"
        in command("learn", states, "--error", 0.1, "--rivals", "paulis:1").err
    )
    assert (
        json.loads(command("plan", "--qubits", 2, "--error", 0.1, "--json").out)["copies"]
        == 100_000
    )


def test_a_result_does_not_wait_for_a_costly_helstrom_limit(command, tmp_path, monkeypatch):
    vectors = np.random.default_rng(0).normal(size=(150, 256))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    np.savez(tmp_path / "many.npz", states=vectors, labels=np.arange(150) % 30)
    monkeypatch.setattr(bl.Ensemble, "best_risk", lambda *_: pytest.fail("it was computed"))
    options = "--candidates", "rules", "--max-copies", 600, "--json"
    found = json.loads(command("learn", tmp_path / "many.npz", *options).out)
    assert (found["helstrom_limit"], found["risk"] > 0.5) == (None, True)


def test_a_mapping_of_states_is_a_scan():
    turns = {f"g={turn}": [np.cos(turn), np.sin(turn)] for turn in (1.2, 0.3, 0.6, 0.9)}
    scan = bl.plots.scan_phases(BIT, turns, copies=4000, random_state=0)
    assert scan.probabilities[:, 1] == pytest.approx(np.sin(scan.values) ** 2, abs=0.04)
    assert scan.crossings[0].value == pytest.approx(np.pi / 4, abs=0.04)
    with pytest.raises(ValueError, match="named by numbers"):
        bl.plots.scan_phases(BIT, {"cold": [1, 0], "warm": [0, 1]})
    with pytest.raises(ValueError, match="must be on 1 qubits, got 2"):
        bl.plots.scan_phases(BIT, {0.1: [1, 0, 0, 0], 0.2: [0, 1, 0, 0]})
