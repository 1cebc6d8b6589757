"""The first paper's definitions, written out with full matrices."""

from functools import reduce
from itertools import product

import numpy as np

from tests.reference.simulation import pauli


def pauli_povm(name):
    """Eigenvalue +1 first."""
    matrix = pauli(name)
    identity = np.eye(len(matrix))
    return np.array([identity + matrix, identity - matrix], complex) / 2


def risk(povm, states, labels, weights, loss):
    return sum(
        weight * loss[label][guess] * np.trace(effect @ state).real
        for state, label, weight in zip(states, labels, weights, strict=True)
        for guess, effect in enumerate(povm)
    )


def joint_losses(povms, states, labels, weights, loss):
    """Eq. (2): the law of the vector of losses of compatible sharp POVMs, on state and label."""
    n_labels = len(loss)
    kets = [np.diag(row) for row in np.eye(n_labels)]
    sample = sum(
        weight * np.kron(state, kets[label])
        for state, label, weight in zip(states, labels, weights, strict=True)
    )
    values = sorted(set(np.ravel(loss).tolist()))

    def observable(povm, value):
        pairs = product(range(n_labels), repeat=2)
        return sum(np.kron(povm[guess], kets[y]) for y, guess in pairs if loss[y][guess] == value)

    law = {}
    for vector in product(values, repeat=len(povms)):
        operator = reduce(np.matmul, map(observable, povms, vector))
        law[vector] = np.trace(operator @ sample).real
    return law


def commute(first, second):
    return all(np.allclose(a @ b, b @ a, atol=1e-8) for a in first for b in second)


def mixture_wealth(mean, n, total, bets, weights):
    """The martingale behind the any-time bound on a mean."""
    logs = bets * total - n * np.log(1 - mean + mean * np.exp(bets))
    return np.logaddexp.reduce(logs + np.log(weights))


def chance_of_ever(rejected, chances, steps):
    """The exact chance that a walk of counts ever enters a set.

    ``rejected(n, counts)`` takes an array with a row for each way to split n draws.
    """
    alive, lost = {(0,) * len(chances): 1.0}, 0.0
    for n in range(1, steps + 1):
        grown = {}
        for counts, mass in alive.items():
            for kind, chance in enumerate(chances):
                key = tuple(count + (place == kind) for place, count in enumerate(counts))
                grown[key] = grown.get(key, 0.0) + mass * chance
        out = rejected(n, np.array(list(grown), float))
        lost += sum(mass for mass, gone in zip(grown.values(), out, strict=True) if gone)
        alive = {key: m for (key, m), gone in zip(grown.items(), out, strict=True) if not gone}
    return lost
