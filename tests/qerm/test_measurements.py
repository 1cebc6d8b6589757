from collections import Counter
from itertools import combinations, product
from math import comb

import numpy as np
import pytest
import stim
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.quantum_info import Operator, random_unitary

import bornlearn as bl
from bornlearn import Measurements
from bornlearn._qerm.candidates.listed import Leeway
from bornlearn._qerm.settings.frames import shared_frame
from tests.qerm.drawing import draw
from tests.qerm.instances import random_povms, random_source
from tests.reference import grouping, qerm
from tests.reference.simulation import fits, outer, random_vectors

LOSS = np.array([[0.1, 1.0], [0.6, 0.0]])


def povms_of(names):
    return np.array([qerm.pauli_povm(name) for name in names])


def degenerate_projectors():
    unitary = random_unitary(16, seed=1).data
    bits = (np.arange(16) >> np.arange(3)[:, None]) & 1
    return np.array([[unitary * side @ unitary.conj().T for side in (b, 1 - b)] for b in bits])


def test_pauli_classes_keep_every_candidate_with_its_sign():
    given_twice = Measurements.from_paulis(["II", "ZI", "ZI", "-ZI"], both_signs=False)
    assert given_twice.names == ["II", "ZI", "ZI", "-ZI"]
    assert [group.tolist() for group in given_twice.partition()] == [[0, 1, 2, 3]]
    assert Measurements.from_paulis(["XZ", "-YI"]).names == ["XZ", "-XZ", "-YI", "YI"]
    assert len(Measurements.from_paulis(["XX", "ZZ", "YY"]).partition()) == 1
    assert len(Measurements.from_paulis(["XX", "ZZ", "YY"]).partition(qubit_wise=True)) == 3


@pytest.mark.parametrize(("n_qubits", "weight"), [(1, 0), (3, 1), (4, 2), (3, 3), (2, 5), (66, 2)])
def test_local_paulis_lists_each_signed_string_once(n_qubits, weight):
    names = Measurements.local_paulis(n_qubits, weight).names
    size = 2 * sum(comb(n_qubits, w) * 3**w for w in range(weight + 1))
    assert len(names) == len(set(names)) == size
    assert max(n_qubits - name.count("I") for name in names) == min(weight, n_qubits)


@pytest.mark.parametrize(("qubit_wise", "n_groups"), [(False, 9), (True, 27)])
def test_all_paulis_split_into_the_fewest_groups(qubit_wise, n_groups):
    candidates = Measurements.all_paulis(3)
    names, groups = (
        [n.lstrip("-") for n in candidates.names],
        candidates.partition(qubit_wise=qubit_wise),
    )
    assert len(groups) == n_groups
    assert grouping.is_valid(
        groups, 128, lambda i, j: grouping.conflict(names[i], names[j], qubit_wise)
    )


@given(st.lists(st.text("IXYZ", min_size=2, max_size=2), min_size=1, max_size=6), st.booleans())
def test_a_small_class_gets_the_least_sum_of_theorem_2(names, as_matrices):
    povms = povms_of(names)
    conflicts = np.array([[not qerm.commute(a, b) for b in povms] for a in povms])
    paulis = Measurements.from_paulis(names, both_signs=False)
    candidates = Measurements.from_povms(povms) if as_matrices else paulis
    least = grouping.lowest_cost(conflicts, np.ones(len(names), int), 0.1, 0.03)
    assert bl.plan(candidates, epsilon=0.1, delta=0.03, strategy="paper").copies == least


def joint_loss_counts(candidates, source, loss, shots):
    """Loss vectors as the learner reads them from its one joint setting."""
    partition = candidates.candidates.partition(False, 0.05, 0.05)
    assert len(partition.groups) == 1
    batch = partition.batch(0, shots)
    counts = draw(source, batch.setting, shots, np.random.default_rng(0))
    readout = candidates.candidates.readout(batch.setting, batch.members)
    guesses = [readout.rule(k).decide(counts.outcomes) for k in range(len(candidates))]
    seen = Counter()
    for vector, count in zip(loss[counts.labels, guesses].T.tolist(), counts.counts, strict=True):
        seen[tuple(vector)] += count
    return seen


