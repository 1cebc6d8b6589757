"""Commutation letter by letter, and partitions by trying them all."""

import math


def conflict(first, second, qubit_wise):
    pairs = zip(first.lstrip("-"), second.lstrip("-"), strict=True)
    clashes = sum(a != b and "I" not in (a, b) for a, b in pairs)
    return clashes > 0 if qubit_wise else clashes % 2 == 1


def is_valid(groups, n, in_conflict):
    complete = sorted(v for group in groups for v in group) == list(range(n))
    return complete and not any(
        in_conflict(u, v) for group in groups for u in group for v in group if u < v
    )


def theorem_2(groups, sizes, epsilon, delta):
    m = len(groups)
    return sum(
        math.ceil(8 / epsilon**2 * math.log(2 * m * sum(sizes[v] for v in group) / delta))
        for group in groups
    )


def partitions(vertices, conflicts):
    if not vertices:
        yield []
        return
    first, *rest = vertices
    for groups in partitions(rest, conflicts):
        yield [[first], *groups]
        for i, group in enumerate(groups):
            if not any(conflicts[first][v] for v in group):
                yield [*groups[:i], [first, *group], *groups[i + 1 :]]


def lowest_cost(conflicts, sizes, epsilon, delta):
    every = partitions(list(range(len(sizes))), conflicts)
    return min(theorem_2(groups, sizes, epsilon, delta) for groups in every)
