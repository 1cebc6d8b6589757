"""Records as people have them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bornlearn as bl
from bornlearn._qerm.records.sampling import draw_shots, shuffled_shots
from bornlearn._qerm.records.scans import scan_of

BITS = np.array([[0, 1, 1], [1, 0, 0], [0, 0, 1], [1, 1, 1]])
LABELS, STATES = list("aabb"), ["s", "t", "u", "u"]


def content(records):
    bases = records.bases.take(records.row_bases).names()
    return records.labels, records.states, bases, [each.tolist() for each in records.rows]


@pytest.mark.parametrize(
    "make",
    [
        lambda: bl.Records(LABELS, ["XZZ"] * 4, ["0x6", "1", "1 00", "0b111"], states=STATES),
        lambda: bl.Records.from_snapshots(BITS, LABELS, basis="XZZ", states=STATES),
        lambda: bl.Records.from_snapshots(1.0 - 2 * BITS, LABELS, basis="xzz", states=STATES),
        lambda: bl.Records.from_snapshots(
            pd.DataFrame(BITS == 1), pd.Series(LABELS), basis=["XZZ"] * 4, states=np.array(STATES)
        ),
        lambda: bl.Records.from_snapshots(
            [BITS[:1], BITS[1:2], BITS[2:]], list("aab"), basis="XZZ", states=list("stu")
        ),
        lambda: bl.Records.from_shadows(BITS, [[2, 2, 0]] * 4, LABELS, states=STATES),
    ],
)
def test_every_form_gives_the_same_records(make):
    plain = bl.Records(LABELS, ["XZZ"] * 4, ["110", "001", "100", "111"], states=STATES)
    assert content(make()) == content(plain)


def test_states_keep_their_order_and_their_labels():
    assert bl.Records.from_snapshots(BITS, LABELS, states=[9, 2, 5, 5]).states == (9, 2, 5)
    assert bl.Records.from_snapshots(BITS, LABELS).states == ("a", "b")
    assert bl.Records.from_snapshots([BITS, BITS]).states == (0, 1)
    assert bl.Records.from_snapshots([BITS[:3]] * 2, states=["s", "t"]).n_qubits == 3
    assert bl.Records.from_shadows([BITS] * 3, [BITS] * 3, list("aab")).states == (0, 1, 2)
    shared = bl.Records.from_snapshots(BITS, LABELS, states=["run", "x", "run", "y"])
    assert shared.states == ("a/run", "b/run", "x", "y")
    partly = bl.Records.from_snapshots(BITS, ["a", float("nan"), None, None], states=STATES)
    assert (partly.labels, partly.state_labels.tolist()) == (("a",), [0, -1, -1])


def learn(**options):
    records = bl.Records.from_snapshots(BITS, **options)
    return bl.learn(bl.Measurements.local_paulis(3, 1), records)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bl.Records.from_snapshots([[0, 1], [-1, 1]]), "got 0 in row 0, column 0"),
        (lambda: bl.Records.from_snapshots(np.ones((2, 2))), "may be the bit 1 or the eigenvalue"),
        (lambda: bl.Records.from_snapshots([0, 1]), r"shape \(shots, qubits\)"),
        (lambda: bl.Records.from_snapshots([BITS[:3]] * 2, [0, 1]), "2 arrays of 3 × 3 may be"),
        (lambda: bl.Records.from_snapshots(np.array([BITS] * 50)), "images of a lattice"),
        (lambda: bl.Records.from_snapshots(BITS, basis="ZZ"), "3 in all"),
        (lambda: bl.Records.from_snapshots(BITS, states=["s", None, "t", "t"]), r"states\[1\]"),
        (lambda: bl.Records.from_snapshots(BITS, states=["s"]), "must have one length"),
        (lambda: bl.Records.from_snapshots(BITS, [0, 0, 1, None], states=STATES), "only some"),
        (lambda: learn(), "must have labels"),
        (lambda: learn(labels=["a", "b", None, None], states=STATES), "the state 'u' has none"),
        (lambda: learn(labels=list("aaaa")), "at least two different labels"),
        (lambda: learn(labels=LABELS, basis=None), "must say their bases"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(
    ("names", "parameter", "physical"),
    [
        (["0.52", "1"], "", True),
        ([0.5, -1e-3], "", True),
        (["g = 0,52", "g = 0,6"], "g", True),
        (["seed=1 L=8 h=0.5.qasm", "seed=2 L=8 h=1.qasm"], "h", True),
        (["T=1", "T=2"], "T", True),
        (["t=0.5", "t=1.5"], "t", False),
        (["job_id=1", "job_id=2"], "job_id", False),
        ([0, 1, 2], "", False),
        ([1.7e9 + 0.5, 1.7e9 + 60], "", False),
    ],
)
def test_a_scan_is_told_from_a_count_of_jobs(names, parameter, physical):
    assert (scan_of(names).parameter, scan_of(names).is_physical) == (parameter, physical)


@pytest.mark.parametrize("names", [["a-001", "a-002"], ["g=1", "other"], ["g=1", "h=2"], [1, 1.0]])
def test_other_names_are_no_scan(names):
    assert scan_of(names) is None


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 3)), min_size=1), st.integers(0, 9))
def test_draws_take_the_wanted_shots_of_each_group(rows, most):
    counts, groups = np.transpose(rows)
    wanted, rng = np.bincount(groups, counts).astype(int).clip(max=most), np.random.default_rng(0)
    drawn = draw_shots(counts, groups, wanted, rng)
    assert (drawn <= counts).all()
    assert np.bincount(groups, drawn).tolist() == wanted.tolist()
    shots = shuffled_shots(counts, groups, most, rng)
    assert groups[shots].tolist() == np.repeat(np.arange(len(wanted)), wanted).tolist()


def test_draws_are_without_replacement():
    counts, times = np.array([1, 5, 2, 8, 4]), 20_000
    groups = np.repeat(np.arange(times), 5)
    drawn = draw_shots(np.tile(counts, times), groups, np.full(times, 12), np.random.default_rng(0))
    variances = 12 * counts / 20 * (1 - counts / 20) * 8 / 19
    # Five standard errors, of each mean and of each variance.
    assert (
        abs(drawn.reshape(-1, 5).mean(axis=0) - 0.6 * counts) < 5 * (variances / times) ** 0.5
    ).all()
    assert drawn.reshape(-1, 5).var(axis=0) == pytest.approx(variances, rel=5 * (2 / times) ** 0.5)
