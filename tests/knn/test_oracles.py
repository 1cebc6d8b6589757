import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from threadpoolctl import threadpool_info, threadpool_limits

from bornlearn import QKNeighborsClassifier, estimate_distances
from bornlearn._knn.metric.distances import ScreenedRows, TreeRows
from bornlearn._knn.oracles.registers import ORACLES, Settings, typical_registers
from bornlearn._knn.search.windowed import threshold_test
from bornlearn._physics.blas import one_blas_thread
from tests.knn.laws import bound, flag_probabilities, marking_probabilities
from tests.reference import estimation
from tests.reference.knn import mahalanobis

ALARM = 1e-6


def table(n_rows, n_features, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features)) @ rng.normal(size=(n_features, n_features))
    return X, rng.integers(2, size=n_rows)


def misses(model, X, queries):
    """How many queries get a neighbour that is farther than the promise allows."""
    exact = mahalanobis(X, queries, model.precision_)
    found = np.take_along_axis(exact, model.search(queries).indices, axis=1).max(axis=1)
    kth = np.sort(exact)[:, model.n_neighbors - 1]
    return int(np.sum(found > kth + model.tolerance * np.minimum(model.spacing_, kth)))


@pytest.mark.parametrize("oracle", ORACLES)
@pytest.mark.parametrize("kind", ["usual", "far", "duplicates", "outlier", "many", "dense"])
def test_the_promise_holds(kind, oracle):
    X, y = table(1_000, 3)
    if kind == "dense":
        X *= np.resize([1, 1, 1, 1e-4, 1e-8], 1_000)[:, None]
    X, y, queries = X[300:], y[300:], X[:300] * (1e6 if kind == "far" else 1)
    if kind == "duplicates":
        X = X[np.arange(700) % 9]
    if kind == "outlier":
        X[0] = 1e5
    model = QKNeighborsClassifier(100 if kind == "many" else 5, oracle=oracle, random_state=0)
    assert misses(model.fit(X, y), X, queries) <= stats.binom.isf(ALARM, 300, 0.01)


def test_the_yardstick_is_the_median_kth_distance_or_just_below():
    for n_rows, least in ((400, 1 - 1e-9), (2_100, 0.75)):
        X, y = table(n_rows, 2)
        model = QKNeighborsClassifier().fit(X, y)
        median = np.median(np.partition(mahalanobis(X, X, model.precision_), 5)[:, 5])
        assert least * median <= model.spacing_ <= median * (1 + 1e-9)


@pytest.mark.parametrize("unit", [1e-30, 1e25])
def test_the_yardstick_scales_with_rows_that_float32_cannot_square(unit):
    X, y = table(300, 3)
    model = QKNeighborsClassifier(covariance=np.eye(3))
    assert model.fit(X * unit, y).spacing_ / unit == pytest.approx(model.fit(X, y).spacing_)


