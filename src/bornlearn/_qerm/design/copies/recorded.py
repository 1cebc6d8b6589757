"""``design`` with ``error`` on records: fit on some shots, tune on others, judge on the rest."""

from dataclasses import replace

import numpy as np

from bornlearn._qerm.design.copies.rehearsal import Rehearsal, best_for_runs
from bornlearn._qerm.design.menu import is_uniform
from bornlearn._qerm.design.recorded import fit_records, is_shadow
from bornlearn._qerm.predictors.predictor import Predictor
from bornlearn._qerm.records.holdout import Holdout, split_shots
from bornlearn._qerm.records.matching import counts_in
from bornlearn._qerm.records.meter import Meter
from bornlearn._qerm.records.records import Records
from bornlearn._qerm.records.statements import conclude_records
from bornlearn._qerm.records.strata import shots_by_state
from bornlearn._qerm.selection import Selection
from bornlearn._qerm.strategies.base import Problem

# Of each state's shots, and then of the rest.
_TRIAL_SHARE, _TUNING_SHARE = 0.5, 0.5
# The hardest states run out of shots first, and the trial pays for trying several numbers of runs.
_USABLE_SHARE = 0.3


def stopping_from_records(
    problem: Problem, records: Records, rng: np.random.Generator, meter: Meter
) -> Selection:
    """A rule and when to stop, with the error of both on runs of held-out shots."""
    assert problem.error is not None
    if not records.named:
        raise ValueError(
            "error needs records that name their states, since a run must stay on one state; "
            "give states= or a state column, which may repeat the label if each label is one state"
        )
    shadows = is_shadow(records)
    holdout = Holdout(records, rng, _TRIAL_SHARE, shadows=shadows)
    shares = np.full(len(records.states), _TUNING_SHARE)
    fitting, tuning = split_shots(holdout.training, shares, rng)
    champion, *others = fit_records(fitting, problem.loss, meter.part(0, 0.5), shadows=shadows)
    weights = records.weight_of_a_state[records.state_labels]
    tried: list[tuple[Predictor, Rehearsal, float]] = []
    # The best basis for one copy need not be the best for many.
    contenders = [champion, *(each for each in others if is_uniform(each.setting))]
    for fit, _ in meter.part(0.5, 0.9).steps(contenders):
        predictor = fit.predictor(problem.labels, problem.loss)
        # How many shots the trial has of each state says nothing of their outcomes.
        trial = counts_in(holdout.testing, fit.setting)
        shots = shots_by_state(records, trial.states, trial.counts)
        if shots.all() or not tried:
            counts, most = counts_in(tuning, fit.setting), float(np.quantile(shots, 0.1))
            rehearsal = Rehearsal(predictor, counts, records.state_labels, weights, most)
            tried.append((predictor, rehearsal, _USABLE_SHARE * np.median(shots) * len(shots)))
    promises = [rehearsal.promise(problem.error) for _, rehearsal, _ in tried]
    predictor, rehearsal, trial_shots = tried[best_for_runs(promises)]
    stopping = rehearsal.tuned(problem.error, problem.delta, trial_shots).stopping
    verdict = holdout.verdict(replace(predictor, stopping=stopping), problem.delta)
    return conclude_records(problem, records, "design", verdict)
