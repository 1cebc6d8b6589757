import os
import time
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import bornlearn as bl
from bornlearn._knn.validation import cross_validate
from bornlearn._sweep.executors import collect, run_on_cores, run_task
from bornlearn._sweep.schema import KNN, QERM, layout_of
from bornlearn._sweep.summary import records, summarise_points
from bornlearn._sweep.trials import trial_rng

HERE = {"n_jobs": 1, "random_state": 3}


def stream_of(row, layout):
    return trial_rng(3, {name: row[name] for name in [*layout.parameters, "seed"]})


def test_a_qerm_row_is_what_learn_gives(qerm):
    candidates, source = qerm
    loss = [[0, 1], [0.5, 0]]
    grid = {"strategy": ["auto", "paper"], "max_copies": [None, 200], "epsilon": 0.1}
    table = bl.sweep(*qerm, grid=grid, seeds=2, loss=loss, **HERE)
    assert layout_of(table) is QERM
    assert (len(table), QERM.varied(table)) == (8, ["strategy", "max_copies"])
    for row in records(table):
        options = {name: row[name] for name in grid}
        found = bl.learn(*qerm, **options, loss=loss, random_state=stream_of(row, QERM))
        assert (row["copies"], row["epsilon_reached"]) == (found.copies, found.epsilon)
        assert (row["certified"], row["strategy_run"]) == (found.certified, found.strategy)
        assert (row["risk_low"], row["risk_high"]) == found.risk_interval
        assert (row["rounds"], row["settings"]) == (found.rounds, found.settings)
        assert row["predictor"] == found.predictor.name
        assert row["risk"] == pytest.approx(source.risk(found.predictor, loss=loss))
        least = source.risk(candidates, loss=loss).min()
        assert row["excess"] == pytest.approx(row["risk"] - least)


@pytest.mark.parametrize(
    ("candidates", "least"),
    [(bl.Measurements.all_rules(["Z", "Y"]), 0.25), (bl.Measurements.all_povms(1), 0.146447)],
)
def test_excess_is_over_the_best_of_an_unlisted_class(candidates, least):
    source = bl.Ensemble.from_vectors([[1, 0], [0.5**0.5, 0.5**0.5]], [0, 1])
    table = bl.sweep(candidates, source, grid={"epsilon": 0.2}, seeds=2, **HERE)
    assert list(table.risk - table.excess) == pytest.approx([least] * 2, abs=1e-6)


def test_a_knn_row_is_one_cross_validation(rows):
    model = bl.QKNeighborsClassifier(3, covariance=np.diag([1, 2, 3]), random_state=3)
    table = bl.sweep(model, rows, grid={"amplitude_bits": [3, None], "folds": 2}, seeds=2, n_jobs=1)
    assert (layout_of(table), set(table.covariance)) == (KNN, {"given"})
    for row in records(table):
        model.set_params(amplitude_bits=row["amplitude_bits"])
        found = cross_validate(model, *rows, folds=2, random_state=stream_of(row, KNN))
        assert row["rows_right"] / row["rows_tested"] == found.accuracy
        assert row["oracle_calls"] == found.oracle_calls.sum()


def test_a_trial_depends_on_the_seed_and_its_own_parameters_alone(qerm):
    whole = bl.sweep(*qerm, grid={"epsilon": [0.1, 0.2], "delta": [0.05, 0.1]}, seeds=3, **HERE)
    turned = {"delta": np.array([0.1, 0.05]), "epsilon": (0.2, 0.1), "strategy": "auto"}
    assert_frame_equal(bl.sweep(*qerm, grid=turned, seeds=[2, 0, 1], **HERE), whole)
    alone = bl.sweep(*qerm, grid={"epsilon": 0.2}, seeds=[2], **HERE)
    assert records(alone) == records(whole.query("epsilon == 0.2 and delta == 0.05 and seed == 2"))
    assert whole.risk_low.is_unique
    other = bl.sweep(*qerm, grid={"epsilon": 0.2}, seeds=[2], n_jobs=1)
    again = {"n_jobs": 1, "random_state": other.attrs["random_state"]}
    assert other.attrs != alone.attrs
    assert_frame_equal(bl.sweep(*qerm, grid={"epsilon": 0.2}, seeds=[2], **again), other)


