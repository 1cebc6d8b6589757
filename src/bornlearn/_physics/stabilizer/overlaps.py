"""Inner products of stabilizer states, phases included, in time polynomial in their width."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bornlearn._arrays import Complex
from bornlearn._physics.pauli.strings import Paulis
from bornlearn._physics.stabilizer.clifford import as_integers
from bornlearn._physics.stabilizer.generators import reduce, support


class _String(NamedTuple):
    """The operator i^turns X^x Z^z."""

    x: int = 0
    z: int = 0
    turns: int = 0

    def times(self, other: "_String") -> "_String":
        turns = self.turns + other.turns + 2 * (self.z & other.x).bit_count()
        return _String(self.x ^ other.x, self.z ^ other.z, turns & 3)

    def turns_on(self, point: int) -> int:
        """The phase, as a power of i, that it gives to a basis state."""
        return self.turns + 2 * (self.z & point).bit_count()


class PureState(NamedTuple):
    """The normalised sum, over all products g of ``moves``, of g applied to a basis state."""

    point: int
    moves: list[_String]


def amplitudes(states: Sequence[PureState], n_qubits: int) -> Complex:
    """The states as vectors, a row for each."""
    vectors = np.zeros((len(states), 1 << n_qubits), np.complex128)
    for vector, (point, moves) in zip(vectors, states, strict=True):
        points, values = np.array([point]), np.array([0.5 ** (len(moves) / 2) + 0j])
        for x, z, turns in moves:
            phases = 1j ** (turns & 3) * (-1.0) ** np.bitwise_count(points & z)
            points, values = np.append(points, points ^ x), np.append(values, values * phases)
        vector[points] = values
    return vectors


def pure_states(generators: Paulis) -> list[PureState]:
    """The 2**(qubits - generators) pure states of which a stabilizer state is the even mixture."""
    reduced, pivots = reduce(generators)
    moving = reduced.take(pivots % 2 == 0)
    moves = [
        _String(x, z, (x & z).bit_count() + 2 * int(negative))
        for x, z, negative in zip(*map(as_integers, moving[1:3]), moving.negative, strict=True)
    ]
    # The support is several cosets of the moves' span; each coset carries one pure state.
    point, directions = support(generators)
    points, echelon = as_integers(point[None]), _Echelon()
    for move in moves:
        echelon.add(move, _String())
    for direction in as_integers(directions):
        if echelon.add(_String(direction), _String()) is None:
            points += [other ^ direction for other in points]
    return [PureState(point, moves) for point in points]


class _Echelon:
    """Pairs of strings (g, h), kept independent in g.x ^ h.x."""

    def __init__(self) -> None:
        self.rows: dict[int, tuple[_String, _String]] = {}

    def reduce(self, g: _String, h: _String, shift: int = 0) -> tuple[_String, _String, int]:
        while (rest := g.x ^ h.x ^ shift) and (row := self.rows.get(rest.bit_length())):
            g, h = g.times(row[0]), h.times(row[1])
        return g, h, rest

    def add(self, g: _String, h: _String) -> tuple[_String, _String] | None:
        """Keep the pair if it is independent; otherwise return a product with equal X parts."""
        g, h, rest = self.reduce(g, h)
        if not rest:
            return g, h
        self.rows[rest.bit_length()] = g, h
        return None


def inner_product(a: PureState, b: PureState) -> complex:
    """⟨a|b⟩. On the supports' intersection, each term is i to the power of a quadratic form."""
    echelon, none = _Echelon(), _String()
    pairs = [(g, none) for g in a.moves] + [(none, h) for h in b.moves]
    shared = [found for pair in pairs if (found := echelon.add(*pair))]
    g, h, missed = echelon.reduce(none, none, a.point ^ b.point)
    if missed:
        return 0j
    start, turns = a.point ^ g.x, h.turns_on(b.point) - g.turns_on(a.point)
    linear = [h.turns_on(start) - g.turns_on(start) for g, h in shared]
    links = [
        sum(
            (((g.z ^ h.z) & other.x).bit_count() & 1) << k
            for k, (other, _) in enumerate(shared)
            if k != j
        )
        for j, (g, h) in enumerate(shared)
    ]
    scale = 2.0 ** (len(shared) - (len(a.moves) + len(b.moves)) / 2)
    return scale * 1j ** (turns & 3) * _mean_phase(linear, links)


def _members(mask: int) -> list[int]:
    return [k for k, digit in enumerate(bin(mask)[:1:-1]) if digit == "1"]


def _mean_phase(linear: list[int], links: list[int]) -> complex:
    """The mean over bits t of i^(Σ linear[j] t_j + 2 Σ t_j t_k), over linked j < k."""

    def add_parity(mask: int, factor: int) -> None:
        # Modulo 4, the parity of some bits is their sum minus twice their pairwise products.
        for k in _members(mask):
            linear[k] += factor
            if factor & 1:
                links[k] ^= mask ^ 1 << k

    mean, alive = 1 + 0j, (1 << len(linear)) - 1
    while alive:
        j = alive.bit_length() - 1
        alive ^= 1 << j
        near, turns = links[j] & alive, linear[j] & 3
        if turns & 1:
            mean *= (1 + 1j**turns) / 2
            add_parity(near, -turns)
        elif near:
            # Summing over t_j fixes t_k at turns/2 plus the parity of j's other neighbours.
            k = near.bit_length() - 1
            alive ^= 1 << k
            rest, far, fixed = near & alive, links[k] & alive, turns >> 1
            mean *= 1j ** (linear[k] * fixed & 3) / 2
            add_parity(rest, linear[k] * (1 - 2 * fixed))
            add_parity(far, 2 * fixed)
            add_parity(rest, 1)
            add_parity(far, 1)
            add_parity(rest ^ far, -1)
        elif turns:
            return 0j
    return mean


def gram(states: Sequence[PureState]) -> Complex:
    """The matrix of ⟨states[j]|states[k]⟩."""
    upper = np.zeros((len(states), len(states)), np.complex128)
    for j, k in combinations(range(len(states)), 2):
        upper[j, k] = inner_product(states[j], states[k])
    return upper + upper.conj().T + np.eye(len(states))
