"""From one setting's counts to a rule, with an estimate of how well it will do."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bornlearn._arrays import Floats, Integers, Words
from bornlearn._qerm.counts import Counts
from bornlearn._qerm.design.correlators.formula import measurement_in_words
from bornlearn._qerm.design.correlators.growing import Model, grow_model
from bornlearn._qerm.design.correlators.regression import contrasts
from bornlearn._qerm.design.correlators.rule import CorrelatorRule
from bornlearn._qerm.design.correlators.sums import Channels, Correlator, channels_of
from bornlearn._qerm.predictors.outcome_model import OutcomeModel
from bornlearn._qerm.predictors.predictor import Predictor
from bornlearn._qerm.predictors.rules import Rule
from bornlearn._qerm.records.meter import SILENT, Meter
from bornlearn._qerm.settings import Setting

# Distinct outcomes times channels. Past this the regression takes a sample, to bound its memory.
_MOST_ENTRIES = 2**24
_MOST_ROWS = 2**16
_STRENGTHS = np.geomspace(1, 4096, 7)
# In nats: what the counts must gain to be worth storing.
_TABLE_PRICE = 4.0


class LeftOut(NamedTuple):
    """Rows of (label, outcome, count), and the labels' chances there under a fit to other shots."""

    labels: Integers
    outcomes: Words
    times: Floats
    chances: Floats


class Fit(NamedTuple):
    """A setting and its rule. The estimates leave each shot out in turn; they only steer a run.

    Attributes
    ----------
    risk : float
    score : float
        The risk, steadied by how sure the rule was. Settings are compared by it.
    excess : float
        About how much risk endless further shots of this setting would remove.
    useful_shots : float
        Of more shots than about so many, a fit would take only a sample.
    """

    setting: Setting
    rule: Rule
    shots: int
    risk: float
    score: float
    excess: float = 0.0
    left_out: LeftOut | None = None
    useful_shots: float = np.inf

    @property
    def is_constant(self) -> bool:
        """Whether the rule ignores the outcome."""
        return isinstance(self.rule, CorrelatorRule) and self.rule.is_constant

    def predictor(self, labels: Sequence[Any], loss: Floats) -> Predictor:
        """The public form, with no test counted yet."""
        basis = measurement_in_words(self.setting)
        name = "a constant" if self.is_constant else f"a rule in {basis}"
        untested = np.zeros(loss.shape, np.int64)
        return Predictor(name, tuple(labels), self.setting, self.rule, loss, untested)


def fit_rule(
    counts: Counts,
    setting: Setting,
    loss: Floats,
    priors: Floats | None = None,
    meter: Meter = SILENT,
) -> Fit:
    """Learn a rule. ``priors`` are the labels' chances in use; by default, their shares here."""
    n_labels, n_bits, mixed = len(loss), setting.n_bits, setting.random_bases
    seen = OutcomeModel(_sample(counts, n_bits), n_bits, n_labels)
    table = np.ascontiguousarray(seen.table.T, np.float64)
    totals = table.sum(axis=1)
    shares = (totals + 0.5) / (totals + 0.5).sum()
    priors = shares if priors is None else priors
    if not totals.any():
        rule = CorrelatorRule(n_bits, mixed, (), np.log(shares)[:, None], shares, priors, loss)
        return Fit(setting, rule, 0, 1.0, 1.0, 1.0)

    channels = channels_of(seen.outcomes, n_bits, mixed)
    model = grow_model(channels, setting.n_qubits if mixed else n_bits, table, meter)
    posterior = model.posterior
    correlators, weights = _plain_weights(model, channels)
    labels, rows, log_chances = posterior.left_out()
    chances, strength = np.exp(log_chances), 0.0
    # Counts of a shadow's outcomes would memorise which label happened to get which basis.
    if not mixed:
        chances, strength = _with_counts(table, labels, rows, chances)
    rule = CorrelatorRule(n_bits, mixed, correlators, weights, shares, priors, loss)
    if strength:
        rule = replace(rule, table=seen, strength=strength)
    left_out = LeftOut(labels, seen.outcomes[rows], table[labels, rows], chances)
    risk, score = estimates(left_out, priors / shares, loss)
    # Leaving a shot out does not undo its part in choosing the correlators.
    score += np.ptp(loss) * model.prices.sum() / (2 * totals.sum())
    freedom = (n_labels - 1) * posterior.freedom.sum()
    # Each free weight costs about a quarter of a shot's loss, and one more may be undiscovered.
    excess = np.ptp(loss) * (freedom + 1) / (4 * totals.sum())
    useful = _most_rows(n_bits) * counts.shots / len(counts.counts)
    return Fit(setting, rule, counts.shots, risk, score, float(excess), left_out, useful)


