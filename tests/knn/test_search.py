"""The simulated search against literal Grover iterations. False alarms: 1e-6 a comparison."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bornlearn import QKNeighborsClassifier, find_smallest
from bornlearn._kernels import kernel, soonest
from bornlearn._knn.search import median, windowed
from bornlearn._knn.search.buckets import empty_buckets, fill_buckets
from bornlearn._knn.search.exact import search_ranks
from bornlearn._knn.search.median import read_flags, search_flags
from bornlearn._knn.search.minimum import minimum_search
from bornlearn._knn.search.schedule import CUT_OFF_SHARE, MOST_STRAY, Schedule, certified_schedule
from bornlearn._knn.search.streams import query_streams
from bornlearn._physics.estimation.window import window_stray, window_table, window_taps
from tests.knn.laws import marking_probabilities, reading_law
from tests.reference import estimation, knn

ALARM = 1e-6
FLAGS = np.array([0.30, 0.05, 0.30, 0.62, 0.21])
# So short a schedule often gives up, which puts its failures in the law too.
SHORT = Schedule(5, 2, np.array([[0, 1, 1], [1, 3, 99], [2, 3, 99]]), 0.5)
SHORT.rounds.flags.writeable = False


def streams(count, seed=0):
    return query_streams(seed, np.arange(float(count))[:, None])


def median_laws(flags, bits, repeats):
    at_most = np.minimum(np.cumsum([estimation.folded_law(a, bits) for a in flags], axis=1), 1)
    return np.diff(stats.binom.sf(repeats // 2, repeats, at_most), prepend=0)


def simulate(flags, bits, repeats, schedule, count):
    tiled = np.tile(flags, (count, 1))
    return search_flags(tiled, np.full(count, bits), repeats, schedule, streams(count))


def fit(rows, readings, law):
    """The chi-square p-value of final members against their law, with rare cells pooled."""
    seen = Counter(tuple(zip(*pair, strict=True)) for pair in zip(readings, rows, strict=True))
    common = [end for end, chance in law.items() if chance * len(rows) >= 20]
    observed = np.array([seen[end] for end in common])
    expected = np.array([law[end] for end in common]) * len(rows)
    rest = len(rows) - observed.sum(), max(len(rows) - expected.sum(), 1e-9)
    return stats.chisquare([*observed, rest[0]], [*expected, rest[1]]).pvalue


@pytest.mark.parametrize("repeats", [1, 3, 41])
def test_median_search_follows_the_literal_law(repeats):
    laws = median_laws(FLAGS, 3, repeats)
    laws[laws < 1e-12] = 0
    law, mean_calls = knn.search_law(laws, 2, SHORT.rounds)
    rows, readings, calls = simulate(FLAGS, 3, repeats, SHORT, 20_000)
    assert fit(rows, readings, law) > ALARM
    assert stats.ttest_1samp(calls, mean_calls).pvalue > ALARM

    # The planted fault: read every row once, and search that table.
    frozen = np.array([read_flags(FLAGS, 8, repeats, stream) for stream in streams(20_000, 1)])
    ranks, _ = search_ranks(SHORT, streams(20_000))
    rows = np.take_along_axis(np.argsort(frozen, kind="stable"), ranks, axis=1)
    assert fit(rows, np.take_along_axis(frozen, rows, axis=1), law) < ALARM


EXACT_FLAGS = windowed.Check(np.empty((1, 1, 1)), np.empty((1, 1)), np.empty(0))


def windowed_chances(flags, precision, window, shift=0):
    def chances(threshold):
        bits, cut = windowed.threshold_test(threshold, precision, window)
        laws = [estimation.folded_law(flag, bits, window_taps(window)) for flag in flags]
        return np.array(laws)[:, : int(cut) + shift].sum(axis=1)

    return chances


@pytest.mark.parametrize("distorted", [False, True])
def test_checked_search_follows_the_literal_law(distorted):
    """The gap is so wide that most rows are in doubt, and two rows are tied."""
    distances, count = np.array([0.62, 0.41, 0.62, 0.83, 0.53]), 20_000
    flags = (distances * ([1.1, 0.9, 1, 0.8, 1.05] if distorted else 1)) ** 2
    precision = windowed.Precision(1.0, 0.35, 0.5, 0.95, 1.1 if distorted else 1.0, 0.0)
    check = windowed.Check(distances.reshape(5, 1, 1), np.zeros((count, 1)), np.ones(1))
    rows, found, calls = windowed.search_checked(
        np.tile(flags, (count, 1)),
        np.tile(precision, (count, 1)),
        check if distorted else EXACT_FLAGS,
        SHORT,
        streams(count),
    )
    for shift in (0, 1):
        chances = windowed_chances(flags, precision, SHORT.window, shift)
        law, mean_calls = knn.checked_search_law(distances, chances, 2, SHORT.rounds)
        # The planted fault is a cut that is off by one reading.
        assert (fit(rows, found.round(9), law) > ALARM) == (not shift)
        assert shift or stats.ttest_1samp(calls, mean_calls).pvalue > ALARM


@given(st.floats(1e-3, 1), st.floats(1e-2, 1), st.floats(0.01, 0.5), st.integers(3, 9))
def test_a_threshold_test_is_sure_outside_its_gap(threshold, widest, share, window):
    precision = windowed.Precision(1.0, widest, share, 1.0, 1.0, 0.0)
    bits, cut = windowed.threshold_test(threshold, precision, window)
    near, far = 2**bits / np.pi * np.arcsin([threshold - min(widest, share * threshold), threshold])
    assert cut - 1 + window <= far + 1e-9
    assert near + window <= cut


def test_counts_and_sums_decide_a_round_as_the_whole_law_does():
    """A window of 2 strays so often that the weight of far rows shows."""
    rng, window, n_rows = np.random.default_rng(0), 2, 400
    flags = rng.choice(rng.random(60) ** 2, n_rows)
    precision, buckets = windowed.Precision(1.0, 0.2, 0.5, 1.0, 1.0, 0.0), empty_buckets(n_rows)
    fill_buckets(buckets, flags.view(np.int64), 1e-12)
    law = window, window_stray(window), window_table(window)
    query = windowed._Query(flags, precision, EXACT_FLAGS, 0, *law, buckets, np.empty(2))
    distinct, which = np.unique(flags, return_inverse=True)
    for threshold in (0.11, 0.4, 0.9):
        members = np.argsort(flags)[[0, 5, 200]]
        is_member = np.isin(np.arange(n_rows), members)
        chances = windowed_chances(distinct, precision, window)(threshold)[which] * ~is_member
        for turns, offset in product((1, 3, 9), (-1e-9, 1e-9, -1e-3, 1e-3, -0.2, 0.2)):
            target = windowed._aim(query, members, is_member, 0, threshold)
            level = np.sin(turns * np.arcsin(np.sqrt(chances.mean()))) ** 2 + offset
            windowed._sharpen(query, target, turns, level)
            assert (level < np.sin(turns * query.angle[0]) ** 2) == (offset < 0)


def test_exact_search_follows_the_literal_law():
    law, mean_calls = knn.search_law(np.eye(5), 2, SHORT.rounds)
    ranks, calls = search_ranks(SHORT, streams(20_000))
    assert fit(ranks, ranks, law) > ALARM
    assert stats.ttest_1samp(calls, mean_calls).pvalue > ALARM
    assert fit(ranks, ranks, knn.search_law(np.eye(5), 2, SHORT.rounds[1:])[0]) < ALARM


def test_the_loop_runs_plain_python_steps_and_counts_their_calls():
    laws = np.array([estimation.folded_law(a, 3) for a in FLAGS])
    rng, made = np.random.default_rng(0), []

    def read(_, row, __):
        made.append(1)
        return rng.choice(5, p=laws[row])

    def aim(_, rows, __, row, reading):
        return knn.marked(laws.shape, [*((0, other) for other in rows), (reading, row)])

    def measure(_, mask, iterations, __):
        made.append(iterations + 1)
        *_, law = knn.grover_laws(laws, mask, iterations + 1)
        return divmod(int(np.searchsorted(law.cumsum(), rng.random())), 5)

    rows, readings = np.empty((2, 1_500, 2), np.int64)
    calls = [
        minimum_search(None, read, aim, measure, np.zeros(5, bool), SHORT.rounds, *own)
        for own in zip(streams(1_500), rows, readings, strict=True)
    ]
    assert sum(calls) == sum(made)
    assert fit(rows, readings, knn.search_law(laws, 2, SHORT.rounds)[0]) > ALARM


@pytest.mark.parametrize("repeats", [1, 9, 75])
def test_buckets_bound_the_marked_weight_and_then_give_it_exactly(repeats):
    rng = np.random.default_rng(repeats)
    flags = rng.choice(np.append(rng.random(700) ** 2, [0, 0, 1]), 3_000)
    space = median._workspace(certified_schedule(3_000, 4, 0.01), repeats)
    fill_buckets(space.buckets, flags.view(np.int64), 4.0**-7)
    register = median._Register(flags, 2**7, space)
    laws = np.array([reading_law(flag, 7, repeats) for flag in flags[:40]])
    for reading in (0, 1, 2, 17, 17, 17, 40, 63, 64):
        members = rng.choice(3_000, 4, replace=False)
        row = int(members[-1])
        chances = marking_probabilities(flags, members, row, reading, bits=7, repeats=repeats)
        mask = knn.marked(laws.shape, [(reading, member) for member in members])
        assert chances[:40] == pytest.approx((laws * mask).sum(axis=1), abs=1e-12)
        is_member = np.isin(np.arange(3_000), members)
        target = median._aim(register, members, is_member, row, reading)
        assert abs(np.arcsin(np.sqrt(chances.sum() / 3_000)) - space.angle[0]) <= space.angle[1]
        for zone in sorted({0, target.narrow, len(space.strays) - 1}):
            weight = median._marked_weight(register, target, zone)
            assert abs(weight - chances.sum()) <= 3_000 * space.strays[zone] + 1e-9
        assert weight == pytest.approx(chances.sum(), abs=1e-9)


@pytest.mark.parametrize("repeats", [1, 9, 75])
def test_a_row_outside_a_zone_crosses_the_threshold_only_as_a_stray(repeats):
    flags = np.sin(np.linspace(0, np.pi / 2, 1_283)) ** 2
    laws = median_laws(flags, 5, repeats)
    for highest, at_most in enumerate(laws.cumsum(axis=1).T):
        for zone, stray in enumerate(median._strays(repeats, 1e9)[:4]):
            sure, never = median._edges(highest, highest, zone, 32)
            assert np.all(1 - at_most[flags < sure] <= stray + 1e-12)
            assert np.all(at_most[flags > never] <= stray + 1e-12)


def test_sharp_readings_cost_what_the_exact_oracle_costs():
    schedule = certified_schedule(1_000, 5, 0.01)
    flags = np.random.default_rng(0).permutation(np.linspace(0.01, 0.9, 1_000))
    calls = simulate(flags, 20, schedule.repeats, schedule, 3_000)[2]
    assert stats.ks_2samp(calls, search_ranks(schedule, streams(3_000, 1))[1]).pvalue > ALARM


@given(st.integers(2, 3_000), st.integers(1, 60), st.sampled_from([0.3, 0.01, 1e-6]))
def test_the_cut_off_certifies_delta(n_rows, k, delta):
    k = min(k, n_rows - 1)
    schedule = certified_schedule(n_rows, k, delta)
    assert knn.exact_failure(n_rows, k, schedule.rounds) <= CUT_OFF_SHARE * delta
    # The proof's own bound, at weights that are not whole and with false marks.
    least = 1 - MOST_STRAY
    weights = np.r_[np.geomspace(least, n_rows, 2_000), np.linspace(least, n_rows, 2_000)]
    gives_up = knn.giving_up(weights, n_rows, schedule.rounds, MOST_STRAY / least)
    odds = np.max(weights * gives_up / (1 - gives_up)) / least
    assert odds * np.sum(1 / np.arange(1, k + 1)) <= CUT_OFF_SHARE * delta
    assert n_rows * window_stray(schedule.window) <= MOST_STRAY


def test_failures_happen_at_their_true_rate():
    schedule = certified_schedule(1_000, 5, 0.5)
    expected = knn.exact_failure(1_000, 5, schedule.rounds)
    failures = int(np.sum(search_ranks(schedule, streams(20_000))[0][:, -1] != 4))
    assert expected > 0.01
    assert stats.binomtest(failures, 20_000, expected).pvalue > ALARM


@pytest.mark.parametrize("n_rows", [10_000, 2**14 + 1, 2**17 + 1, 1_000_000])
def test_calls_stay_under_ten_root_m(n_rows):
    calls = search_ranks(certified_schedule(n_rows, 5, 0.01), streams(500))[1]
    assert 8 < calls.mean() / n_rows**0.5 < 10


def test_calls_grow_as_the_root_of_rows_times_neighbours():
    for n_rows in (2**12, 2**18):
        for k in (16, 256):
            schedule = certified_schedule(n_rows, k, 0.01)
            giving_up = np.sum(schedule.rounds[:, :2].sum(axis=1) + 1) / 2
            calls = search_ranks(schedule, streams(50))[1].mean()
            assert 2 < (calls - giving_up) / (k * n_rows) ** 0.5 < 5


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=60), st.integers(1, 60))
def test_find_smallest_breaks_ties_by_index(values, k):
    k = min(k, len(values))
    found = find_smallest(values, k, delta=1e-9, random_state=0)
    assert found.indices.tolist() == np.argsort(values, kind="stable")[:k].tolist()
    assert found.oracle_calls >= k


def test_find_smallest_can_fail_and_repeats_with_its_seed():
    runs = [find_smallest(np.arange(200.0), 3, delta=0.5, random_state=s) for s in range(200)]
    assert 0 < sum(run.indices[-1] != 2 for run in runs) < 100
    again = find_smallest(np.arange(200.0), 3, delta=0.5, random_state=0)
    assert again.oracle_calls == runs[0].oracle_calls


@pytest.mark.parametrize(
    ("values", "k", "cause"),
    [
        ([1, np.nan], 1, "NaN"),
        ([[1]], 1, "shape"),
        (["a"], 1, "real"),
        (np.ma.masked_equal([1, 0], 0), 1, "masked"),
        ([1], 2, "at most"),
    ],
)
def test_find_smallest_refuses(values, k, cause):
    with pytest.raises(ValueError, match=cause):
        find_smallest(values, k)


@pytest.mark.parametrize("oracle", ["phase", "amplitude"])
def test_the_search_gives_the_same_answers_compiled_or_not(oracle, monkeypatch):
    rows = np.random.default_rng(0).normal(size=(340, 3)).round(1)
    model = QKNeighborsClassifier(oracle=oracle, tolerance=0.2, random_state=0)
    model.fit(rows[40:], rows[40:, 0] > 0)
    found = []
    for run in (windowed._search_all, windowed._search_all.py_func):
        monkeypatch.setattr(windowed, "soonest", lambda *_, run=run: run)
        found.append(model.search(rows[:41]))
    assert all(map(np.array_equal, *found))


def test_python_serves_only_short_jobs_and_not_for_long():
    @kernel
    def never_run():
        pass

    assert soonest(never_run, 0.5) is never_run
    interpreted = [soonest(never_run, 0.125) is never_run.py_func for _ in range(10)]
    assert interpreted == [True] * 8 + [False] * 2
