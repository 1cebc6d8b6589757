"""What fills the QERM templates."""

from typing import Any

import numpy as np

from bornlearn._qerm.candidates.base import Candidates, EveryMeasurement
from bornlearn._qerm.candidates.listed import Listed
from bornlearn._qerm.candidates.unlisted import AllRules
from bornlearn._qerm.loop.audit import INDEPENDENT, INTERVAL_ONLY
from bornlearn._qerm.loop.experiment import Experiment
from bornlearn._qerm.measurements import Measurements
from bornlearn._qerm.predictors.predictor import Predictor
from bornlearn._qerm.predictors.rules import ParityRule
from bornlearn._qerm.selection import Selection
from bornlearn._report.page import Part, picture
from bornlearn._report.qerm import baselines
from bornlearn._report.qerm.circuit import Diagram, draw_circuit, lay_out
from bornlearn._report.qerm.plots import (
    draw_copies,
    draw_leaders,
    draw_learning,
    draw_race,
    ranking,
)
from bornlearn._report.text import counted, series

_WIDEST_TABULATED = 5
_MOST_LISTED_GATES = 5_000


def qerm_part(
    found: Selection,
    candidates: Measurements | None,
    truth: baselines.Truth,
    *,
    seed: int | str,
    qubit_wise: bool | None = None,
) -> Part:
    """A selection's sections."""
    predictor, leaders, designed = found.predictor, ranking(found), found.strategy == "design"
    product = baselines.in_product_bases(found, qubit_wise)
    recorded = INDEPENDENT not in found.assumptions
    pictures, budgets = {}, []
    # A rule for shadows has a basis for each shot, and so no circuit to show.
    diagram = None if predictor.setting.random_bases else lay_out(predictor)
    if diagram is not None:
        pictures["circuit"] = picture(0.35 * len(diagram.wires) + 0.2, draw_circuit, diagram)
    if designed:
        pictures["learning"] = picture(3.2, draw_learning, found, truth)
    else:
        pictures["leaders"] = picture(0.24 * max(len(leaders), 2) + 0.8, draw_leaders, found, truth)
    members: Candidates = EveryMeasurement(predictor.n_qubits)
    if found.against != "every measurement":
        if candidates is None:
            raise ValueError("candidates must be those that were learned over, or the rivals")
        budgets, members = baselines.budgets(found, candidates, product), candidates.candidates
        if not recorded:
            pictures["race"] = picture(2.9, draw_race, found.history, found.requested_epsilon)
        pictures["copies"] = picture(0.55 * len(budgets) + 1.2, draw_copies, found, budgets)
    values = {
        "found": found,
        "name": leaders[0].name,
        "uniform_basis": _uniform_basis(predictor),
        "labels": predictor.labels,
        "counts_errors": np.array_equal(predictor.loss, 1 - np.eye(len(predictor.labels))),
        "loss": predictor.loss.tolist(),
        "searched": _describe_class(members, "rival" if designed else "candidate"),
        "designed": designed,
        "recorded": recorded,
        "truth": truth,
        "budgets": budgets,
        "product": product,
        "interval_only": baselines.interval_only(found),
        "faults": [reason for reason in found.withheld if reason != INTERVAL_ONLY],
        "leaders": leaders,
        "diagram": diagram,
        "qasm": diagram and _qasm(predictor, diagram),
        "pictures": pictures,
    }
    return Part("QERM", "qerm.html", values | _decision(predictor), seed)


def experiment_part(experiment: Experiment) -> Part:
    """A stored experiment: its selection, or how far it has come."""
    problem, ledger = experiment.loop.problem, experiment.loop.journal.read()
    given, requests = experiment.loop.terms.arguments, list(ledger.open.values())
    planner = "none was given" if given["random_state"] is None else given["random_state"]
    seed = f"{planner}; the experiment's folder keeps every count, and so repeats this page"
    if ledger.selection is not None:
        found, candidates = ledger.selection, Measurements(problem.candidates)
        unknown = baselines.Truth()
        return qerm_part(found, candidates, unknown, seed=seed, qubit_wise=problem.qubit_wise)
    values = {
        "ledger": ledger,
        "problem": problem,
        "searched": _describe_class(problem.candidates),
        "requests": requests,
        "ceiling": experiment.loop.ceiling,
        "race": None,
    }
    # Without rivals, ε stays at 1 until the end.
    if ledger.history and not isinstance(problem.candidates, EveryMeasurement):
        values["race"] = picture(2.9, draw_race, ledger.history, problem.epsilon)
    return Part("QERM", "unfinished.html", values, seed)


def _describe_class(candidates: Candidates, member: str = "candidate") -> str:
    if isinstance(candidates, Listed):
        return counted(len(candidates), member)
    if isinstance(candidates, AllRules):
        bases = counted(len(candidates.settings), "basis", "bases")
        return f"all decision rules in {bases}"
    return "all measurements"


def _uniform_basis(predictor: Predictor) -> str | None:
    """X, Y or Z, if every qubit is measured in it."""
    letters = set(predictor.setting.basis or "")
    return letters.pop() if len(letters) == 1 else None


def _decision(predictor: Predictor) -> dict[str, Any]:
    """The labels for even and odd parity, or each label's outcomes if they are few."""
    rule, n_bits, labels = predictor.rule, predictor.setting.n_bits, predictor.labels
    if isinstance(rule, ParityRule):
        return {"parity": labels[::-1] if rule.flip else labels, "outcomes": []}
    if n_bits > _WIDEST_TABULATED or predictor.setting.random_bases:
        return {"parity": None, "outcomes": []}
    table = predictor.table()
    strings = np.array([f"{outcome:0{n_bits}b}" for outcome in range(len(table))])
    outcomes = [(labels[k], series(list(strings[table == k]), 32)) for k in np.unique(table)]
    return {"parity": None, "outcomes": outcomes}


def _qasm(predictor: Predictor, diagram: Diagram) -> str | None:
    if diagram.gates is None or len(diagram.gates) + diagram.n_bits > _MOST_LISTED_GATES:
        return None
    from bornlearn.circuits import to_qasm

    return to_qasm(predictor.circuit())
