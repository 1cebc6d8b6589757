"""A stopping rule must not take a sorted list for the order of measurement."""

from collections import Counter
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

import bornlearn as bl
from bornlearn._qerm.predictors.shot_order import chance_of_order
from tests.prediction.test_classify import SELECTION, STOPS

FALSE_ALARM = 1e-4
# It decides on the first shot.
HASTY = replace(STOPS, stopping=replace(STOPS.stopping, margin=0.1))


def cold_shots(n, rng):
    return rng.choice(["00", "10", "01"], n, p=[0.45, 0.45, 0.1]).tolist()


def exact_risk():
    """Of `STOPS` on `cold_shots`, by following the chance of each number of rare shots."""
    usual, rare = np.diff(STOPS.evidence(STOPS.setting, np.array([[0], [1]], np.uint64)))[:, 0]
    open_, risk = np.ones(1), 0.0
    for n in range(1, STOPS.stopping.most_shots + 1):
        open_ = np.convolve(open_, [0.9, 0.1])
        lead = np.linspace(n * usual, n * rare, n + 1)
        risk += open_[lead >= STOPS.stopping.margin].sum()
        open_[abs(lead) >= STOPS.stopping.margin] = 0
    return risk + open_[lead > 0].sum()


def from_counts(shots):
    return [shot for shot, count in Counter(shots).most_common()[::-1] for _ in range(count)]


def as_array(shots):
    return np.array([[int(bit) for bit in shot[::-1]] for shot in shots], np.uint8)


# Each puts the rare outcome, which speaks for "warm", first.
HABITS = {
    "from counts": from_counts,
    "as an array": lambda shots: as_array(from_counts(shots)),
    "sorted": lambda shots: sorted(shots, key=lambda shot: shot[::-1], reverse=True),
    "jobs joined": lambda shots: [s for job in range(3) for s in from_counts(shots[job::3])],
}


@pytest.mark.parametrize("habit", HABITS)
def test_sorted_shots_err_no_more_than_measured_ones(habit):
    rng, runs = np.random.default_rng(0), 200
    allowed = binom.isf(FALSE_ALARM, runs, exact_risk())
    lists = [HABITS[habit](cold_shots(300, rng)) for _ in range(runs)]
    labels = [STOPS.classify(shots, random_state=rng).label for shots in lists]
    assert labels.count("warm") <= allowed
    # The planted fault: an iterator is read with no check.
    assert sum(STOPS.classify(iter(shots)).label != "cold" for shots in lists) > 3 * allowed


@pytest.mark.parametrize("as_records", [False, True])
def test_the_same_counts_are_read_in_every_order(as_records):
    """A fixed order for given counts would be wrong every time on some usual counts."""
    rng, runs = np.random.default_rng(3), 300
    counts = {"01": 1, "00": 9}
    shots = bl.Records(None, ["XZ"] * 2, list(counts), [1, 9]) if as_records else counts
    labels = [HASTY.classify(shots, random_state=rng).label for _ in range(runs)]
    fewest, most = binom.interval(1 - FALSE_ALARM, runs, 0.1)
    assert 0 < fewest <= labels.count("warm") <= most


def test_a_seed_repeats_the_order_and_the_page_shows_it(command, tmp_path):
    rows = [f"s{state},XZ,{outcome}" for state in range(40) for outcome in ("01,5", "00,5")]
    (tmp_path / "shots.csv").write_text("\n".join(["state,basis,outcome,count", *rows]))
    replace(SELECTION, predictor=HASTY).save(tmp_path / "model.json")
    predict = "predict", tmp_path / "model.json", tmp_path / "shots.csv"
    first, again, other = (command(*predict, f"--seed={seed}").out for seed in (1, 1, 2))
    assert first == again != other
    command(*predict, "--seed=424242", "--report", tmp_path / "page.html")
    assert "424242" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(("rule", "rare", "usual"), [(STOPS, 3, 200), (HASTY, 1, 99)])
def test_a_list_that_may_be_sorted_is_refused_if_its_order_decides(rule, rare, usual):
    shots = ["01"] * rare + ["00"] * usual
    with pytest.raises(ValueError, match="look sorted, and their order decides the label"):
        rule.classify(shots, random_state=0)
    assert rule.classify(shots[::-1], random_state=0).label == "cold"


def test_sorting_does_not_settle_a_label():
    shots = ["00"] * 16 + ["01"] * 2
    assert STOPS.classify(iter(shots))[::3] == ("cold", True)
    assert STOPS.classify(shots, random_state=0)[::3] == ("cold", False)


def test_the_elements_of_a_counter_are_not_taken_for_live_shots():
    with pytest.raises(ValueError, match="pass the counts"):
        STOPS.classify(Counter({"01": 5, "00": 995}).elements())


def test_measured_shots_are_read_in_order():
    rng = np.random.default_rng(1)
    for _ in range(100):
        shots = cold_shots(100, rng)
        assert STOPS.classify(shots, random_state=rng)[::2] == STOPS.classify(iter(shots))[::2]


def test_a_list_that_grows_until_it_settles_is_never_reordered():
    shots = ["00"] * 4 + ["10"] * 4 + ["01"] * 20
    sizes = [n for n in range(1, len(shots)) if STOPS.classify(iter(shots[:n])).settled]
    assert chance_of_order(as_array(shots[: sizes[0]])) < 0.05
    assert [STOPS.classify(shots[:n]).settled for n in range(1, sizes[0])].count(True) == 0
    assert STOPS.classify(shots[: sizes[0]])[::2] == ("warm", sizes[0])


@pytest.mark.parametrize("columns", [slice(None), slice(None, None, -1)])
@pytest.mark.parametrize("direction", [1, -1])
def test_wide_shots_that_never_repeat_are_seen_to_be_sorted(columns, direction):
    bits = np.random.default_rng(2).integers(0, 2, (30, 130), np.uint8)
    assert chance_of_order(bits) == 1
    assert chance_of_order(np.unique(bits, axis=0)[::direction, columns]) < 1e-30


@given(st.lists(st.sampled_from(["000", "011", "100", "110"]), min_size=1, max_size=6))
def test_the_chance_bounds_the_share_of_all_orders(shots):
    chances = np.array([chance_of_order(as_array(order)) for order in set(permutations(shots))])
    for level in np.unique(chances):
        assert np.mean(chances <= level) <= level * (1 + 1e-9)
