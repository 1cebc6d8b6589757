"""The rule on correlators, against plain twins and exact laws."""

import json

import numpy as np
import pytest

import bornlearn as bl
from bornlearn._physics.pauli.strings import pack_bits, unpack_bits
from bornlearn._qerm.counts import Counts
from bornlearn._qerm.design import menu
from bornlearn._qerm.design.correlators import regression
from bornlearn._qerm.design.correlators.dictionary import Dictionary
from bornlearn._qerm.design.correlators.formula import correlator_text
from bornlearn._qerm.design.correlators.rule import CorrelatorRule
from bornlearn._qerm.design.correlators.sums import Correlator, channels_of
from bornlearn._qerm.design.fitting import fit_rule
from bornlearn._qerm.settings import ProductSetting, ShadowSetting
from tests.reference import design as reference


def fit_bits(bits, labels, loss=None, priors=None):
    loss = 1 - np.eye(labels.max() + 1) if loss is None else loss
    counts = Counts(labels, pack_bits(bits), np.ones(len(labels), np.int64))
    return fit_rule(counts, ProductSetting("Z" * bits.shape[1]), loss, priors)


def fit_law(law, shots, seed=0, **options):
    """A fit to shots from a joint law of (label, outcome), and every outcome."""
    cells = np.random.default_rng(seed).choice(law.size, shots, p=law.ravel() / law.sum())
    labels, drawn = np.divmod(cells, law.shape[1])
    outcomes = np.arange(law.shape[1], dtype=np.uint64)[:, None]
    bits = unpack_bits(outcomes[drawn], law.shape[1].bit_length() - 1)
    return fit_bits(bits, labels, **options), outcomes


@pytest.fixture(scope="module")
def ising_law():
    return bl.datasets.ising(10).probabilities(ProductSetting("Z" * 10)).clip(0)


@pytest.mark.parametrize("mixed", [False, True])
def test_every_sum_in_the_dictionary_has_its_plain_value(mixed):
    rng, n = np.random.default_rng(0), 7
    bits, letters = rng.integers(2, size=(12, n)), rng.choice(list("XYZ"), (12, n))
    outcomes = pack_bits(bits)
    if mixed:
        x, z = pack_bits(letters != "Z"), pack_bits(letters != "X")
        outcomes = ShadowSetting(n).outcomes(outcomes, x, z)
    channels = channels_of(outcomes, 3 * n if mixed else n, mixed)
    dictionary = Dictionary(channels, n, np.ones(12))
    for index, column in enumerate(dictionary.columns):
        correlator = dictionary.correlator(index)
        shots = zip(bits, letters if mixed else [None] * 12, strict=True)
        plain = np.array([reference.correlator(*correlator, *shot) for shot in shots])
        assert np.array_equal(correlator.values(channels), plain)
        assert column == pytest.approx(plain - plain.mean(), abs=1e-4)


@pytest.mark.parametrize(("n_labels", "as_if_large"), [(2, False), (4, False), (4, True)])
def test_the_regression_and_its_left_out_shots_match_plain_refits(
    n_labels, as_if_large, monkeypatch
):
    if as_if_large:
        monkeypatch.setattr(regression, "_LARGE_STEP", 0)
    rng = np.random.default_rng(n_labels)
    columns = np.vstack([np.ones(30), rng.normal(size=(3, 30))])
    table = rng.poisson(3 * np.exp(0.4 * rng.normal(size=(n_labels, 4)) @ columns)).astype(float)
    groups, start = np.array([0, 1, 2, 2]), np.zeros((n_labels - 1, 4))
    fit = regression.fit(table, columns, groups, np.array([0.05, 1, 1]), start)
    precisions = fit.precisions[groups]
    plain = reference.ridge_log_chances(table, columns, precisions)
    assert np.exp(fit.log_chances) == pytest.approx(np.exp(plain), abs=0.02)

    labels, rows, left_out = fit.left_out()
    moves = []
    for place in range(0, len(rows), 9):
        cell, fewer = (labels[place], rows[place]), table.copy()
        fewer[cell] -= 1
        refit = reference.ridge_log_chances(fewer, columns, precisions)
        moves.append([left_out[cell[0], place] - fit.log_chances[cell], refit[cell] - plain[cell]])
    ours, theirs = np.sum(moves, axis=0)
    assert ours == pytest.approx(theirs, rel=0.35)


