"""``design`` on shots that were taken earlier: fit on most of them, and judge on the rest."""

import numpy as np
from scipy.special import chdtrc

from bornlearn._arrays import Floats
from bornlearn._qerm.candidates.base import EveryMeasurement
from bornlearn._qerm.design.fitting import Fit, fit_rule
from bornlearn._qerm.design.menu import best_of
from bornlearn._qerm.design.strategy import listed_rivals
from bornlearn._qerm.loop.audit import LOCAL_NOISE
from bornlearn._qerm.records.choosing import least_risk_bound
from bornlearn._qerm.records.holdout import Holdout
from bornlearn._qerm.records.matching import counts_in
from bornlearn._qerm.records.meter import Meter
from bornlearn._qerm.records.records import Records
from bornlearn._qerm.records.statements import conclude_records
from bornlearn._qerm.selection import Selection
from bornlearn._qerm.settings import ShadowSetting, product_settings
from bornlearn._qerm.strategies.base import Problem

# A shadow has more bases than this; and a basis with fewer shots for each label is thin.
_FEW_BASES, _THIN = 9, 20
_PLENTIFUL = 300
# The chance that bases which were drawn alike for all labels are refused.
_FALSE_ALARM = 1e-6


def design_from_records(
    problem: Problem, records: Records, rng: np.random.Generator, meter: Meter
) -> Selection:
    """The rule for the best recorded basis, or for a shadow's bases as they come."""
    has_rivals = not isinstance(problem.candidates, EveryMeasurement)
    if has_rivals:
        listed_rivals(problem)
    shadows = is_shadow(records)
    holdout = Holdout(records, rng, shadows=shadows)
    fitting = meter.part(0, 0.5 if has_rivals else 1)
    fit = fit_records(holdout.training, problem.loss, fitting, shadows=shadows)[0]
    verdict = holdout.verdict(fit.predictor(problem.labels, problem.loss), problem.delta)
    if has_rivals:
        # The interval's upper tail took the other half of delta.
        least, uncovered = least_risk_bound(problem, records, problem.delta / 2, meter.part(0.5, 1))
        verdict = verdict._replace(
            against="rivals",
            epsilon=max(verdict.epsilon - least, 0.0),
            uncovered=tuple(uncovered.tolist()),
            assumptions=(*verdict.assumptions, LOCAL_NOISE),
        )
    return conclude_records(problem, records, "design", verdict)


def is_shadow(records: Records) -> bool:
    """Whether the bases were drawn at random, to judge by their numbers of shots alone."""
    shots = np.bincount(records.row_bases, records.rows.counts)
    if len(shots) <= _FEW_BASES:
        return False
    thin = shots < _THIN * len(records.labels)
    # A planned set of bases has equal shots, where chance scatters them as Poisson's law does.
    scattered = len(shots) == 3**records.n_qubits and 0.4 < shots.var() / shots.mean() < 2
    # Half of a planned set's shots scatter too. With this many, one basis can be judged anyway.
    scattered &= shots.mean() < _PLENTIFUL * len(records.labels)
    return bool(scattered or shots[thin].sum() > shots[~thin].sum() or _own_bases(records))


def _own_bases(records: Records) -> bool:
    """Whether most of every label's shots are in bases that no other label has."""
    shots = np.zeros((len(records.labels), len(records.bases.x)), np.int64)
    np.add.at(shots, (records.rows.labels, records.row_bases), records.rows.counts)
    alone = np.count_nonzero(shots, axis=0) == 1
    return bool((2 * shots[:, alone].sum(axis=1) > shots.sum(axis=1)).all())


def fit_records(training: Records, loss: Floats, meter: Meter, *, shadows: bool) -> list[Fit]:
    """One rule for all bases; or a rule for each, the most promising first."""
    if shadows:
        _check_drawn_alike(training)
        setting = ShadowSetting(training.n_qubits)
        return [fit_rule(counts_in(training, setting), setting, loss, training.priors, meter)]
    order = np.argsort(training.row_bases, kind="stable")
    by_basis = np.split(order, np.bincount(training.row_bases).cumsum())[:-1]
    present = np.bincount(training.row_states, minlength=len(training.states)) > 0
    weights = training.weight_of_a_state[training.state_labels] * present
    fits = []
    bases = product_settings(training.bases.codes())
    for (basis, part), rows in zip(meter.steps(bases), by_basis, strict=True):
        counts = training.rows.take(rows)
        if np.bincount(counts.labels, minlength=len(loss))[training.priors > 0].all():
            fit = fit_rule(counts, basis, loss, training.priors, part)
            # The interval will allow the worst for a state that this basis never measured.
            missed = weights.sum() - weights[np.unique(training.row_states[rows])].sum()
            fits.append(fit._replace(score=fit.score + missed * np.ptp(loss)))
    if not fits:
        raise ValueError(
            "no recorded basis has two or more shots of every label, so the records cannot tell "
            "the states from the bases; measure all labels in one basis, or in random ones"
        )
    return best_of(fits, max(np.ptp(loss), 1e-9))


def _check_drawn_alike(records: Records) -> None:
    """Refuse shadows whose bases give the label away: a rule would learn that, not the states."""
    n_labels, codes = len(records.labels), records.bases.codes()
    used = np.zeros((n_labels, len(codes)), np.float32)
    used[records.rows.labels, records.row_bases] = 1
    table = np.array([used @ (codes == code) for code in (1, 2, 3)], np.float64)
    expected = table.sum(axis=1, keepdims=True) * (used.sum(axis=1) / used.sum())[:, None]
    statistics = ((table - expected) ** 2 / expected.clip(1)).sum(axis=(0, 1))
    freedom, n = 2 * (n_labels - 1), records.n_qubits
    least = min(chdtrc(freedom * n, statistics.sum()), n * chdtrc(freedom, statistics.max()))
    if least < _FALSE_ALARM:
        raise ValueError(
            f"the labels were measured in different mixes of bases, as on qubit "
            f"{statistics.argmax()}, so a rule would learn the bases and not the states; "
            "draw every label's bases in the same way"
        )
