"""What the circuits are made of, counted from register sizes without building anything.

Each function mirrors a builder in `bornlearn.circuits`, and the tests hold the two equal.
Clifford gates are not counted.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from bornlearn._knn.oracles.registers import Registers
from bornlearn._physics.estimation.addends import (
    address_bits,
    carry_count,
    column_heights,
    product_columns,
)
from bornlearn._physics.estimation.sorting import sorting_network


class Part(NamedTuple):
    """One thing that has a price.

    It is a "rotation"; a controlled Hadamard, "ch"; an "and", or its erasure, "and_dg"; an "mcx"
    with ``size`` controls; a controlled "comparison" of ``size`` bits with a constant; or a table
    with ``size`` address bits, of "angles" to rotate by or of "words" of ``width`` bits.
    """

    kind: str
    size: int = 0
    width: int = 0
    controlled: bool = False


Parts: TypeAlias = Counter[Part]
ROTATION, AND, ERASURE = Part("rotation"), Part("and"), Part("and_dg")


class Preparation(NamedTuple):
    """One run of the distance oracle: its steps A1 and A2, and the qubits that each brings."""

    loading: Parts
    distance: Parts
    loading_qubits: int
    distance_qubits: int
    reading_bits: int

    @property
    def qubits(self) -> int:
        return self.loading_qubits + self.distance_qubits


def times(parts: Parts, count: int) -> Parts:
    """``parts``, ``count`` times over."""
    return +Counter({part: number * count for part, number in parts.items()})


def undone(parts: Parts) -> Parts:
    """The parts of the inverse circuit, which erases each AND."""
    return Counter({ERASURE if part == AND else part: count for part, count in parts.items()})


def uniform_parts(n_rows: int) -> Parts:
    """The superposition of exactly ``n_rows`` indices. A controlled rotation is two rotations."""
    spread = n_rows.bit_length() - (n_rows & -n_rows).bit_length()
    return +Counter({ROTATION: 2 * n_rows.bit_count() - 3, Part("ch"): spread})


def preparation_parts(registers: Registers, *, narrow: bool = False) -> Preparation:
    """The parts of the distance oracle. ``narrow`` is as in `squared_distance`."""
    p = address_bits(registers.schedule.n_rows)
    if registers.oracle == "arithmetic":
        return _arithmetic(p, registers.codes, registers.word_bits, narrow)
    n, t = address_bits(registers.n_features), registers.phase_bits
    if registers.oracle == "fidelity":
        loading = times(_tables(range(p, p + n)) + _tables(range(n)), 2)
        return _estimated(registers, loading, _mcx([2] * n), flags=1, loaded=2 * n, extra=1)
    # The row's direction and length, the query's direction, and the ancilla's two rotations.
    loading = _tables([*range(p, p + n), p, *range(n)], controlled=True) + Counter({ROTATION: 2})
    if registers.oracle == "amplitude":
        return _estimated(registers, loading, Counter(), flags=2, loaded=n + 2, extra=0)
    bases = times(_tables([n - 1]), 2 * (2**n - 1))
    whitening = bases + _tables([*[n] * t, *range(n), t]) + _fourier(t)
    return _estimated(registers, loading, whitening, flags=3, loaded=n + 2, extra=t + 1)


def iterate_parts(registers: Registers, preparation: Preparation) -> Parts:
    """Step A3 of one Grover iterate: the threshold oracle and the reflection about zero.

    A reading that is not folded takes five comparisons in place of one.
    """
    p = address_bits(registers.schedule.n_rows)
    key = Part("comparison", p + preparation.reading_bits)
    comparisons = 5 if registers.amplitude_bits and registers.repeats == 1 else 1
    eligible = Counter([Part("comparison", p)]) + times(_mcx([p]), registers.schedule.n_neighbors)
    reflected = p if registers.oracle == "arithmetic" else preparation.qubits
    return times(eligible + Counter({key: comparisons}), 2) + _mcx([reflected - 1])


def step_parts(
    registers: Registers, preparation: Preparation, iterations: int, rounds: int, reads: int = 0
) -> tuple[Parts, Parts, Parts]:
    """Steps A1, A2 and A3 of so many iterations, in so many rounds, after so many first reads."""
    # An iterate writes the distance and erases it. A classical check needs no further reading.
    forward = iterations + (0 if registers.checked else rounds + reads)
    uniform = times(uniform_parts(registers.schedule.n_rows), rounds + 2 * iterations)
    return (
        uniform + times(preparation.loading, forward + iterations),
        times(preparation.distance, forward) + times(undone(preparation.distance), iterations),
        times(iterate_parts(registers, preparation), iterations),
    )


def built_gates(parts: Parts) -> int:
    """The most non-Clifford gates that ``parts`` can have, once they are opened as built."""
    return sum(count * _built_gates(part) for part, count in parts.items())


def _built_gates(part: Part) -> int:
    if part.kind == "words":
        return 2 * (2**part.size - 2)
    if part.kind == "comparison":
        return part.size
    return 2 ** (part.size + part.controlled) if part.kind == "angles" else 1


def _estimated(
    registers: Registers, loading: Parts, rest: Parts, *, flags: int, loaded: int, extra: int
) -> Preparation:
    """Amplitude estimation of a circuit on ``loaded + extra`` qubits and the index."""
    m, r = registers.amplitude_bits, registers.repeats
    p = address_bits(registers.schedule.n_rows)
    if registers.window:
        # Only the first iterate is controlled. Two reflections steer each power of the others.
        reflections = _mcx([flags, loaded + extra]) + times(_mcx([flags]), 2 * (m - 1))
        reflections += times(_mcx([flags - 1, loaded + extra - 1]), 2 ** (m - 1) - 1)
        window = _tables(range(registers.window.bit_length() + 1)) + times(_fourier(m), 2)
        runs = 2**m + 1
        estimation = times(rest, runs) + reflections + window
        return Preparation(times(loading, runs), estimation, p + loaded, extra + m, m)
    iterates, comparisons = 2**m - 1, len(sorting_network(r))
    runs, folds = 2 * iterates + 1, r if r > 1 else 0
    reflections = times(_mcx([flags, loaded + extra]), iterates)
    estimation = times(rest, runs) + reflections + _fourier(m)
    # A comparison ripples a carry up and back down, and then swaps bit by bit.
    median = times(_mcx([2]), 3 * m * comparisons) + times(_increment(m), folds)
    return Preparation(
        times(loading, r * runs),
        times(estimation, r) + median,
        p + r * loaded,
        r * (extra + m) + folds + comparisons + (r > 1),
        m,
    )


def _arithmetic(p: int, query: list[int], bits: int, narrow: bool) -> Preparation:
    heights = column_heights(*product_columns(query, bits))
    width, row_bits = len(heights), len(query) * bits
    carries = 0 if narrow else carry_count(heights)
    adding = +Counter({AND: carries})
    for place, height in enumerate(heights if narrow else []):
        adding += times(_increment(width - place), height)
    lookup = Counter([Part("words", p, width + row_bits)])
    return Preparation(lookup, adding, p + row_bits, width + carries + max(p - 1, 1), width)


def _increment(bits: int) -> Parts:
    return _mcx(range(1, bits + 1))


def _mcx(controls: Iterable[int]) -> Parts:
    return Counter(Part("mcx", count) for count in controls if count > 1)


def _fourier(bits: int) -> Parts:
    """A controlled phase is three rotations."""
    return +Counter({ROTATION: 3 * bits * (bits - 1) // 2})


def _tables(sizes: Iterable[int], *, controlled: bool = False) -> Parts:
    parts: Parts = Counter()
    for size in sizes:
        if size + controlled > 1:
            parts[Part("angles", size, controlled=controlled)] += 1
        else:
            parts[ROTATION] += 2 ** (size + controlled)
    return parts
