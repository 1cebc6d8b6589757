import copy
import itertools
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import Clbit
from qiskit.primitives import BackendSamplerV2, BaseSamplerV2, StatevectorSampler
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.transpiler import generate_preset_pass_manager
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_ibm_runtime import SamplerV2 as RuntimeSampler
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

from bornlearn.circuits.sampler.jobs import Job, Limits, halves, plan_jobs, says_too_large
from bornlearn.circuits.sampler.probe import repeats
from bornlearn.circuits.sampler.runner import SamplerRunner

# Every tolerance is this many standard deviations: a false alarm once in 500,000 checks.
SIGMAS = 4.75


class Wrapper(BaseSamplerV2):
    """Logs its jobs, and has IBM's rule of one shot count a job."""

    def __init__(self, inner):
        self.inner, self.jobs = inner, []

    def run(self, pubs, *, shots=None):
        assert {pub[2] for pub in pubs} == {shots}
        self.jobs.append((len(pubs), shots))
        return self.inner.run(pubs, shots=shots)


class Subclass(StatevectorSampler):
    calls = 0

    def run(self, pubs, *, shots=None):
        self.calls += 1
        return super().run(pubs, shots=shots)


class Builder(BaseSamplerV2):
    def __init__(self, seed):
        self.seed = seed

    def run(self, pubs, *, shots=None):
        return StatevectorSampler(seed=self.seed).run(pubs, shots=shots)


class Hidden(BaseSamplerV2):
    def __init__(self, make):
        self.make = make

    def run(self, pubs, *, shots=None):
        return self.make().run(pubs, shots=shots)


def server_side(backend, **options):
    module = pytest.importorskip("qiskit_ibm_runtime.server_side")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return module.Sampler(backend, options=options)


SAMPLERS = {
    "statevector": lambda: StatevectorSampler(seed=7),
    "generator": lambda: StatevectorSampler(seed=np.random.default_rng(7)),
    "aer": lambda: AerSampler(seed=7),
    "aer, unseeded": AerSampler,
    "aer, run option": lambda: AerSampler(options={"run_options": {"seed_simulator": 7}}),
    "backend": lambda: BackendSamplerV2(backend=AerSimulator(), options={"seed_simulator": 7}),
    "seeded backend": lambda: BackendSamplerV2(backend=AerSimulator(seed_simulator=7)),
    "runtime": lambda: RuntimeSampler(AerSimulator(), {"simulator": {"seed_simulator": 7}}),
    "runtime, seeded backend": lambda: RuntimeSampler(AerSimulator(seed_simulator=7)),
    "runtime, unseeded": lambda: RuntimeSampler(AerSimulator()),
    "older runtime": lambda: server_side(AerSimulator(), simulator={"seed_simulator": 7}),
    "older runtime, unseeded": lambda: server_side(AerSimulator()),
    "subclass": lambda: Subclass(seed=np.random.default_rng(7)),
    "wrapper": lambda: Wrapper(Wrapper(StatevectorSampler(seed=np.random.default_rng(7)))),
    "wrapper of aer": lambda: Wrapper(AerSampler()),
    "builder": lambda: Builder(np.random.default_rng(7)),
    "hidden, unseeded": lambda: Hidden(AerSampler),
}


def coin(reset=False):
    circuit = QuantumCircuit(2, 1)
    circuit.h(0)
    if reset:
        circuit.cx(0, 1)
        circuit.reset(1)
    circuit.measure(0, 0)
    return circuit


def coin_drawn_shot_by_shot():
    """Wide enough that Aer follows each shot through the reset, from a seed of its own."""
    circuit = QuantumCircuit(6, 6)
    circuit.ry(1.5, 5)
    circuit.cx(5, 4)
    circuit.h(range(4))
    circuit.reset(4)
    circuit.measure(range(6), range(6))
    return circuit


def run_together(runner, jobs, rng):
    """As a Device does: circuits of equal shots share a job wherever the sampler allows it."""
    runner.check([circuit for circuit, _ in jobs], rng)
    draws = []
    for shots, equal in itertools.groupby(jobs, lambda job: job[1]):
        draws += runner.run_now([circuit for circuit, _ in equal], shots, rng)
    return [bits[:, 0].astype(int) for bits in draws]


def tosses(sampler, jobs, seed=0):
    return run_together(SamplerRunner(sampler), jobs, np.random.default_rng(seed))


def unrelated(first, second):
    n = min(len(first), len(second))
    return abs((first[:n] == second[:n]).sum() - n / 2) < SIGMAS * n**0.5 / 2


@pytest.mark.parametrize("kind", ["statevector", "aer", "subclass", "wrapper", "builder"])
def test_one_shot_coins_are_fair(kind):
    heads = np.sum(tosses(SAMPLERS[kind](), [(coin(), 1) for _ in range(200)]))
    assert abs(heads - 100) < SIGMAS * 200**0.5 / 2