def assert_follows_equation_2(seen, law, povms):
    chances = np.array(list(law.values())).clip(0)
    counts = np.array([seen[vector] for vector in law])
    assert fits(counts, chances)
    # The planted fault: the right marginals, drawn independently.
    shape = (round(len(law) ** (1 / len(povms))),) * len(povms)
    axes = range(len(povms))
    marginals = [
        chances.reshape(shape).sum(axis=tuple(set(axes) - {k}), keepdims=True) for k in axes
    ]
    independent = np.prod(np.broadcast_arrays(*marginals), axis=0).ravel()
    assert not fits(np.random.default_rng(0).multinomial(counts.sum(), independent), chances)


@pytest.mark.parametrize("kind", ["paulis", "matrices", "degenerate"])
def test_dense_joint_outcomes_follow_equation_2(kind):
    names = ["XX", "-ZZ", "YY"]
    povms = degenerate_projectors() if kind == "degenerate" else povms_of(names)
    paulis = Measurements.from_paulis(names, both_signs=False)
    candidates = paulis if kind == "paulis" else Measurements.from_povms(povms)
    source, truth = random_source(candidates.n_qubits)
    seen = joint_loss_counts(candidates, source, LOSS, 20_000)
    assert_follows_equation_2(seen, qerm.joint_losses(povms, *truth, LOSS), povms)


def test_stabilizer_joint_outcomes_follow_equation_2():
    texts = ["H 0\nCX 0 1", "H 0 1\nS 0 1", "X 0", "H 0\nCX 0 1\nS 1\nX 0"]
    small = [stim.Circuit("I 0 1\n" + text).to_tableau().to_state_vector() for text in texts]
    wide = [stim.Circuit(text + "\nH 69") for text in texts]
    labels, weights, names = [0, 0, 1, 1], [0.4, 0.2, 0.3, 0.1], ["XX", "-ZZ", "YY"]
    source = bl.Ensemble.from_circuits(wide, labels, weights=weights)
    padded = [name[:-2] + "I" * 68 + name[-2:] for name in names]
    seen = joint_loss_counts(
        Measurements.from_paulis(padded, both_signs=False), source, LOSS, 20_000
    )
    law = qerm.joint_losses(povms_of(names), outer(np.array(small, complex)), labels, weights, LOSS)
    law = {vector: round(chance, 5) for vector, chance in law.items()}
    assert_follows_equation_2(seen, law, names)


def bell_circuits():
    circuit = QuantumCircuit(4)
    circuit.cx([0, 1, 2], [1, 2, 3])
    circuit.h(0)
    other = circuit.copy()
    other.x(1)
    return [circuit, other], [lambda bits: int(bits[-1]), lambda bits: bits.count("1") % 2]


def effects_of_circuits(circuits, rules):
    effects = np.zeros((len(rules), 2, 16, 16), complex)
    for (k, circuit), outcome in product(enumerate(circuits), range(16)):
        row = Operator(circuit).data[outcome]
        effects[k, rules[k](f"{outcome:04b}")] += np.outer(row.conj(), row)
    return effects


@pytest.mark.parametrize("as_circuits", [True, False])
def test_a_clifford_group_gets_one_shallow_circuit(as_circuits):
    from_matrices = Measurements.from_povms(effects_of_circuits(*bell_circuits()))
    candidates = Measurements.from_circuits(*bell_circuits()) if as_circuits else from_matrices
    (request,) = bl.Experiment(candidates, strategy="paper", noisy=False).ask()
    assert request.circuit.num_nonlocal_gates() <= 3


def test_on_hardware_only_product_bases_and_equal_circuits_share_copies():
    matrices = Measurements.from_povms(povms_of(["XX", "ZZ", "ZI", "XI"]))
    assert sorted(g.tolist() for g in matrices.partition(qubit_wise=True)) == [[0, 3], [1, 2]]
    circuits, rules = bell_circuits()
    tripled = Measurements.from_circuits([*circuits, circuits[0]], [*rules, rules[1]])
    assert [g.tolist() for g in tripled.partition(qubit_wise=True)] == [[0, 2], [1]]