def test_probabilities_are_calibrated_under_other_priors(ising_law):
    priors = np.array([0.8, 0.2])
    fit, outcomes = fit_law(ising_law, 3000, priors=priors)
    odds = np.exp(fit.rule.log_likelihoods(outcomes)) * priors
    law = ising_law * priors[:, None]
    errors = np.abs(odds[:, 0] / odds.sum(axis=1) - law[0] / law.sum(axis=0).clip(1e-30))
    assert np.average(errors, weights=law.sum(axis=0)) < 0.025


def test_any_loss_is_minimised(ising_law):
    loss = np.array([[0, 0.1], [1, 0]])
    fit, outcomes = fit_law(ising_law, 1500, loss=loss)
    costs = ising_law.T @ loss
    risk = costs[np.arange(len(costs)), fit.rule.decide(outcomes)].sum()
    assert risk < costs.min(axis=1).sum() + 0.003


def test_shuffled_and_flipped_qubits_are_learned(ising_law):
    order = 1 + np.random.default_rng(0).permutation(10)
    law = ising_law.reshape(2, *[2] * 10).transpose(0, *order).reshape(2, -1)
    law = law[:, np.arange(1024) ^ 0b1001101001]
    fit, outcomes = fit_law(law, 1000)
    assert law[1 - fit.rule.decide(outcomes), np.arange(1024)].sum() < law.min(axis=0).sum() + 0.015


@pytest.mark.parametrize(
    ("width", "support", "text"),
    [
        (12, [0, 3, 4, 8, 11], "Z0 Z3 Z4 Z8 Z11"),
        (150, [74, 131], "Z74 Z131"),
        (200, range(200), "Z0 Z1 Z2 … Z199"),
    ],
)
def test_a_hidden_parity_is_found_and_named(width, support, text):
    bits = np.random.default_rng(0).integers(2, size=(300, width), dtype=np.uint8)
    fit = fit_bits(bits, bits[:, support].sum(axis=1, dtype=np.int64) % 2)
    assert fit.risk == 0
    assert fit.rule.explain(fit.setting, "ab").splitlines()[1] == f"  A = {text}"


def test_noise_gives_a_constant_and_says_so():
    rng = np.random.default_rng(0)
    fit = fit_bits(rng.integers(2, size=(400, 30), dtype=np.uint8), np.arange(400) % 3)
    assert "the prediction is a constant" in fit.rule.explain(fit.setting, "abc")
    assert fit.risk == pytest.approx(2 / 3, abs=0.01)


def test_bell_pairs_are_named_by_the_strings_that_they_read():
    bell = menu.menu(4, entangling=True)[-2]
    pairs = Correlator(np.array([[0, 1], [2, 3]]), np.array([1, 1]))
    assert correlator_text(pairs, bell) == "−Y0 Y1 − Y2 Y3"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(40))
def test_any_counts_give_a_finite_rule_that_survives_json(seed):
    rng = np.random.default_rng(seed)
    width, rows = rng.choice([1, 2, 3, 5, 15, 17, 70]), rng.choice([1, 2, 9, 60])
    bits = rng.random((rows, width)) < rng.choice([0, 0.05, 0.5])
    n_labels, setting = rng.choice([2, 3, 9]), ProductSetting("X" * width)
    labels = np.where(rng.random(rows) < 0.7, bits.sum(axis=1), rng.integers(9, size=rows))
    counts = Counts(labels % n_labels, pack_bits(bits), rng.choice([1, 3, 10**9], rows))
    fit = fit_rule(counts, setting, rng.random((n_labels, n_labels)))
    data = json.loads(json.dumps(fit.rule.to_json(), allow_nan=False))
    loaded, probes = CorrelatorRule.from_json(data, setting, n_labels), pack_bits(~bits)
    assert np.isfinite(fit.score)
    assert np.isfinite(loaded.log_likelihoods(probes)).all()
    assert np.array_equal(loaded.decide(probes), fit.rule.decide(probes))


def test_a_damaged_rule_is_refused(ising_law):
    fit, _ = fit_law(ising_law, 100)
    data = fit.rule.to_json()
    data["correlators"][0]["terms"][0][0] = 10
    with pytest.raises(ValueError, match="does not fit its measurement"):
        CorrelatorRule.from_json(data, fit.setting, 2)
