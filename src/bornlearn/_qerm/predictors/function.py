"""A user's own function as a decision rule."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn

import numpy as np

from bornlearn._arrays import Integers, Words
from bornlearn._physics.pauli.strings import unpack_bits
from bornlearn._qerm.labels import plain_values
from bornlearn._qerm.predictors.rules import Rule
from bornlearn._qerm.settings import Setting
from bornlearn._text import list_labels

_ENTRIES_AT_ONCE = 2**22
_NOT_SAVED = "a predictor made from a function cannot be saved; keep the function instead"


@dataclass(frozen=True, eq=False)
class FunctionRule(Rule):
    """``function`` takes bits of shape (shots, ``n_bits``), and gives each shot a label."""

    kind: ClassVar[str] = "function"
    function: Callable[[Any], Any]
    n_bits: int
    labels: tuple[Any, ...]

    def decide(self, outcomes: Words) -> Integers:
        step = max(1, _ENTRIES_AT_ONCE // self.n_bits)
        decided = np.empty(len(outcomes), np.int64)
        for start in range(0, len(outcomes), step):
            # Wide signed integers, so that 1 - 2 * bits and sums mean what the user expects.
            bits = unpack_bits(outcomes[start : start + step], self.n_bits).astype(np.int64)
            decided[start : start + step] = self._positions(self.function(bits), len(bits))
        return decided

    def _positions(self, answers: Any, shots: int) -> list[int]:
        wanted = "function must take an array of shape (shots, qubits) and give a label a shot"
        if isinstance(answers, str) or np.ndim(answers) == 0:
            raise ValueError(f"{wanted}, got {answers!r:.60} for {shots:,} shots")
        values = plain_values(answers, "the function's answers")
        if len(values) != shots:
            raise ValueError(f"{wanted}, got {len(values):,} labels for {shots:,} shots")
        position = {label: place for place, label in enumerate(self.labels)}
        try:
            return [position[value] for value in values]
        except KeyError as error:
            known = list_labels([repr(label) for label in self.labels])
            raise ValueError(f"function must give one of the labels {known}, got {error}") from None

    def explain(self, setting: Setting, labels: Sequence[Any]) -> str:
        return "The label is what the function gives for the bits."

    def to_json(self) -> NoReturn:
        raise ValueError(_NOT_SAVED)

    @classmethod
    def from_json(cls, data: Mapping[str, Any], setting: Setting, n_labels: int) -> NoReturn:
        raise ValueError(_NOT_SAVED)
