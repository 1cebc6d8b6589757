"""Pure states held as vectors."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bornlearn._arrays import Complex, Floats, Integers
from bornlearn._physics.dense import shots, statevector
from bornlearn._physics.pauli.strings import Paulis
from bornlearn._qerm.settings import ProductSetting, Setting
from bornlearn._qerm.states.base import Drawn, check_outcomes, check_span, coordinates, draw_each

MAX_SPAN = 4096
"""The dimension in which a best measurement is sought."""

_CHUNK_AMPLITUDES = 2**20


class Vectors:
    """Pure states as the unit rows of one array."""

    truncation, shallow_only, clifford_only = 0.0, False, False

    def __init__(self, vectors: Complex) -> None:
        self.vectors = vectors
        self.n_qubits = vectors.shape[1].bit_length() - 1

    def has_table(self, setting: Setting) -> bool:
        return True

    def knows_probabilities(self, setting: Setting) -> bool:
        return True

    def signatures(self) -> Floats:
        # Overlaps with two generic vectors depend on the state, not on how it is written.
        overlaps = np.zeros((len(self.vectors), 2), np.complex128)
        # They are 1 for every state that is diagonal in Z, which two generic means tell apart.
        means = np.zeros(overlaps.shape)
        step = max(256, _CHUNK_AMPLITUDES // 8 // len(self.vectors))
        for start in range(0, 1 << self.n_qubits, step):
            block = self.vectors[:, start : start + step]
            index = start + np.arange(1.0, block.shape[1] + 1)
            overlaps += block @ np.exp(1j * np.column_stack([index**1.1, index**1.3]))
            means += np.abs(block) ** 2 @ np.cos(index[:, None] ** [1.2, 1.4])
        return np.hstack([np.abs(overlaps) ** 2, means])

    def identity(self, labels: Integers, weights: Floats) -> tuple[Any, Any]:
        by_label = [np.bincount(labels, weights * each) for each in self.signatures().T]
        return "vectors", [np.bincount(labels, weights), *by_label]

    def contents(self) -> Iterator[Any]:
        yield self.vectors

    def dense(self, members: Integers, weights: Floats) -> Complex:
        return self.vectors[members] * np.sqrt(weights)[:, None]

    def spanning(self, members: Integers) -> tuple[Complex, Integers]:
        check_span(min(len(members), 1 << self.n_qubits), MAX_SPAN)
        which = np.arange(len(members))
        if len(members) >= 1 << self.n_qubits:
            return self.vectors[members], which
        gram = np.zeros((len(members), len(members)), np.complex128)
        step = max(1024, _CHUNK_AMPLITUDES // len(members))
        for start in range(0, 1 << self.n_qubits, step):
            block = self.vectors[members, start : start + step]
            gram += block.conj() @ block.T
        return coordinates(gram).T, which

    def overlap_work(self) -> int:
        # They are one large matrix product, which is several times as quick as a decomposition.
        return (1 << self.n_qubits) // 8

    def means(self, paulis: Paulis, members: Integers, weights: Floats) -> Floats:
        return statevector.pauli_means(self.vectors, members, weights, paulis)

    def probabilities(self, setting: Setting, members: Integers, weights: Floats) -> Floats:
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
