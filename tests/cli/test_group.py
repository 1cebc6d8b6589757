import json

import pytest


@pytest.fixture
def terms(tmp_path):
    path = tmp_path / "terms.txt"
    path.write_text("A title\n0.5 XX\n-0.5 ZZ\n1 YY\n")
    return path


def test_rows_are_numbered_from_zero_below_the_title(command, terms):
    assert json.loads(command("group", terms, "--json").out)["groups"] == [[0, 1, 2]]
    ran = command("group", terms, "--json", "--qubit-wise")
    assert json.loads(ran.out)["groups"] == [[0], [1], [2]]


def test_plain_output(command, terms):
    ran = command("group", terms)
    assert (ran.code, ran.out.splitlines()[1:]) == (0, ["0 1 2"])


def test_a_missing_file_is_bad_input(command, tmp_path):
    ran = command("group", tmp_path / "absent.txt")
    assert (ran.code, ran.out) == (2, "")
    assert "absent.txt: cannot be read" in ran.err
