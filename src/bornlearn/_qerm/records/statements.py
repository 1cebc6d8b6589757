"""What every result from records says of its scope, of new states and of its assumptions."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bornlearn._arrays import Floats, Integers
from bornlearn._qerm.conclusion import Spent, Verdict, conclude, shares_in_words
from bornlearn._qerm.counts import Counts
from bornlearn._qerm.proofs.new_states import UNKNOWN, NewStates
from bornlearn._qerm.records.drift import change_in_outcomes, change_in_risk
from bornlearn._qerm.records.fingerprints import fingerprints
from bornlearn._qerm.records.records import Records
from bornlearn._qerm.records.scans import scan_of
from bornlearn._qerm.records.strata import means_by_state, new_states_of
from bornlearn._qerm.selection import Progress, Selection
from bornlearn._qerm.strategies.base import Problem

_BLIND = "shots are independent, and bases and their numbers were chosen blind to outcomes"
_UNNAMED = "all of a label's shots are of one state or mixture; if not, name the states"
_SCAN = "the states are a scan, so no drift was looked for; new states lie in the same ranges"


class Statements(NamedTuple):
    """The fields of a `Verdict` that follow from the records."""

    scope: str
    priors: Floats
    assumptions: tuple[str, ...]
    new_states: NewStates | None
    withheld: tuple[str, ...]

    def assuming(self, *more: str) -> "Statements":
        """The same with more assumptions."""
        return self._replace(assumptions=(*self.assumptions, *more))


def statements(
    records: Records,
    counts: Counts,
    losses: Floats,
    delta: float,
    log_size: float = 0.0,
    least: Floats | None = None,
) -> Statements:
    """``counts`` and their ``losses`` speak for new states.

    Either their states had no part in choosing the predictor, or it is one of e^``log_size``.
    Where some losses are not known, ``least`` has the least that they can be, and ``losses`` the
    most.
    """
    shares = shares_in_words(records.labels, records.priors)
    origin = "those given" if records.priors_stated else "the labels' shares of the shots"
    assumptions: tuple[str, ...] = (_BLIND, f"the priors are {origin} ({shares})")
    if not records.named:
        scope = f"the states that were recorded ({shares})"
        return Statements(scope, records.priors, (*assumptions, _UNNAMED), None, ())
    scope = f"these {len(records.states):,} states, as they were recorded ({shares})"
    if not records.is_sample:
        return Statements(scope, records.priors, assumptions, None, ())
    scan = scan_of(records.given_names)
    if scan is not None and scan.is_physical:
        assumptions = (*assumptions, _SCAN)
    else:
        change = change_in_outcomes(records, delta)
        if change is None and least is None:
            change = change_in_risk(records, counts, losses, delta, log_size)
        if change is not None:
            return Statements(scope, records.priors, assumptions, UNKNOWN, (change,))
    ends = np.column_stack([losses] if least is None else [least, losses])
    states, means = means_by_state(counts, ends)
    bounds = [new_states_of(records, states, each, delta, log_size) for each in means.T]
    new_states = NewStates(bounds[-1].risk, (bounds[0].interval[0], bounds[-1].interval[1]))
    return Statements(scope, records.priors, assumptions, new_states, ())


def confusion_at_priors(chances: Floats, shots: Floats, priors: Floats) -> Integers:
    """Counts of (label, prediction), as if the labels had come in their priors' shares.

    Row y of ``chances`` is in proportion to the predictions for label y, which had ``shots[y]``.
    """
    rates = chances / chances.sum(axis=1, keepdims=True).clip(1e-300)
    total = (np.maximum(shots, 1)[priors > 0] / priors[priors > 0]).min()
    return np.asarray(rates * (total * priors)[:, None]).round().astype(np.int64)


def conclude_records(
    problem: Problem, records: Records, strategy: str, verdict: Verdict
) -> Selection:
    """The result, with the records as what it cost."""
    history = (Progress(records.copies, min(verdict.epsilon, 1.0), None),)
    spent = Spent(records.copies, 1, len(records.bases.x), history)
    predictor = replace(verdict.predictor, seen=fingerprints(records))
    return conclude(problem, strategy, verdict._replace(predictor=predictor), spent)
