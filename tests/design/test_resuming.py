"""A folder that is finished on a machine whose rounding settles a near tie the other way."""

import numpy as np
import pytest

import bornlearn as bl
from bornlearn._qerm.design import menu
from bornlearn._qerm.design.rivals import DesignAgainstRivals
from bornlearn._qerm.strategies.last_round import LastRound
from tests.design import hard
from tests.design.test_runs import answer


def run_but_for_the_conclusion(source, folder, rivals=None, **options):
    """Every request is answered, but the last round stays open."""

    def started(folder):
        given = {"n_qubits": 3, "labels": [0, 1], "epsilon": 0.1, "strategy": "design"}
        experiment = bl.Experiment(rivals, folder=folder, random_state=0, **given, **options)
        return experiment, np.random.default_rng(0)

    unbroken, rng = started(None)
    while unbroken.ask():
        answer(unbroken, source, rng)
    broken, rng = started(folder)
    for _ in range(unbroken.selection.rounds - 1):
        answer(broken, source, rng)
    assert broken.ask()
    return unbroken.selection, rng


def finish(source, folder, rng):
    experiment = bl.Experiment.open(folder)
    while experiment.ask():
        answer(experiment, source, rng)
    return experiment.selection


def test_a_certificate_stays_with_the_circuit_that_earned_it(tmp_path, monkeypatch):
    monkeypatch.setattr(LastRound, "_check_required", True)
    source, rivals, _ = hard.instances()["A rival is just over ε better"]
    unbroken, rng = run_but_for_the_conclusion(source, tmp_path, rivals, max_rounds=5)
    assert unbroken.index is not None
    monkeypatch.setattr(DesignAgainstRivals, "_race_leads", False)
    assert finish(source, tmp_path, rng).predictor.to_json() == unbroken.predictor.to_json()


@pytest.mark.parametrize("options", [{"max_rounds": 2}, {"error": 0.05, "max_rounds": 3}])
def test_a_rule_stays_with_the_basis_that_it_learned_from(options, tmp_path, monkeypatch):
    source = hard.correlated(ZZZ=0.6, XIX=0.35)
    unbroken, rng = run_but_for_the_conclusion(source, tmp_path, max_copies=8000, **options)
    assert unbroken.predictor.basis == "ZZZ"

    def x_first(fits, _scale):
        return sorted(fits, key=lambda fit: fit.setting.basis != "XXX")

    monkeypatch.setattr(menu, "best_of", x_first)
    found = finish(source, tmp_path, rng)
    assert found.predictor.basis == "ZZZ"
    assert found.risk_interval[1] < 0.3
