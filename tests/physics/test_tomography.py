"""State models, their gradients, and the search for circuits, against full matrices."""

import numpy as np
import pytest
from scipy.stats import chisquare, unitary_group

from bornlearn._physics.gates import Gate, two_qubit_depth
from bornlearn._physics.tomography import chains
from bornlearn._physics.tomography.basic_gates import basic_gates
from bornlearn._physics.tomography.brickwork import Brickwork, pairs, singles
from bornlearn._physics.tomography.circuit_search import Search
from bornlearn._physics.tomography.fitting import Likelihood, Shots
from bornlearn._physics.tomography.isometries import Ascent, adjoint, gaussian
from bornlearn._physics.tomography.models import StateModels
from bornlearn._physics.tomography.risks import DenseRisk, EstimatedRisk
from bornlearn.circuits.bricks import decompose
from tests.reference import tomography as slow

N = 5
SHAPES = {
    "rotations": singles(N),
    "even": pairs(N, 0),
    "odd": pairs(N, 1),
    "deep": pairs(N, 0) + pairs(N, 1) + pairs(N, 0),
}
PRIORS = np.array([0.5, 0.3, 0.2])
LOSS = np.array([[0, 1, 0.5], [0.2, 0, 1], [1, 0.7, 0]])
ERROR = 1 - np.eye(2)


def haar(spans, rng):
    circuit = Brickwork.identity(spans)
    for gate in circuit.gates:
        gate[:] = unitary_group.rvs(len(gate), random_state=rng)
    return circuit


def entangled(n, n_labels, rng, bond=3):
    """Models that have wandered far from their nearly unentangled start."""
    models = StateModels.random(n, n_labels, 2, bond, rng)
    ascent = Ascent(models.sites)
    for _ in range(30):
        ascent.step(gaussian(models.sites.shape, rng) * (models.sites != 0), 0.5)
    for _ in range(3):
        ascent.step(np.zeros_like(models.sites), 0)
    return StateModels(ascent.point, rng.dirichlet([3, 3, 1], n_labels).astype(np.float32))


def laws(models, circuit):
    matrix = slow.unitary(circuit.spans, circuit.matrices, models.n_qubits)
    return slow.laws(models.sites, models.weights, matrix)


def every_outcome(n):
    return (np.arange(2**n)[:, None] >> np.arange(n) & 1).astype(np.uint8)


def measure(vectors, circuit, shots, rng):
    n = vectors.shape[1].bit_length() - 1
    chances = abs(vectors @ slow.unitary(circuit.spans, circuit.matrices, n).T) ** 2
    counts = rng.multinomial(shots, chances.ravel() / chances.sum())
    cells = np.flatnonzero(counts)
    return Shots(circuit, cells >> n, every_outcome(n)[cells % 2**n], counts[cells])


def assert_slope(function, point, slope, rng, tolerance=1e-3):
    """The derivative along a few directions, by central differences in double precision."""
    for _ in range(3):
        direction = gaussian(point.shape, rng).astype(complex) * (point != 0)
        change = (function(point + 1e-5 * direction) - function(point - 1e-5 * direction)) / 2e-5
        assert 2 * (slope * direction).sum().real == pytest.approx(change, tolerance, tolerance)


@pytest.mark.parametrize("shape", SHAPES)
def test_likelihoods_are_those_of_the_full_state(shape):
    rng = np.random.default_rng(0)
    models, circuit = entangled(N, 3, rng), haar(SHAPES[shape], rng)
    expected = laws(models, circuit)
    assert expected.sum(axis=1) == pytest.approx(1, abs=1e-4)
    assert pytest.approx(expected, rel=1e-3) == np.exp(models.log_table(circuit)).T
    if circuit.is_shallow:
        found = models.log_likelihoods(circuit, every_outcome(N))
        assert pytest.approx(expected, rel=1e-3) == np.exp(found).T


def test_pooled_fits_are_their_even_mixture():
    rng = np.random.default_rng(1)
    fits, circuit = [entangled(N, 2, rng) for _ in range(3)], haar(SHAPES["odd"], rng)
    expected = np.mean([laws(fit, circuit) for fit in fits], axis=0)
    assert laws(StateModels.pooled(fits), circuit) == pytest.approx(expected, rel=1e-5)


