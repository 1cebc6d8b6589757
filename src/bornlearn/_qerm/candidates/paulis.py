"""Classes of Pauli strings."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, combinations
from math import comb
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bornlearn._arrays import Floats, Integers, Mask, Words
from bornlearn._checks import check_count, check_limit
from bornlearn._physics.pauli.grouping import MAX_EXACT, cheapest_partition, group_paulis
from bornlearn._physics.pauli.parsing import parse_paulis
from bornlearn._physics.pauli.strings import Paulis, n_words
from bornlearn._physics.pauli.unbiased_bases import balanced_bases, ternary_digits, unbiased_groups
from bornlearn._physics.stabilizer.generators import check_width
from bornlearn._physics.walsh import paulis_by_number
from bornlearn._qerm.candidates.listed import (
    Leeway,
    Listed,
    Partition,
    places_by_key,
)
from bornlearn._qerm.candidates.pauli_cover import greedy_cover
from bornlearn._qerm.candidates.readouts import ParityReadout
from bornlearn._qerm.loop.batches import Batch, total_copies
from bornlearn._qerm.settings import Setting, pauli_setting, product_settings

if TYPE_CHECKING:
    from bornlearn._qerm.sources.ensemble import Ensemble

MAX_STRING_WORDS = 4**12
"""Strings in a class, counted once for every 64 qubits of width."""

# Past this many (setting, string) checks, a group's setting is read for its own members only.
_MAX_OVERLAP_CHECKS = 2 * 10**7


class PauliClass(Listed):
    """Strings, each one candidate or, with both signs, two neighbouring ones."""

    n_labels = 2

    def __init__(self, strings: Paulis, both_signs: bool, *, complete: bool = False) -> None:
        self.n_qubits, self.strings = strings.n_qubits, strings
        self.n_signs = 2 if both_signs else 1
        # A complete class holds every string, numbered as in `paulis_by_number`.
        self.complete = complete

    def __len__(self) -> int:
        return self.n_signs * len(self.strings.x)

    @property
    def names(self) -> list[str]:
        return self._signed(np.arange(len(self))).names()

    @cached_property
    def weight(self) -> int:
        return int(self.strings.weights().max())

    def name_of(self, index: int) -> str:
        return self._signed(np.array([index])).names()[0]

    def _signed(self, members: Integers) -> Paulis:
        rows, second = np.divmod(members, self.n_signs)
        strings = self.strings.take(rows)
        return strings._replace(negative=strings.negative ^ second.astype(np.bool_))

    def _candidates_of(self, rows: Integers) -> Integers:
        return (self.n_signs * rows[:, None] + np.arange(self.n_signs)).ravel()

    def sign_pairs(self) -> tuple[Integers, Integers]:
        """For each distinct string, a candidate that is it and one that is its negative."""
        if self.complete:
            return np.arange(0, len(self), 2), np.arange(1, len(self), 2)
        signed = self._signed(np.arange(len(self)))
        strings = np.unique(np.hstack([signed.x, signed.z]), axis=0, return_inverse=True)[1].ravel()
        pairs = np.full((2, strings.max() + 1), -1)
        pairs[signed.negative.astype(np.int64), strings] = np.arange(len(self))
        if pairs.min() < 0:
            lone = self.name_of(pairs[:, pairs.min(axis=0).argmin()].max())
            raise ValueError(
                f"strategy 'pairs' needs both signs of every string, but {lone} has only one"
            )
        return pairs[0], pairs[1]

    def _split(self, qubit_wise: bool, epsilon: float, delta: float) -> Partition:
        if len(self.strings.x) <= MAX_EXACT:
            groups = cheapest_partition(self._conflicts(qubit_wise), self.n_signs, epsilon, delta)
        elif self.complete:
            groups = _split_all(self.strings, qubit_wise)
        else:
            groups = group_paulis(self.strings, qubit_wise=qubit_wise)
        return Partition(self, [self._candidates_of(rows) for rows in groups], qubit_wise)

    def _conflicts(self, qubit_wise: bool) -> Mask:
        x, z = self.strings.x, self.strings.z
        clashes = np.bitwise_count((x[:, None] & z) ^ (z[:, None] & x)).sum(axis=2)
        return np.asarray(clashes > 0 if qubit_wise else clashes % 2 == 1)

    def joint_setting(self, members: Integers, qubit_wise: bool) -> Setting:
        return pauli_setting(self.strings.take(members // self.n_signs))

    def readout(self, setting: Setting, members: Integers | None) -> ParityReadout:
        if members is not None:
            rows, masks, flips = setting.read(self._signed(members))
            return ParityReadout(members[rows], masks, flips)
        rows, masks, flips = setting.read(self.strings)
        flips = (flips[:, None] ^ np.array([False, True])[: self.n_signs]).ravel()
        return ParityReadout(self._candidates_of(rows), masks.repeat(self.n_signs, axis=0), flips)

    def balanced_settings(self) -> list[Setting]:
        """Product settings, of which a share 3**-weight measure each string; none if too many."""

        def build() -> list[Setting]:
            bases = balanced_bases(self.n_qubits, max(self.weight, 1))
            return [] if bases is None else product_settings(bases)

        return self.cached("balanced", build)

    def cover_evenly(self, partition: Partition, times: int) -> list[Batch]:
        groups = len(partition.groups)
        settings = self.balanced_settings() if 3**self.weight < groups else []
        if settings:
            shots = -(-times * 3**self.weight // len(settings))
            if shots * len(settings) < groups * times:
                return [Batch(setting, shots) for setting in settings]
        return super().cover_evenly(partition, times)

    def cover(
        self,
        partition: Partition,
        wanted: Integers,
        needs: Integers,
        used: Sequence[Setting],
        leeway: Leeway,
    ) -> list[Batch]:
        by_group = partition.largest(wanted, needs)
        by_string = np.zeros(len(self.strings.x), np.int64)
        np.maximum.at(by_string, wanted // self.n_signs, needs)
        rows = np.flatnonzero(by_string)
        to_beat = float(np.maximum(by_group[by_group > 0], leeway.fewest_shots).sum())
        if leeway.new_settings < np.inf and not leeway.allows(partition.batches(by_group), used):
            to_beat = np.inf
        greedy = greedy_cover(
            self.strings.take(rows),
            by_string[rows],
            used,
            leeway,
            qubit_wise=partition.qubit_wise,
            to_beat=to_beat,
        )
        if greedy and total_copies(greedy) <= to_beat:
            return greedy
        return self.cover_by_groups(partition, by_group)

    def cover_by_groups(self, partition: Partition, shots: Iterable[int]) -> list[Batch]:
        batches = partition.batches(shots)
        if len(batches) * len(self.strings.x) > _MAX_OVERLAP_CHECKS:
            return batches
        return [batch._replace(members=None) for batch in batches]

    def risks(self, ensemble: "Ensemble", loss: Floats) -> Floats:
        swing = (loss[:, 0] - loss[:, 1]) / 2 @ ensemble.pauli_means(self.strings)
        signs = np.array([1, -1])[: self.n_signs]
        return np.asarray(ensemble.priors @ loss.mean(axis=1) + np.outer(swing, signs).ravel())

    def arrays(self) -> dict[str, NDArray[Any]]:
        head = {"n_qubits": np.array(self.n_qubits)}
        if self.complete:
            return {"kind": np.array("all_paulis"), **head}
        _, x, z, negative = self.strings
        strings = {"x": x, "z": z, "negative": negative, "both_signs": np.array(self.n_signs == 2)}
        return {"kind": np.array("paulis"), **head, **strings}


def _split_all(strings: Paulis, qubit_wise: bool) -> list[Integers]:
    """The fewest groups of all strings, which colouring would be slow to find and might miss."""
    if not qubit_wise:
        groups = unbiased_groups(strings.n_qubits)
        return [np.sort(group) for group in (*groups[:-1, 1:], groups[-1])]
    # Each string joins the basis that has Z wherever it has no letter.
    basis = (strings.x | (strings.x & strings.z) << np.uint64(32))[:, 0]
    return places_by_key(basis)


def _check_size(n_strings: int, n_qubits: int) -> None:
    limit = MAX_STRING_WORDS // n_words(n_qubits)
    check_limit("the number of Pauli strings", n_strings, limit, "use a lower weight or a list")


def listed_paulis(strings: Any, both_signs: bool) -> PauliClass:
    """See `Measurements.from_paulis`."""
    parsed = strings if isinstance(strings, Paulis) else parse_paulis(strings)
    _check_size(len(parsed.x), parsed.n_qubits)
    return PauliClass(parsed, both_signs)


def local_paulis(n_qubits: int, weight: int) -> PauliClass:
    """See `Measurements.local_paulis`."""
    n_qubits = check_count("n_qubits", n_qubits)
    weight = min(check_count("weight", weight, minimum=0), n_qubits)
    check_width("a class of strings", n_qubits)
    # Weight 40 is past any limit, and keeps the count itself quick.
    _check_size(sum(comb(n_qubits, w) * 3**w for w in range(min(weight, 40) + 1)), n_qubits)
    if weight == n_qubits:
        return PauliClass(paulis_by_number(np.arange(4**n_qubits), n_qubits), True, complete=True)
    x, z = np.concatenate([_of_weight(n_qubits, w) for w in range(weight + 1)], axis=1)
    return PauliClass(Paulis(n_qubits, x, z, np.zeros(len(x), np.bool_)), True)


def _of_weight(n_qubits: int, weight: int) -> Words:
    """The x and z words of every string of one weight, shape (2, strings, words)."""
    flat = np.fromiter(chain.from_iterable(combinations(range(n_qubits), weight)), np.int64)
    supports = flat.reshape(comb(n_qubits, weight), weight)
    codes = (ternary_digits(weight) + 1).astype(np.uint64)
    words = np.zeros((2, len(supports), len(codes), n_words(n_qubits)), np.uint64)
    for qubits, letters in zip(supports.T, codes.T, strict=True):
        bits = np.uint64(1) << (qubits % 64).astype(np.uint64)[:, None]
        for part in range(2):
            words[part][np.arange(len(qubits)), :, qubits // 64] |= bits * (letters >> part & 1)
    return words.reshape(2, -1, n_words(n_qubits))