def test_risks_match_the_definition_for_every_kind():
    source, truth = random_source(4)
    table = np.random.default_rng(0).integers(2, size=(5, 16))
    diagonal = np.array([[np.diag(row == y) for y in (0, 1)] for row in table], float)
    paulis = Measurements.from_paulis(["XYZI", "IIII", "-YYIZ"])
    for candidates, povms in [
        (paulis, povms_of(paulis.names)),
        (Measurements.from_povms(random_povms(4, 2, 16)), random_povms(4, 2, 16)),
        (Measurements.from_circuits(*bell_circuits()), effects_of_circuits(*bell_circuits())),
        (Measurements.from_functions(table), diagonal),
    ]:
        expected = [qerm.risk(povm, *truth, LOSS) for povm in povms]
        assert source.risk(candidates, loss=LOSS) == pytest.approx(expected)
        found = bl.learn(candidates, source, loss=LOSS, epsilon=0.2, random_state=0)
        assert found.predictor.effects() == pytest.approx(povms[found.index], abs=1e-7)
        assert source.risk(found.predictor, loss=LOSS) == pytest.approx(expected[found.index])


def test_commuting_unsharp_povms_share_a_group_and_others_stand_alone():
    blurred = 0.6 * povms_of(["ZI", "IZ", "ZZ"]) + 0.2 * np.eye(4)
    padded = np.concatenate([blurred, np.zeros((3, 1, 4, 4))], axis=1)
    candidates = Measurements.from_povms([*padded, *random_povms(1, 3, 4).repeat(2, axis=0)])
    assert [group.tolist() for group in candidates.partition()] == [[0, 1, 2], [3], [4]]
    source, _ = random_source(2, n_labels=3)
    found = bl.learn(candidates, source, strategy="paper", epsilon=0.02, random_state=0)
    risks = source.risk(candidates)
    assert sorted(leader.estimate for leader in found.leaders) == pytest.approx(
        sorted(risks), abs=0.01
    )


def test_inexact_commutation_is_charged_to_epsilon():
    exact = degenerate_projectors()
    values, vectors = np.linalg.eigh(random_povms(1, 2, 16)[0, 0])
    tilt = vectors * np.exp(2e-7j * values) @ vectors.conj().T
    tilted = Measurements.from_povms([*exact[:2], tilt @ exact[2] @ tilt.conj().T])
    assert len(tilted.partition()) == 1
    sizes = [
        bl.plan(candidates, epsilon=1e-3, strategy="paper").copies
        for candidates in (Measurements.from_povms(exact), tilted)
    ]
    assert sizes[0] < sizes[1] < 1.01 * sizes[0]


def test_single_precision_and_typed_digits_are_repaired():
    for rough in (degenerate_projectors().astype(np.complex64), povms_of(["X", "Z"]).round(4)):
        effects = Measurements.from_povms(rough).candidates.effects
        assert effects @ effects == pytest.approx(effects, abs=1e-9)
    assert (
        len(Measurements.from_povms(degenerate_projectors().astype(np.complex64)).partition()) == 1
    )


def test_a_nearly_sharp_readout_is_not_rounded_to_a_projector():
    candidates = Measurements.from_povms([[np.diag([0.9949, 0.0051]), np.diag([0.0057, 0.9949])]])
    source = bl.Ensemble.from_vectors(np.eye(2), [0, 1])
    assert source.risk(candidates) == pytest.approx([0.0054], abs=1e-4)


@pytest.mark.parametrize("qubit_wise", [True, False])
def test_snapshots_average_to_the_state(qubit_wise):
    frame, state = (
        shared_frame(2, qubit_wise),
        outer(random_vectors(1, 2, np.random.default_rng(0))),
    )
    chances = [
        np.diag(s.isometry() @ state[0] @ s.isometry().conj().T).real for s in frame.settings
    ]
    assert frame.on_projectors(state)[0] == pytest.approx(np.array(chances))
    assert frame.sum_snapshots(np.array([chances]) / len(chances)) == pytest.approx(state)
    one = np.zeros((1, len(chances), 4))
    one[0, 1, 2] = 1
    assert np.linalg.norm(frame.sum_snapshots(one)) == pytest.approx(frame.snapshot_norm)


