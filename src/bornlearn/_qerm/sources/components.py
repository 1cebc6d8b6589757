"""The two ways in which simulated states are held: as vectors, and as stabilizer generators."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np

from bornlearn._checks import check_limit
from bornlearn._physics import overlaps, shots, stabilizer, statevector
from bornlearn._physics.clifford import conjugate, every_z
from bornlearn._physics.gates import Complex
from bornlearn._physics.paulis import Paulis, Words, n_words
from bornlearn._physics.shots import Integers, Reals
from bornlearn._qerm.settings import ProductSetting, Setting

MAX_SPAN = 4096
"""The dimension in which a best measurement is sought."""
MAX_STABILIZER_SPAN = 128
MAX_OUTCOME_WORDS = 2**26
"""Words in the outcomes of one setting, when they are too varied to be drawn as counts."""

_CHUNK_AMPLITUDES = 2**20

Drawn: TypeAlias = tuple[Integers, Words, Integers]
"""Rows of (position in the request, outcome, count)."""


def check_outcomes(rows: int, n_bits: int) -> None:
    """Refuse to list more separate outcomes than memory allows."""
    check_limit(
        "the number of shots of one setting that are drawn one by one",
        rows,
        MAX_OUTCOME_WORDS // n_words(n_bits),
        "ask for fewer copies, as with a larger epsilon",
    )


def _check_span(size: int, limit: int) -> None:
    check_limit("the dimension that the states span", size, limit, "take a sample of fewer states")


def _coordinates(gram: Complex) -> Complex:
    """Short vectors with the given inner products."""
    return statevector.factorise(gram).conj()


def _joined(parts: Sequence[Drawn]) -> Drawn:
    which, outcomes, counts = map(np.concatenate, zip(*parts, strict=True))
    return which, outcomes, counts


class Vectors:
    """Pure states as the unit rows of one array."""

    def __init__(self, vectors: Complex) -> None:
        self.vectors = vectors
        self.n_qubits = vectors.shape[1].bit_length() - 1

    def dense(self, members: Integers, weights: Reals) -> Complex:
        """Rows whose outer products add up to the weighted sum of the members."""
        return self.vectors[members] * np.sqrt(weights)[:, None]

    def spanning(self, members: Integers) -> tuple[Complex, Integers]:
        """Short rows whose outer products add up to each member, and whose member each is."""
        _check_span(min(len(members), 1 << self.n_qubits), MAX_SPAN)
        which = np.arange(len(members))
        if len(members) >= 1 << self.n_qubits:
            return self.vectors[members], which
        gram = np.zeros((len(members), len(members)), np.complex128)
        step = max(1024, _CHUNK_AMPLITUDES // len(members))
        for start in range(0, 1 << self.n_qubits, step):
            block = self.vectors[members, start : start + step]
            gram += block.conj() @ block.T
        return _coordinates(gram).T, which

    def means(self, paulis: Paulis, members: Integers, weights: Reals) -> Reals:
        """The weighted sum of the members' means of each string."""
        return statevector.pauli_means(self.vectors, members, weights, paulis)

    def probabilities(self, setting: Setting, members: Integers, weights: Reals) -> Reals:
        """For each row of ``weights``, the weighted sum of the members' outcome distributions."""
        table = np.zeros((len(weights), 1 << setting.n_bits))
        for part, amplitudes in self._amplitudes(setting, members):
            table += weights[:, part] @ (amplitudes.real**2 + amplitudes.imag**2)
        return table

    def _amplitudes(self, setting: Setting, members: Integers) -> Iterator[tuple[slice, Complex]]:
        step = max(1, _CHUNK_AMPLITUDES >> setting.n_bits)
        for start in range(0, len(members), step):
            part = slice(start, start + step)
            yield part, setting.apply(self.vectors[members[part]])

    def sample(
        self, setting: Setting, members: Integers, times: Integers, rng: np.random.Generator
    ) -> Drawn:
        """Measure each row of ``members``, shape (m, copies), so many ``times``."""
        check_outcomes(int(times.sum()), setting.n_bits)
        first = np.ascontiguousarray(members[:, 0])
        if setting.copies == 2:
            which, outcomes, counts = self._sample_bell(members, times, rng)
        elif (rotations := setting.rotations) is not None:
            which, outcomes, counts = shots.sample(self.vectors, first, times, rotations, rng)
        else:
            parts = []
            for part, amplitudes in self._amplitudes(setting, first):
                rows = np.arange(len(amplitudes))
                which, *rest = shots.sample(amplitudes, rows, times[part], None, rng)
                parts.append((which + part.start, *rest))
            which, outcomes, counts = map(np.concatenate, zip(*parts, strict=True))
        return which, outcomes.view(np.uint64).reshape(-1, 1), counts

    def _sample_bell(
        self, members: Integers, times: Integers, rng: np.random.Generator
    ) -> tuple[Integers, Integers, Integers]:
        # After the CX gates the second copy reads the XOR of two independent Z outcomes. Given that
        # shift, the first copy holds ψ(x) φ(x ^ shift), and is measured in the X basis.
        n = self.n_qubits
        pair = np.repeat(np.arange(len(members)), times)
        alone = draw_each(self, ProductSetting("Z" * n), members[pair].reshape(-1, 1), rng)
        shift = (alone[::2, 0] ^ alone[1::2, 0]).astype(np.int64)
        keys, times = np.unique(pair << n | shift, return_counts=True)
        pair, shift = keys >> n, keys & ((1 << n) - 1)
        which, outcomes, counts = shots.sample(
            self.vectors,
            members[pair, 0],
            times,
            ProductSetting("X" * n).rotations,
            rng,
            pairs=(members[pair, 1], shift),
        )
        return pair[which], outcomes | shift[which] << n, counts


