"""Pauli noise in a Clifford circuit, moved to the end of it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bornlearn._arrays import Bits, Floats, Integers, Words
from bornlearn._checks import check_limit
from bornlearn._physics.pauli.strings import Paulis, unpack_bits
from bornlearn._physics.stabilizer.clifford import Gates, push

MAX_ERROR_LETTERS = 2**28
"""Possible errors times qubits."""
MAX_SIGN_PATTERNS = 64

_EVENTS_AT_ONCE = 2**20


class Channel(NamedTuple):
    """At most one of some Pauli errors, given as letter codes (errors, qubits), before a gate."""

    before_gate: int
    qubits: Sequence[int]
    codes: Bits
    chances: Floats


class Noise(NamedTuple):
    """Independent channels that act on a finished state. Channel c's errors begin at starts[c]."""

    errors: Paulis
    chances: Floats
    starts: Integers

    def damping(self, paulis: Paulis) -> Floats:
        """The factor by which the noise shrinks each string's mean."""
        factors = np.empty(len(paulis.x))
        for row in range(len(factors)):
            flips = _anticommute(self.errors, paulis.x[row], paulis.z[row])
            factors[row] = np.prod(1 - 2 * np.add.reduceat(self.chances * flips, self.starts))
        return factors

    def disturb(self, outcomes: Words, shifts: Words, rng: np.random.Generator) -> None:
        """Draw errors for each row of ``outcomes``, and XOR their ``shifts`` into it."""
        totals = np.add.reduceat(self.chances, self.starts)
        # A channel strikes a shot if a Poisson process has any event there, so rare noise is cheap.
        rates = -np.log1p(-np.minimum(totals, 1 - 2.0**-53))
        ends, stops = np.cumsum(self.chances), np.append(self.starts[1:], len(shifts))
        step = max(1, int(_EVENTS_AT_ONCE / max(rates.sum(), 1)))
        for first in range(0, len(outcomes), step):
            part = outcomes[first : first + step]
            struck = np.repeat(np.arange(len(rates)), rng.poisson(rates * len(part)))
            events = np.unique(struck * len(part) + rng.integers(len(part), size=len(struck)))
            channel, shot = np.divmod(events, len(part))
            where = ends[stops[channel] - 1] - totals[channel] * rng.random(len(events))
            error = np.searchsorted(ends, where).clip(self.starts[channel], stops[channel] - 1)
            np.bitwise_xor.at(part, shot, shifts[error])

    def mixture(
        self, generators: Paulis, limit: int = MAX_SIGN_PATTERNS
    ) -> list[tuple[Paulis, float]] | None:
        """The noisy state as noiseless ones with their weights, unless that takes too many."""
        weights = {0: 1.0}  # By which generators have changed sign.
        for start, stop in zip(self.starts, [*self.starts[1:], len(self.chances)], strict=True):
            spared = 1 - self.chances[start:stop].sum()
            options = [(0, spared)] if spared > 1e-15 else []
            for error in range(start, stop):
                flips = _anticommute(generators, self.errors.x[error], self.errors.z[error])
                options.append((int.from_bytes(flips.tobytes(), "little"), self.chances[error]))
            before, weights = weights, {}
            for pattern, weight in before.items():
                for change, chance in options:
                    weights[pattern ^ change] = weights.get(pattern ^ change, 0) + weight * chance
            if len(weights) > limit:
                return None
        signs, mixture = generators.negative, []
        for pattern, weight in weights.items():
            flipped = np.frombuffer(pattern.to_bytes(len(signs), "little"), np.bool_)
            mixture.append((generators._replace(negative=signs ^ flipped), weight))
        return mixture


def _anticommute(paulis: Paulis, x: Words, z: Words) -> Bits:
    return np.bitwise_count(np.bitwise_xor.reduce(paulis.x & z ^ paulis.z & x, axis=1)) & 1


def propagate(channels: Sequence[Channel], gates: Gates, width: int, kept: list[int]) -> Noise:
    """Push each channel's errors through the later gates, and keep their part on ``kept``."""
    sizes = np.array([len(channel.chances) for channel in channels])
    starts, total = sizes.cumsum() - sizes, int(sizes.sum())
    way_out = "use fewer noise instructions"
    check_limit("the number of errors times qubits", total * width, MAX_ERROR_LETTERS, way_out)
    errors = [(c.before_gate, c.qubits, codes) for c in channels for codes in c.codes.tolist()]
    moved = np.empty((total, len(kept)), np.uint8)
    for first in range(0, total, 64):
        # Bit e of x[q] and z[q] is error e's letter on qubit q. An error's sign has no effect.
        x, z = np.zeros((2, width), np.uint64)
        block, done = errors[first : first + 64], errors[first][0]
        for e, (before_gate, qubits, codes) in enumerate(block):
            push(gates[done:before_gate], x, z)
            done = before_gate
            for qubit, code in zip(qubits, codes, strict=True):
                x[qubit] |= (code & 1) << e
                z[qubit] |= (code >> 1) << e
        push(gates[done:], x, z)
        x_bits, z_bits = (unpack_bits(part[kept, None], len(block)) for part in (x, z))
        moved[first : first + 64] = (x_bits + 2 * z_bits).T
    chances = np.concatenate([channel.chances for channel in channels])
    return Noise(Paulis.from_codes(moved), chances, starts)
