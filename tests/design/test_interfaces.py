"""`design` through the commands, the estimator, sweeps and reports."""

import json

import numpy as np
import pytest

import bornlearn as bl
from bornlearn._qerm.sources.helstrom import limit_if_quick

# A Bell pair of each sign, which only X or Y tells apart.
BELLS = np.array([[1, 0, 0, 1], [1, 0, 0, -1]]) / np.sqrt(2)


@pytest.fixture
def bells(tmp_path):
    np.savez(tmp_path / "bells.npz", states=BELLS, labels=["even", "<odd>"])
    return tmp_path / "bells.npz"


def test_the_estimator_designs_unless_it_needs_a_class():
    model = bl.QERMClassifier(random_state=0).fit(BELLS, ["even", "odd"])
    assert (model.selection_.strategy, model.score(BELLS, ["even", "odd"])) == ("design", 1)
    assert model.set_params(strategy="race").fit(BELLS, [0, 1]).selection_.index is not None


def test_learn_takes_rivals_and_reports_the_formula(command, bells, tmp_path):
    page = tmp_path / "page.html"
    ran = command("learn", bells, "--rivals", "paulis:1", "--seed", 0, "--report", page, "--json")
    found = json.loads(ran.out)
    assert (found["against"], found["certified"]) == ("rivals", True)
    assert found["risk"] == pytest.approx(0)
    assert "X0 X1" in found["rule"] or "Y0 Y1" in found["rule"]
    text = page.read_text()
    for wanted in (
        "P(&lt;odd&gt;)",
        "best rival has risk 0.5000",
        "Helstrom limit",
        "Blind guess",
        "Theorem 2",
    ):
        assert wanted in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--rivals", "paulis:1", "--candidates", "paulis:1"], "leave out --candidates"),
        (["--depth", 1, "--candidates", "paulis:1"], "--depth limits"),
        (["--depth", 1, "--qubit-wise"], "--depth must be 0"),
        (["--rivals", "povms"], "rivals must be a listed class"),
    ],
)
def test_options_that_contradict_are_refused(command, bells, options, message):
    ran = command("learn", bells, *options)
    assert ran.code == 2
    assert message in ran.err


def test_a_laboratory_designs_in_product_bases(command, tmp_path):
    folder, page = tmp_path / "lab", tmp_path / "page.html"
    started = command("lab", "start", folder, "--labels", "a,b", "--qubits", 5, "--json")
    assert json.loads(started.out)["ceiling"] <= 20_000
    assert {request.basis for request in bl.Experiment.open(folder).ask()} > {"XXXXX", "ZXZXZ"}
    assert command("lab", "status", folder, "--report", page).code == 0


def test_sweeps_cover_designs(command):
    chain = bl.datasets.ising(4)
    grid = {"max_copies": [200, 800]}
    table = bl.sweep(bl.design, chain, grid=grid, seeds=2, n_jobs=1, random_state=0)
    assert set(table.strategy_run) == {"design"}
    assert (table.copies <= table.max_copies).all()
    assert np.allclose(table.excess, table.risk - chain.best_risk())
    arguments = "--design", "--grid", "max_copies=200", "--seeds", 1, "--jobs", 1
    assert "design" in command("sweep", "ising:4", *arguments, "--json").out


def test_a_sweep_does_not_wait_for_a_costly_helstrom_limit(monkeypatch):
    vectors = np.random.default_rng(0).normal(size=(250, 256))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    source = bl.Ensemble.from_vectors(vectors, np.arange(250) % 30)
    monkeypatch.setattr(bl.Ensemble, "best_risk", lambda *_: pytest.fail("it was computed"))
    table = bl.sweep(bl.design, source, grid={"max_copies": 300}, seeds=1, n_jobs=1)
    assert (table.risk.item() > 0.5, table.excess.isna().item()) == (True, True)


def test_a_page_does_not_wait_for_the_overlaps_of_many_long_chains(monkeypatch):
    site = np.array([0.6, 0.8]).reshape(1, 2, 1)
    source = bl.Ensemble.from_mps([[site] * 40] * 400, np.arange(400) % 2)
    monkeypatch.setattr(bl.Ensemble, "best_risk", lambda *_: pytest.fail("it was computed"))
    assert limit_if_quick(source, 1 - np.eye(2)) is None
