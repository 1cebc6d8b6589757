"""Learning a rule on two copies of one state."""

import numpy as np
from scipy.special import log_softmax

from bornlearn._arrays import Floats
from bornlearn._qerm.counts import Counts
from bornlearn._qerm.design.copies.singlets import SingletRule, singlets_of
from bornlearn._qerm.design.correlators.rule import CorrelatorRule
from bornlearn._qerm.design.fitting import Fit, fit_rule
from bornlearn._qerm.settings import BellSetting, ProductSetting

# In standard errors: the lead that the whole outcome needs over the singlets, which generalise.
_HANDICAP = 2.0


def fit_pairs(
    counts: Counts, n_qubits: int, loss: Floats, priors: Floats, *, is_sample: bool
) -> Fit:
    """A rule on the singlets; or on the whole outcome, if that does better on other data.

    The whole outcome also shows the squared means of Pauli strings. Where the states are a sample,
    those may just tell its states apart, so the other data are then other states.
    """
    counts, rng = counts.take(counts.counts > 0), np.random.default_rng(0)
    assert counts.states is not None
    if is_sample:
        states, places = np.unique(counts.states, return_inverse=True)
        labels = np.zeros(len(states), np.int64)
        labels[places] = counts.labels
        turns = np.argsort(np.lexsort((rng.random(len(states)), labels)))
        first = counts.counts * (turns[places] % 2)
    else:
        first = rng.binomial(counts.counts, 0.5)
    gains, times = [], []
    for seen in first, counts.counts - first:
        half = counts._replace(counts=seen).take(seen > 0)
        other = counts._replace(counts=counts.counts - seen).take(seen < counts.counts)
        fits = (_fit(half, n_qubits, loss, priors, whole=whole) for whole in (True, False))
        on_whole, on_singlets = (_log_chances(fit, other, priors) for fit in fits)
        gains.append(on_whole - on_singlets)
        times.append(other.counts)
    gain, weights = np.concatenate(gains), np.concatenate(times)
    whole = bool(weights @ gain > _HANDICAP * np.sqrt(weights @ gain**2))
    return _fit(counts, n_qubits, loss, priors, whole=whole)


def _fit(counts: Counts, n_qubits: int, loss: Floats, priors: Floats, *, whole: bool) -> Fit:
    setting = BellSetting(n_qubits)
    if whole:
        return fit_rule(counts, setting, loss, priors)
    singlets = counts._replace(outcomes=singlets_of(counts.outcomes, n_qubits))
    fit = fit_rule(singlets, ProductSetting("Z" * n_qubits), loss, priors)
    assert isinstance(fit.rule, CorrelatorRule)
    return fit._replace(setting=setting, rule=SingletRule(fit.rule))


def _log_chances(fit: Fit, counts: Counts, priors: Floats) -> Floats:
    """Of each row's own label."""
    scores = fit.rule.log_likelihoods(counts.outcomes)
    assert scores is not None
    log_chances = log_softmax(scores + np.log(priors.clip(1e-12)), axis=1)
    return np.asarray(log_chances[np.arange(len(scores)), counts.labels])
