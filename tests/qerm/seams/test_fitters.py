"""What every fitter must do, and what `Planner` does for any predictor that was fitted."""

from itertools import product

import numpy as np
import pytest

import bornlearn as bl
from bornlearn._qerm.settings import ProductSetting
from bornlearn._qerm.settings.frames import shared_frame
from bornlearn._qerm.strategies.base import CHECK
from bornlearn._qerm.strategies.choice import choose_strategy
from bornlearn._qerm.strategies.fitting import PovmFitter, RuleFitter
from bornlearn._qerm.strategies.planner import Planner
from tests.qerm.instances import random_povms, random_source
from tests.qerm.playing import answer, play_to_the_end, problem_for
from tests.reference import certificates as manual
from tests.reference.simulation import pauli

SOURCE = random_source(1, n_labels=3, seed=4)[0]
LOSS = np.array([[0, 1, 0.5], [0.5, 0, 1], [1, 0.5, 0.0]])
FITTERS = {
    "rules": lambda: RuleFitter([ProductSetting(letter) for letter in "XZ"], LOSS),
    "povms": lambda: PovmFitter(shared_frame(1, True), LOSS),
}
each_fitter = pytest.mark.parametrize("kind", FITTERS)


def trained(kind, sizes):
    fitter, rng, results = FITTERS[kind](), np.random.default_rng(0), []
    for n in sizes:
        part = answer(fitter.design(n, rng), SOURCE, rng, None)
        fitter.add(part)
        results += part
    return fitter, results


def rule_risk(results, setting, labels):
    """The mean loss, in one basis, of the rule that gives outcome o the label ``labels[o]``."""
    own = [counts for batch, counts in results if batch.setting == setting]
    total = sum(LOSS[c.labels, np.take(labels, c.outcomes[:, 0])] @ c.counts for c in own)
    return total / sum(counts.shots for counts in own)


def povm_risk(results, effects):
    """The mean of tr(loss operator × snapshot)."""
    total = 0
    for batch, counts in results:
        for label, (outcome,), times in zip(*counts[:3], strict=True):
            snapshot = (np.eye(2) + 3 * (-1) ** int(outcome) * pauli(batch.setting.basis)) / 2
            total += times * np.einsum("l,lij,ji", LOSS[label], effects, snapshot).real
    return total / sum(counts.shots for _, counts in results)


def empirical_risks(kind, fitter, results, fit):
    """That of the fit, and those of many others in its class."""
    if kind == "rules":
        own = rule_risk(results, fit.setting, fit.rule.decide(np.array([[0], [1]], np.uint64)))
        every = product(fitter.settings, product(range(3), repeat=2))
        return own, [rule_risk(results, setting, labels) for setting, labels in every]
    rows = fit.setting.isometry()
    decisions = fit.rule.decide(np.arange(len(rows), dtype=np.uint64)[:, None])
    effects = [rows[decisions == y].conj().T @ rows[decisions == y] for y in range(3)]
    return povm_risk(results, effects), [povm_risk(results, e) for e in random_povms(30, 3, 2)]


@each_fitter
def test_a_sample_costs_its_size_in_units(kind):
    fitter, results = trained(kind, [40, 17])
    assert sum(counts.shots for _, counts in results) == 57 * fitter.unit
    assert {batch.setting for batch, _ in results} <= set(fitter.settings)


@each_fitter
@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize("sizes", [[3], [40, 17]])
def test_the_floor_is_under_every_predictor_and_the_gap_is_the_fits(kind, smooth, sizes):
    fitter, results = trained(kind, sizes)
    fit = fitter.fit(smooth)
    own, others = empirical_risks(kind, fitter, results, fit)
    assert fit.floor <= min(own, *others) + 1e-9
    assert own == pytest.approx(fit.floor + fit.gap, abs=1e-6)
    assert smooth or fit.gap < 1e-3


@each_fitter
def test_a_fit_follows_from_the_counts_alone(kind):
    fitter, results = trained(kind, [40, 17])
    fitter.fit(True)
    replayed = FITTERS[kind]()
    replayed.add(results)
    first, second = fitter.fit(True), replayed.fit(True)
    assert (first.name, first.setting) == (second.name, second.setting)
    assert (first.floor, first.gap) == pytest.approx((second.floor, second.gap))


@pytest.mark.parametrize(
    ("candidates", "strategy", "purpose", "share", "against"),
    [
        (bl.Measurements.all_rules(["X", "Z"]), "fixed", "test", 1 / 3, "class"),
        (bl.Measurements.all_povms(1), "race", "test", 1 / 9, "class"),
        (None, "design", CHECK, 1 / 4, "every measurement"),
    ],
)
def test_a_fit_is_judged_on_fresh_copies_of_its_own_circuit(
    candidates, strategy, purpose, share, against
):
    problem = problem_for(candidates, SOURCE, epsilon=0.2, delta=0.1, loss=LOSS, n_qubits=1)
    planner = Planner(choose_strategy(strategy, problem))
    ((batch, counts),) = play_to_the_end(planner, SOURCE)[-1]
    verdict = planner.verdict()
    assert (batch.purpose, batch.setting) == (purpose, verdict.predictor.setting)
    total = LOSS[counts.labels, verdict.predictor.rule.decide(counts.outcomes)] @ counts.counts
    assert verdict.interval == pytest.approx(manual.chernoff(counts.shots, total, share * 0.1))
    assert verdict.against == against


def test_a_povm_is_fitted_on_labels_that_are_drawn_at_random():
    """Its bound is McDiarmid's, which labels in proportion to random bases would not satisfy."""
    problem = problem_for(bl.Measurements.all_povms(1), SOURCE, epsilon=0.1, delta=0.1)
    batches = Planner(choose_strategy("fixed", problem)).ask(np.inf, np.random.default_rng(0))
    errors = [b.quota.shots[y] - b.shots * SOURCE.priors[y] for b in batches for y in range(3)]
    assert np.abs(errors).max() > 5
