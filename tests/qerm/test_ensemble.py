import copy
import pickle
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
import stim

import bornlearn as bl
from bornlearn import Ensemble
from bornlearn._physics.dense.preparing import dense_state
from bornlearn._physics.pauli.strings import unpack_bits
from bornlearn._physics.stabilizer.clifford import conjugate, every_z
from bornlearn._physics.stabilizer.preparing import stabilizer_state
from bornlearn._qerm.preparations import Quota
from bornlearn._qerm.settings import (
    BellSetting,
    MatrixSetting,
    ProductSetting,
    pauli_setting,
    setting_from_circuit,
)
from bornlearn._qerm.sources.single_use import StateBatch
from bornlearn._qerm.states.bank import Bank
from bornlearn._qerm.states.inputs import as_bank
from bornlearn._qerm.states.stabilizers import Stabilizers
from bornlearn.circuits.states import preparations
from tests.physics.test_clifford import random_state, random_strings, strings
from tests.qerm.drawing import as_table, draw
from tests.qerm.test_settings import haar, random_clifford
from tests.reference import mps
from tests.reference import simulation as slow

N = 3


def source(kind):
    """An ensemble on N qubits, and each label's weighted density matrix."""
    rng = np.random.default_rng(5)
    size = 40 if kind == "many" else 5
    labels, weights = [k % 2 for k in range(size)], [0, *rng.random(size - 1)]
    if kind == "stabilizer":
        states = [random_state(N, rng, lost=k % 3) for k in range(size)]
        densities = [slow.stabilized(state.names(), N) for state in states]
        bank = Bank.of_each(Stabilizers(states), size)
    elif kind == "mps":
        states = [mps.random_tensors(N, 2, rng) for _ in range(size)]
        densities, bank = slow.outer(list(map(mps.vector, states))), as_bank(states)
    elif kind == "mixed":
        densities = [slow.outer(slow.random_vectors(k + 1, N, rng)).mean(0) for k in range(size)]
        bank = as_bank(densities)
    else:
        vectors = slow.random_vectors(size, N, rng)
        densities, bank = slow.outer(vectors), as_bank(vectors)
    truth = slow.label_densities(densities, labels, weights)
    return Ensemble(bank, labels, weights), truth


def setting_and_law(kind, densities):
    if kind == "product":
        return ProductSetting("YZX"), slow.basis_law(densities, "YZX")
    if kind == "bell":
        return BellSetting(N), slow.bell_law(densities)
    if kind == "dilation":
        return MatrixSetting(haar(16)[:, :8]), slow.isometry_law(densities, haar(16)[:, :8])
    if kind == "ancilla":
        unitary = slow.clifford_unitary(
            [(0, 3, -1), (6, 3, 0), (1, 1, -1), (6, 1, 3), (0, 1, -1)], 4
        )
        circuit = stim.Circuit("R 3\nH 3\nCX 3 0\nS 1\nCX 1 3\nH 1")
        return setting_from_circuit(circuit, n_qubits=N), slow.isometry_law(
            densities, unitary[:, :8]
        )
    setting = random_clifford(N)
    return setting, slow.isometry_law(densities, slow.clifford_unitary(setting.gates, N))


def tally(answers, shape):
    table = np.zeros(shape, np.int64)
    for counts in answers:
        np.add.at(table, (counts.labels, counts.outcomes[:, 0]), counts.counts)
    return table


SOURCES = ["pure", "many", "mixed", "stabilizer", "mps"]


@pytest.mark.parametrize("measured", ["product", "clifford", "dilation", "ancilla", "bell"])
@pytest.mark.parametrize("kind", SOURCES)
def test_every_way_of_drawing_follows_the_born_rule(kind, measured):
    ensemble, densities = source(kind)
    setting, law = setting_and_law(measured, densities)
    assert np.allclose(ensemble.probabilities(setting), law)
    rng = np.random.default_rng(0)
    states, y = ensemble.draw(20_000 * setting.copies, random_state=rng)
    shares = law.sum(axis=1)

    def one_by_one(shots):
        by_label = {key: n for key, n in enumerate(rng.multinomial(shots, shares).tolist()) if n}
        return ensemble._drawer._draw_shots(setting, Quota("label", by_label), rng)

    by_state = ensemble.preparations.draw(20_000, setting.copies, rng, named=True)
    batch = StateBatch(states, y)
    ways = [
        [draw(ensemble, setting, 10**9, rng)],
        [one_by_one(20_000)],
        [one_by_one(10) for _ in range(150)],
        [ensemble.measure(setting, by_state, rng)],
        [draw(batch, setting, 10_000, rng) for _ in range(2)],
    ]
    for answers, shots in zip(ways, [10**9, 20_000, 1500, 20_000, 20_000], strict=True):
        table = tally(answers, law.shape)
        assert table.sum() == shots
        assert slow.fits(table, law)
    assert not slow.fits(table, law[::-1])


