"""Weighing state models against correlators, on shots that neither has seen."""

from dataclasses import replace

import numpy as np
from scipy.special import log_softmax

from bornlearn._arrays import Floats
from bornlearn._physics.tomography.models import StateModels
from bornlearn._qerm.counts import Counts
from bornlearn._qerm.design.circuits.rule import StateRule
from bornlearn._qerm.design.correlators.rule import CorrelatorRule
from bornlearn._qerm.design.fitting import Fit, LeftOut, estimates

_MOST_TRUST = 1.5
# In nats: how firmly few shots hold the weights at a half each.
_FIRMNESS = 2.0
# And what the models must gain, since correlators alone are a formula that people can read.
_PRICE, _PRICE_A_SHOT = 1.0, 0.002
_LEAST_CHANCE = 1e-9


def blend(fit: Fit, fresh: Counts, models: StateModels) -> Fit:
    """A fit of correlators, joined by models that have not seen the ``fresh`` part of its counts.

    It is returned as it is if the models add nothing.
    """
    correlators = fit.rule
    if fit.left_out is None or not isinstance(correlators, CorrelatorRule):
        return fit
    shots = _among(fit.left_out, fresh)
    size = int(shots.times.sum())
    if not size:
        return fit
    rule = StateRule(models, fit.setting, correlators, np.array([1.0, 0.0]))
    log_shares = np.log(correlators.shares)[:, None]
    theirs = np.log(shots.chances.clip(_LEAST_CHANCE)) - log_shares
    opinions = np.array([rule.of_models(shots.outcomes).T, theirs])
    truth = shots.labels, np.arange(len(shots.labels))

    def log_chances(trust: Floats) -> Floats:
        return np.asarray(log_softmax(np.tensordot(trust, opinions, 1) + log_shares, axis=0))

    def surprise(trust: Floats) -> float:
        return float(-log_chances(trust)[truth] @ shots.times)

    def objective(trust: Floats) -> float:
        return (surprise(trust) + _FIRMNESS * ((trust - 0.5) ** 2).sum()) / size

    # Importing this takes a tenth of a second, which a run without learned gates need not wait.
    from scipy.optimize import minimize

    trust = minimize(objective, np.full(2, 0.5), bounds=[(0, _MOST_TRUST)] * 2).x.round(3)
    if surprise(trust) + _PRICE + _PRICE_A_SHOT * size > surprise(np.array([0.0, 1.0])):
        return fit
    blended = shots._replace(chances=np.exp(log_chances(trust)))
    # The fresh shots show what the blend gains, and all the shots where the correlators stand.
    tilt, loss = correlators.priors / correlators.shares, correlators.loss
    gains = np.subtract(estimates(shots, tilt, loss), estimates(blended, tilt, loss))
    risk, score = (np.array([fit.risk, fit.score]) - gains).clip(0).tolist()
    return Fit(fit.setting, replace(rule, trust=trust), fit.shots, risk, score)


def promoted(rule: StateRule, models: StateModels) -> StateRule:
    """A blend whose models have since seen more shots, and so take some of the other's weight."""
    own, other = rule.trust
    moved = own * other / (2 * (own + other))
    return replace(rule, trust=np.round([own + moved, other - moved], 3)).with_models(models)


def _among(rows: LeftOut, counts: Counts) -> LeftOut:
    """Only those shots of ``rows`` that are in ``counts``."""
    labels = np.concatenate([rows.labels, counts.labels]).astype(np.uint64)
    keys = np.column_stack([labels, np.concatenate([rows.outcomes, counts.outcomes])])
    places = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    own, given = np.split(places, [len(rows.labels)])
    times = np.minimum(rows.times, np.bincount(given, counts.counts, len(keys))[own])
    kept = times > 0
    return LeftOut(rows.labels[kept], rows.outcomes[kept], times[kept], rows.chances[:, kept])
