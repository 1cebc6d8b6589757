"""The classifier on a sampler."""

import pickle
from collections import Counter

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.primitives import BackendSamplerV2, StatevectorSampler
from qiskit.transpiler import generate_preset_pass_manager
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error
from qiskit_aer.primitives import SamplerV2
from scipy import stats
from sklearn.base import clone
from sklearn.datasets import load_iris

from bornlearn import QKNeighborsClassifier
from bornlearn._knn.search.minimum import Neighbors
from bornlearn._knn.search.on_sampler import SampledOracle, make_runner

ALARM, SEARCHES = 1e-4, 600
X = np.array([[0.0, 0.0], [1.0, 0.4], [3.0, 2.5], [4.0, 2.0]])
Y = np.array(["near", "near", "far", "far"])
PAPER = {"phase_bits": 3, "amplitude_bits": 5, "repeats": 1}
TINY = {"oracle": "amplitude", "amplitude_bits": 3, "repeats": 1}


class InBulk(SampledOracle):
    """Takes the shots for many searches of one query from each run of a circuit."""

    def _run(self, key, circuits, circuit, iterations, shots):
        super()._run(key, circuits, circuit, iterations, SEARCHES * shots)


def fitted(sampler, n_neighbors=1, **options):
    options = {"random_state": 0} | options
    return QKNeighborsClassifier(n_neighbors, sampler=sampler, **options).fit(X, Y)


def same_law(first, second):
    """The p-value of two lists of outcomes, with those that are rare pooled."""
    counts = Counter(first), Counter(second)
    share = min(len(first), len(second)) / (len(first) + len(second))
    common = [key for key, count in (counts[0] + counts[1]).items() if count * share >= 10]
    table = np.array([[each[key] for key in common] for each in counts])
    table = np.column_stack([table, [len(first), len(second)] - table.sum(axis=1)])
    return stats.chi2_contingency(table[:, table.any(axis=0)]).pvalue


def answers(found):
    return [tuple(row) for row in np.hstack([found.indices, found.distances.round(9)]).tolist()]


def test_four_rows_end_to_end_on_aer():
    model = fitted(SamplerV2(seed=1), **PAPER)
    assert model.predict([[0.3, 0.2], [3.4, 2.1]]).tolist() == ["near", "far"]


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"phase_bits": 2, "amplitude_bits": 3, "repeats": 1}, {"repeats": 3}),
        ({"oracle": "amplitude", "tolerance": 0.95, "delta": 0.9}, {"tolerance": 0.1}),
    ],
    ids=["median", "window"],
)
def test_answers_and_calls_agree_in_distribution_with_the_simulator(options, fault):
    """benchmarks/knn_circuits.py does the same with wider registers."""
    n_neighbors = 2 if "repeats" in options else 1
    model, query, count = fitted(None, n_neighbors, **options), np.array([[0.8, 0.9]]), SEARCHES
    query = query if "repeats" in options else np.array([[0.55, 0.2]])
    streams = np.random.default_rng(0).integers(2**63, size=(6 * count, 1), dtype=np.uint64)
    runner, rng = make_runner(SamplerV2(seed=1), None), np.random.default_rng(1)
    oracle = InBulk(model._designs(query)[0], runner, rng)
    real = Neighbors.join(oracle.search(stream) for stream in streams[:count])

    def simulate(model):
        queries = np.repeat(model._check_queries(query), 5 * count, axis=0)
        return model._index.oracle.search(queries, model._schedule(None), streams[count:].copy())

    simulated = simulate(model)
    assert same_law(answers(real), answers(simulated)) > ALARM
    assert stats.ttest_ind(real.oracle_calls, simulated.oracle_calls).pvalue > ALARM
    planted = simulate(fitted(None, n_neighbors, **options | fault))
    by_calls = stats.ttest_ind(real.oracle_calls, planted.oracle_calls).pvalue
    assert min(same_law(answers(real), answers(planted)), by_calls) < ALARM


def test_reported_calls_are_those_made_and_the_rest_is_declared(monkeypatch):
    used, sent, read, measure = [], [], SampledOracle._read, SampledOracle._measure

    def counted_read(oracle, row, stream):
        used.append(1)
        return read(oracle, row, stream)

    def counted_measure(oracle, target, iterations, stream):
        used.append(iterations + 1)
        return measure(oracle, target, iterations, stream)

    monkeypatch.setattr(SampledOracle, "_read", counted_read)
    monkeypatch.setattr(SampledOracle, "_measure", counted_measure)

    class Metered(SamplerV2):
        def run(self, pubs, *, shots=None):
            for circuit, _, count in pubs:
                # Only an iterate's reflection touches every qubit at once.
                sent.append((sum(len(g.qubits) == circuit.num_qubits for g in circuit.data), count))
            return super().run(pubs, shots=shots)

    found = fitted(Metered(), 2, **TINY).search(X[:2] + 0.1)
    del sent[:3]  # A subclass is probed first.
    assert found.oracle_calls.sum() == sum(used) < found.calls_run
    assert (found.circuits_run, found.shots_run) == (len(sent), sum(n for _, n in sent))
    assert found.calls_run == sum((iterations + 1) * shots for iterations, shots in sent)
    assert pickle.loads(pickle.dumps(found)).calls_run == found.calls_run


