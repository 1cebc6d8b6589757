import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from bornlearn._qerm.proofs import bounds
from tests.reference.qerm import chance_of_ever, mixture_wealth

DELTA = 0.2
CONFIDENCE = np.log(1 / DELTA)


@pytest.mark.parametrize("mean", [0.05, 0.5, 0.9])
@pytest.mark.parametrize(("confidence", "holds"), [(CONFIDENCE, True), (CONFIDENCE / 8, False)])
def test_the_lower_bound_is_rarely_ever_crossed(mean, confidence, holds):
    def rejected(n, counts):
        return bounds.lower_at_any_time(n, counts[:, 0], confidence, 0.1) > mean

    assert (chance_of_ever(rejected, [mean, 1 - mean], 150) <= DELTA) == holds


@pytest.mark.parametrize("chances", [(0.5, 0.1, 0.4), (0.12, 0.86, 0.02)])
@pytest.mark.parametrize(("confidence", "holds"), [(CONFIDENCE, True), (CONFIDENCE / 40, False)])
def test_the_paired_bound_is_rarely_ever_crossed(chances, confidence, holds):
    def rejected(n, counts):
        up, _, down = counts.T
        sizes = np.full(len(up), n)
        upper = bounds.difference_at_any_time(sizes, up - down, up + down, confidence, 0.2)
        return upper < chances[0] - chances[2]

    assert (chance_of_ever(rejected, chances, 45) <= DELTA) == holds


@given(st.integers(1, 10**9), st.floats(0, 1), st.floats(0.1, 30), st.floats(1e-4, 0.9))
def test_the_lower_bound_is_the_root_of_the_martingale(n, share, confidence, epsilon):
    (lower,) = bounds.lower_at_any_time(n, n * share, confidence, epsilon)
    bets, log_weights = (column.ravel() for column in bounds._mean_bets(epsilon))

    def wealth(mean):
        return mixture_wealth(mean, n, n * share, bets, np.exp(log_weights))

    assert 0 <= lower <= share
    assert lower == 0 or wealth(lower) >= confidence - 1e-5
    assert wealth(lower + 1e-3 * (share - lower) + 1e-9) < confidence


@given(st.floats(0, 1), st.floats(0.5, 20), st.floats(0.5, 20), st.floats(1e-3, 0.99))
def test_the_decisive_size_closes_any_gap(share, upper, lower, epsilon):
    n = bounds.decisive_size(upper, lower, epsilon)
    for size in (n, 3 * n):
        high = bounds.upper_at_any_time(size, size * share, upper, epsilon)
        assert high - bounds.lower_at_any_time(size, size * share, lower, epsilon) <= epsilon


@pytest.mark.parametrize("mean", [0.02, 0.3, 0.5])
def test_the_fixed_interval_covers(mean):
    ends = np.array([bounds.chernoff_interval(60, total, CONFIDENCE) for total in range(61)])
    chances = binom.pmf(np.arange(61), 60, mean)
    assert chances[ends[:, 0] > mean].sum() <= DELTA
    assert chances[ends[:, 1] < mean].sum() <= DELTA
    assert np.ptp(ends, axis=1).max() <= 2 * bounds.hoeffding_radius(60, CONFIDENCE)


def test_sizes_and_radii_are_inverses():
    n = bounds.bernstein_size(0.05, 3.0, 5.0, 7.0)
    assert bounds.bernstein_radius(n, 3, 5, 7) <= 0.05 < bounds.bernstein_radius(n - 1, 3, 5, 7)
    n = bounds.hoeffding_size(0.03, 7.0)
    assert bounds.hoeffding_radius(n, 7) <= 0.03 < bounds.hoeffding_radius(n - 1, 7)


@pytest.mark.parametrize("step", [1, 0.25, 0.1])
@pytest.mark.parametrize("most", [5, 5000])
def test_distinct_counts_lose_nothing(most, step):
    rng = np.random.default_rng(0)
    n = rng.integers(most, size=300).astype(float)
    total = step * rng.binomial(n.astype(int), 0.4)
    sizes, totals, places = bounds.distinct_counts(n, total)
    assert (sizes[places].tolist(), totals[places].tolist()) == (n.tolist(), total.tolist())
    assert len(sizes) == len(set(zip(n, total, strict=True)))
