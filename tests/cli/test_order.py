"""Results go out before any yardstick is sought, and long work shows progress."""

import json
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import bornlearn as bl


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("states.npz", states=np.array([[1, 0], [0.6, 0.8]]), labels=["a", "b"])
    rows = [f"{n % 7 + n % 2 * 5},{n % 3},{'ab'[n % 2]}" for n in range(40)]
    Path("table.csv").write_text("\n".join(["x,z,kind", *rows]))
    Path("terms.txt").write_text("XX\nZZ\n")
    bl.learn(bl.Measurements.all_paulis(1), bl.datasets.octant(), random_state=0).save("model.json")


def fail(*_, **__):
    raise ValueError("the yardstick was sought")


@pytest.mark.parametrize("style", ["", "--json"])
@pytest.mark.parametrize(
    ("line", "module", "yardstick", "result"),
    [
        ("learn states.npz --max-copies 300", "_report.qerm.baselines", "truth_of", "copies"),
        ("plan --qubits 2", "_cli.plan", "_each_strategy", "copies"),
        ("demo", "_report.demo", "demo_page", "accuracy"),
        (
            "knn table.csv --predict table.csv --report page.html",
            "_report.knn.comparison",
            "compare_sample",
            "kind",
        ),
        (
            "predict model.json states.npz --report page.html",
            "_report.prediction.labelling",
            "_along_a_parameter",
            "states.npz[1]",
        ),
    ],
)
def test_a_result_is_out_whole_if_its_yardstick_fails(
    command, monkeypatch, line, module, yardstick, result, style
):
    monkeypatch.setattr(import_module(f"bornlearn.{module}"), yardstick, fail)
    ran = command(*line.split(), *style.split())
    assert "the yardstick was sought" in ran.err
    assert result in (str(json.loads(ran.out)) if style else ran.out)


def test_json_does_not_wait_for_the_best_rival(command, monkeypatch):
    monkeypatch.setattr(bl.Measurements, "risk_on", lambda *_: pytest.fail("it was sought"))
    ran = command("learn", "states.npz", "--rivals", "paulis:1", "--seed", 0, "--json")
    assert json.loads(ran.out)["helstrom_limit"] == pytest.approx(0.1)
    assert ran.out.count("\n") == 1


@pytest.mark.parametrize(
    ("line", "title", "result"),
    [
        ("plan --qubits 2", "Comparing the strategies", "naive"),
        ("group terms.txt", "Grouping", "Strings: 2"),
        ("cost --rows 100 --features 2 --json", "Counting gates", "estimates"),
        ("lab start run --labels a,b --qubits 1", "Planning the first round", "Round 1"),
        ("learn states.npz --max-copies 300", "Measuring", "Helstrom"),
        ("predict model.json states.npz", "Predicting", "states.npz[1]"),
        ("knn table.csv", "Reading the table", "Accuracy"),
    ],
)
def test_a_terminal_shows_progress_apart_from_the_result(command, monkeypatch, line, title, result):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    ran = command(*line.split())
    assert (title in ran.err, title in ran.out, result in ran.out) == (True, False, True)
