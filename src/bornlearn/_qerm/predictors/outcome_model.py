"""How likely each outcome is under each label, estimated from counts."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bornlearn._arrays import Bits, Floats, Integers, Words
from bornlearn._physics.pauli.strings import pack_bits, unpack_bits
from bornlearn._qerm.counts import Counts, bit_strings
from bornlearn._qerm.outcomes import outcome_bits


def _keys(outcomes: Words) -> NDArray[Any]:
    if outcomes.shape[1] == 1:
        return outcomes[:, 0]
    return np.ascontiguousarray(outcomes).view(f"V{8 * outcomes.shape[1]}")[:, 0]


class OutcomeModel:
    """A sparse table of counts by outcome and label, with smoothing for rare outcomes.

    Each label's counts are mixed with a Markov chain along the bits, which stays well estimated
    when outcomes outnumber copies. The chain weighs as much as the number of distinct outcomes
    seen (Witten and Bell's rule), so it fades as outcomes start to repeat.
    """

    def __init__(self, counts: Counts, n_bits: int, n_labels: int) -> None:
        self.n_bits = n_bits
        self._keys, first, inverse = np.unique(
            _keys(counts.outcomes), return_index=True, return_inverse=True
        )
        self.outcomes = counts.outcomes[first]
        self.table = np.zeros((len(first), n_labels), np.int64)
        np.add.at(self.table, (inverse, counts.labels), counts.counts)

    def counts(self) -> Counts:
        """The counts, merged."""
        rows, labels = np.nonzero(self.table)
        return Counts(labels, self.outcomes[rows], self.table[rows, labels])

    def seen(self, outcomes: Words) -> Integers:
        """How often each outcome came with each label, shape (rows, labels)."""
        if not len(self._keys):
            return np.zeros((len(outcomes), self.table.shape[1]), np.int64)
        keys = _keys(outcomes)
        rows = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        return self.table[rows] * (self._keys[rows] == keys)[:, None]

    def log_likelihoods(self, outcomes: Words, without: Integers | None = None) -> Floats:
        """ln P(outcome | label), shape (rows, labels), less one count of each row's ``without``."""
        steps = zip(self._log_chain, self._steps(outcomes), strict=True)
        chain = sum(table[step] for table, step in steps)
        weight = np.count_nonzero(self.table, axis=0) + 1
        seen = self.seen(outcomes)
        if without is not None:
            seen[np.arange(len(seen)), without] -= 1
        with np.errstate(divide="ignore"):
            mixed = np.logaddexp(np.log(seen), np.log(weight) + chain)
        return np.asarray(mixed - np.log(self.table.sum(axis=0) + weight))

    def cheapest(self, log_likelihoods: Floats, loss: Floats) -> Integers:
        """For each row, the prediction of least expected loss."""
        scores = log_likelihoods + np.log(self.table.sum(axis=0) + 0.5)
        return (np.exp(scores - scores.max(axis=1, keepdims=True)) @ loss).argmin(axis=1)

    def _steps(self, outcomes: Words) -> Bits:
        """Twice the bit before plus the bit itself, shape (n_bits, rows)."""
        steps = np.ascontiguousarray(unpack_bits(outcomes, self.n_bits).T)
        steps[1:] += 2 * steps[:-1]
        return steps

    @cached_property
    def _log_chain(self) -> Floats:
        kinds, table = np.arange(4)[:, None], self.table.astype(np.float64)
        tallies = np.array([(step == kinds) @ table for step in self._steps(self.outcomes)]) + 0.5
        totals = np.repeat(tallies[:, ::2] + tallies[:, 1::2], 2, axis=1)
        return np.asarray(np.log(tallies / totals))

    def to_json(self) -> dict[str, list[int]]:
        """Counts by label, under each outcome's bit string."""
        texts = bit_strings(self.outcomes, self.n_bits)
        return dict(zip(texts, self.table.tolist(), strict=True))

    @classmethod
    def from_json(cls, data: Mapping[str, Any], n_bits: int, n_labels: int) -> "OutcomeModel":
        """The inverse of `to_json`."""
        table = np.array(list(data.values()), np.int64).reshape(len(data), n_labels)
        if (table < 0).any() or any(len(bits) != n_bits for bits in data):
            raise ValueError(f"its counts are not counts of {n_bits} bits")
        outcomes = pack_bits(outcome_bits(list(data), n_bits, place=lambda _: "its counts"))
        rows, labels = np.nonzero(table)
        return cls(Counts(labels, outcomes[rows], table[rows, labels]), n_bits, n_labels)