def test_hundreds_of_qubits_do_not_underflow():
    n, rng = 400, np.random.default_rng(2)
    models = StateModels.random(n, 1, 1, 1, rng)
    models = StateModels(models.sites, np.array([[1, 1e-30]], np.float32))
    bits = chains.sample(models.blocks(singles(n))[0], 4, rng)[:, 0, 0].T.astype(np.uint8)
    expected = np.log(abs(models.sites[np.arange(n), 0, 0, bits, 0]) ** 2).sum(axis=1)
    found = models.log_likelihoods(Brickwork.identity(singles(n)), bits)
    assert expected.max() < -110  # Beyond the least number of single precision.
    assert found[:, 0] == pytest.approx(expected, rel=1e-4)


def test_shots_of_a_chain_follow_its_law():
    rng = np.random.default_rng(3)
    models = entangled(N, 1, rng)
    shown = chains.sample(models.blocks(pairs(N, 0))[0], 20_000, rng)[:, 0]
    counts = np.bincount([1, 4, 16] @ shown[:, 0], minlength=2**N)
    own, other = (abs(slow.vector(models.sites[:, 0, k])) ** 2 for k in range(2))
    assert chisquare(counts, 20_000 * own / own.sum()).pvalue > 1e-4
    assert chisquare(counts, 20_000 * other / other.sum()).pvalue < 1e-4


def test_the_slope_of_log_probabilities():
    n, rng = 9, np.random.default_rng(4)  # Long enough to be rescaled on the way.
    models, weights = entangled(n, 1, rng, bond=2), rng.random(3).astype(np.float32)
    outcomes = rng.integers(2**n, size=3)
    bras = [np.eye(2, dtype=np.complex64)[None, :, outcomes >> q & 1] for q in range(n)]
    blocks, to_sites = models.blocks(singles(n))
    slope = to_sites(chains.log_probabilities(blocks, bras)[1](np.tile(weights, (1, 2, 1))))

    def total(sites):
        return weights @ np.log(abs(slow.vector(sites)[outcomes]) ** 2)

    assert_slope(total, models.sites[:, 0, 0], slope[:, 0, 0], rng)


def test_the_slope_through_dense_vectors():
    rng = np.random.default_rng(5)
    models, circuit = entangled(N, 1, rng), haar(SHAPES["deep"], rng)
    matrix, weights = slow.unitary(circuit.spans, circuit.matrices, N), rng.random(2**N)
    columns, to_sites = models.vectors()
    amplitudes, to_columns = circuit.apply(columns)
    slope = to_sites(to_columns(weights[:, None] * amplitudes.conj()))

    def total(sites):
        return weights @ abs(matrix @ slow.vector(sites)) ** 2

    assert_slope(total, models.sites[:, 0, 1], slope[:, 0, 1], rng)


def test_the_weights_of_bonds_and_their_slope():
    rng = np.random.default_rng(6)
    models = entangled(N, 1, rng)
    blocks, to_sites = models.blocks(singles(N))
    bonds, to_blocks = chains.bond_weights(blocks)
    prices = [rng.random(bond.shape, np.float32) for bond in bonds]

    def total(sites):
        rows, value = np.eye(3)[:, :1], 0
        for site, price in zip(sites, prices, strict=True):
            rows = np.hstack([site[0::2] @ rows, site[1::2] @ rows])
            value += price[0, 0] @ (abs(rows) ** 2).sum(axis=1)[: price.shape[-1]]
        return value

    found = sum(price[0, 0] @ bond[0, 0] for price, bond in zip(prices, bonds, strict=True))
    assert found == pytest.approx(total(models.sites[:, 0, 0]), rel=1e-4)
    assert_slope(total, models.sites[:, 0, 0], to_sites(to_blocks(prices))[:, 0, 0], rng)


def test_the_dense_risk_and_its_slope():
    rng = np.random.default_rng(7)
    models, circuit = entangled(N, 3, rng), haar(SHAPES["deep"], rng)
    judge = DenseRisk(models, PRIORS, LOSS)

    def joint(matrices):
        return PRIORS[:, None] * laws(models, Brickwork(circuit.spans, matrices))

    expected = (LOSS.T @ joint(circuit.matrices)).min(axis=0).sum()
    assert judge.risk(circuit) == pytest.approx(expected, rel=1e-4)
    slope = judge.slope(circuit, 5.0)
    assert_slope(lambda at: slow.smoothed_risk(joint(at), LOSS, 5.0), circuit.matrices, slope, rng)


