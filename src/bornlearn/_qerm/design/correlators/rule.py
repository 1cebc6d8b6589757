"""The rule that `design` learns: a regression on correlators, then counts of frequent outcomes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from bornlearn._arrays import Floats, Integers, Words
from bornlearn._qerm.design.correlators.formula import formula
from bornlearn._qerm.design.correlators.regression import log_softmax
from bornlearn._qerm.design.correlators.sums import Correlator, channels_of
from bornlearn._qerm.predictors.outcome_model import OutcomeModel
from bornlearn._qerm.settings import Setting

_ENTRIES_AT_ONCE = 2**22


@dataclass(frozen=True, eq=False)
class CorrelatorRule:
    """The label of least expected loss, under a model of its chance given the outcome.

    Attributes
    ----------
    correlators : tuple
        Most telling first.
    weights : array of shape (labels, 1 + correlators)
        Each label's score, from a constant and the correlators. Their softmax is the label's
        chance if labels come in ``shares``, as they did in training.
    table, strength
        Counts of the outcomes seen, if they help. The regression then weighs as ``strength``
        shots of each outcome.
    """

    kind: ClassVar[str] = "correlators"
    n_bits: int
    mixed: bool
    correlators: tuple[Correlator, ...]
    weights: Floats
    shares: Floats
    priors: Floats
    loss: Floats
    table: OutcomeModel | None = None
    strength: float = 0.0

    @property
    def is_constant(self) -> bool:
        """Whether it ignores the outcome."""
        return not self.correlators and self.table is None

    def log_likelihoods(self, outcomes: Words) -> Floats:
        """ln P(outcome | label) up to a constant for each outcome, shape (rows, labels)."""
        step = max(1, _ENTRIES_AT_ONCE // self.n_bits)
        scores = np.empty((len(self.weights), len(outcomes)))
        for start in range(0, len(outcomes), step):
            channels = channels_of(outcomes[start : start + step], self.n_bits, self.mixed)
            part = np.repeat(self.weights[:, :1], channels.shape[1], axis=1)
            for weights, correlator in zip(self.weights.T[1:], self.correlators, strict=True):
                part += weights[:, None] * correlator.values(channels)
            scores[:, start : start + step] = part
        log_chances = log_softmax(scores).T
        if self.table is not None:
            with np.errstate(divide="ignore"):
                seen = np.log(self.table.seen(outcomes) / self.strength)
            log_chances = np.logaddexp(log_chances, seen)
        return np.asarray(log_chances - np.log(self.shares))

    def decide(self, outcomes: Words) -> Integers:
        return self.cheapest(self.log_likelihoods(outcomes))

    def cheapest(self, scores: Floats) -> Integers:
        """For each row of log-likelihoods, the label of least expected loss."""
        chances = np.exp(scores - scores.max(axis=1, keepdims=True)) * self.priors
        return (chances @ self.loss).argmin(axis=1)

    def explain(self, setting: Setting, labels: Sequence[Any]) -> str:
        """The labels' chances as a formula in the correlators."""
        weights = self.weights.copy()
        weights[:, 0] += np.log(self.priors.clip(1e-12) / self.shares)
        text = formula(self.correlators, weights, setting, labels)
        if self.table is not None:
            text += f"\n  The counts of {len(self.table.outcomes):,} outcomes seen correct this."
        elif self.is_constant:
            text += "\n  No correlator told the labels apart, so the prediction is a constant."
        return text

    def to_json(self) -> dict[str, Any]:
        return {
            "correlators": [correlator.to_json() for correlator in self.correlators],
            "weights": self.weights.tolist(),
            "shares": self.shares.tolist(),
            "priors": self.priors.tolist(),
            "loss": self.loss.tolist(),
            "table": None if self.table is None else self.table.to_json(),
            "strength": self.strength,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any], setting: Setting, n_labels: int) -> Self:
        n_bits, mixed = setting.n_bits, setting.random_bases
        correlators = tuple(Correlator.from_json(each, n_bits) for each in data["correlators"])
        weights = np.array(data["weights"], np.float64).reshape(n_labels, 1 + len(correlators))
        shares, priors = np.array([data["shares"], data["priors"]], np.float64).reshape(2, n_labels)
        loss = np.array(data["loss"], np.float64).reshape(n_labels, n_labels)
        table, strength = None, float(data["strength"])
        if data["table"] is not None:
            table = OutcomeModel.from_json(data["table"], n_bits, n_labels)
        finite = all(np.isfinite(part).all() for part in (weights, shares, priors, loss, strength))
        if not finite or shares.min() <= 0 or (table is not None and strength <= 0):
            raise ValueError("its rule has weights that are not usable numbers")
        return cls(n_bits, mixed, correlators, weights, shares, priors, loss, table, strength)
