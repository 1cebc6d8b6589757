import json

import numpy as np
import pytest
from sklearn.datasets import load_iris

from bornlearn import QKNeighborsClassifier


def test_a_table_gives_the_bill_of_the_fitted_classifier(command, tmp_path):
    X, y = load_iris(return_X_y=True)
    np.savetxt(tmp_path / "iris.csv", np.column_stack([X, y]), delimiter=",", fmt="%g")
    ran = command("cost", tmp_path / "iris.csv", "--neighbors", 3, "--json")
    assert ran.code == 0
    assert json.loads(ran.out) == QKNeighborsClassifier(3).fit(X, y).resources().to_dict()


def test_a_shape_gives_every_step_and_says_where_it_never_pays(command):
    ran = command("cost", "--rows", 10**6, "--features", 16, "--condition", 100)
    assert ran.code == 0
    assert "Condition number: 100" in ran.out
    assert ran.out.count("A1 load") == ran.out.count("A3 search") == 9
    assert ran.out.count("never") == 6
    assert max(map(len, ran.out.splitlines())) <= 100


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "give a table, or both"),
        ("--rows 9", "give a table, or both"),
        ("table.csv --rows 9", "--rows cannot be used with a table"),
        ("--rows 9 --features 2 --label y", "--label cannot be used without a table"),
        ("--rows 3 --features 2", "neighbors must be at most the number of rows"),
        ("--rows 9 --features 2 --condition 0.5", "condition must be a finite number"),
        ("--rows 9 --features 2 --condition nan", "condition must be a finite number"),
        ("--rows 9 --features 2 --delta 2", "delta must be"),
        ("--rows 9 --features 99999", "number of features is 99,999"),
        (f"--rows {10**30} --features 2", "number of rows is over"),
    ],
)
def test_bad_input_exits_with_one_line(command, arguments, message):
    ran = command("cost", *arguments.split())
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err