@given(st.integers(0, 2**32), st.booleans())
def test_a_cover_meets_every_need(seed, qubit_wise):
    rng = np.random.default_rng(seed)
    names = ["".join(rng.choice(list("IIIXYZ"), 5)) for _ in range(30)]
    candidates = Measurements.from_paulis(names)
    wanted, needs = np.arange(60), rng.integers(1, 300, 60)
    seen = np.zeros(60)
    for batch in candidates.candidates.cover(
        candidates.candidates.partition(qubit_wise, 0.1, 0.1), wanted, needs, [], Leeway()
    ):
        assert batch.setting.basis or not qubit_wise
        members = candidates.candidates.readout(batch.setting, batch.members).members
        strings = [names[k // 2] for k in members]
        assert not any(grouping.conflict(a, b, qubit_wise) for a, b in combinations(strings, 2))
        seen[members] += batch.shots
    assert (seen >= needs).all()


def test_functions_may_give_labels_or_their_positions():
    source = bl.Ensemble.from_vectors(np.eye(4)[:3], ["cat", "ant", "bee"])
    by_label = Measurements.from_functions([["cat", "ant", "bee"], ["cat", "cat", "bee"]])
    by_position = Measurements.from_functions([[2, 0, 1], [2, 2, 1]])
    assert source.risk(by_label) == pytest.approx([0, 1 / 3])
    assert source.risk(by_position) == pytest.approx([0, 1 / 3])
    with pytest.raises(ValueError, match="must give the labels"):
        source.risk(Measurements.from_functions([[5, 0, 1]]))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Measurements.from_povms([[[[1, 1], [0, 0]], [[0, -1], [0, 1]]]]), "Hermitian"),
        (lambda: Measurements.from_povms([[np.eye(2), np.eye(2)]]), r"effects\[0\] must sum"),
        (lambda: Measurements.from_povms([[np.diag([2, 0]), np.diag([-1, 1])]]), "positive"),
        (lambda: Measurements.from_povms([[np.eye(2) * np.nan, np.eye(2)]]), "finite"),
        (lambda: Measurements.from_povms([[np.eye(3), np.zeros((3, 3))]]), "power of two"),
        (lambda: Measurements.from_povms([]), "effects must be"),
        (lambda: Measurements.from_functions([[0, 1], [0]]), "table must"),
        (lambda: Measurements.from_functions([[0, np.nan]]), "NaN"),
        (lambda: Measurements.from_circuits([QuantumCircuit(1)], []), "circuits and rules"),
        (lambda: Measurements.from_circuits([QuantumCircuit(1)], [{"0": 0}]), "outcome '1'"),
        (lambda: Measurements.from_circuits([QuantumCircuit(40)], [len]), "limit"),
        (lambda: Measurements.local_paulis(1000, 900), "limit"),
        (lambda: Measurements.local_paulis(10**9, 1), "limit"),
        (lambda: Measurements.local_paulis(0, 1), "n_qubits"),
        (lambda: Measurements.all_paulis(30), "limit"),
        (lambda: Measurements.all_povms(20), "limit"),
        (lambda: Measurements.all_rules(["XX", "Z"]), "one width"),
        (lambda: Measurements.all_rules([]), "one or more"),
        (lambda: Measurements.all_rules(["XQ"]), "X, Y and Z"),
        (lambda: Measurements.all_povms(2).partition(), "too large to list"),
    ],
)
def test_bad_classes_are_refused_with_the_cause(build, message):
    with pytest.raises(ValueError, match=message):
        build()


JUNK = st.recursive(
    st.none() | st.floats() | st.integers(-2, 3) | st.text("IXZ01-", max_size=3),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=8,
)


@pytest.mark.parametrize(
    "build",
    [
        Measurements.from_paulis,
        Measurements.from_povms,
        Measurements.from_functions,
        Measurements.all_rules,
        Measurements.all_paulis,
        Measurements.all_povms,
        lambda junk: Measurements.from_circuits([QuantumCircuit(1)], junk),
        lambda junk: Measurements.from_circuits(junk, [[0, 1]]),
    ],
)
@given(JUNK)
def test_damaged_input_raises_only_value_errors(build, junk):
    try:
        candidates = build(junk)
    except ValueError:
        return
    assert candidates.n_qubits >= 1
