import json
import socket
import sys
from importlib import import_module

import numpy as np
import pytest

import bornlearn as bl
from bornlearn._sweep.summary import records

HERE = ("--jobs", 1, "--seeds", 2)


@pytest.fixture
def table(tmp_path):
    rows = [f"{row % 2 + row / 30},{row % 7},{'ab'[row % 2]}" for row in range(40)]
    (path := tmp_path / "rows.csv").write_text("\n".join(["u,v,kind", *rows]))
    return path


def test_a_built_in_chain_gives_the_librarys_table(command):
    grid = ("--grid", "max-copies=1e2, none", "--grid", "epsilon=0.2", "--candidates", "paulis:1")
    found = json.loads(command("sweep", "ising:3", *grid, *HERE, "--seed", 4, "--json").out)
    expected = bl.sweep(
        bl.Measurements.local_paulis(3, 1),
        bl.datasets.ising(3),
        grid={"max_copies": [100, None], "epsilon": 0.2},
        seeds=2,
        n_jobs=1,
        random_state=4,
    )
    assert (found["learner"], found["random_state"]) == ("qerm", 4)
    assert found["trials"] == records(expected)
    assert [point["certified"]["value"] for point in found["points"]] == [0, 1]


def test_states_in_a_file_choose_qerm(command, tmp_path):
    np.savez(path := tmp_path / "states.npz", states=np.eye(2), labels=["a", "b"])
    ran = command("sweep", path, "--grid", "strategy=race,paper", *HERE)
    assert "paulis:1" in ran.err
    assert ran.out.count("100.0% (15.8% to 100.0%)") == 4


def test_a_table_chooses_knn_and_a_rerun_resumes(command, table, tmp_path):
    output = tmp_path / "results.csv"
    arguments = ("sweep", table, "--grid", "amplitude_bits=3,none", *HERE, "--output", output)
    first, saved = command(*arguments), output.read_bytes()
    assert (command(*arguments).out, output.read_bytes()) == (first.out, saved)
    results = bl.load_sweep(output)
    assert f"--seed {results.attrs['random_state']} " in first.out
    assert f"{results.rows_right[:2].sum() / 80:.4f}" in first.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ising:x"], "as in ising:8"),
        (["ising:2", "--grid", "epsilon"], "must look like"),
        (["ising:2", "--grid", "epsilon=0,1"], "between 0 and 1"),
        (["ising:2", "--grid", "epsilon="], "epsilon must be a number"),
        (["ising:2", "--grid", "repeats=3"], "qerm grid"),
        (["ising:2", "--label", "kind"], "--label"),
        (["ising:2", "--classes", "a,b"], "--classes"),
        (["ising:2", "--scheduler", ""], "must be an address"),
        (["rows.csv", "--output", "rows.csv"], "is an input"),
        (["missing.csv"], "missing.csv"),
    ],
)
def test_bad_input_ends_in_one_line(command, table, monkeypatch, arguments, message):
    monkeypatch.chdir(table.parent)
    ran = command("sweep", *arguments)
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err.splitlines()[-1]


@pytest.fixture
def deaf_address():
    """A port of our own on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{held.getsockname()[1]}"


def test_an_absent_scheduler_is_named(command, monkeypatch, deaf_address):
    monkeypatch.setattr(import_module("bornlearn._cli.sweep"), "_CONNECT_SECONDS", 0.2)
    ran = command("sweep", "ising:2", "--scheduler", deaf_address)
    assert (ran.code, deaf_address in ran.err) == (2, True)


def test_a_missing_extra_names_its_install_command(command, monkeypatch, deaf_address):
    monkeypatch.setitem(sys.modules, "distributed", None)
    ran = command("sweep", "ising:2", "--scheduler", deaf_address)
    assert (ran.code, 'pip install "bornlearn[dask]"' in ran.err) == (2, True)