def test_the_yardstick_sees_past_copies_of_a_state_that_differ_by_rounding():
    rng = np.random.default_rng(0)
    angles = np.repeat([0.5, 0.501, 0.503], 20) + 1e-7 * rng.normal(size=60)
    states = np.c_[np.cos(angles), np.sin(angles)]
    model = QKNeighborsClassifier(metric="fidelity").fit(states, np.arange(60) // 20)
    assert model.spacing_ == pytest.approx(0.001, rel=0.01)


def test_a_scan_leaves_blas_threads_as_they_were():
    def threads():
        return {found["num_threads"] for found in threadpool_info() if found["user_api"] == "blas"}

    with threadpool_limits(2, user_api="blas"):
        before, first, second = threads(), one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        assert 1 in threads()
        first.__exit__(None, None, None)
        second.__exit__(None, None, None)
        assert threads() == before


def test_search_amplifies_the_failures_of_a_single_reading():
    """With 8 bits and 100,000 rows, far rows hold most of the marked weight until medians."""
    X, y = table(100_000, 8)
    options = {"oracle": "amplitude", "amplitude_bits": 8, "shrinkage": 0, "random_state": 0}
    model = QKNeighborsClassifier(repeats=1, **options).fit(X, y)
    flags = np.sort(flag_probabilities(model._designs(X[:1] + 0.1)[0]))
    positions = 256 * np.arcsin(np.sqrt(flags)) / np.pi
    reading = int(positions[5]) + 1
    far_shares = []
    for repeats in (1, 5, 9):
        chances = marking_probabilities(flags, [0], 0, reading, bits=8, repeats=repeats)
        far_shares.append(chances[positions > reading + 2].sum() / chances.sum())
    assert far_shares[0] > 0.8
    assert far_shares[1] < 0.01
    assert far_shares[2] < 1e-4


def test_one_reading_and_few_bits_degrade_the_answers():
    X, y = table(2_040, 4)
    X, y, queries = X[40:], y[40:], X[:40]

    def missed(**options):
        model = QKNeighborsClassifier(tolerance=0.5, shrinkage=0, random_state=0, **options)
        return misses(model.fit(X, y), X, queries)

    allowed = stats.binom.isf(ALARM, 40, 0.01)
    assert missed(oracle="amplitude", amplitude_bits=8, repeats=1) >= 36
    assert missed(oracle="amplitude", amplitude_bits=8, repeats=21) <= allowed
    assert missed(amplitude_bits=3) >= 36
    assert missed(phase_bits=1, repeats=21) > allowed
    assert missed() <= allowed


def test_readings_follow_the_law_of_the_design():
    X, y = table(4, 2)
    options = {"covariance": "total", "shrinkage": 0, "phase_bits": 3, "amplitude_bits": 5}
    model = QKNeighborsClassifier(4, repeats=1, **options).fit(X, y)
    (design,) = model._designs([[0.3, 0.1]])
    values, vectors = np.linalg.eigh(design.covariance)
    assert (values[0], values[-1]) == pytest.approx((design.floor, 1))
    weights = [estimation.rotation_weight(value, design.floor, 3) for value in values]
    flags = ((design.rows - design.query) @ vectors / bound(design)) ** 2 @ weights
    assert flag_probabilities(design) == pytest.approx(flags, abs=1e-12)
    flags = flags[model._index.places]

    # Queries a hair apart have one law and separate streams.
    queries = np.array([0.3, 0.1]) + 2e-7 * np.argwhere(np.ones((60, 60)))
    found = model.set_params(random_state=0).fit(X, y).search(queries)
    searched = found.distances[found.indices == 0]
    alone = estimate_distances(X, queries, repeats=1, random_state=0, **options)[:, 0]
    for distances in (searched, alone):
        readings = np.rint(np.arcsin(np.minimum(distances / design.unit, 1)) * 32 / np.pi)
        counts = np.bincount(readings.astype(int), minlength=17)
        for flag, agrees in ((flags[0], True), (flags[0] * 1.2, False)):
            tails = stats.binom(3_600, estimation.folded_law(flag, 5))
            least = np.minimum(tails.cdf(counts), tails.sf(counts - 1)).min()
            assert (least > ALARM / 34) == agrees


def test_arithmetic_reads_the_integers_of_its_design():
    X, y = table(50, 3)
    model = QKNeighborsClassifier(oracle="arithmetic", delta=1e-9, random_state=0).fit(X, y)
    (design,), found = model._designs(9 * X[:1]), model.search(9 * X[:1])
    squares = np.sum((design.rows - design.query) ** 2, axis=1)[model._index.places]
    assert set(found.indices[0]) == set(np.argsort(squares)[:5])
    exact = mahalanobis(X, 9 * X[:1], model.precision_)[0]
    assert found.distances[0] == pytest.approx(exact[found.indices[0]], rel=1e-9)
    assert np.abs(design.unit * np.sqrt(squares) - exact).max() <= 0.01 * model.spacing_ / 4
    assert np.abs([design.query, *design.rows]).max() < 2 ** (design.registers.word_bits - 1)


@given(st.integers(0, 99), st.integers(1, 400), st.integers(1, 9), st.sampled_from([0, 1e4, 1e7]))
def test_neither_screen_nor_tree_changes_a_rank(seed, n_rows, n_features, offset):
    rng = np.random.default_rng(seed)
    points = rng.integers(-4, 5, (n_rows + 300, n_features)) + float(offset)
    rows, queries, depth = points[300:], points[:300], min(n_rows, 7)
    squares = np.sum((rows - queries[:, None]) ** 2, axis=2)
    for kind in (ScreenedRows, TreeRows):
        found, _ = kind(rows).nearest(queries, depth)
        assert np.array_equal(found, np.argsort(squares, kind="stable")[:, :depth])


@given(st.integers(0, 99), st.integers(1, 4), st.sampled_from([2.0**-6, 0.25, 2.0]))
def test_screen_and_tree_rank_rounded_rows_exactly(seed, n_features, step):
    rows, queries = np.split(np.random.default_rng(seed).normal(size=(500, n_features)), [400])
    squares = np.sum((np.rint(rows / step) - np.rint(queries / step)[:, None]) ** 2, axis=2)
    for kind in (ScreenedRows, TreeRows):
        found, _ = kind(rows).nearest(queries, 5, np.full(100, step))
        assert np.array_equal(found, np.argsort(squares, kind="stable")[:, :5])


@pytest.mark.parametrize("oracle", ["phase", "amplitude"])
@pytest.mark.parametrize("tolerance", [0.01, 0.9])
def test_the_registers_mark_every_true_neighbour_of_a_bad_threshold_and_no_row_past_it(
    oracle, tolerance
):
    """The two facts on which the proof rests, at the thresholds where they are tightest."""
    X, y = table(300, 3)
    model = QKNeighborsClassifier(oracle=oracle, tolerance=tolerance, shrinkage=0.01).fit(X, y)
    for design in model._designs(np.r_[X[:20] / 5, 5 * X[:20]]):
        exact, window = design.check(np.arange(300)), design.registers.window
        kth, angles = np.sort(exact)[4], np.arcsin(np.sqrt(flag_probabilities(design)))
        worst = kth + tolerance * min(model.spacing_, kth)
        for threshold in (worst, *exact[exact > worst][:10]):
            bits, cut = threshold_test(threshold, design.precision, window)
            positions = 2**bits * angles / np.pi
            assert np.all(positions[exact <= kth] <= cut - window)
            assert np.all(positions[exact >= threshold] >= cut - 1 + window - 1e-6)


def test_arithmetic_searches_again_only_where_its_words_are_too_coarse():
    X, y = table(600, 4)
    X[:200] *= 1e-4
    model = QKNeighborsClassifier(oracle="arithmetic", random_state=0).fit(X, y)
    calls = model.search(1.01 * X).oracle_calls
    (design,) = model._designs(X[:1])
    finer = design.finer(1e-4)
    assert design.finer(model.spacing_) is None
    assert 2 * finer.unit * 4**0.5 <= 0.01 * 1e-4
    assert finer.registers.schedule.delta == 0.005
    assert 1.8 < calls[:200].mean() / np.median(calls[200:]) < 3.5
    assert np.median(calls[200:]) == pytest.approx(model.resources().oracle_calls, rel=0.1)


@pytest.mark.parametrize("oracle", ORACLES)
def test_estimate_distances_is_within_tolerance(oracle):
    X, _ = table(200, 4)
    precision = np.linalg.inv(np.cov(X.T))
    slack = 0.01 * np.median(np.sort(mahalanobis(X, X, precision))[:, 1])
    queries = np.array([X[0], X[1] + 0.5, 100 * X[2]])
    read = estimate_distances(X, queries, oracle=oracle, delta=1e-6, random_state=0)
    assert 0 < np.abs(read - mahalanobis(X, queries, precision)).max() <= slack
    one = estimate_distances(X, queries[1], oracle=oracle, delta=1e-6, random_state=0)
    assert np.array_equal(one, read[1])


def test_estimate_distances_refuses():
    with pytest.raises(ValueError, match="needs labels"):
        estimate_distances(np.eye(3), np.ones(3), covariance="within")
    with pytest.raises(ValueError, match="3 features"):
        estimate_distances(np.eye(3), np.ones(2))


@pytest.mark.parametrize("oracle", ORACLES)
def test_registers_from_a_shape_are_close_to_those_of_such_a_table(oracle):
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(rng.normal(size=(8, 8)))[0]
    X = rng.normal(size=(5_000, 8)) * np.geomspace(1, 100, 8) ** 0.5 @ rotation
    model = QKNeighborsClassifier(oracle=oracle, shrinkage=0).fit(X, np.arange(5_000) % 2)
    real = model._designs(X[:1])[0].registers
    guess = typical_registers(real.schedule, 8, 100, Settings(oracle))
    assert guess.window == real.window
    for name in ("phase_bits", "amplitude_bits", "word_bits", "fraction_bits"):
        assert abs(getattr(guess, name) - getattr(real, name)) <= 2


def test_far_queries_get_more_bits():
    X, y = table(100, 3)
    near, far = QKNeighborsClassifier(shrinkage=0).fit(X, y)._designs([X[0], 1e4 * X[0]])
    assert far.registers.phase_bits > near.registers.phase_bits + 8
    assert far.registers.amplitude_bits > near.registers.amplitude_bits + 8
