import json

import numpy as np
import pytest


@pytest.fixture
def states(tmp_path):
    folder = tmp_path / "states"
    folder.mkdir()
    gates = {"=1+1": "x q[0];", "[red]": "", "plus": "h q;"}
    for place, gate in enumerate(gates.values()):
        text = f'OPENQASM 2.0;\ninclude "qelib1.inc";\nqreg q[2];\n{gate}\n'
        (folder / f"{place}.qasm").write_text(text)
    rows = [f"{place}.qasm,{label}" for place, label in enumerate(gates)]
    (folder / "labels.csv").write_text("\n".join(["file,label", *rows]))
    return folder


def test_learn_then_predict(command, states, tmp_path):
    model, kept = tmp_path / "model.json", ("--classes", "=1+1,[red]", "--seed", 0)
    ran = command("learn", states, *kept, "--candidates", "paulis:1", "--output", model, "--json")
    found = json.loads(ran.out)
    assert (found["predictor"], found["certified"], found["risk"]) == (
        "-IZ",
        True,
        pytest.approx(0),
    )
    predicted = command("predict", model, states, *kept)
    assert predicted.out == "state,predicted\n0.qasm,'=1+1\n1.qasm,[red]\n"
    assert "Accuracy: 1.000" in predicted.err


def test_learn_designs_and_shows_the_helstrom_limit(command, states):
    first, second = (command("learn", states, "--seed", 3, "--max-copies", 1000) for _ in range(2))
    assert first == second
    assert "ln P(plus) = " in first.out
    assert "Helstrom limit" in first.out


def test_a_strategy_that_needs_a_class_gets_one(command, states):
    ran = command("learn", states, "--strategy", "race", "--max-copies", 5000)
    assert "Learning over povms" in ran.err


def test_learn_says_when_it_is_at_chance(command, tmp_path):
    np.savez(tmp_path / "same.npz", states=np.eye(2)[[0, 1, 0, 1]], labels=list("aabb"))
    ran = command("learn", tmp_path / "same.npz", "--seed", 0)
    assert "not shown to beat that" in ran.out


def test_candidates_come_from_files(command, states, tmp_path):
    (tmp_path / "list.txt").write_text("Z0\nX0\n")
    np.save(tmp_path / "povms.npy", [[np.diag([0, 1, 0, 1]), np.diag([1, 0, 1, 0])]])
    for file, name in [("list.txt", "-IZ"), ("povms.npy", "povm 0")]:
        kept = "--classes", "=1+1,[red]", "--seed", 0
        ran = command("learn", states, *kept, "--candidates", tmp_path / file, "--json")
        assert json.loads(ran.out)["predictor"] == name


def test_plan_compares_the_strategies(command):
    plans = json.loads(command("plan", "--qubits", 3, "--candidates", "paulis:2", "--json").out)
    assert set(plans["strategies"]) == {
        "naive",
        "paper",
        "fixed",
        "shadow",
        "race",
        "pairs",
        "design",
    }
    assert plans["copies"] == plans["strategies"]["race"]["copies"]
    assert plans["strategies"]["pairs"]["two_qubit_depth"] == 1
    assert "auto runs race" in command("plan", "--qubits", 3, "--candidates", "paulis:1").out
    assert json.loads(command("plan", "--qubits", 3, "--json").out)["copies"] <= 20_000


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["learn", "{}/missing"], "no such file"),
        (["learn", "{}", "--candidates", "paulis:2"], "predict 2 labels"),
        (["learn", "{}", "--candidates", "paulis:x"], "weight"),
        (["learn", "{}", "--candidates", "nothing"], "existing file"),
        (["learn", "{}", "--epsilon", "2"], "epsilon"),
        (["learn", "{}", "--output", "{}/labels.csv"], "is an input"),
        (["plan", "--candidates", "povms"], "--qubits"),
        (["predict", "{}/labels.csv", "{}"], "not a saved selection"),
    ],
)
def test_bad_input_gets_one_line_and_exit_code_2(command, states, arguments, cause):
    ran = command(*(argument.format(states) for argument in arguments))
    assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert cause in ran.err


def test_plan_refuses_candidates_of_another_width(command, states):
    ran = command("plan", states, "--candidates", "rules:XXZ")
    assert ran.code == 2
    assert "the source's 2 qubits, got 3" in ran.err


def test_plan_says_what_lab_start_would_refuse(command, tmp_path):
    terms = "--qubits", 12, "--candidates", "paulis:3", "--strategy", "naive"
    refusal = json.loads(command("plan", *terms, "--qubit-wise", "--json").out)["refusal"]
    assert refusal in command("lab", "start", tmp_path / "run", "--labels", "a,b", *terms).err
    assert refusal in command("plan", *terms, "--qubit-wise").out
    accepted = command("plan", *terms, "--qubit-wise", "--max-settings", 20_000, "--json")
    assert json.loads(accepted.out)["refusal"] is None
    assert "--qubit-wise plans for a device" in command("plan", "--qubits", 2).out