@pytest.mark.parametrize("kind", ["pure", "stabilizer"])
def test_a_group_is_measured_jointly(kind):
    ensemble, densities = source(kind)
    names = ["IXX", "IZZ", "-IYY", "YII"]
    law = np.einsum("lij,oji->lo", densities, np.array(slow.joint_projectors(names))).real
    setting = pauli_setting(strings(*names))
    _, masks, flips = setting.read(strings(*names))
    counts = draw(ensemble, setting, 100_000, np.random.default_rng(0))
    bits = (np.bitwise_count(counts.outcomes & masks.T) & 1) ^ flips
    patterns = (bits @ [8, 4, 2, 1])[:, None]
    assert slow.fits(tally([counts._replace(outcomes=patterns)], law.shape), law)


@pytest.mark.parametrize("kind", SOURCES)
def test_exact_quantities_match_matrices(kind):
    ensemble, densities = source(kind)
    assert np.allclose(ensemble.densities(), densities)
    assert np.allclose(ensemble.priors, np.einsum("lii->l", densities))
    for rows in (4, 200):
        paulis = random_strings(rows, N, np.random.default_rng(0))
        matrices = np.array([slow.pauli(name) for name in paulis.names()])
        assert np.allclose(
            ensemble.pauli_means(paulis), np.einsum("lij,sji->ls", densities, matrices)
        )
    distance = np.abs(np.linalg.eigvalsh(densities[0] - 0.3 * densities[1])).sum()
    helstrom = (np.trace(densities[0] + 0.3 * densities[1]).real - distance) / 2
    assert ensemble.best_risk([[0, 1], [0.3, 0]]) == pytest.approx(helstrom)


def test_repeated_rows_get_independent_shots():
    bank = as_bank(np.array([[1, 1], [1, -1]]) / np.sqrt(2))
    bits = bank.measure(ProductSetting("Z"), [0, 1, 0] * 4000, np.random.default_rng(0))
    patterns = bits.reshape(-1, 3).astype(int) @ [4, 2, 1]
    assert slow.fits(np.bincount(patterns, minlength=8), np.full(8, 1 / 8))


def test_few_shots_on_many_qubits():
    rng = np.random.default_rng(0)
    vectors = np.zeros((2, 2**16), complex)
    vectors[:, 0], vectors[:, -1] = 0.5**0.5, [0.5**0.5, -(0.5**0.5)]
    ensemble = Ensemble.from_vectors(vectors, [0, 1])
    asked = [
        (ProductSetting("X" * 14 + "YY"), 40),
        (BellSetting(16), 20),
        (ProductSetting("Z" * 16), 0),
    ]
    single, bell, none = (draw(ensemble, *each, rng) for each in asked)
    assert (np.bitwise_count(single.outcomes[:, 0]) % 2 == 1 - single.labels).all()
    assert set(bell.outcomes[:, 0] >> 16) == {0, 2**16 - 1}
    assert (
        np.bitwise_count(bell.outcomes[:, 0] & 0xFFFF) % 2 == np.isin(bell.labels, (1, 2))
    ).all()
    assert (single.shots, bell.shots, none.shots) == (40, 20, 0)
    assert ensemble.best_risk() == pytest.approx(0, abs=1e-12)


def ghz(n, extra=""):
    return stim.Circuit("H 0\n" + "\n".join(f"CX {q} {q + 1}" for q in range(n - 1)) + "\n" + extra)


def test_wide_stabilizer_states():
    n, rng = 150, np.random.default_rng(0)
    ensemble = Ensemble.from_circuits([ghz(n), ghz(n, "Z 99")], ["even", "odd"])
    asked = [
        (ProductSetting("X" * n), 4000),
        (ProductSetting("Z" * n), 10**12),
        (BellSetting(n), 99),
    ]
    x, z, bell = (draw(ensemble, *each, rng) for each in asked)
    bits = unpack_bits(x.outcomes, n)
    assert (bits.sum(axis=1) % 2 == x.labels).all()
    assert slow.fits(np.bincount(bits[:, [0, 70, 149]] @ [4, 2, 1]), np.full(8, 1 / 8))
    assert slow.fits(z.counts, np.full(4, 1 / 4))
    assert set(unpack_bits(z.outcomes, n).sum(axis=1)) == {0, n}
    assert (unpack_bits(bell.outcomes, n).sum(axis=1) % 2 == np.isin(bell.labels, (1, 2))).all()
    assert np.allclose(ensemble.pauli_means(strings("X" * n, "Y" * n)), [[0.5, -0.5], [-0.5, 0.5]])
    with pytest.raises(ValueError, match="past the limit"):
        draw(ensemble, ProductSetting("X" * n), 10**10, rng)


