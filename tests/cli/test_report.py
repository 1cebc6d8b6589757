import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import bornlearn as bl
from tests.report.reading import answer, words


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("states.npz", states=np.array([[1, 0], [0.6, 0.8]]), labels=["a", "b"])
    rows = [f"{n % 7 + n % 2 * 5},{n / 10},{'ab'[n % 2]}" for n in range(40)]
    Path("table.csv").write_text("\n".join(["x,z,kind", *rows]))
    Path("new.csv").write_text("x,z\n0,1\n11,2\n,3\n")
    Path("counts.csv").write_text("label,basis,outcome,count\na,Z,0,900\na,Z,1,90\nb,Z,1,1000\n")


def page(name="page.html"):
    return Path(name).read_text(encoding="utf-8")


def test_demo_writes_one_page_for_both_learners(command, tmp_path):
    ran = command("demo")
    assert ran.out.splitlines()[-1] == str(tmp_path / "bornlearn-demo.html")
    assert re.fullmatch(
        r"A .* [\d,]+ copies .* [\d.]+% .* kNN .*\.", answer(page("bornlearn-demo.html"))
    )
    for heading in ("Copies against Theorem 2", "The confusion matrix", "The bill"):
        assert heading in words(page("bornlearn-demo.html"))


@pytest.mark.parametrize("arguments", [("learn", "states.npz"), ("knn", "table.csv")])
def test_the_seed_shown_repeats_the_page(command, arguments):
    first = command(*arguments, "--json", "--report", "page.html")
    seed = re.search(r"Seed (\d+)", words(page()))[1]
    assert "page.html" in first.err
    again = command(*arguments, "--json", "--seed", seed, "--report", "again.html")
    assert page("again.html") == page()
    assert first.out == again.out == command(*arguments, "--json", "--seed", seed).out


def test_a_folder_resumes_without_a_seed_and_lab_reports_on_it(command):
    arguments = ("learn", "states.npz", "--folder", "kept", "--json")
    first = command(*arguments, "--report", "page.html")
    assert command(*arguments).out == first.out
    assert command("lab", "status", "kept", "--report", "lab.html").code == 0
    assert answer(page("lab.html")) == answer(page())
    assert f"took {json.loads(first.out)['copies']:,} copies" in words(page("lab.html"))


def test_an_unfinished_experiment_claims_no_winner(command):
    experiment = bl.Experiment(bl.Measurements.all_paulis(1), labels=["a", "b"], folder="kept")
    for request in experiment.ask():
        experiment.tell(request.id, {y: {"0": n} for y, n in request.shots_by_label.items()})
    assert command("lab", "status", "kept", "--report", "page.html").code == 0
    assert "no result yet: round 2" in answer(page())
    assert f"Copies so far {experiment.copies}" in words(page())


def test_an_unfinished_design_shows_its_risk_and_no_epsilon(command):
    experiment = bl.Experiment(n_qubits=1, labels=["a", "b"], folder="kept", random_state=0)
    for request in experiment.ask():
        experiment.tell(request.id, {y: {"0": n} for y, n in request.shots_by_label.items()})
    experiment.ask()
    assert (
        "the risk is roughly 0.5" in command("lab", "status", "kept", "--report", "page.html").out
    )
    assert "estimate of the risk so far is 0.5" in words(page())
    assert "Round by round" not in words(page())


@pytest.mark.parametrize(
    ("arguments", "fact"),
    [
        ("learn counts.csv", "The records hold 1,990 copies"),
        ("knn table.csv --predict new.csv", "labelled 2 new rows"),
        ("sweep table.csv --seeds 2 --jobs 1 --grid n_neighbors=1,3", "4 trials at 2 grid points"),
    ],
)
def test_the_other_ways_to_learn_write_pages(command, arguments, fact):
    assert command(*arguments.split(), "--report", "page.html").code == 0
    assert fact in words(page())


@pytest.mark.parametrize(
    "arguments",
    [
        "demo --report nowhere/page.html",
        "learn states.npz --report states.npz",
        "learn states.npz --output same --report ./same",
        "learn states.npz --folder kept --report kept",
        "knn table.csv --report link.csv",
        "knn table.csv --predict new.csv --report new.csv",
        "knn table.csv --report .",
        "sweep table.csv --output same --report same",
        "sweep table.csv --report table.csv",
    ],
)
def test_a_bad_path_is_refused_before_any_work(command, arguments):
    Path("link.csv").symlink_to("table.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    ran = command(*arguments.split())
    assert (ran.code, ran.out) == (2, "")
    assert Path(arguments.split()[-1]).name in ran.err.splitlines()[-1]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_commands_without_a_report_load_no_plotting():
    script = """if True:
        import sys
        from bornlearn._cli import app
        app(["--help"], standalone_mode=False)
        assert "numpy" not in sys.modules
        for line in ("learn states.npz", "knn table.csv", "sweep table.csv --seeds 1 --jobs 1"):
            app(line.split(), standalone_mode=False)
        assert not {"matplotlib", "jinja2"} & sys.modules.keys()
        import bornlearn.plots
        assert "matplotlib.pyplot" not in sys.modules
    """
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
