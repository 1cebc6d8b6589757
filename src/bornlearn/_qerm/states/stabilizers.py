"""Wide states, held as stabilizer generators."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np

from bornlearn._arrays import Complex, Floats, Integers, Words
from bornlearn._checks import check_limit
from bornlearn._physics.dense import statevector
from bornlearn._physics.pauli.strings import Paulis
from bornlearn._physics.stabilizer import generators as stabilizer
from bornlearn._physics.stabilizer import overlaps
from bornlearn._physics.stabilizer.clifford import conjugate, every_z
from bornlearn._physics.stabilizer.noise import MAX_SIGN_PATTERNS, Noise
from bornlearn._qerm.settings import Setting
from bornlearn._qerm.states.base import Drawn, check_outcomes, check_span, coordinates
from bornlearn._qerm.states.vectors import Vectors

MAX_STABILIZER_SPAN = 128

_QUICK_AMPLITUDES = 2**22


def _shifts(setting: Setting, errors: Paulis, copy: int) -> Words:
    """The outcome bits that each error on one of the copies flips."""
    if setting.n_bits > errors.n_qubits:
        before = copy * errors.n_qubits
        after = setting.n_bits - before - errors.n_qubits
        errors = Paulis.from_codes(np.pad(errors.codes(), ((0, 0), (before, after))))
    assert setting.clifford is not None
    return conjugate(setting.clifford, errors).x


class Stabilizers:
    """Stabilizer states, pure or mixed, as their generators and any Pauli noise on top."""

    truncation, shallow_only = 0.0, False

    def __init__(self, generators: Sequence[Paulis], noises: Sequence[Noise | None] = ()) -> None:
        self.generators = list(generators)
        self.noises = list(noises) or [None] * len(generators)
        self.n_qubits = generators[0].n_qubits
        amplitudes = sum(1 << (2 * self.n_qubits - len(each.x)) for each in self.generators)
        self.clifford_only = any(self.noises) or amplitudes > _QUICK_AMPLITUDES

    @cached_property
    def _expanded(self) -> tuple[Vectors, Integers]:
        """Every state as an even mixture of vectors, and the state that each vector belongs to."""
        ranks = self._ranks(np.arange(len(self.generators)))
        statevector.check_dense("stabilizer states written as vectors", self.n_qubits, sum(ranks))
        pure = [state for each in self.generators for state in overlaps.pure_states(each)]
        return Vectors(overlaps.amplitudes(pure, self.n_qubits)), np.array(ranks)

    def _check_written_out(self) -> None:
        if any(self.noises):
            raise ValueError(
                f"noise mixes more than the limit of {MAX_SIGN_PATTERNS} stabilizer states, so "
                "only Clifford measurements and the risks of Pauli strings are available"
            )

    def _ranks(self, members: Integers) -> list[int]:
        self._check_written_out()
        return [1 << (self.n_qubits - len(self.generators[member].x)) for member in members]

    def _as_vectors(self, members: Integers) -> tuple[Vectors, Integers, Integers, Floats]:
        """The vectors, the rows that make up ``members``, each row's member and its share."""
        vectors, ranks = self._expanded
        which = np.repeat(np.arange(len(members)), ranks[members])
        offsets = np.arange(len(which)) - np.searchsorted(which, which)
        rows = (ranks.cumsum() - ranks)[members][which] + offsets
        return vectors, rows, which, 1 / ranks[members][which]

    def has_table(self, setting: Setting) -> bool:
        return setting.clifford is None

    def knows_probabilities(self, setting: Setting) -> bool:
        return not any(self.noises)

    def signatures(self) -> Floats:
        digests = []
        for generators, noise in zip(self.generators, self.noises, strict=True):
            content: list[Any] = sorted(generators.names())
            if noise:
                content += [noise.errors.names(), noise.chances.round(12).tolist()]
            digests.append(sha256(repr(content).encode()).digest())
        return np.frombuffer(b"".join(digests), np.uint32).reshape(len(digests), -1)[:, :2] / 2**32

    def identity(self, labels: Integers, weights: Floats) -> tuple[Any, Any]:
        noises = [noise for noise in self.noises if noise]
        strings = [*self.generators, *(noise.errors for noise in noises)]
        exact = [labels.tolist(), [each.names() for each in strings]]
        return exact, np.concatenate([weights, *(noise.chances for noise in noises)])

    def contents(self) -> Iterator[Any]:
        for generators, noise in zip(self.generators, self.noises, strict=True):
            yield from generators
            if noise is not None:
                yield from (*noise.errors, noise.chances, noise.starts)

    def dense(self, members: Integers, weights: Floats) -> Complex:
        vectors, rows, which, shares = self._as_vectors(members)
        return vectors.dense(rows, weights[which] * shares)

    def spanning(self, members: Integers) -> tuple[Complex, Integers]:
        ranks = self._ranks(members)
        if sum(ranks) > MAX_STABILIZER_SPAN and sum(ranks) << self.n_qubits <= 2**26:
            vectors, rows, which, shares = self._as_vectors(members)
            return vectors.spanning(rows)[0] * np.sqrt(shares)[:, None], which
        check_span(sum(ranks), MAX_STABILIZER_SPAN)
        pure = [state for k in members for state in overlaps.pure_states(self.generators[k])]
        which = np.repeat(np.arange(len(members)), ranks)
        return (coordinates(overlaps.gram(pure)) / np.sqrt(ranks)[which]).T, which

    def overlap_work(self) -> int:
        return 128 * self.n_qubits**2

    def means(self, paulis: Paulis, members: Integers, weights: Floats) -> Floats:
        total = np.zeros(len(paulis.x))
        for member, weight in zip(members, weights, strict=True):
            means = stabilizer.pauli_means(self.generators[member], paulis)
            if noise := self.noises[member]:
                means[means != 0] *= noise.damping(paulis.take(means != 0))
            total += weight * means
        return total

    def probabilities(self, setting: Setting, members: Integers, weights: Floats) -> Floats:
        if setting.clifford is None:
            vectors, rows, which, shares = self._as_vectors(members)
            return vectors.probabilities(setting, rows, weights[:, which] * shares)
        self._check_written_out()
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
        if setting.clifford is None:
            return self._sample_as_vectors(setting, members[:, 0], times, rng)
        parts, held = [], 0
        for k, (copies, count) in enumerate(zip(members.tolist(), times.tolist(), strict=True)):
            point, directions = self._support(setting, copies)
            noises = [(at, noise) for at, m in enumerate(copies) if (noise := self.noises[m])]
            held += count if noises else min(count, 1 << len(directions))
            check_outcomes(held, setting.n_bits)
            outcomes, counts = stabilizer.sample(point, directions, count, rng)
            if noises:
                outcomes = np.repeat(outcomes, counts, axis=0)
                counts = np.ones(count, np.int64)
            for copy, noise in noises:
                noise.disturb(outcomes, _shifts(setting, noise.errors, copy), rng)
            parts.append((np.full(len(counts), k), outcomes, counts))
        which, outcomes, counts = map(np.concatenate, zip(*parts, strict=True))
        return which, outcomes, counts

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
        evenly = [np.full(rank, 1 / rank) for rank in self._ranks(members)]
        split = np.concatenate(list(map(rng.multinomial, times, evenly)))
        hit = split > 0
        drawn, outcomes, counts = vectors.sample(setting, rows[hit, None], split[hit], rng)
        return which[hit][drawn], outcomes, counts
