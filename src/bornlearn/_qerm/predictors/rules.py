"""Decision rules: from a setting's outcome to the index of a label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from bornlearn._arrays import Floats, Integers, Words
from bornlearn._physics.pauli.strings import pack_bits, unpack_bits
from bornlearn._qerm.predictors.outcome_model import OutcomeModel
from bornlearn._qerm.settings import Setting
from bornlearn._text import list_labels, printable


class Rule(Protocol):
    """What every kind of rule offers. `predictors.saving` lists the kinds."""

    kind: ClassVar[str]

    def decide(self, outcomes: Words) -> Integers:
        """The label for each outcome, from that one copy."""

    def log_likelihoods(self, outcomes: Words) -> Floats | None:
        """ln P(outcome | label) plus any term of the outcome alone, shape (rows, labels).

        None if the rule has no model, so that only its decisions count as evidence.
        """
        return None

    def explain(self, setting: Setting, labels: Sequence[Any]) -> str:
        """How an outcome becomes a label, in words."""

    def to_json(self) -> dict[str, Any]:
        """Plain data, without the kind."""

    @classmethod
    def from_json(cls, data: Mapping[str, Any], setting: Setting, n_labels: int) -> Self:
        """The inverse of `to_json`. Data that does not fit the arguments raises ValueError."""


@dataclass(frozen=True, eq=False)
class ParityRule(Rule):
    """The parity of the bits under ``mask`` (one row of words), flipped or not."""

    kind: ClassVar[str] = "parity"
    mask: Words
    flip: bool

    @property
    def _bits(self) -> list[int]:
        return list(np.flatnonzero(unpack_bits(self.mask[None], 64 * len(self.mask))).tolist())

    def decide(self, outcomes: Words) -> Integers:
        return (np.bitwise_count(outcomes & self.mask).sum(axis=1, dtype=np.int64) & 1) ^ self.flip

    def to_json(self) -> dict[str, Any]:
        return {"bits": self._bits, "flip": self.flip}

    def explain(self, setting: Setting, labels: Sequence[Any]) -> str:
        even, odd = (printable(labels[place ^ self.flip]) for place in (0, 1))
        if not self._bits:
            return f"The prediction is always {even}."
        return (
            f"Predict {even} if an even number of the bits {list_labels(self._bits)} are 1, "
            f"and {odd} if an odd number are."
        )

    @classmethod
    def from_json(cls, data: Mapping[str, Any], setting: Setting, n_labels: int) -> Self:
        if not all(bit in range(setting.n_bits) for bit in data["bits"]):
            raise ValueError(f"its rule reads bits outside 0 to {setting.n_bits - 1}")
        read = np.isin(np.arange(setting.n_bits), data["bits"])
        return cls(pack_bits(read[None])[0], bool(data["flip"]))


@dataclass(frozen=True, eq=False)
class TableRule(Rule):
    """One entry for each outcome."""

    kind: ClassVar[str] = "table"
    table: Integers

    def decide(self, outcomes: Words) -> Integers:
        return self.table[outcomes[:, 0]].astype(np.int64)

    def to_json(self) -> dict[str, Any]:
        return {"table": self.table.tolist()}

    def explain(self, setting: Setting, labels: Sequence[Any]) -> str:
        lines = []
        for place, label in enumerate(labels):
            outcomes = np.flatnonzero(self.table == place).tolist()
            texts = [format(outcome, f"0{setting.n_bits}b") for outcome in outcomes]
            lines.append(f"Predict {printable(label)} on {list_labels(texts) or 'no outcome'}.")
        return "\n".join(lines)

    @classmethod
    def from_json(cls, data: Mapping[str, Any], setting: Setting, n_labels: int) -> Self:
        table = np.array(data["table"], np.int64)
        if table.shape != (2**setting.n_bits,) or table.min() < 0 or table.max() >= n_labels:
            raise ValueError("its rule does not give a label for each outcome")
        return cls(table)


def bits_read_by(tables: np.ndarray) -> Integers:
    """For each row of entries by outcome, the mask of the bits that it depends on."""
    masks = np.zeros(len(tables), np.int64)
    for bit in range(tables.shape[1].bit_length() - 1):
        halves = tables.reshape(len(tables), -1, 2, 1 << bit)
        masks |= (halves[:, :, 0] != halves[:, :, 1]).any(axis=(1, 2)) << bit
    return masks


@dataclass(frozen=True, eq=False)
class CheapestRule:
    """The label of least expected loss under counts, for outcomes too many to tabulate."""

    kind: ClassVar[str] = "cheapest"
    model: OutcomeModel
    loss: Floats
    smooth: bool

    def decide(self, outcomes: Words) -> Integers:
        if self.smooth:
            return self.model.cheapest(self.model.log_likelihoods(outcomes), self.loss)
        return (self.model.seen(outcomes) @ self.loss).argmin(axis=1)

    def to_json(self) -> dict[str, Any]:
        model, loss = self.model.to_json(), self.loss.tolist()
        return {"model": model, "loss": loss, "smooth": self.smooth}

    def explain(self, setting: Setting, labels: Sequence[Any]) -> str:
        rare = ", and a chain along the bits for rare ones" if self.smooth else ""
        return (
            "Predict the label of least expected loss, by the counts of the "
            f"{len(self.model.outcomes):,} outcomes seen in training{rare}."
        )

    def log_likelihoods(self, outcomes: Words) -> Floats:
        return self.model.log_likelihoods(outcomes)

    @classmethod
    def from_json(cls, data: Mapping[str, Any], setting: Setting, n_labels: int) -> Self:
        loss = np.array(data["loss"], np.float64).reshape(n_labels, n_labels)
        model = OutcomeModel.from_json(data["model"], setting.n_bits, n_labels)
        return cls(model, loss, bool(data["smooth"]))
