"""Reading many Pauli strings from records."""

from typing import Any

import numpy as np

from bornlearn._arrays import Floats, Integers, Words
from bornlearn._kernels import kernel, step
from bornlearn._physics.bits import lowest_bit, popcount
from bornlearn._physics.pauli.strings import Paulis, pack_bits
from bornlearn._qerm.records.meter import Meter

_STEPS = 100


def tally_parities(
    strings: Paulis, bases: Paulis, starts: Integers, rows: Any, spread: Any, meter: Meter
) -> Floats:
    """For each string and label, its states' shares of odd parities, added up.

    A block holds the rows of one state in one basis, and a state's blocks follow each other. Block
    b is in basis b and begins at ``starts[b]``. ``rows`` are `Counts`, and ``spread`` is an empty
    `Spread`, which is filled in.
    """
    codes = bases.codes().T
    # A bit for each block says whether its basis reads a letter on a qubit. All read the identity.
    reads = [np.ones_like(codes), *(codes == letter for letter in (1, 2, 3))]
    readers = np.array([pack_bits(each) for each in reads])
    odd = np.zeros((len(strings.x), 2))
    size = -(-len(odd) // _STEPS)
    for first, _ in meter.steps(range(0, len(odd), size)):
        part = slice(first, first + size)
        x, z, totals = strings.x[part], strings.z[part], tuple(each[part] for each in spread)
        _tally(x, z, readers, starts, tuple(rows), odd[part], totals)
    return odd


@step
def _find_blocks(x: Words, z: Words, readers: Words, found: Words) -> None:
    """Set the bits of the blocks that measure one string, 64 blocks at a time."""
    for i in range(len(found)):
        found[i] = readers[0, 0, i]
    one = np.uint64(1)
    for w in range(len(x)):
        support = x[w] | z[w]
        while support:
            bit = np.uint64(lowest_bit(support))
            support &= support - one
            letter = np.int64(x[w] >> bit & one) + 2 * np.int64(z[w] >> bit & one)
            qubit = 64 * w + np.int64(bit)
            for i in range(len(found)):
                found[i] &= readers[letter, qubit, i]


@step
def _add_state(k: int, label: int, odd: int, shots: int, odd_shares: Floats, spread: Any) -> None:
    n_states, all_shots, inverse, fewest = spread
    odd_shares[k, label] += odd / shots
    n_states[k, label] += 1
    all_shots[k, label] += shots
    inverse[k, label] += 1 / shots
    fewest[k, label] = min(fewest[k, label], shots)


@kernel
def _tally(
    x: Words, z: Words, readers: Words, starts: Integers, rows: Any, odd_shares: Floats, spread: Any
) -> None:
    labels, outcomes, counts, states = rows
    found = np.empty(readers.shape[2], np.uint64)
    for k in range(len(x)):
        _find_blocks(x[k], z[k], readers, found)
        state = label = shots = odd = 0
        for i in range(len(found)):
            blocks = found[i]
            while blocks:
                block = np.uint64(64 * i + lowest_bit(blocks))
                blocks &= blocks - np.uint64(1)
                first, end = np.uint64(starts[block]), np.uint64(starts[block + np.uint64(1)])
                if shots and states[first] != state:
                    _add_state(k, label, odd, shots, odd_shares, spread)
                    shots = odd = 0
                state, label = states[first], labels[first]
                for row in range(first, end):
                    ones = 0
                    for w in range(x.shape[1]):
                        ones += popcount(outcomes[row, w] & (x[k, w] | z[k, w]))
                    shots += counts[row]
                    odd += counts[row] * (ones & 1)
        if shots:
            _add_state(k, label, odd, shots, odd_shares, spread)
