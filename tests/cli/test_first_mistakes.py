"""What a newcomer with recorded shots tries first, and the way out that each refusal names."""

import numpy as np
import pytest

import bornlearn as bl

SHOTS = np.array([[0, 1, 1, 0], [1, 1, 1, 0], [0, 0, 1, 1]])


def test_the_command_tells_its_version(command):
    assert command("--version").out == f"bornlearn {bl.__version__}\n"


def test_the_list_of_commands_has_whole_summaries(command):
    assert "..." not in command("--help").out.partition("Commands:")[2]


def test_plan_sends_recorded_shots_to_learn(command, tmp_path):
    (tmp_path / "shots.csv").write_text("label,basis,outcome,count\na,ZZ,01,5\nb,ZZ,11,5\n")
    assert "run learn on them" in command("plan", tmp_path / "shots.csv").err


@pytest.mark.parametrize("options", [(), ("--basis", "Z")])
def test_a_folder_of_snapshots_is_told_where_shots_go(command, tmp_path, options):
    for label in "ab":
        np.save(tmp_path / f"{label}.npy", SHOTS)
    (tmp_path / "labels.csv").write_text("file,label\na.npy,a\nb.npy,b\n")
    assert "in one table or .npz" in command("learn", tmp_path, *options).err


@pytest.mark.parametrize("shots", [SHOTS, 1 - 2 * SHOTS[:, :3], [SHOTS, SHOTS]])
def test_shots_given_as_states_are_sent_to_records(shots):
    predictor = bl.Predictor.from_function(lambda bits: bits[:, 0], basis="ZZZZ", labels=[0, 1])
    with pytest.raises(ValueError, match=r"Records\.from_snapshots"):
        predictor.predict(shots)
    with pytest.raises(ValueError, match=r"Records\.from_snapshots"):
        bl.design(shots)


def test_amplitudes_are_not_taken_for_shots():
    with pytest.raises(ValueError, match=r"norm 1, got 0\.5 in row 0$"):
        bl.Ensemble.from_vectors([[0.3, 0.4], [1, 0]], ["a", "b"])