def test_the_faults_are_real():
    heads = [each.data.c.array[0, 0] for each in Subclass(seed=7).run([coin()] * 20).result()]
    assert len(set(heads)) == 1
    first, second = AerSampler().run([coin_drawn_shot_by_shot()] * 2, shots=2500).result()
    assert (first.data.c.array[2113:] == second.data.c.array[: 2500 - 2113]).all()


@pytest.mark.parametrize("kind", SAMPLERS)
def test_jobs_rounds_and_clones_are_independent(kind):
    sampler = SAMPLERS[kind]()
    runner, rng = SamplerRunner(sampler), np.random.default_rng(0)
    jobs = [(coin(), 300), (coin(), 300), (coin(), 301)]
    draws = run_together(runner, jobs, rng) + run_together(runner, jobs, rng)
    draws += tosses(copy.deepcopy(sampler), jobs[:1], seed=1)
    assert all(unrelated(a, b) for i, a in enumerate(draws) for b in draws[:i])


@pytest.mark.parametrize(
    "kind", ["aer", "aer, unseeded", "backend", "older runtime, unseeded", "hidden, unseeded"]
)
def test_circuits_with_resets_share_no_shifted_stream(kind):
    draws = tosses(SAMPLERS[kind](), [(coin_drawn_shot_by_shot(), 2400)] * 2)
    windows = [
        {row.tobytes() for row in np.lib.stride_tricks.sliding_window_view(draw, 64)}
        for draw in draws
    ]
    assert len(windows[0] | windows[1]) == 2 * (2400 - 63)


@pytest.mark.parametrize("nested", [False, True])
def test_a_reset_of_half_a_bell_pair_gives_the_mixed_state(nested):
    circuit = coin(True)
    if nested:
        circuit = QuantumCircuit(2, 1)
        circuit.append(coin(True).remove_final_measurements(inplace=False), [0, 1])
        circuit.initialize([0, 1], 1)
        circuit.measure(0, 0)
    (draw,) = tosses(StatevectorSampler(seed=7), [(circuit, 400)])
    assert abs(draw.sum() - 200) < SIGMAS * 10


def test_an_early_measurement_dephases():
    circuit = QuantumCircuit(1, 2)
    for bit in range(2):
        circuit.h(0)
        circuit.measure(0, bit)
    bits = SamplerRunner(Subclass()).run(circuit, 400, np.random.default_rng(0))
    assert unrelated(*bits.T)
    assert abs(bits[:, 1].sum(dtype=int) - 200) < SIGMAS * 10


def test_the_generator_decides_and_the_sampler_is_left_as_it_was():
    for sampler in (StatevectorSampler(seed=7), AerSampler(seed=7)):
        first, again, other = (tosses(sampler, [(coin(), 200)], seed)[0] for seed in (0, 0, 1))
        assert (first == again).all()
        assert unrelated(first, other)
        assert sampler.seed == 7
    assert unrelated(first, tosses(AerSampler(seed=8), [(coin(), 200)])[0])
    basic = BackendSamplerV2(backend=BasicSimulator(), options={"seed_simulator": 7})
    assert unrelated(*tosses(basic, [(coin(), 200)] * 2))
    assert basic.options.seed_simulator == 7


def test_a_seed_that_is_set_later_is_seen():
    runner = SamplerRunner(sampler := RuntimeSampler(AerSimulator()))
    sampler.options.simulator.seed_simulator = 7
    first, second = run_together(runner, [(coin(), 200)] * 2, np.random.default_rng(0))
    assert unrelated(first, second)


@pytest.mark.parametrize("inner", [StatevectorSampler, AerSampler])
def test_a_seed_out_of_reach_is_refused(inner):
    with pytest.raises(ValueError, match="repeats its random stream; remove its seed"):
        tosses(Hidden(lambda: inner(seed=7)), [(coin(), 10)])


def patched():
    sampler = StatevectorSampler()
    sampler.run = StatevectorSampler(seed=7).run
    return sampler


@pytest.mark.parametrize("reset", [False, True])
@pytest.mark.parametrize(
    "make",
    [lambda: Subclass(seed=7), lambda: Builder(7), lambda: Wrapper(AerSampler(seed=7)), patched],
)
def test_a_seeded_subclass_or_wrapper_is_refused_with_the_way_out(make, reset):
    with pytest.raises(ValueError, match=r"repeats its random stream; .* no subclass or wrapper"):
        tosses(make(), [(coin(reset), 10)])


def test_aer_seeds_that_count_up_are_refused_where_they_overlap():
    calls = itertools.count(1)
    with pytest.raises(ValueError, match="repeats its random stream"):
        tosses(Hidden(lambda: AerSampler(seed=next(calls))), [(coin(reset=True), 10)])


