"""Choosing the kind of state that holds what some circuits prepare."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any, TypeVar

import numpy as np

from bornlearn._arrays import Complex
from bornlearn._checks import errors_at
from bornlearn._physics.dense.preparing import MAX_DENSITY_QUBITS, dense_state
from bornlearn._physics.dense.statevector import MAX_AMPLITUDES, MAX_DENSE_QUBITS, check_dense
from bornlearn._physics.mps.preparing import chain_state
from bornlearn._physics.preparation import Preparation
from bornlearn._physics.stabilizer.preparing import as_vectors, stabilizer_state
from bornlearn._qerm.states.bank import Bank
from bornlearn._qerm.states.mps import MatrixProductStates, collect_chains
from bornlearn._qerm.states.vectors import Vectors

_State = TypeVar("_State")


def bank_of_circuits(circuits: Sequence[Any], name: str) -> Bank:
    """Stabilizers if all are wide and Clifford; else vectors if they fit; else matrix products."""
    from bornlearn.circuits.states import preparations

    recipes = preparations(circuits, name=name)
    n = recipes[0].n_qubits

    def each(simulate: Callable[[Preparation], _State]) -> Iterator[_State]:
        for row, recipe in enumerate(recipes):
            with errors_at(f"{name}[{row}]"):
                state = simulate(recipe)
            yield state

    if n > MAX_DENSITY_QUBITS:
        states: list[Any] = list(takewhile(bool, each(stabilizer_state)))
        if len(states) == len(recipes):
            return Bank.of_stabilizers(states)
    if n > MAX_DENSE_QUBITS or len(recipes) << n > MAX_AMPLITUDES:
        with errors_at(f"{len(recipes):,} states of {n} qubits are past the limit for vectors"):
            chains = collect_chains(each(chain_state), name)
        return Bank.of_each(MatrixProductStates(chains), len(chains))
    if all(step.kind == "gate" for recipe in recipes for step in recipe.steps):
        # Each is one row, which can go straight to its place. Freed rows would stay in the heap.
        vectors = np.empty((len(recipes), 1 << n), np.complex128)
        for vector, (state,) in zip(vectors, each(dense_state), strict=True):
            np.divide(state, np.sqrt(np.vecdot(state, state).real), out=vector)
        return Bank.of_each(Vectors(vectors), len(vectors))
    mixtures, held = [], 0
    for rows in each(_as_rows):
        mixtures.append(rows)
        held += len(rows)
        check_dense(name, n, held)
    return Bank.of_mixtures(mixtures)


def _as_rows(recipe: Preparation) -> Complex:
    """Vectors branch at every measurement, so a Clifford circuit with any is run as stabilizers."""
    if any(step.kind != "gate" for step in recipe.steps):
        # Vectors have other limits, and may still succeed.
        with suppress(ValueError):
            branches = stabilizer_state(recipe)
            if branches is not None:
                return as_vectors(branches)
    return dense_state(recipe)