def test_local_workers_give_the_serial_table(qerm, ran):
    options = {"grid": {"strategy": ["race", "pairs", "shadow"], "epsilon": 0.2}, "random_state": 1}
    shared = bl.sweep(*qerm, n_jobs=2, **options)
    assert not ran
    assert_frame_equal(shared, bl.sweep(*qerm, n_jobs=1, **options), check_exact=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid": {"epsilons": [0.1]}}, "one of strategy, epsilon.*'epsilons'"),
        ({"grid": {"epsilon": [0.1, 2]}}, "between 0 and 1.*at epsilon=2.0"),
        ({"grid": {"epsilon": [0.1, float("nan")]}}, "between 0 and 1"),
        ({"grid": {"epsilon": [0.1, "0.2"]}}, "epsilon must be a number"),
        ({"grid": {"epsilon": [0.1, 0.1]}}, "twice"),
        ({"grid": {"epsilon": []}}, "at least one"),
        ({"grid": {"strategy": ["race", "rase"]}}, "'rase'"),
        ({"grid": {"max_copies": [10, 0.5]}}, "max_copies must be an integer"),
        ({"grid": {"qubit_wise": ["no"]}}, "True or False"),
        ({"grid": ["epsilon"]}, "grid must map"),
        ({"grid": {"max_copies": range(1, 10**9)}}, "number of trials"),
        ({"seeds": 10**30}, "number of seeds"),
        ({"seeds": 0}, "seeds must be"),
        ({"seeds": [1, 1]}, "twice"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"client": "a name"}, "distributed.Client"),
        ({"random_state": -1}, "random_state"),
    ],
)
def test_bad_qerm_sweeps_are_refused_before_any_trial(qerm, ran, tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        bl.sweep(*qerm, path=tmp_path / "r.csv", **HERE | options)
    assert (ran, list(tmp_path.iterdir())) == ([], [])


@pytest.mark.parametrize(
    "grid",
    [
        {"repeats": [1, 2]},
        {"n_neighbors": [48, 49]},
        {"folds": [2, 61]},
        {"folds": [2, 1]},
        {"shrinkage": ["auto", 2]},
        {"covariance": ["total", "given"]},
        {"metric": ["mahalanobis", "fidelity"]},
    ],
)
def test_bad_knn_grids_are_refused_before_any_trial(rows, ran, grid):
    ((name, (_, bad)),) = grid.items()
    with pytest.raises(ValueError, match=f"^{name} must.*at {name}={bad!r}"):
        bl.sweep(bl.QKNeighborsClassifier(), rows, grid=grid, **HERE)
    assert not ran


def test_the_wrong_kind_of_model_or_data_is_refused(qerm, rows):
    candidates, source = qerm
    with pytest.raises(ValueError, match="must be an Ensemble"):
        bl.sweep(candidates, source.draw(10))
    with pytest.raises(ValueError, match="source's 2 qubits"):
        bl.sweep(bl.Measurements.all_paulis(1), source)
    with pytest.raises(ValueError, match=r"the pair \(X, y\)"):
        bl.sweep(bl.QKNeighborsClassifier(), source)
    with pytest.raises(ValueError, match="model must be"):
        bl.sweep(source, candidates)
    with pytest.raises(ValueError, match="loss must be None"):
        bl.sweep(bl.QKNeighborsClassifier(), rows, loss=np.eye(3))


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_failure_names_its_trial_and_stops_the_other_workers():
    def job(trial):
        time.sleep(3_600 / trial["seed"])

    with pytest.raises(ValueError, match="trial with seed=0 failed: ZeroDivisionError"):
        list(run_on_cores(job, [{"seed": seed} for seed in range(50)], 2))


def test_a_local_worker_that_dies_ends_the_sweep():
    with pytest.raises(ValueError, match="worker process died"):
        list(run_on_cores(lambda _trial: os._exit(1), [{"seed": 0}], 1))


def test_trials_that_finish_beside_a_failure_are_kept():
    futures = [Future() for _ in range(9)]
    futures[0].set_exception(MemoryError())
    for number, future in enumerate(futures[1:], 1):
        future.set_result([number])
    arrivals = collect(lambda task: futures[task[0]["seed"]], [{"seed": n} for n in range(9)], 9)
    assert {next(arrivals) for _ in range(8)} == set(range(1, 9))
    with pytest.raises(ValueError, match="seed=0 failed: MemoryError"):
        next(arrivals)


def in_tasks(job, trials, sent):
    with ThreadPoolExecutor(1) as pool:

        def submit(task):
            sent.append(task)
            return pool.submit(run_task, job, task)

        yield from collect(submit, trials, 2)


def test_quick_trials_share_tasks_and_never_wait_behind_slow_ones():
    def job(trial):
        time.sleep(trial["seconds"])
        return trial

    trials = [{"seconds": 0, "seed": seed} for seed in range(200)]
    trials[1:1] = [{"seconds": 0.11, "seed": seed} for seed in range(3)]
    sent = []
    rows = list(in_tasks(job, trials, sent))
    assert sorted(map(trials.index, rows)) == list(range(len(trials)))
    assert len(sent) < len(trials) / 4
    assert all(len({trial["seconds"] for trial in task}) == 1 for task in sent)
    assert [len(task) for task in sent if task[0]["seconds"]] == [3, 1, 1]


def test_a_failure_within_a_task_is_named_and_keeps_the_trials_before_it():
    kept = []
    trials = [{"seed": seed} for seed in range(40)]
    with pytest.raises(ValueError, match="seed=5 failed: ZeroDivisionError"):
        kept.extend(in_tasks(lambda trial: trial | {"x": 1 / (trial["seed"] - 5)}, trials, []))
    assert {row["seed"] for row in kept} >= set(range(5))


def test_the_summary_agrees_with_scipy(qerm):
    table = bl.sweep(*qerm, grid={"epsilon": 0.2, "max_copies": [None, 50]}, seeds=6, **HERE)
    table.loc[6, "excess"], table.loc[0, "excess"] = 0.9, np.nan
    capped, free = summarise_points(table)
    assert (capped.parameters["max_copies"], free.parameters["max_copies"]) == (50, None)
    assert (capped.figures["excess"], capped.figures["held"]) == (None, None)
    copies = table.copies[6:]
    expected = (copies.mean(), *stats.ttest_1samp(copies, 0).confidence_interval())
    assert free.figures["copies"] == pytest.approx(expected)
    assert free.figures["held"] == pytest.approx((5 / 6, *stats.binomtest(5, 6).proportion_ci()))
    assert summarise_points(table[:1])[0].figures["copies"][1:] == (None, None)