class Stabilizers:
    """Stabilizer states, pure or mixed, as their generators."""

    def __init__(self, generators: Sequence[Paulis]) -> None:
        self.generators = list(generators)
        self.n_qubits = generators[0].n_qubits

    @cached_property
    def _expanded(self) -> tuple[Vectors, Integers]:
        """Every state as an even mixture of vectors, and the state that each vector belongs to."""
        ranks = self._ranks(np.arange(len(self.generators)))
        statevector.check_dense("stabilizer states written as vectors", self.n_qubits, sum(ranks))
        pure = [state for each in self.generators for state in overlaps.pure_states(each)]
        vectors = np.zeros((len(pure), 1 << self.n_qubits), np.complex128)
        for vector, state in zip(vectors, pure, strict=True):
            state.write(vector)
        return Vectors(vectors), np.array(ranks)

    def _ranks(self, members: Integers) -> list[int]:
        return [1 << (self.n_qubits - len(self.generators[member].x)) for member in members]

    def _as_vectors(self, members: Integers) -> tuple[Vectors, Integers, Integers, Reals]:
        """The vectors, the rows that make up ``members``, each row's member and its share."""
        vectors, ranks = self._expanded
        which = np.repeat(np.arange(len(members)), ranks[members])
        offsets = np.arange(len(which)) - np.searchsorted(which, which)
        rows = (ranks.cumsum() - ranks)[members][which] + offsets
        return vectors, rows, which, 1 / ranks[members][which]

    def dense(self, members: Integers, weights: Reals) -> Complex:
        """As `Vectors.dense`."""
        vectors, rows, which, shares = self._as_vectors(members)
        return vectors.dense(rows, weights[which] * shares)

    def spanning(self, members: Integers) -> tuple[Complex, Integers]:
        """As `Vectors.spanning`."""
        ranks = self._ranks(members)
        if sum(ranks) > MAX_STABILIZER_SPAN and sum(ranks) << self.n_qubits <= 2**26:
            vectors, rows, which, shares = self._as_vectors(members)
            return vectors.spanning(rows)[0] * np.sqrt(shares)[:, None], which
        _check_span(sum(ranks), MAX_STABILIZER_SPAN)
        pure = [state for k in members for state in overlaps.pure_states(self.generators[k])]
        which = np.repeat(np.arange(len(members)), ranks)
        return (_coordinates(overlaps.gram(pure)) / np.sqrt(ranks)[which]).T, which

    def means(self, paulis: Paulis, members: Integers, weights: Reals) -> Reals:
        """As `Vectors.means`."""
        total = np.zeros(len(paulis.x))
        for member, weight in zip(members, weights, strict=True):
            total += weight * stabilizer.pauli_means(self.generators[member], paulis)
        return total

    def probabilities(self, setting: Setting, members: Integers, weights: Reals) -> Reals:
        """As `Vectors.probabilities`."""
        if setting.clifford is None:
            vectors, rows, which, shares = self._as_vectors(members)
            return vectors.probabilities(setting, rows, weights[:, which] * shares)
        table = np.zeros((len(weights), 1 << setting.n_bits))
        for member, column in zip(members, weights.T, strict=True):
            point, directions = self._support(setting, [member])
            outcomes = stabilizer.span(point, directions, stabilizer.every_choice(len(directions)))
            table[:, outcomes[:, 0]] += column[:, None] / len(outcomes)
        return table

    def _support(self, setting: Setting, copies: Sequence[int]) -> tuple[Words, Words]:
        state = self.generators[copies[0]]
        for other in copies[1:]:
            state = stabilizer.tensor(state, self.generators[other])
        if setting.n_bits > state.n_qubits:
            state = stabilizer.tensor(state, every_z(setting.n_bits - state.n_qubits))
        assert setting.clifford is not None
        return stabilizer.support(conjugate(setting.clifford, state))

    def sample(
        self, setting: Setting, members: Integers, times: Integers, rng: np.random.Generator
    ) -> Drawn:
        """As `Vectors.sample`."""
        if setting.clifford is None:
            return self._sample_as_vectors(setting, members[:, 0], times, rng)
        parts, held = [], 0
        for k, (copies, count) in enumerate(zip(members.tolist(), times.tolist(), strict=True)):
            point, directions = self._support(setting, copies)
            held += min(count, 1 << len(directions))
            check_outcomes(held, setting.n_bits)
            outcomes, counts = stabilizer.sample(point, directions, count, rng)
            parts.append((np.full(len(counts), k), outcomes, counts))
        return _joined(parts)

    def _sample_as_vectors(
        self, setting: Setting, members: Integers, times: Integers, rng: np.random.Generator
    ) -> Drawn:
        check_limit(
            "the number of qubits measured by a circuit that is not Clifford",
            self.n_qubits,
            statevector.MAX_DENSE_QUBITS,
            "measure wide stabilizer states with Clifford circuits",
        )
        vectors, rows, which, _ = self._as_vectors(members)
        split = np.concatenate(
            [
                rng.multinomial(count, np.full(rank, 1 / rank))
                for count, rank in zip(times, self._ranks(members), strict=True)
            ]
        )
        hit = split > 0
        drawn, outcomes, counts = vectors.sample(setting, rows[hit, None], split[hit], rng)
        return which[hit][drawn], outcomes, counts


def distinct_rows(members: Integers) -> tuple[Integers, Integers, Integers]:
    """The sorted distinct rows of an (m, 1 or 2) array, where each row went, and their counts."""
    keys = members[:, 0] << 32 | members[:, -1]
    _, first, places, times = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    return members[first], places, times


def draw_each(
    components: Vectors | Stabilizers, setting: Setting, members: Integers, rng: np.random.Generator
) -> Words:
    """One outcome for each row of ``members``, shape (m, copies). Rows may repeat."""
    outcomes = np.empty((len(members), n_words(setting.n_bits)), np.uint64)
    if len(members):
        distinct, places, times = distinct_rows(members)
        _, drawn, counts = components.sample(setting, distinct, times, rng)
        # A state's outcomes come back sorted, so deal them to its entries in a random order.
        order = rng.permutation(len(members))
        outcomes[order[np.argsort(places[order], kind="stable")]] = np.repeat(drawn, counts, axis=0)
    return outcomes