NOISES = {
    "light": "Y_ERROR(1) 0; DEPOLARIZE1(0.3) 1; H 1; CX 1 2; E(0.2) X0 Y2; MX 2; CY rec[-1] 0",
    "heavy": "DEPOLARIZE2(0.2) 0 1; CZ 0 2; S 1; X_ERROR(1) 2; H 1; PAULI_CHANNEL_1(0.1,0,0.2) 2",
}


@pytest.mark.parametrize("measured", ["product", "clifford", "ancilla", "bell"])
@pytest.mark.parametrize("noise", NOISES)
def test_noisy_stabilizer_states_match_density_matrices(noise, measured):
    texts = [f"H 0; CX 0 {q}; S {q}; {NOISES[noise]}; CX 2 1" for q in (1, 2)]
    circuits = [stim.Circuit(text.replace(";", "\n")) for text in texts]
    mixtures = list(map(dense_state, preparations(circuits)))
    densities = Ensemble(Bank.of_mixtures(mixtures), [0, 1]).densities()
    setting, law = setting_and_law(measured, densities)
    states = list(map(stabilizer_state, preparations(circuits)))
    generators, _, noises = zip(*(branch for (branch,) in states), strict=True)
    drawn = Bank.of_each(Stabilizers(generators, noises), 2)
    paulis = random_strings(200, N, np.random.default_rng(0))
    means = np.einsum("lij,sji->ls", densities, [slow.pauli(name) for name in paulis.names()])
    for bank in (Bank.of_stabilizers(states), drawn):
        ensemble = Ensemble(bank, [0, 1])
        counts = draw(ensemble, setting, 40_000, np.random.default_rng(0))
        assert slow.fits(tally([counts], law.shape), law)
        assert np.allclose(ensemble.pauli_means(paulis), means)


def test_noise_on_a_wide_state_damps_its_parities():
    n, chance = 100, 0.003
    noise = f"DEPOLARIZE1({chance}) " + " ".join(map(str, range(n)))
    ensemble = Ensemble.from_circuits([ghz(n, noise), ghz(n, "Z 0")], [0, 1])
    mean = (1 - 4 * chance / 3) ** n
    assert ensemble.pauli_means(strings("X" * n))[:, 0] == pytest.approx([mean / 2, -0.5])
    counts = draw(ensemble, ProductSetting("X" * n), 20_000, np.random.default_rng(0))
    parities = unpack_bits(counts.outcomes, n).sum(axis=1, keepdims=True) % 2
    law = np.array([[1 + mean, 1 - mean], [0, 2]]) / 4
    assert slow.fits(tally([counts._replace(outcomes=parities)], (2, 2)), law)
    with pytest.raises(ValueError, match="noise mixes more"):
        ensemble.best_risk()


def test_best_risk_of_wide_states_equals_that_of_the_narrow_ones_that_they_encode():
    rng = np.random.default_rng(1)
    gates = [slow.random_gates(2, 20, rng) for _ in range(7)]
    labels, encoder = [0, 1, 2, 0, 1, 2, 0], slow.random_gates(100, 1500, rng)
    narrow = Ensemble.from_vectors([slow.clifford_unitary(g, 2)[:, 0] for g in gates], labels)
    states = [conjugate(np.concatenate([g, encoder]), every_z(100)) for g in gates]
    wide = Ensemble(Bank.of_each(Stabilizers(states), 7), labels)
    assert 0.05 < narrow.best_risk() == pytest.approx(wide.best_risk(), abs=1e-6)


def test_a_span_too_large_is_refused():
    circuits = [ghz(40, "H " + " ".join(map(str, range(40))) + "\nMR 0 1 2 3 4 5 6 7 8 9"), ghz(40)]
    circuits[0] += stim.Circuit(
        "H 0 1 2 3 4 5 6 7 8 9\nM 0 1 2 3 4 5 6 7 8 9\nH 0 1 2 3 4 5 6 7 8 9"
    )
    with pytest.raises(ValueError, match="dimension that the states span"):
        Ensemble.from_circuits(circuits, [0, 1]).best_risk()