def test_a_seed_fixes_each_query_whatever_its_batch():
    whole = fitted(SamplerV2(seed=1), **TINY).search(X[:2] + 0.3)
    alone = clone(fitted(SamplerV2(seed=1), **TINY)).fit(X, Y).search(X[1:2] + 0.3)
    for together, apart in zip(whole, alone, strict=True):
        assert (together[1:] == apart).all()


def test_the_arithmetic_oracle_reads_what_the_simulator_does():
    rows, options = [[-1.0], [0.0], [1.0]], {"oracle": "arithmetic", "tolerance": 0.9}
    options |= {"covariance": [[1.0]], "random_state": 0}
    real, simulated = (
        QKNeighborsClassifier(2, sampler=sampler, **options).fit(rows, [0, 1, 1]).search([[1.2]])
        for sampler in (SamplerV2(), None)
    )
    assert real.indices.tolist() == simulated.indices.tolist() == [[2, 1]]
    assert real.distances == pytest.approx(simulated.distances)


def test_states_given_as_circuits_on_the_reference_sampler():
    zero, one = QuantumCircuit(1), QuantumCircuit(1)
    one.x(0)
    model = QKNeighborsClassifier(
        1, metric="fidelity", amplitude_bits=2, repeats=1, sampler=StatevectorSampler(seed=7)
    ).set_params(random_state=0)
    assert model.fit([zero, one], ["zero", "one"]).predict([one, zero]).tolist() == ["one", "zero"]


def test_a_back_end_with_its_own_gates_takes_a_pass_manager():
    backend = AerSimulator(basis_gates=["rz", "sx", "cz"])
    model = QKNeighborsClassifier(
        1,
        metric="fidelity",
        amplitude_bits=2,
        repeats=1,
        sampler=BackendSamplerV2(backend=backend),
        pass_manager=generate_preset_pass_manager(1, basis_gates=["rz", "sx", "cz"]),
        random_state=0,
    )
    assert model.fit(np.eye(2), ["zero", "one"]).predict([[0, 1]]).tolist() == ["one"]


def test_gates_are_fused_only_where_no_noise_would_miss_them():
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(0.1, 2), "cx")
    (design,) = fitted(None, **TINY)._designs(X[:1])
    for sampler, fused in (
        (SamplerV2(), True),
        (StatevectorSampler(), True),
        (SamplerV2(options={"backend_options": {"noise_model": noise}}), False),
        (SamplerV2.from_backend(AerSimulator(noise_model=noise)), False),
        (SamplerV2(options={"run_options": {"noise_model": noise}}), False),
        (
            BackendSamplerV2(
                backend=AerSimulator(), options={"run_options": {"noise_model": noise}}
            ),
            False,
        ),
        (BackendSamplerV2(backend=AerSimulator(noise_model=noise)), False),
    ):
        oracle = SampledOracle(design, make_runner(sampler, None), np.random.default_rng(0))
        assert ("unitary" in oracle.circuits(3).read(0).count_ops()) == fused


class Untouched(SamplerV2):
    def run(self, pubs, *, shots=None):
        raise AssertionError("nothing may run")


@pytest.mark.parametrize(
    "options",
    [{}, {"oracle": "amplitude"}, {"oracle": "arithmetic"}, PAPER | {"amplitude_bits": 12}],
)
def test_what_cannot_be_simulated_is_refused_at_fit_with_its_size(options):
    with pytest.raises(ValueError, match=r"run [\d,]+ qubits and [\d,]+ non-Clifford gates"):
        QKNeighborsClassifier(sampler=Untouched(), **options).fit(*load_iris(return_X_y=True))


def test_one_far_query_is_refused_before_any_other_runs():
    model = fitted(Untouched(), oracle="amplitude", repeats=1, tolerance=0.5)
    with pytest.raises(ValueError, match="qubits and"):
        model.predict([[0, 0], [1e6, 0]])


def test_a_sampler_is_checked():
    with pytest.raises(ValueError, match="sampler must be a Qiskit SamplerV2"):
        fitted("aer", **TINY)
    with pytest.raises(ValueError, match="pass_manager needs a sampler"):
        fitted(None, pass_manager=generate_preset_pass_manager(0))
