import numpy as np
import pytest
import stim

from bornlearn._physics.gates import name_gates, two_qubit_depth
from bornlearn._physics.pauli.strings import LETTERS, Paulis
from bornlearn._physics.stabilizer import generators as stabilizer
from bornlearn._physics.stabilizer import overlaps
from bornlearn._physics.stabilizer.clifford import (
    GATE_NAMES,
    conjugate,
    diagonalise,
    every_z,
    invert,
)
from tests.reference import simulation as slow


def strings(*names):
    codes = [[LETTERS.index(letter) for letter in name.lstrip("-")[::-1]] for name in names]
    negative = np.array([name[0] == "-" for name in names])
    return Paulis.from_codes(np.array(codes, np.uint8))._replace(negative=negative)


def random_strings(rows, n, rng):
    paulis = Paulis.from_codes(rng.integers(4, size=(rows, n), dtype=np.uint8))
    return paulis._replace(negative=rng.random(rows) < 0.5)


def random_state(n, rng, *, lost=0):
    gates = slow.random_gates(n, rng.integers(12 * n), rng)
    return conjugate(gates, every_z(n)).take(slice(lost, None))


@pytest.mark.parametrize("n", [1, 2, 4])
def test_conjugation_matches_matrices(n):
    rng = np.random.default_rng(n)
    gates, paulis = slow.random_gates(n, 60, rng), random_strings(70, n, rng)
    unitary, images = slow.clifford_unitary(gates, n), conjugate(gates, paulis)
    for before, after in zip(paulis.names(), images.names(), strict=True):
        assert np.allclose(unitary @ slow.pauli(before) @ unitary.conj().T, slow.pauli(after))
    assert conjugate(invert(gates), images).names() == paulis.names()


def test_conjugation_matches_stim_across_words():
    rng = np.random.default_rng(0)
    gates, paulis = slow.random_gates(130, 900, rng), random_strings(150, 130, rng)
    names = [name.upper().replace("SDG", "S_DAG") for name in GATE_NAMES]
    circuit = stim.Circuit("\n".join(f"{names[k]} {a} {b if b >= 0 else ''}" for k, a, b in gates))

    def in_stim(name):
        return stim.PauliString("-" * (name[0] == "-") + name.lstrip("-")[::-1])

    expected = [in_stim(name).after(circuit) for name in paulis.names()]
    assert list(map(in_stim, conjugate(gates, paulis).names())) == expected


@pytest.mark.parametrize("n", [1, 2, 3, 6, 15, 70])
def test_any_commuting_set_becomes_diagonal(n):
    rng = np.random.default_rng(n)
    for rows in (0, 1, 2, n, 3 * n):
        diagonal = Paulis.from_codes(2 * rng.integers(2, size=(rows, n), dtype=np.uint8))
        paulis = conjugate(slow.random_gates(n, 10 * n, rng), diagonal)
        assert not conjugate(diagonalise(paulis), paulis).x.any()


def test_qubits_that_agree_stay_unentangled():
    gates = name_gates(diagonalise(strings("YXXI", "IZZX", "YYYX", "IIII", "-YXXI")))
    assert [set(gate.qubits) for gate in gates if len(gate.qubits) == 2] == [{1, 2}]


def test_a_wide_ghz_group_takes_logarithmic_depth():
    bonds = ["I" * i + "ZZ" + "I" * (62 - i) for i in range(63)]
    gates = name_gates(diagonalise(strings("X" * 64, *bonds)))
    assert two_qubit_depth(gates) == 6
    assert sum(gate.name == "cx" for gate in gates) == 63


def test_strings_that_clash_are_refused():
    with pytest.raises(ValueError, match="must commute"):
        diagonalise(strings("XX", "ZZ", "IZ"))


@pytest.mark.parametrize("lost", [0, 1, 3])
def test_stabilizer_support_means_and_marginals_match_matrices(lost):
    rng = np.random.default_rng(lost)
    for _ in range(15):
        state, paulis = random_state(3, rng, lost=lost), random_strings(60, 3, rng)
        rho = slow.stabilized(state.names(), 3)
        point, directions = stabilizer.support(state)
        outcomes = stabilizer.span(point, directions, stabilizer.every_choice(len(directions)))
        assert sorted(outcomes[:, 0]) == list(np.flatnonzero(np.diag(rho).real > 1e-9))
        means = [np.trace(rho @ slow.pauli(name)).real for name in paulis.names()]
        assert np.allclose(stabilizer.pauli_means(state, paulis), means)
        marginal = np.einsum("aibcid->abcd", rho.reshape([2] * 6)).reshape(4, 4)
        assert np.allclose(
            slow.stabilized(stabilizer.trace_out(state, [0, 2]).names(), 2), marginal
        )


@pytest.mark.parametrize("n", [1, 2, 3, 5, 6])
def test_stabilizer_inner_products_carry_their_phases(n):
    rng = np.random.default_rng(n)
    pure, vectors = [], []
    for k in range(24):
        state = random_state(n, rng, lost=k % 4 == 0)
        parts = overlaps.pure_states(state)
        rows = overlaps.amplitudes(parts, n)
        assert np.allclose(slow.outer(rows).mean(axis=0), slow.stabilized(state.names(), n))
        pure += parts
        vectors += list(rows)
    assert np.allclose(overlaps.gram(pure), np.conj(vectors) @ np.transpose(vectors))
