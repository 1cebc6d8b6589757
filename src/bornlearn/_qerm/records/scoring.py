"""What records say of a predictor that did not learn from them.

The proof is in docs/appendix/record-proofs.md.
"""

from math import ceil, log
from typing import NamedTuple

import numpy as np

from bornlearn._arrays import Floats, Integers, Mask
from bornlearn._qerm.counts import Counts
from bornlearn._qerm.predictors.combining import own_counts
from bornlearn._qerm.predictors.observed import Observed
from bornlearn._qerm.predictors.predictor import Predictor
from bornlearn._qerm.predictors.stopping import StoppingRule
from bornlearn._qerm.proofs.bounds import Interval
from bornlearn._qerm.records.records import Records
from bornlearn._qerm.records.sampling import shuffled_shots
from bornlearn._qerm.records.statements import Statements, confusion_at_priors, statements
from bornlearn._qerm.records.strata import RiskBounds, Spread, shots_by_state

# Shots past these, in all, would narrow an interval too little to be worth their memory.
_MOST_SHOTS_IN_RUNS = 2**22
_STEP_IN_RUNS = 1.5


class Score(NamedTuple):
    """``confusion`` is scaled to the priors, and has the records' labels in its rows."""

    risk: float
    interval: Interval
    observed: Observed
    confusion: Integers
    mean_shots: float
    said: Statements


def score(
    predictor: Predictor,
    procedure: StoppingRule,
    records: Records,
    new: Mask,
    loss: Floats,
    delta: float,
    rng: np.random.Generator,
    whole: Records | None = None,
) -> Score:
    """Bound a procedure's risk on the recorded states, each tail with half of delta.

    ``new`` marks the states that had no part in choosing it. If ``records`` are a part of some
    ``whole``, all of that is checked for drift.
    """
    whole = whole or records
    options = _observations(predictor, procedure, records, rng)
    union = log(len(options))
    intervals = [_interval(whole, option, loss, delta, union) for option in options]
    best = int(np.diff(intervals).argmin())
    observed, done = options[best], options[best].finished

    runs = shots_by_state(records, done.states, done.counts)
    shares = done.counts / runs[done.states]
    chances = np.zeros(loss.shape)
    np.add.at(chances, (done.labels, done.decisions), shares)
    weights = records.priors / chances.sum(axis=1).clip(1)
    by_label = np.bincount(records.state_labels, runs).astype(np.float64)

    fresh = observed.take(new[observed.states])
    counts = Counts(
        fresh.labels, np.zeros((len(fresh.labels), 0), np.uint64), fresh.counts, fresh.states
    )
    least, most = fresh.losses(loss)
    said = statements(whole, counts, most, delta, union, least if predictor.stopping else None)
    risk = float(weights @ (chances * loss).sum(axis=1))
    return Score(
        risk if by_label[records.priors > 0].all() else np.nan,
        intervals[best],
        observed,
        confusion_at_priors(chances, by_label, records.priors),
        float(weights[done.labels] @ (shares * done.shots)),
        said,
    )


def _interval(
    records: Records, observed: Observed, loss: Floats, delta: float, union: float
) -> Interval:
    """The lower end as if unfinished runs lost the least, and the upper as if the most."""
    runs = shots_by_state(records, observed.states, observed.counts)
    spread, ends = Spread.of(records, runs), []
    for losses in observed.losses(loss):
        means = shots_by_state(records, observed.states, observed.counts * losses) / runs.clip(1)
        by_label = np.bincount(records.state_labels, means).astype(np.float64)
        bounds = RiskBounds(records, loss, spread, by_label[None], delta)
        ends.append(bounds.interval(0, union + log(2 / bounds.delta)))
    return ends[0][0], ends[1][1]


def _observations(
    predictor: Predictor, procedure: StoppingRule, records: Records, rng: np.random.Generator
) -> list[Observed]:
    """The shots, or the runs that they make. Each option's number of runs is blind to outcomes."""
    counts = own_counts(predictor, records)
    assert counts.states is not None
    most = procedure.most_shots
    if predictor.stopping is None and most == 1:
        return [Observed.of_shots(counts, predictor.rule.decide(counts.outcomes))]
    kept = max(most, _MOST_SHOTS_IN_RUNS // len(records.states))
    rows = shuffled_shots(counts.counts, counts.states, kept, rng)
    evidence = predictor.evidence(predictor.setting, counts.outcomes)[rows]
    sizes = np.bincount(counts.states[rows], minlength=len(records.states))
    if predictor.stopping is None:
        numbers = [sizes // most]
    else:
        # How many runs the shots will last for is not known beforehand, so several are tried.
        steps = 1 + ceil(log(min(most, sizes.max(initial=1)), _STEP_IN_RUNS))
        numbers = [np.ceil(sizes / _STEP_IN_RUNS**step).astype(np.int64) for step in range(steps)]
    labels = records.state_labels
    return [
        Observed.of_runs(predictor, procedure.runs(evidence, sizes, each), each, labels)
        for each in numbers
    ]
