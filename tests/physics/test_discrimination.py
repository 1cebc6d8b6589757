import numpy as np
import pytest

from bornlearn._physics.dense.discrimination import best_povm
from tests.reference import simulation as slow


def error_costs(densities):
    return densities.sum(axis=0) - densities


def assert_valid(effects, value, costs):
    assert np.abs(effects.sum(axis=0) - np.eye(len(effects[0]))).max() < 1e-11
    assert np.abs(effects - effects.conj().swapaxes(1, 2)).max() < 1e-13
    assert np.linalg.eigvalsh(effects).min() > -1e-13
    assert np.einsum("kij,kji", effects, costs).real == pytest.approx(value, abs=1e-11)


def test_the_best_measurement_is_not_its_transpose():
    densities = slow.outer(np.array([[1, 1j], [1, -1j]]) / 2)
    effects, value, lower = best_povm(error_costs(densities))
    assert (value, lower) == pytest.approx((0, 0), abs=1e-12)
    assert np.allclose(effects, 2 * densities)


@pytest.mark.parametrize("m", [2, 3, 7])
def test_symmetric_qubit_states_match_their_closed_form(m):
    vectors = np.array([[1, np.exp(2j * np.pi * k / m)] for k in range(m)]) / np.sqrt(2 * m)
    _, value, lower = best_povm(error_costs(slow.outer(vectors)))
    assert lower - 1e-12 <= 1 - 2 / m <= value + 1e-12
    assert value - lower < 1e-6


def test_commuting_costs_give_the_classical_rule():
    table = np.random.default_rng(0).normal(size=(4, 8))
    _, value, lower = best_povm(np.array([np.diag(row) for row in table]))
    assert lower <= table.min(axis=0).sum() <= value + 1e-12 < lower + 1e-5


@pytest.mark.parametrize("steps", [1, 7, 2000])
@pytest.mark.parametrize("rank", [1, 3, None])
def test_stopping_early_keeps_the_povm_and_the_bound_valid(rank, steps, monkeypatch):
    rng = np.random.default_rng(0)
    if rank:
        densities = [slow.outer(slow.random_vectors(rank, 3, rng)).mean(axis=0) for _ in range(4)]
        costs = error_costs(np.array(densities) / 4)
    else:
        costs = rng.normal(size=(4, 8, 8)) + 1j * rng.normal(size=(4, 8, 8))
        costs = (costs + costs.conj().swapaxes(1, 2)) / 50
    _, best, proven = best_povm(costs)
    monkeypatch.setattr("bornlearn._physics.dense.discrimination.MAX_STEPS", steps)
    effects, value, lower = best_povm(costs)
    assert_valid(effects, value, costs)
    assert lower <= best
    assert proven <= value
    assert best - proven < 1e-6


@pytest.mark.parametrize("m", [1, 2, 3])
def test_equal_costs_still_give_a_povm(m):
    costs = np.zeros((m, 2, 2), complex)
    effects, value, _ = best_povm(costs)
    assert_valid(effects, value, costs)