@pytest.mark.parametrize("shape", ["rotations", "odd"])
def test_sampling_estimates_the_dense_risk_and_slope(shape):
    rng = np.random.default_rng(8)
    models, circuit = entangled(N, 3, rng), haar(SHAPES[shape], rng)
    dense, sampled = DenseRisk(models, PRIORS, LOSS), EstimatedRisk(models, PRIORS, LOSS, rng)

    def summary(judge):
        turn = adjoint(circuit.matrices) @ judge.slope(circuit, 5.0).conj()
        return (turn - adjoint(turn)).view(np.float32).ravel()

    draws, exact = np.array([summary(sampled) for _ in range(300)]), summary(dense)
    errors = draws.std(axis=0) / np.sqrt(len(draws)) + 1e-6
    # Five standard errors on under 200 entries: a false alarm once in 10,000.
    assert (abs(draws.mean(axis=0) - exact) < 5 * errors).all()
    assert (abs(draws.mean(axis=0) - 1.5 * exact) > 5 * errors).any()
    assert sampled.risk(circuit) == pytest.approx(dense.risk(circuit), abs=0.015)


def test_a_fit_predicts_a_circuit_that_it_never_saw():
    rng = np.random.default_rng(9)
    vectors = np.array([slow.vector(entangled(N, 1, rng, bond=2).sites[:, 0, 0]) for _ in range(2)])
    data = [measure(vectors, haar(spans, rng), 1600, rng) for spans in list(SHAPES.values()) * 4]
    models = Likelihood(data, 2).fit(StateModels.random(N, 2, 2, 4, rng), 400, rng)
    unseen = haar(SHAPES["deep"], rng)
    truth = abs(vectors @ slow.unitary(unseen.spans, unseen.matrices, N).T) ** 2
    assert abs(laws(models, unseen) - truth).sum(axis=1).max() < 0.1
    assert abs(1 / 2**N - truth).sum(axis=1).min() > 0.5


def test_the_search_finds_the_layer_that_separates_two_entangled_pairs():
    rng = np.random.default_rng(10)
    # Entangled bases of the middle pair: no rotations tell these four apart, and one gate does.
    middles = unitary_group.rvs(4, random_state=rng)
    vectors = np.array([np.kron([1, 0], np.kron(middle, [1, 0])) for middle in middles])
    data = [measure(vectors, haar(singles(4), rng), 300, rng) for _ in range(20)]
    models = Likelihood(data, 4).fit(StateModels.random(4, 4, 1, 2, rng), 300, rng)
    search = Search(models, np.full(4, 0.25), 1 - np.eye(4), rng)
    rotations = search.rotations([])
    layer = search.one_layer(rotations, [])
    deep = search.deeper(layer, 2, 50)

    def error(circuit):
        chances = abs(vectors @ slow.unitary(circuit.spans, circuit.matrices, 4).T) ** 2
        return 1 - chances.max(axis=0).sum() / 4

    assert [circuit.depth for circuit in (rotations, layer, deep)] == [0, 1, 3]
    assert error(rotations) > 0.15
    assert max(error(layer), error(deep)) < 0.02


def test_regrouping_and_deepening_change_no_amplitude():
    rotations = haar(singles(N), np.random.default_rng(11))
    expected = slow.unitary(rotations.spans, rotations.matrices, N)
    for offset in range(2):
        deep = rotations.regrouped(pairs(N, offset)).deepened(3)
        assert deep.depth == 4
        assert slow.unitary(deep.spans, deep.matrices, N) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("shape", "cx_layers"), [*zip(SHAPES, [0, 2, 2, 8], strict=True)])
def test_an_exported_circuit_is_short_and_reads_back(shape, cx_layers):
    circuit = haar(SHAPES[shape], np.random.default_rng(12))
    gates = basic_gates(circuit, decompose)
    assert two_qubit_depth(gates) == cx_layers
    assert len(gates) <= N + 3 * sum(gate.name == "cx" for gate in gates)
    back = Brickwork.from_gates(gates, N)
    assert (back.depth, back.is_shallow) == (circuit.depth, circuit.is_shallow)
    made, wanted = (slow.unitary(each.spans, each.matrices, N) for each in (back, circuit))
    assert abs(made @ wanted.conj().T) == pytest.approx(np.eye(2**N), abs=1e-4)


def test_gates_are_read_in_either_direction_and_only_between_neighbours():
    circuit = Brickwork.from_gates([Gate("cx", (1, 0))], 3)
    assert slow.unitary(circuit.spans, circuit.matrices, 3)[3, 2] == 1
    assert Brickwork.from_gates([Gate("cx", (0, 2))], 3) is None
