"""No ordinary habit gives a false certificate. benchmarks/habits.py runs more seeds."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binom

import bornlearn as bl
from bornlearn._qerm.loop import audit, rounds
from tests.qerm import habits
from tests.qerm.test_folders import content

SEEDS = 12
# What a rate of delta exceeds once in a thousand runs of a test.
ALLOWED = binom.isf(1e-3, SEEDS, habits.DELTA)


def runs(habit, **options):
    return [habits.run(habit, seed, **options) for seed in range(SEEDS)]


def test_one_label_alone_is_never_certified():
    assert habits.run(habits.one_label, 0, rounds=30) is None
    found = habits.run(habits.one_label, 0, priors="observed")
    assert (found.certified, found.risk_interval) == (False, (0, 1))
    assert "the label 'b' never arrived" in str(found)


UNEVEN = [habits.alternating, habits.by_coin, habits.missing_a_round]


@pytest.mark.parametrize("habit", [habits.careful, habits.as_they_arrive, *UNEVEN])
def test_the_default_is_right_however_the_labels_come_back(habit):
    found = runs(habit)
    assert all(each.certified for each in found)
    assert max(habits.faults(found)) <= ALLOWED


@pytest.mark.parametrize("habit", UNEVEN)
def test_labels_that_only_seem_to_arrive_are_found_out(habit):
    for found in runs(habit, priors="observed")[:4]:
        assert (found.certified, found.risk_interval) == (False, (0, 1))
        assert "the labels' shares differ" in found.withheld[0] or "never" in found.withheld[0]


def test_labels_that_do_arrive_have_their_shares_printed():
    found = runs(habits.as_they_arrive, priors="observed")
    assert habits.faults(found)[2] == 0
    assert "with labels as they arrived (a: 0." in str(found[0])


def test_shots_dropped_by_their_outcome_are_scored_at_the_worst(monkeypatch):
    found = runs(habits.dropping, strategy="fixed")
    assert habits.faults(found) == (0, 0, SEEDS)
    assert 0.5 < found[0].delivered < 0.9
    assert "% of the shots" in str(found[0])
    assert not found[0].leaders
    # The planted fault is to ask for the shortfall again and say nothing.
    monkeypatch.setattr(rounds.Round, "lost", 0)
    assert habits.faults(runs(habits.dropping, strategy="fixed"))[1] > ALLOWED


def test_a_few_stated_losses_widen_the_interval_by_their_share():
    def finish(lost):
        experiment = bl.Experiment(
            bl.Measurements.from_paulis(["Z"]), labels=[0, 1], strategy="fixed", random_state=0
        )
        while requests := experiment.ask():
            counts = {y: {str(y): n} for y, n in requests[0].shots_by_label.items()}
            experiment.tell(requests[0].id, counts, lost=round(lost * requests[0].shots))
        return experiment.selection

    assert finish(0).certified
    found = finish(0.05)
    assert (found.certified, round(found.delivered, 2)) == (False, 0.95)
    assert 0.05 < found.risk_interval[1] == found.epsilon < 0.08


def one_qubit(**options):
    candidates = bl.Measurements.from_paulis(["Z"])
    return bl.Experiment(
        candidates, labels=[0, 1], strategy="fixed", epsilon=0.3, min_shots=1, **options
    )


def finished(experiment):
    while requests := experiment.ask():
        for request in requests:
            counts = {y: {str(y): n} for y, n in request.shots_by_label.items()}
            experiment.tell(request.id, counts)
    return experiment.selection


def test_a_shortfall_is_pointed_out_while_it_can_still_be_explained(tmp_path):
    experiment, counts = one_qubit(folder=tmp_path), {0: {"0": 5}, 1: {"1": 5}}
    experiment.ask()
    with pytest.warns(UserWarning, match="again with lost=0"):
        experiment.tell(0, counts)
    experiment.ask()
    experiment.tell(0, counts, lost=0)
    found = finished(bl.Experiment.open(tmp_path))
    assert (found.certified, found.copies) == (True, finished(one_qubit()).copies)


def test_the_command_points_it_out_too(command, tmp_path):
    one_qubit(folder=tmp_path / "run").ask()
    (tmp_path / "counts.json").write_text('{"0": {"0": {"0": 5}, "1": {"1": 5}}}')
    tell = "lab", "tell", tmp_path / "run", tmp_path / "counts.json"
    assert "with --lost 0" in " ".join(command(*tell).err.split())
    assert "--lost" not in command(*tell, "--lost=0").err
    assert finished(bl.Experiment.open(tmp_path / "run")).certified


def test_losses_that_are_stated_late_are_never_ignored():
    experiment = one_qubit()
    counts = {0: {"0": experiment.ask()[0].shots_by_label[0]}}
    experiment.tell(0, counts)
    for _ in range(2):
        experiment.tell(0, counts, lost=7)
    assert finished(experiment).withheld[0].startswith("7 of ")
    experiment.tell(0, counts, lost=7)
    with pytest.raises(ValueError, match="before the round is over"):
        experiment.tell(0, counts, lost=8)


@pytest.mark.parametrize("second", [{}, {"1": 0}, {"1": 3}])
@pytest.mark.parametrize("lost", [None, 0])
def test_a_label_that_lacks_shots_has_lost_them_whatever_came_before(second, lost):
    experiment = one_qubit()
    experiment.tell(0, {0: {"0": experiment.ask()[0].shots_by_label[0]}}, lost=lost)
    with pytest.warns(UserWarning, match="count as lost"):
        experiment.tell(0, {1: second})
    assert "went missing" in finished(experiment).withheld[0]


@pytest.mark.filterwarnings("ignore:fewer shots were told")
@pytest.mark.parametrize("explained", [False, True])
def test_what_is_said_of_one_labels_losses_leaves_anothers(tmp_path, explained):
    experiment = one_qubit(folder=tmp_path)
    short, also_short = {0: {"0": experiment.ask()[0].shots_by_label[0] - 3}}, {1: {"1": 5}}
    experiment.tell(0, short)
    for _ in range(2):
        experiment.tell(0, also_short, lost=0)
    if explained:
        experiment.tell(0, short, lost=0)
    found = finished(bl.Experiment.open(tmp_path))
    assert found.certified == explained
    assert explained or found.withheld[0].startswith("3 of ")


@pytest.mark.filterwarnings("ignore:fewer shots were told")
@pytest.mark.parametrize(("priors", "later"), [(None, {}), ("observed", {1: {"1": 5}})])
def test_a_later_answer_without_the_short_label_explains_nothing(priors, later):
    experiment = one_qubit(priors=priors)
    experiment.ask()
    experiment.tell(0, {0: {"0": 5}})
    experiment.tell(0, later, lost=0)
    assert experiment.loop.journal.read().round.lost > 0


def test_the_short_label_alone_may_be_told_again():
    experiment = one_qubit()
    short, full = {0: {"0": 5}}, {1: {"1": experiment.ask()[0].shots_by_label[1]}}
    with pytest.warns(UserWarning, match="tell the short counts again"):
        experiment.tell(0, short | full)
    experiment.tell(0, short, lost=0)
    assert finished(experiment).certified


def test_a_shortfall_within_the_padding_can_still_be_explained():
    states = {"a": 0, "b": 1, "c": 1}
    experiment = bl.Experiment(bl.Measurements.from_paulis(["Z"]), states=states, strategy="fixed")
    [request] = experiment.ask()
    counts = {name: {str(states[name]): n - 1} for name, n in request.shots_by_state.items()}
    with pytest.warns(UserWarning, match="count as lost"):
        experiment.tell(0, counts)
    experiment.tell(0, counts, lost=0)
    assert not experiment.loop.journal.read().closed[0].lost


@pytest.mark.filterwarnings("ignore:fewer shots were told")
def test_each_labels_stated_losses_add_up():
    experiment = one_qubit()
    experiment.ask()
    experiment.tell(0, {0: {"0": 5}}, lost=100)
    experiment.tell(0, {1: {"1": 5}})
    for _ in range(2):
        experiment.tell(0, {1: {"1": 5}}, lost=80)
    assert finished(experiment).withheld[0].startswith("180 of ")


def test_an_empty_label_may_still_be_told():
    experiment = one_qubit()
    whole = {y: {str(y): n} for y, n in experiment.ask()[0].shots_by_label.items()}
    with pytest.warns(UserWarning, match="count as lost"):
        experiment.tell(0, whole | {1: {}})
    for counts in {1: whole[1]}, whole, whole | {1: {}}:
        experiment.tell(0, counts)
    assert finished(experiment).certified


def test_counts_that_are_told_again_and_again_are_found_out(monkeypatch):
    def reused():
        return [habits.run(habits.reusing(), seed, lost=0, epsilon=0.05) for seed in range(3)]

    assert all("the same counts came" in found.withheld[0] for found in reused())
    monkeypatch.setattr(audit, "repeats_itself", lambda *_: False)
    assert any(found.certified for found in reused())


def test_a_folder_that_was_told_by_hand_is_no_certificate_for_an_apparatus(tmp_path):
    finished(one_qubit(folder=tmp_path))
    dead = bl.Apparatus([0, 1], [0, 1], measure=lambda *_: None, n_qubits=1, name="dead")
    candidates = bl.Measurements.from_paulis(["Z"])
    with pytest.raises(ValueError, match="told by hand"):
        bl.learn(candidates, dead, strategy="fixed", epsilon=0.3, min_shots=1, folder=tmp_path)


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("drift", [0, 0.1])
def test_records_that_are_sorted_by_count_keep_their_order_in_time(drift, shuffled):
    rng = np.random.default_rng(0)
    rows = [
        (label, f"job {job}", outcome, count)
        for label, chance in (("a", 0.2), ("b", 0.7))
        for job in range(60)
        for ones in [rng.binomial(400, chance + drift * job / 60)]
        for outcome, count in (("0", 400 - ones), ("1", ones))
    ]
    rows.sort(key=lambda row: rng.random() if shuffled else -row[3])
    labels, jobs, outcomes, counts = zip(*rows, strict=True)
    records = bl.Records(labels, ["Z"] * len(rows), outcomes, counts, states=jobs)
    assert bool(bl.learn(bl.Measurements.all_paulis(1), records).withheld) == bool(drift)


@pytest.mark.parametrize("candidates", [habits.CANDIDATES, None])
def test_a_state_that_is_common_counts_on_new_states_too(candidates):
    rng = np.random.default_rng(0)
    population = bl.Ensemble.from_vectors(*habits.trajectories(5000, rng))
    model = bl.QERMClassifier(candidates, max_copies=3000, random_state=0)
    found = model.fit(*habits.trajectories(500, rng)).selection_
    low, high = found.new_state_interval
    assert low <= population.risk(found.predictor) <= high
    assert found.new_state_risk is None


def test_drift_between_rounds_withholds_the_certificate():
    for seed in range(3):
        found = habits.run(habits.drifting, seed, epsilon=0.05)
        assert (found.certified, found.risk_interval, found.epsilon) == (False, (0, 1), 1)
        assert "no: the source changed" in str(found)


def test_named_states_are_each_asked_for():
    totals = np.zeros(3, int)
    for seed in range(SEEDS):
        found, truth = habits.with_named_states(seed)
        totals += habits.faults([found], truth)
    assert totals.max() <= ALLOWED
    assert found.scope == "these 6 states (a: 0.5, b: 0.5)"


def test_named_states_cannot_be_told_by_label():
    experiment = bl.Experiment(
        habits.CANDIDATES, states={"a1": "a", "a2": "a", "b1": "b"}, max_rounds=15, min_shots=1
    )
    request = experiment.ask()[0]
    assert request.shots_by_state == {"a1": 6, "a2": 6, "b1": 12}
    assert request.shots_by_label == {"a": 12, "b": 12}
    with pytest.raises(ValueError, match="each state in counts must be one of 'a1', 'a2', 'b1'"):
        experiment.tell(request.id, {"a": {"00": 12}})


def test_a_long_request_interleaves_its_labels():
    experiment = bl.Experiment(habits.CANDIDATES, labels=["a", "b"], strategy="fixed")
    request = experiment.ask()[0]
    order = [label for label, _ in request.runs]
    assert sum(first != second for first, second in itertools.pairwise(order)) >= 8
    for label, shots in request.shots_by_label.items():
        assert sum(n for each, n in request.runs if each == label) == shots


def test_looking_changes_nothing(command, tmp_path):
    folder = tmp_path / "run"
    command("lab", "start", folder, "--labels=a,b", "--candidates=paulis:1", "--qubits=1")
    experiment = bl.Experiment.open(folder)
    for label in "ab":
        requests = experiment.loop.journal.read().requests
        counts = {each.name: {label: {"0": each.shots_by_label[label]}} for each in requests}
        Path(tmp_path / "counts.json").write_text(json.dumps(counts))
        assert command("lab", "tell", folder, tmp_path / "counts.json").code == 0
        before = content(folder)
        assert not json.loads(command("lab", "status", folder, "--json").out)["done"]
        assert not experiment.done
        with pytest.raises(ValueError, match="not done"):
            _ = experiment.selection
        assert content(folder) == before
    assert experiment.copies == sum(each.shots for each in requests[:3])


def test_a_constant_is_called_one():
    source = bl.Ensemble.from_vectors([[1, 0], [0.99, 0.14]], ["a", "b"], weights=[9, 1])
    found = bl.learn(bl.Measurements.all_paulis(1), source, random_state=0)
    assert (found.baseline, found.against) == (pytest.approx(0.1), "class")
    assert "not shown to beat" in str(found)
    assert "not shown to beat" in repr(found)
    assert "not shown to beat" not in str(bl.learn(habits.CANDIDATES, habits.TRUTH, random_state=0))


@pytest.mark.parametrize("size", [3, 10, 100])
def test_the_interval_for_new_states_holds(size):
    missed, naive, width = habits.new_state_misses(size, 2 * SEEDS if size == 3 else SEEDS)
    assert missed <= ALLOWED
    # The planted fault is to take the interval for these states instead.
    assert size > 3 or naive > binom.isf(1e-3, 2 * SEEDS, habits.DELTA)
    assert size < 100 or width < 0.25


def test_only_a_sample_speaks_of_new_states():
    X, y = habits.tilted_states(100, np.random.default_rng(0))
    known = bl.learn(habits.CANDIDATES, bl.Ensemble.from_vectors(X, y), random_state=0)
    assert (known.new_state_risk, known.new_state_interval) == (None, None)
    found = bl.QERMClassifier(habits.CANDIDATES, random_state=0).fit(X, y).selection_
    assert str(found).splitlines()[1].startswith("new states")
    assert found.scope.startswith("these 200 states")
    assert f"{found.predictor.name}: risk on new states 0." in repr(found)


def test_repeating_the_rows_of_a_sample_does_not_narrow_its_interval():
    X, y = habits.tilted_states(3, np.random.default_rng(0))
    phases = np.exp(1j * np.arange(600))[:, None]
    model = bl.QERMClassifier(habits.CANDIDATES, random_state=0)
    once = model.fit(X, y).selection_.new_state_interval
    repeated = model.fit(np.tile(X, (100, 1)) * phases, np.tile(y, 100)).selection_
    assert repeated.new_state_interval == pytest.approx(once, abs=0.05)


def test_states_that_a_solver_found_again_and_again_are_a_sample():
    rng = np.random.default_rng(0)
    X = np.repeat(list(habits.VECTORS.values()), 100, axis=0) + 1e-7 * rng.normal(size=(200, 4))
    model = bl.QERMClassifier(max_copies=3000, random_state=0).fit(X, np.repeat(habits.LABELS, 100))
    low, high = model.selection_.new_state_interval
    assert low < habits.TRUTH.risk(model.selection_.predictor) < high < low + 0.3