def test_shifted_tosses_repeat_and_grouped_ones_do_not():
    stream = "".join(np.random.default_rng(0).choice(["0", "1"], 200))
    assert repeats(stream[:64], stream[24:88])
    assert not repeats(stream[:64], stream[64:128])
    assert not repeats(*(("1" * heads).zfill(64) for heads in (30, 33)))


def test_a_hidden_state_vector_gets_ancillas_for_resets():
    (draw,) = tosses(Hidden(StatevectorSampler), [(coin(True), 400)])
    assert abs(draw.sum() - 200) < SIGMAS * 10


def test_a_wrapper_is_probed_once():
    sampler = Wrapper(AerSampler())
    tosses(sampler, [(coin(), 10)])
    assert sampler.jobs == [(2, 64), (1, 64), (1, 10)]


class Stingy(Wrapper):
    def run(self, pubs, *, shots=None):
        given = min(shots, 25)
        return super().run([(pub[0], None, given) for pub in pubs], shots=given)


@pytest.mark.parametrize("kind", ["generator", "hidden, unseeded"])
def test_a_shortfall_is_asked_for_again(kind):
    sampler = Stingy(SAMPLERS[kind]())
    runner, rng = SamplerRunner(sampler), np.random.default_rng(0)
    assert [len(runner.run(coin(), shots, rng)) for shots in (60, 7)] == [60, 7]
    assert sum(size * n for size, n in sampler.jobs) == 67 + 192


def test_what_is_no_sampler_or_gives_dependent_shots_is_refused():
    for wrong in (None, AerSimulator(), StatevectorSampler):
        with pytest.raises(ValueError, match="sampler must be a Qiskit SamplerV2"):
            SamplerRunner(wrong)
    with pytest.raises(ValueError, match="pass_manager must be"):
        SamplerRunner(StatevectorSampler(), AerSimulator())
    with pytest.raises(ValueError, match="turn twirling off"):
        SamplerRunner(RuntimeSampler(AerSimulator(), {"twirling": {"enable_measure": True}}))


def test_unequal_shots_on_the_runtime_sampler():
    backend = FakeManilaV2()
    sampler = Wrapper(RuntimeSampler(backend))
    runner = SamplerRunner(sampler, generate_preset_pass_manager(1, backend, seed_transpiler=0))
    shots, rng = [3, 17, 8, 9, 16], np.random.default_rng(0)
    assert [runner.run(coin(), n, rng).shape for n in shots] == [(n, 1) for n in shots]
    # A simulator's cost is its circuits, whereas on hardware it is the jobs.
    assert sum(len(job.positions) for job in plan_jobs(shots, runner.traits.limits)) <= 6
    assert len(plan_jobs(shots, SamplerRunner(Hidden(None)).traits.limits)) <= 2
    assert sum(size * n for size, n in sampler.jobs[2:]) == sum(shots)


@pytest.mark.parametrize("loose", [False, True])
def test_column_i_is_clbit_i(loose):
    bits = [[Clbit() for _ in range(3)]] if loose else [ClassicalRegister(3)]
    circuit = QuantumCircuit(QuantumRegister(12), *bits, ClassicalRegister(9))
    circuit.x([0, 3, 4, 11])
    circuit.measure(range(12), range(12))
    found = SamplerRunner(AerSampler()).run(circuit, 2, np.random.default_rng(0))
    assert np.flatnonzero(found[1]).tolist() == [0, 3, 4, 11]


@given(
    st.lists(st.integers(0, 300) | st.integers(0, 300_000), max_size=12),
    st.builds(
        Limits,
        min_shots=st.integers(1, 100),
        max_shots=st.integers(200, 100_000),
        max_circuits=st.integers(1, 300),
        max_total=st.integers(200, 10**7),
        job_cost=st.integers(0, 100),
    ),
)
def test_plans_give_exact_shots_within_the_limits(shots, limits):
    given = [0] * len(shots)
    for job in plan_jobs(shots, limits):
        assert limits.allow(len(job.positions), job.shots)
        for place in job.positions:
            assert job.shots >= min(limits.min_shots, shots[place])
            given[place] += job.shots
    assert given == shots


@pytest.mark.parametrize(
    ("complaint", "expected"),
    [
        ("413 Request Entity Too Large", [Job(10, [0]), Job(10, [1])]),
        ("The number of circuits exceeds the maximum of 1", [Job(10, [0]), Job(10, [1])]),
        ("shots must be at most 5", [Job(5, [0, 1]), Job(5, [0, 1])]),
        ("Usage limit exceeded: no shots are left", None),
        ("429 Too Many Requests", None),
        ("shots must be greater than 100", None),
    ],
)
def test_only_a_complaint_about_size_splits_a_job_at_once(complaint, expected):
    assert says_too_large(complaint) == (expected is not None)
    assert expected in (None, halves(Job(10, [0, 1]), complaint, min_shots=1))
