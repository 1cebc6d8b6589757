"""`evaluate`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bornlearn._arrays import Integers
from bornlearn._checks import Seed, check_count, check_fraction, check_limit, make_rng
from bornlearn._physics.blas import one_blas_thread
from bornlearn._qerm.candidates.base import EveryMeasurement
from bornlearn._qerm.evaluation.fresh import Scoring
from bornlearn._qerm.evaluation.result import Evaluation
from bornlearn._qerm.evaluation.trial import MAX_TRIAL_SHOTS
from bornlearn._qerm.loop.learning import as_source
from bornlearn._qerm.loop.loop import Loop
from bornlearn._qerm.loop.runner import run
from bornlearn._qerm.predictors.combining import own_counts, refuse_other_bases
from bornlearn._qerm.predictors.predictor import Predictor
from bornlearn._qerm.predictors.stopping import StoppingRule
from bornlearn._qerm.proofs.new_states import NEW_STATES
from bornlearn._qerm.records.fingerprints import repeated_state, shares_names
from bornlearn._qerm.records.records import Records
from bornlearn._qerm.records.scoring import score
from bornlearn._qerm.records.strata import shots_by_state
from bornlearn._qerm.selection import Selection, as_predictor
from bornlearn._qerm.sources.base import Source
from bornlearn._qerm.sources.single_use import States
from bornlearn._qerm.strategies.base import Problem
from bornlearn._text import list_labels

DEFAULT_COPIES, DEFAULT_RUNS = 10_000, 1000
# With the seed that training had, a simulator would otherwise deal training's very shots again.
_OWN_STREAM = 2**100 + 3

_HELD_OUT = "the predictor did not learn from these shots"
_ONE_STATE = "each label is one state, so that any of its shots may make a run"


@one_blas_thread()
def evaluate(
    predictor: Predictor | Selection,
    source: Source | Records | tuple[States, ArrayLike],
    *,
    copies: int | None = None,
    max_copies: int | None = None,
    delta: float = 0.05,
    random_state: Seed = None,
    progress: Callable[[int, int], object] | None = None,
) -> Evaluation:
    """Score any predictor on fresh copies, or on records that it did not learn from.

    The very counts that it learned from get a risk but no interval. Only records that share no
    state's name with its training get a ``new_state_interval``.

    Parameters
    ----------
    predictor : Predictor, or a Selection that holds one
    source : Ensemble, Device, Apparatus, Records, or the pair (States, y)
    copies : int, optional
        Copies of one state for each prediction, which `Predictor.classify` combines. The default
        is one shot or, for a predictor with a stopping rule, what that takes; this then caps it.
    max_copies : int, optional
        The copies to spend: 10,000, or those of 1,000 predictions. Records and `States` are
        used whole.
    delta, random_state, progress
        As for `learn`.

    Examples
    --------
    >>> import bornlearn as bl
    >>> def magnetised(bits):
    ...     return abs((1 - 2 * bits).sum(axis=1)) > 4
    >>> chain = bl.datasets.ising(8, fields={True: [0.3, 0.5], False: [1.5, 1.7]})
    >>> mine = bl.Predictor.from_function(magnetised, basis="Z" * 8, labels=[False, True])
    >>> low, high = bl.evaluate(mine, chain, random_state=0).risk_interval
    >>> low < chain.risk(mine) < high < low + 0.025
    True
    """
    predictor, source = as_predictor(predictor), as_source(source)
    delta, procedure = check_fraction("delta", delta), predictor.procedure(copies)
    if max_copies is not None:
        check_count("max_copies", max_copies)
    if isinstance(source, Records):
        if max_copies is not None and max_copies < source.copies:
            raise ValueError(
                f"max_copies must be at least the {source.copies:,} recorded copies, all of which "
                f"are used, got {max_copies}"
            )
        return _on_records(predictor, procedure, source, delta, make_rng(random_state))
    return _on_copies(predictor, procedure, source, max_copies, delta, random_state, progress)


def _rows_of(predictor: Predictor, labels: Sequence[Any]) -> Integers:
    places = predictor.places_of(labels)
    if None in places:
        raise ValueError(
            f"the source has the label {labels[places.index(None)]!r}, but the predictor knows "
            f"only {list_labels([repr(label) for label in predictor.labels])}"
        )
    return np.array(places, np.int64)


def _square(predictor: Predictor, rows: Integers, confusion: Integers) -> Integers:
    """A confusion matrix with a row for each of the predictor's labels, seen or not."""
    table = np.zeros(predictor.loss.shape, np.int64)
    np.add.at(table, rows, confusion)
    return table