def _plain_weights(model: Model, channels: Channels) -> tuple[tuple[Correlator, ...], Floats]:
    """Each correlator once, most telling first, and each label's constant and weights."""
    posterior = model.posterior
    columns, shots = posterior.columns[1:], posterior.table.sum(axis=0)
    constants, *weights = posterior.weights.T @ contrasts(len(posterior.table))
    merged: dict[str, tuple[Correlator, Floats, float]] = {}
    for correlator, column, weight in zip(model.correlators, columns, weights, strict=True):
        # The regression's columns are centred, and any one outcome shows by how much.
        constants = constants + weight * (column[0] - correlator.values(channels[:, :1])[0])
        key = str(correlator.to_json())
        total = weight + merged[key][1] if key in merged else weight
        merged[key] = correlator, total, (total @ total) * (column**2 @ shots)
    ordered = sorted(merged.values(), key=lambda entry: -entry[2])
    stacked = np.column_stack([constants, *(weight for _, weight, _ in ordered)])
    return tuple(correlator for correlator, _, _ in ordered), stacked


def _most_rows(n_bits: int) -> float:
    most = min(_MOST_ROWS, _MOST_ENTRIES // n_bits)
    return most if 2**n_bits > most else np.inf


def _sample(counts: Counts, n_bits: int) -> Counts:
    """The counts, or a fair sample of their shots if their outcomes are too many to hold."""
    most = _most_rows(n_bits)
    if len(counts.counts) <= most:
        return counts
    kept = np.random.default_rng(0).binomial(counts.counts, most / len(counts.counts))
    if np.count_nonzero(kept) > 2 * most:
        kept = np.random.default_rng(0).binomial(counts.counts, most / counts.shots)
    return Counts(counts.labels[kept > 0], counts.outcomes[kept > 0], kept[kept > 0])


def _with_counts(
    table: Floats, labels: Integers, rows: Integers, chances: Floats
) -> tuple[Floats, float]:
    """Left-out chances with the outcome's other shots mixed in, and the mixture's strength.

    The strength is 0 where the counts add nothing.
    """
    others = table[:, rows] - np.eye(len(table))[:, labels]
    places, times = np.arange(len(rows)), table[labels, rows]
    own, strengths = chances[labels, places].clip(1e-12), _STRENGTHS[:, None]
    mixed = (others[labels, places] + strengths * own) / (others.sum(axis=0) + strengths)
    gains = np.log(mixed / own) @ times
    if gains.max() < _TABLE_PRICE:
        return chances, 0.0
    strength = float(_STRENGTHS[gains.argmax()])
    return (others + strength * chances) / (others.sum(axis=0) + strength), strength


def estimates(shots: LeftOut, tilt: Floats, loss: Floats) -> tuple[float, float]:
    """The risk and the score, where each label is ``tilt`` times as common as in the shots."""
    labels, times = shots.labels, shots.times * tilt[shots.labels]
    odds = shots.chances * tilt[:, None]
    chances = odds / odds.sum(axis=0)
    expected = loss.T @ chances
    risk = np.average(loss[labels, expected.argmin(axis=0)], weights=times)
    # Leaving a shot out tips a near tie against its label, so a constant would look far worse.
    risk = min(risk, np.average(loss[labels], axis=0, weights=times).min())
    # The loss that the rule expects varies less than what it met. Surprise breaks ties where
    # few shots have not yet lifted any rule above a constant.
    foreseen = np.average(expected.min(axis=0), weights=times)
    surprise = np.average(
        -np.log(chances[labels, np.arange(len(labels))].clip(1e-3)), weights=times
    )
    return float(risk), float((risk + foreseen + np.ptp(loss) * surprise / 2) / 3)
