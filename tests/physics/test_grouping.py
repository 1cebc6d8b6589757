import tracemalloc
from itertools import product

import numpy as np
import pytest

from bornlearn._physics.pauli import colouring
from bornlearn._physics.pauli.grouping import (
    MAX_EXACT,
    cheapest_partition,
    group_graph,
    group_paulis,
)
from bornlearn._physics.pauli.parsing import parse_paulis
from bornlearn._physics.pauli.strings import Paulis
from tests.reference import grouping as reference


def random_paulis(n, n_qubits, density=1.0):
    rng = np.random.default_rng([n, n_qubits])
    codes = rng.integers(4, size=(n, n_qubits), dtype=np.uint8)
    return Paulis.from_codes(codes * (rng.random(codes.shape) < density))


def random_graph(rng, n, density):
    upper = np.triu(rng.random((n, n)) < density, 1)
    return upper | upper.T


def lists(groups):
    return [group.tolist() for group in groups]


def is_valid(paulis, qubit_wise):
    names = paulis.names()
    groups = lists(group_paulis(paulis, qubit_wise=qubit_wise))
    return reference.is_valid(
        groups, len(names), lambda u, v: reference.conflict(names[u], names[v], qubit_wise)
    )


@pytest.mark.parametrize("qubit_wise", [False, True])
@pytest.mark.parametrize(
    "shape", [(0, 2), (1, 1), (64, 2), (65, 3), (200, 5), (90, 64, 0.1), (129, 130, 0.05), (70, 65)]
)
def test_groups_commute_and_keep_every_row(shape, qubit_wise):
    assert is_valid(random_paulis(*shape), qubit_wise)


def test_sampled_degrees_give_valid_groups(monkeypatch):
    monkeypatch.setattr(colouring, "EXACT_DEGREES", 10)
    monkeypatch.setattr(colouring, "_DEGREE_SAMPLE", 8)
    assert is_valid(random_paulis(150, 5), False)


def test_identities_repeats_and_signs_are_kept():
    paulis = parse_paulis(["I", "Z", "Z", "-Z", "X"])
    first, second = lists(group_paulis(paulis))
    assert sorted([set(first) - {0}, set(second) - {0}], key=len) == [{4}, {1, 2, 3}]
    assert paulis.names()[3] == "-Z"


def test_bell_basis_is_one_group_unless_qubit_wise():
    paulis = parse_paulis(["XX", "ZZ", "YY"])
    assert lists(group_paulis(paulis)) == [[0, 1, 2]]
    assert lists(group_paulis(paulis, qubit_wise=True)) == [[0], [1], [2]]


@pytest.mark.parametrize(("qubit_wise", "optimum"), [(False, 5), (True, 9)])
def test_two_qubits_reach_the_known_optimum(qubit_wise, optimum):
    paulis = parse_paulis(map("".join, product("IXYZ", repeat=2)))
    assert len(group_paulis(paulis, qubit_wise=qubit_wise)) == optimum


@pytest.mark.parametrize("qubit_wise", [False, True])
@pytest.mark.parametrize("shape", [(12, 3), (40, 4), (150, 6), (150, 20, 0.2)])
def test_never_more_groups_than_qiskit(shape, qubit_wise):
    from qiskit.quantum_info import PauliList

    paulis = random_paulis(*shape)
    theirs = PauliList(paulis.names()).group_commuting(qubit_wise=qubit_wise)
    assert len(group_paulis(paulis, qubit_wise=qubit_wise)) <= len(theirs)


def test_the_result_is_the_same_on_every_machine():
    names = ["".join(letters) for letters in product("IXYZ", repeat=4)][::3]
    groups = group_paulis(parse_paulis(names))
    assert [len(group) for group in groups] == [5, 12, 12, 13, 8, 8, 8, 8, 4, 4, 4]


def test_memory_is_not_quadratic():
    paulis = random_paulis(16_000, 30)
    group_paulis(paulis.take(slice(10)))
    tracemalloc.start()
    groups = group_paulis(paulis)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(map(len, groups)) == 16_000
    assert peak < 16_000**2 / 8 / 4


@pytest.mark.parametrize(("n", "density"), [(0, 0), (1, 0), (9, 0), (9, 1), (130, 0.1), (70, 0.8)])
def test_graphs(n, density):
    conflicts = random_graph(np.random.default_rng(n), n, density)
    assert reference.is_valid(lists(group_graph(conflicts)), n, lambda u, v: conflicts[u, v])


@pytest.mark.parametrize("seed", range(40))
def test_cheapest_partition_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(1, 9))
    conflicts = random_graph(rng, n, rng.random())
    sizes = [int(rng.choice([1, 2, 1000]))] * n
    epsilon, delta = rng.choice([0.05, 0.9]), rng.choice([0.05, 0.9])
    groups = lists(cheapest_partition(conflicts, sizes[0], epsilon, delta))
    assert reference.is_valid(groups, n, lambda u, v: conflicts[u, v])
    lowest = reference.lowest_cost(conflicts, sizes, epsilon, delta)
    assert reference.theorem_2(groups, sizes, epsilon, delta) == lowest


@pytest.mark.parametrize(
    ("conflicts", "message"),
    [(np.zeros((MAX_EXACT + 1,) * 2), "past the limit"), ([[0, 1], [0, 0]], "symmetric")],
)
def test_cheapest_partition_refuses(conflicts, message):
    with pytest.raises(ValueError, match=message):
        cheapest_partition(conflicts, 1, 0.1, 0.1)