def _on_copies(
    predictor: Predictor,
    procedure: StoppingRule,
    source: Source,
    max_copies: int | None,
    delta: float,
    random_state: Seed,
    progress: Callable[[int, int], object] | None,
) -> Evaluation:
    if source.n_qubits != predictor.n_qubits:
        raise ValueError(f"source must be on {predictor.n_qubits} qubits, got {source.n_qubits}")
    if predictor.setting.random_bases:
        raise ValueError("the predictor reads shots in random bases, so source must be Records")
    rows, together = _rows_of(predictor, source.labels), predictor.setting.copies
    fixed = together * (1 if predictor.stopping else procedure.most_shots)
    usual = min(procedure.usual_shots, procedure.most_shots)
    budget = max_copies or max(DEFAULT_COPIES, int(DEFAULT_RUNS * together * usual))
    if source.capacity is not None:
        budget = min(max_copies or source.capacity, source.capacity)
    if budget < fixed:
        raise ValueError(f"max_copies must be at least the {fixed:,} of one prediction")
    if together * procedure.most_shots > 1:
        check_limit("max_copies", budget, together * MAX_TRIAL_SHOTS, "ask for fewer")
        if source.preparations is None:
            raise ValueError("source must prepare a state again on request, to give several copies")
    problem = Problem(
        candidates=EveryMeasurement(source.n_qubits),
        labels=source.labels,
        loss=predictor.loss[rows],
        epsilon=1.0,
        delta=delta,
        qubit_wise=False,
        noisy=source.noisy,
        max_copies=budget,
        preparations=source.preparations,
    )
    scoring = Scoring(problem, predictor, procedure)
    rng = np.random.default_rng([_OWN_STREAM, int(make_rng(random_state).integers(2**63))])
    found = run(Loop.of(scoring, rng), source, progress)
    observed = scoring.trial.observed
    assert found.baseline is not None
    return Evaluation(
        risk=scoring.trial.finding(problem.loss, delta).risk,
        risk_interval=found.risk_interval,
        confusion=_square(predictor, rows, observed.confusion(problem.loss.shape)),
        labels=predictor.labels,
        copies=found.copies,
        test_copies=together * observed.mean_shots,
        delta=delta,
        scope=found.scope,
        baseline=found.baseline,
        assumptions=found.assumptions,
        withheld=found.withheld,
    )


def _on_records(
    predictor: Predictor,
    procedure: StoppingRule,
    records: Records,
    delta: float,
    rng: np.random.Generator,
) -> Evaluation:
    records.check_labelled()
    rows, together = _rows_of(predictor, records.labels), predictor.setting.copies
    _check_enough_shots(predictor, procedure, records)
    loss, seen_before = predictor.loss[rows], shares_names(records, predictor.seen)
    all_states = np.ones(len(records.states), bool)
    found = score(predictor, procedure, records, all_states, loss, delta, rng)
    said = found.said
    new_states = None if seen_before else said.new_states
    interval, assumptions, withheld = found.interval, [*said.assumptions], said.withheld
    repeated = repeated_state(records, predictor.seen, predictor.setting)
    if repeated is None:
        assumptions.append(_HELD_OUT)
    else:
        reason = (
            f"the predictor learned from these very shots of the state {records.states[repeated]!r}"
            ", so the risk flatters it and has no interval; score it on shots that were held out"
        )
        interval, new_states, withheld = (0.0, 1.0), None, (reason, *withheld)
    if procedure.most_shots > 1 and not records.named:
        assumptions.append(_ONE_STATE)
    if new_states is not None:
        assumptions += [NEW_STATES, "the predictor learned from none of these states"]
    return Evaluation(
        risk=found.risk,
        risk_interval=interval,
        confusion=_square(predictor, rows, found.observed.confusion(loss.shape)),
        labels=predictor.labels,
        copies=together * records.copies,
        test_copies=together * found.mean_shots,
        delta=delta,
        scope=said.scope,
        baseline=float((records.priors @ loss).min()),
        assumptions=tuple(assumptions),
        withheld=withheld,
        new_state_risk=new_states.risk if new_states else None,
        new_state_interval=new_states.interval if new_states else None,
    )


def _check_enough_shots(predictor: Predictor, procedure: StoppingRule, records: Records) -> None:
    """Every label needs a state that has the shots for one prediction."""
    counts = own_counts(predictor, records)
    shots = shots_by_state(records, counts.states, counts.counts)
    for label in np.flatnonzero(records.priors):
        states = np.flatnonzero(records.state_labels == label)
        most = int(shots[states].max())
        if not most:
            raise refuse_other_bases(predictor, records, int(states[0]))
        if predictor.stopping is None and most < procedure.most_shots:
            raise ValueError(
                f"copies must be at most {most * predictor.setting.copies:,}, as no state of "
                f"{records.labels[label]!r} has more in the predictor's basis"
            )
