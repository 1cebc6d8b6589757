"""What lost shots must not leave standing, and what a slow laboratory must not lose."""

from unittest.mock import Mock

import numpy as np
import pytest

import bornlearn as bl
from bornlearn._qerm.counts import Counts
from bornlearn._qerm.loop.batches import Batch
from bornlearn._qerm.loop.journal.events import Told
from bornlearn._qerm.loop.loop import Loop
from bornlearn._qerm.loop.rounds import Round
from bornlearn._qerm.preparations import Quota
from bornlearn._qerm.settings import ProductSetting
from tests.qerm.playing import problem_for

Z = bl.Measurements.from_paulis(["Z"])


def on_a_sample(spoil, epsilon=0.1, **options):
    """Z errs on 30% of the shots of any state, new ones too. ``spoil`` changes each answer."""
    labels = np.repeat([0, 1], 100)
    rng = np.random.default_rng(0)
    vectors = np.sqrt([[0.7, 0.3], [0.3, 0.7]])[labels] * np.exp(6j * rng.random((200, 2)))
    source = bl.Ensemble.from_vectors(vectors, labels).as_sample()
    problem = problem_for(Z, source, epsilon=epsilon, delta=0.05, **options)
    loop = Loop.start(problem, "race", None, 0)
    while requests := loop.ask():
        with loop.journal.step(write=True):
            for request in requests:
                counts = source.measure(request.setting, request.quota, rng)
                loop.journal.record(Told(request.id, spoil(counts, request, rng), None))
    return loop.journal.read().selection


def errors_in(counts):
    return counts.outcomes[:, 0] != counts.labels


def test_shots_lost_by_their_outcome_do_not_flatter_new_states():
    def lose_errors(counts, request, rng):
        kept = rng.binomial(counts.counts, np.where(errors_in(counts), 0.2, 1))
        return counts._replace(counts=kept)

    low, high = on_a_sample(lambda counts, *_: counts).new_state_interval
    assert 0.1 < low < 0.3 < high < 0.5
    found = on_a_sample(lose_errors)
    assert found.risk_interval[0] <= 0.3 <= found.risk_interval[1]
    assert (found.new_state_risk, found.new_state_interval) == (None, (0, 1))


def test_a_loss_before_the_states_are_scored_leaves_their_interval():
    def lose_once(counts, request, rng):
        return counts if request.id else counts._replace(counts=counts.counts // 2)

    found = on_a_sample(lose_once)
    assert found.withheld
    assert 0.1 < found.new_state_interval[0] < 0.3 < found.new_state_interval[1] < 0.5


def test_a_source_that_changed_says_nothing_of_new_states():
    def swap_later(counts, request, rng):
        return counts._replace(outcomes=counts.outcomes ^ np.uint64(request.id > 0))

    found = on_a_sample(swap_later, epsilon=0.03, noisy=True)
    assert "the source changed" in found.withheld[0]
    assert (found.new_state_risk, found.new_state_interval) == (None, (0, 1))


def reads(label, shots):
    return {label: {str(label): shots}}


@pytest.mark.parametrize(
    ("limits", "extra"), [({"max_rounds": 1}, 0), ({"max_copies": 400}, 100)], ids=["rounds", "cap"]
)
def test_asking_between_two_labels_loses_neither(limits, extra, tmp_path):
    options = {"strategy": "fixed", "epsilon": 0.05, "min_shots": 1, "folder": tmp_path} | limits
    (first,) = bl.Experiment(Z, labels=[0, 1], **options).ask()
    bl.Experiment.open(tmp_path).tell(first.id, reads(0, first.shots_by_label[0] + extra))
    (second,) = bl.Experiment.open(tmp_path).ask()
    assert second.shots_by_label == {1: first.shots_by_label[1]}
    experiment = bl.Experiment.open(tmp_path)
    experiment.tell(second.id, reads(1, second.shots))
    assert (experiment.selection.withheld, experiment.selection.rounds) == ((), 1)


def test_a_round_that_is_run_in_two_sittings_is_one_round():
    experiment = bl.Experiment(n_qubits=1, depth=0, max_rounds=2, min_shots=1, random_state=0)
    for share in 2, 1, 2, 1:
        for request in experiment.ask():
            told = {y: {str(y): n // share} for y, n in request.shots_by_label.items()}
            experiment.tell(request.id, told, lost=0)
    assert (experiment.selection.certified, experiment.selection.rounds) == (True, 2)


@pytest.mark.parametrize("limit", [{"max_rounds": 3}, {"max_copies": 2000}])
def test_a_label_that_never_comes_cannot_outlast_the_limits(limit):
    experiment = bl.Experiment(Z, labels=[0, 1], **limit)
    for _ in range(40):
        for request in experiment.ask():
            experiment.tell(request.id, reads(0, request.shots))
    assert "never came back" in experiment.selection.withheld[0]
    assert experiment.selection.risk_interval[1] >= 0.5


def test_a_loss_that_padding_covered_counts_beside_one_that_was_made_up():
    quota = Quota("label", {0: 10, 1: 10})
    round = Round([Batch(ProductSetting("Z"), 20, quota=quota)], exact=True)
    for id, (asked, told) in enumerate([({0: 32, 1: 32}, [12, 9]), ({1: 32}, [0, 32])]):
        request = Mock(id=id, batch=0, quota=Quota("label", asked), shots=sum(asked.values()))
        round.open(request)
        round.add(request, Counts(np.arange(2), np.zeros((2, 1), np.uint64), np.array(told)), None)
    assert round.close({}).unknown == 20 + 32
