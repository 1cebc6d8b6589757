"""The rule in a learned circuit: the state models' likelihoods, blended with the correlators'."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from bornlearn._arrays import Floats, Floats32, Integers, Words
from bornlearn._physics.dense.statevector import check_dense
from bornlearn._physics.pauli.strings import unpack_bits
from bornlearn._physics.tomography.models import StateModels
from bornlearn._qerm.design.circuits.settings import as_brickwork
from bornlearn._qerm.design.correlators.rule import CorrelatorRule
from bornlearn._qerm.settings import Setting, setting_from_json

# Sites are stored as whole multiples of one over this, which is far finer than shots can tell.
_GRID = 10_000
_MOST_TABLED_QUBITS = 22
# A table of all outcomes costs about as much as evaluating one in this many.
_TABLE_ADVANTAGE = 32


def _on_grid(models: StateModels) -> Integers:
    return np.rint(models.sites[..., None].view(np.float32) * _GRID).astype(np.int64)


def _off_grid(sites: Integers, weights: Floats32) -> StateModels:
    return StateModels((sites / _GRID).astype(np.float32).view(np.complex64)[..., 0], weights)


@dataclass(frozen=True, eq=False)
class StateRule:
    """The label of least expected loss, under a weighted sum of two log-likelihoods.

    Attributes
    ----------
    setting : Setting
        The circuit that the models are put through.
    correlators : CorrelatorRule
        Fitted to the same setting. Its priors and loss are this rule's too.
    trust : array of shape (2,)
        The weights of the models and of the correlators.
    """

    kind: ClassVar[str] = "states"
    models: StateModels
    setting: Setting
    correlators: CorrelatorRule
    trust: Floats

    def with_models(self, models: StateModels) -> "StateRule":
        """The rule with other models, rounded now so that saving it changes no decision."""
        return replace(self, models=_off_grid(_on_grid(models), models.weights))

    @property
    def priors(self) -> Floats:
        """The labels' chances that `decide` assumes."""
        return self.correlators.priors

    @cached_property
    def _table(self) -> Floats32:
        return self.models.log_table(as_brickwork(self.setting))

    def of_models(self, outcomes: Words) -> Floats:
        """The models' own ln P(outcome | label), shape (rows, labels)."""
        n_qubits, circuit = self.models.n_qubits, as_brickwork(self.setting)
        many = n_qubits <= _MOST_TABLED_QUBITS and _TABLE_ADVANTAGE * len(outcomes) >> n_qubits
        if many or not circuit.is_shallow:
            return self._table[outcomes[:, 0]].astype(np.float64)
        return self.models.log_likelihoods(circuit, unpack_bits(outcomes, n_qubits))

    def log_likelihoods(self, outcomes: Words) -> Floats:
        """ln P(outcome | label) up to a constant for each outcome, shape (rows, labels)."""
        scores = self.trust[0] * self.of_models(outcomes)
        if self.trust[1]:
            scores += self.trust[1] * self.correlators.log_likelihoods(outcomes)
        return np.asarray(scores)

    def decide(self, outcomes: Words) -> Integers:
        return self.correlators.cheapest(self.log_likelihoods(outcomes))

    def explain(self, setting: Setting, labels: Sequence[Any]) -> str:
        """The correlators' formula, and how much the models add to it."""
        return (
            f"{self.correlators.explain(setting, labels)}\n"
            f"  The rule weighs that by {self.trust[1]:.2f}, and adds {self.trust[0]:.2f} times "
            "the log-likelihood under a model of each label's state."
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "setting": self.setting.to_json(),
            "bond": self.models.sites.shape[-1],
            "sites": _on_grid(self.models).ravel().tolist(),
            "weights": self.models.weights.tolist(),
            "correlators": self.correlators.to_json(),
            "trust": self.trust.tolist(),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any], setting: Setting, n_labels: int) -> Self:
        own, bond = setting_from_json(data["setting"]), data["bond"]
        if own.n_bits != setting.n_bits:
            raise ValueError(f"its rule is for {own.n_bits} bits, not {setting.n_bits}")
        weights = np.array(data["weights"], np.float32).reshape(n_labels, -1)
        shape = (own.n_qubits, n_labels, weights.shape[1] - 1, 2 * bond, bond, 2)
        sites = np.array(data["sites"], np.int64).reshape(shape)
        trust = np.array(data["trust"], np.float64).reshape(2)
        proper = sites.size and np.abs(sites).max() <= 2 * _GRID and weights.min() > 0
        if not (proper and np.isfinite(weights).all() and np.isfinite(trust).all()):
            raise ValueError("its rule has state models that are not usable numbers")
        if not as_brickwork(own).is_shallow:
            check_dense("a rule's state models", own.n_qubits, weights.size)
        correlators = CorrelatorRule.from_json(data["correlators"], setting, n_labels)
        return cls(_off_grid(sites, weights), own, correlators, trust)