@pytest.mark.parametrize("kind", SOURCES)
def test_counts_depend_on_the_seed_alone(kind):
    ensemble, _ = source(kind)
    asked = [(ProductSetting("XYZ"), 500), (BellSetting(N), 30)]

    def answers(ensemble):
        rng = np.random.default_rng(3)
        return [as_table(draw(ensemble, *each, rng)) for each in asked]

    assert answers(ensemble) == answers(ensemble) == answers(pickle.loads(pickle.dumps(ensemble)))


def test_rounding_noise_in_a_degenerate_state_changes_no_shot():
    def shots(noise):
        rho = np.eye(4) / 4 + 1e-16 * noise * (np.eye(4, k=1) + np.eye(4, k=-1))
        ensemble = Ensemble.from_density_matrices([rho, np.diag([1, 0, 0, 0])], [0, 1])
        setting, rng = ProductSetting("ZX"), np.random.default_rng(0)
        ways = ensemble._drawer._draw_shots, ensemble._drawer._draw_counts
        return [as_table(way(setting, Quota("label", {0: 50, 1: 49}), rng)) for way in ways]

    assert shots(0) == shots(1) == shots(-3)


def test_a_state_is_measured_once():
    states, _ = source("pure")[0].draw(10, random_state=0)
    setting, rng = ProductSetting("ZZZ"), np.random.default_rng(0)
    states[2:5].measure(setting, [0], rng)
    for view, rows in [(states, [1, 2]), (states[[3, 3]], [0, 1]), (states, [4, 4])]:
        with pytest.raises(ValueError, match="only once"):
            view.measure(setting, rows, rng)
    with pytest.raises(ValueError, match="2 qubits"):
        states.measure(ProductSetting("ZZ"), [1], rng)
    assert len(states.measure(setting, [1, 3, 4], rng)) == 3
    with pytest.raises(ValueError, match="only once"):
        StateBatch(states, [0, 1] * 5)


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, pickle.dumps, np.asarray])
def test_states_cannot_be_cloned(clone):
    with pytest.raises(ValueError, match="cannot be cloned"):
        clone(source("pure")[0].draw(4)[0])


def test_a_batch_is_shuffled_and_runs_out():
    states, y = Ensemble.from_vectors(np.eye(2), ["down", "up"]).draw(2000, random_state=0)
    order = np.argsort(y)
    batch, setting = StateBatch(states[order], y[order]), ProductSetting("Z")
    batch.schedule([], np.random.default_rng(0))
    counts = draw(batch, setting, 500, np.random.default_rng(0))
    assert (counts.outcomes[:, 0] == counts.labels).all()
    assert slow.fits(np.bincount(counts.labels), [0.5, 0.5])
    with pytest.raises(ValueError, match="only 1,500 are left"):
        batch.schedule([SimpleNamespace(copies=2, shots=751)], np.random.default_rng(0))
    assert batch.capacity == 1500


def test_states_that_are_diagonal_in_z_are_told_apart(tmp_path):
    rows = np.r_[np.arange(32), 3, 17]
    sample = bl.Ensemble.from_vectors(np.eye(32)[rows], rows % 2).as_sample()
    distinct = sample.preparations.distinct
    assert np.array_equal(distinct[:, None] == distinct, rows[:, None] == rows)

    options = {"folder": tmp_path, "epsilon": 0.3}
    paulis = bl.Measurements.all_paulis(1)
    bl.learn(paulis, bl.Ensemble.from_vectors(np.eye(2), [0, 1]), **options)
    with pytest.raises(ValueError, match="other states"):
        bl.learn(paulis, bl.Ensemble.from_vectors(np.eye(2)[[0, 0]], [0, 1]), **options)


def test_states_that_differ_only_in_heavy_noise_are_distinct():
    qubits = " ".join(map(str, range(12)))
    circuits = [stim.Circuit(f"X_ERROR({chance}) {qubits}") for chance in (0.1, 0.2, 0.1)]
    first, second, again = bl.Ensemble.from_circuits(circuits, [0, 1, 0]).bank.distinct()
    assert first == again != second


def test_an_ensemble_that_was_measured_is_freed_at_once():
    source = bl.Ensemble.from_vectors(np.eye(2), [0, 1])
    source.measure(ProductSetting("Z"), Quota("any", {0: 5}), np.random.default_rng(0))
    held = weakref.ref(source)
    del source
    assert held() is None
