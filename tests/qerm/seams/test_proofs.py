"""What every proof must do. A new strategy needs an entry in CASES.

A case plays the strategy, and pairs each number that its proof gives with the manual's own formula.
The planted faults below show that every claim reaches at least one of those numbers.
"""

import ast
from itertools import product
from math import exp, log, sqrt
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import bornlearn as bl
from bornlearn._qerm import strategies
from bornlearn._qerm.candidates.snapshots import snapshot_losses
from bornlearn._qerm.measurements import check_candidates
from bornlearn._qerm.proofs import bounds
from bornlearn._qerm.proofs.base import CheckProof, Proof
from bornlearn._qerm.proofs.race import RaceProof
from bornlearn._qerm.strategies.choice import METHODS, Method
from bornlearn._qerm.strategies.planner import Planner
from tests.qerm import hard
from tests.qerm.playing import play, play_to_the_end, problem_for, shots_of
from tests.reference import certificates as manual
from tests.reference import race as race_manual

EPSILON, DELTA = 0.12, 0.07
PAULIS = bl.Measurements.from_paulis(["IZ", "ZI", "ZZ", "XI", "XX", "YY"])
K, GROUPS = 12, (6, 4, 2)
VECTORS = np.array([[0.9, 0.1, 0.3, 0.3], [0.5, 0.7, 0.5j, 0.1]])
SOURCE = bl.Ensemble.from_vectors(VECTORS, [0, 1], weights=[0.45, 0.55])
AXES, RULES, POVMS = (hard.instance(name) for name in ("axes", "rules", "povms"))


def tallies(played):
    losses = np.concatenate([shots_of(results, PAULIS.names)[1] for results in played])
    return (~np.isnan(losses)).sum(axis=0), np.nansum(losses, axis=0)


def own_interval(strategy, played):
    n, total = tallies(played)
    verdict = strategy.verdict()
    yield verdict.interval, manual.chernoff(n[verdict.winner], total[verdict.winner], DELTA / 4 / K)


def paper(strategy, played):
    n, total = tallies(played)
    groups = strategy.partition.groups
    radii = [sqrt(2 / n[group[0]] * log(2 * len(groups) * len(group) / DELTA)) for group in groups]
    yield strategy.standing()[0], 2 * max(radii)
    for group in groups:
        yield n[group[0]], np.ceil(8 / EPSILON**2 * log(2 * len(groups) * len(group) / DELTA))
        starved = np.where(np.isin(np.arange(K), group), 50, n)
        excess = strategy.proof.excess(starved, strategy.partition.group_of)
        yield excess, 2 * sqrt(2 / 50 * log(2 * len(groups) * len(group) / DELTA))
    yield strategy.choice(), (total / n).argmin()
    yield from own_interval(strategy, played)


def fixed(strategy, played):
    n, total = tallies(played)
    yield n.min(), manual.least_size(lambda n: manual.hoeffding(n, DELTA / K), EPSILON / 2)
    yield strategy.standing()[0], 2 * manual.hoeffding(n.min(), DELTA / K)
    yield strategy.choice(), np.argmin(total / n + [manual.hoeffding(m, DELTA / K) for m in n])
    # A lead of 0.1 on 100 observations is worth less than none on 10,000.
    yield strategy.proof.choice(np.array([100, 10_000]), np.array([0.3, 0.4])), 1
    yield from own_interval(strategy, played)


def shadow_size(strategy, played, variance, reach, alpha):
    shots = sum(counts.shots for _, counts in played[0])
    yield (
        shots,
        manual.least_size(lambda n: manual.bernstein(n, variance, reach, alpha), EPSILON / 2),
    )
    yield strategy.standing()[0], 2 * manual.bernstein(shots, variance, reach, alpha)


def pauli_shadow(strategy, played):
    yield from shadow_size(strategy, played, 9 / 4, 5, DELTA / K)
    yield from own_interval(strategy, played)


def leader_radius(strategy, alpha):
    _, _, variance, reach = strategy.losses
    _, estimate, _, high = strategy.verdict().leaders[0]
    yield high, min(estimate + manual.bernstein(strategy.shots, variance, reach, alpha), 1)


def dense_shadow(strategy, played):
    _, _, variance, reach = strategy.losses
    yield from shadow_size(strategy, played, variance, reach, DELTA / 25)
    yield from leader_radius(strategy, DELTA / 4 / 25)


def shared_ceiling():
    _, _, variance, reach = snapshot_losses(check_candidates(AXES.candidates), 1 - np.eye(2), True)
    alpha = 0.1 * DELTA / 25
    return manual.least_size(lambda n: manual.bernstein(n, variance, reach, alpha), EPSILON / 2)


def shared_race(strategy, played):
    _, values, variance, _ = strategy.losses
    counts, excesses = strategy.counts, []
    leader = (values @ counts).argmin()
    for rival in np.delete(values, leader, axis=0):
        scale = (values[leader] - rival).max()
        scaled = (values[leader] - rival) / scale
        moments = counts.sum(), scaled @ counts, scaled**2 @ counts
        resolution = EPSILON / max(1, 2 * variance)
        excesses.append(scale * manual.difference(*moments, 0.9 * DELTA / 25, resolution))
    yield strategy.standing()[0], max(excesses)
    yield strategy.cost().copies, shared_ceiling()
    yield from leader_radius(strategy, DELTA / 4 / 25 / shared_ceiling())


def pooled_bounds(played, lower_share, upper_share):
    counts = list(zip(*tallies(played), strict=True))
    lower = [manual.lower(*each, lower_share * DELTA, EPSILON) for each in counts]
    upper = [manual.upper(*each, upper_share * DELTA / K, EPSILON) for each in counts]
    return np.array(lower), np.array(upper)


def any_time_interval(strategy, played):
    n, total = tallies(played)
    own = n[strategy.choice()], total[strategy.choice()], DELTA / 4 / K, EPSILON
    yield strategy.verdict().interval, (manual.lower(*own), manual.upper(*own))


def decisive(strategy, lower_share, upper_share):
    """The least size at which some bet on each side brings the bounds within epsilon."""
    grid = list(zip(*manual.grid(2 * EPSILON, 3), strict=True))
    sizes = [
        (log(1 / (lower_share * DELTA * v)) / a + log(K / (upper_share * DELTA * w)) / b)
        / (EPSILON - (a + b) / 8)
        for (a, v), (b, w) in product(grid, repeat=2)
        if a + b < 8 * EPSILON
    ]
    yield strategy.proof.decisive, np.ceil(min(sizes)) + 1


def pooled_race(strategy, played):
    yield from decisive(strategy, 0.45, 0.3)
    yield from any_time_interval(strategy, played)
    ends = range(1, len(played) + 1)
    lowers, uppers = zip(*(pooled_bounds(played[:end], 0.45, 0.3) for end in ends), strict=True)
    lower, upper = np.max(lowers, axis=0), np.min(uppers, axis=0)
    yield strategy.proof.lower, lower
    yield strategy.proof.upper, upper
    yield strategy.standing()[0], (upper.min() - np.delete(lower, upper.argmin())).max()


def race(strategy, played):
    yield from decisive(strategy, 0.03, 0.03)
    yield from any_time_interval(strategy, played)
    proof, leader, alpha = strategy.proof, strategy.choice(), 0.94 * DELTA
    known = strategy.problem.preparations is not None
    priors = SOURCE.priors if known else np.ones(1)
    rounds = [shots_of(results, PAULIS.names) for results in played]
    rounds = [(labels * known, losses) for labels, losses in rounds]
    stakes = np.array([[each.stakes.get(k, 0) for k in range(K)] for each in proof._rounds])
    lower, upper = np.zeros(K), np.ones(K)
    for end in range(1, len(played) + 1):
        kept = (upper.min() - lower > EPSILON) | stakes[:end].any(axis=0)
        for k in np.flatnonzero(kept):
            own = race_manual.lower(rounds[:end], k, priors, 0.5 * alpha, EPSILON)
            lower[k] = max(lower[k], own)
            own = race_manual.upper(rounds[:end], k, stakes[:end, k], priors, 0.2 * alpha, EPSILON)
            upper[k] = min(upper[k], own)
        pooled_lower, pooled_upper = pooled_bounds(played[:end], 0.03, 0.03)
        lower, upper = np.maximum(lower, pooled_lower), np.minimum(upper, pooled_upper)
    yield proof.lower, lower
    yield proof.upper, upper

    rivals = np.setdiff1d(np.flatnonzero(kept), leader)
    terms = stakes[:, leader], priors, 0.3 * alpha, EPSILON
    joint = np.array([race_manual.joint(rounds, leader, rival, *terms) for rival in rivals])
    shared = [strategy.tally.shared(results, leader, rivals, len(priors)) for results in played]
    yield proof.joint_excess(proof.joint(leader, rivals, shared)), joint
    apart = upper[leader] - lower[rivals]
    excess = np.delete(upper[leader] - lower, [leader, *rivals]).tolist()
    excess += np.where(apart > EPSILON, np.minimum(apart, joint), apart).tolist()
    yield strategy.standing()[0], max(excess)


def pairs(strategy, played):
    allowance, n_pairs, verdict = 2 * EPSILON, strategy._pairs, strategy.verdict()
    confusion = verdict.predictor.confusion
    singles, right = confusion.sum(), np.trace(confusion)
    own = 2 * manual.lower(singles, right, 0.45 * DELTA / 28, allowance / 4) - 1
    heads = (n_pairs + np.delete(strategy._sums, verdict.winner // 2).max()) / 2
    others = sqrt(2 * manual.upper(n_pairs, heads, 0.45 * DELTA, allowance**2 / 2) - 1)
    yield verdict.epsilon, (max(others, -own) - own) / 2
    errors = singles, singles - right, DELTA / 4 / 14, EPSILON
    yield verdict.interval, (manual.lower(*errors), manual.upper(*errors))
    # A ±1 variable deviates twice as far as a coin, and two squares are compared.
    last_pairs = manual.least_size(
        lambda n: 4 * manual.hoeffding(n, 0.05 * DELTA / 6), 0.8 * allowance**2
    )
    last_singles = manual.least_size(
        lambda n: 2 * manual.hoeffding(n, 0.05 * DELTA), 0.1 * allowance
    )
    yield strategy.cost().copies, 2 * last_pairs + 2 * last_singles
    yield strategy.proof.last_excess(), EPSILON


def fit(strategy, played, sizes, tests, one, every):
    """``one`` and ``every`` give the deviations on n copies, at a chance to fail."""
    n, fitted, confusion = strategy._n, strategy._fit, strategy.verdict().predictor.confusion
    alpha = DELTA / 3 / sizes
    shots, errors = confusion.sum(), confusion.sum() - np.trace(confusion)
    interval = manual.chernoff(shots, errors, DELTA / 3 / tests)
    uniform, floor = fitted.gap + every(n, alpha), max(fitted.floor - one(n, alpha), 0)
    yield strategy.verdict().interval, interval
    yield strategy.standing()[0], min(uniform, interval[1] - floor)
    yield strategy._uniform_excess(), uniform
    yield strategy.proof.test_radius(shots), manual.hoeffding(shots, DELTA / 3 / tests)
    least = manual.least_size(lambda n: manual.hoeffding(n, DELTA / 3 / tests), EPSILON)
    yield strategy.proof.test_size(EPSILON), least
    yield strategy._tested_risk - strategy._best_risk_bound(), interval[1] - floor
    yield strategy._worst_case, manual.least_size(lambda n: every(n, alpha), 0.95 * EPSILON)


def rules(sizes, tests):
    def every(n, alpha):
        return manual.hoeffding(n, alpha / 2 / (3 * 2**2)) + manual.hoeffding(n, alpha / 2)

    return lambda strategy, played: fit(strategy, played, sizes, tests, manual.hoeffding, every)


def povms(sizes, tests):
    # On a qubit a letter is measured with chance 1/3, and a snapshot (1 + 3P)/2 has the norm √5.
    def one(n, alpha):
        return manual.bernstein(n, 3 * 2 / 4, sqrt(5 * 2) / 2 + 0.5, alpha)

    def every(n, alpha):
        return sqrt(2 * 5) * (1 + sqrt(2 * log(1 / alpha))) / sqrt(n)

    return lambda strategy, played: fit(strategy, played, sizes, tests, one, every)


class Case(NamedTuple):
    method: Method
    numbers: object
    #: Each claim's share of delta and its union, as the manual has them.
    claims: dict
    candidates: object = PAULIS
    source: object = SOURCE


def fit_case(method, numbers, instance, sizes, tests):
    claims = {"best predictor": (1 / 3, sizes), "tests": (1 / 3, tests)}
    claims["interval"] = (2 / 3, 2 * tests)
    if instance is RULES:
        claims |= {"every rule": (1 / 6, sizes * 3 * 2**2), "best rule": (1 / 6, sizes)}
    else:
        claims["states"] = (1 / 3, sizes)
    return Case(Method(method, 1), numbers(sizes, tests), claims, *instance[:2])


EVERY_CANDIDATE = {"interval": (0.5, 2 * K)}
CASES = {
    "naive": Case(Method("Naive", 1), paper, {"groups of 1": (1, 2 * K)} | EVERY_CANDIDATE),
    "paper": Case(
        Method("Paper", 1),
        paper,
        {f"groups of {size}": (1 / 3, 2 * size) for size in GROUPS} | EVERY_CANDIDATE,
    ),
    "fixed": Case(Method("Fixed", 1), fixed, {"candidates": (1, K)} | EVERY_CANDIDATE),
    "pauli shadow": Case(
        Method("PauliShadow", 1), pauli_shadow, {"estimates": (1, K)} | EVERY_CANDIDATE
    ),
    "dense shadow": Case(
        Method("DenseShadow", 1),
        dense_shadow,
        {"estimates": (1, 25), "interval": (0.5, 50)},
        *AXES[:2],
    ),
    "shared race": Case(
        Method("SharedRace", 1),
        shared_race,
        {"estimates": (0.1, 25), "paired": (0.9, 25), "interval": (0.5, 50 * shared_ceiling())},
        *AXES[:2],
    ),
    "pooled race": Case(
        Method("Race", 1),
        pooled_race,
        {"pooled upper": (0.3, K), "pooled lower": (0.45, 1)} | EVERY_CANDIDATE,
    ),
    "race": Case(
        Method("Race", 2),
        race,
        {
            "pooled upper": (0.03, K),
            "pooled lower": (0.03, 1),
            "lower": (0.5 * 0.94, 1),
            "staked upper": (0.2 * 0.94, 1),
            "staked joint": (0.3 * 0.94, 1),
        }
        | EVERY_CANDIDATE,
    ),
    "pairs": Case(
        Method("Pairs", 1),
        pairs,
        {
            "best square": (0.45, 1),
            "singles": (0.45, 28),
            "last squares": (0.05, 6),
            "last sign": (0.05, 1),
            "interval": (0.5, 28),
        },
    ),
    "fixed rules": fit_case("FixedFit", rules, RULES, 1, 1),
    "staged rules": fit_case("StagedFit", rules, RULES, 128, 3),
    "fixed povms": fit_case("FixedFit", povms, POVMS, 1, 1),
    "staged povms": fit_case("StagedFit", povms, POVMS, 128, 3),
}
each_case = pytest.mark.parametrize("name", CASES)


@pytest.fixture(autouse=True)
def reach_each_root(monkeypatch):
    """Newton's method stops a little short, on the safe side, which test_bounds.py checks."""
    monkeypatch.setattr(bounds, "_NEWTON_STEPS", 12)


def start(name, **options):
    case = CASES[name]
    problem = problem_for(case.candidates, case.source, epsilon=EPSILON, delta=DELTA, **options)
    return METHODS[case.method](problem)


def agrees_with_the_manual(name, **options):
    strategy = start(name, **options)
    played = play(strategy, CASES[name].source)
    numbers = CASES[name].numbers(strategy, played)
    return all(np.allclose(ours, theirs, rtol=1e-5, atol=1e-6) for ours, theirs in numbers)


def test_every_strategy_here_has_a_case():
    here = {m for m, kind in METHODS.items() if kind.__module__.startswith(strategies.__name__)}
    assert {case.method for case in CASES.values()} == here


def test_no_strategy_takes_a_bound_but_from_its_proof():
    for_planning = {
        "Interval",
        "distinct_counts",
        "divergence",
        "difference_rate",
        "first_rejected",
    }
    for path in Path(strategies.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.endswith("proofs.bounds"):
                # The bound on new states holds on any number of shots.
                allowed = {"hoeffding_size"} if path.stem == "sampled_states" else for_planning
                assert {alias.name for alias in node.names} <= allowed, path.name


@each_case
def test_shares_and_unions_are_the_manuals(name):
    claims = start(name).proof.claims
    assert claims.keys() == CASES[name].claims.keys()
    for key, claim in claims.items():
        assert (claim.share, exp(claim.log_union)) == pytest.approx(CASES[name].claims[key])


@each_case
def test_each_statement_fails_with_chance_at_most_delta(name):
    strategy = start(name)
    # A lost shot makes a check follow any strategy.
    check = CheckProof(DELTA, strategy.interval_share)
    claims = [*strategy.proof.claims.values(), *check.claims.values()]
    for statement in ("certificate", "interval"):
        assert 0 < sum(c.share for c in claims if c.statement == statement) <= 1 + 1e-12


@each_case
def test_every_number_is_the_manuals(name):
    assert agrees_with_the_manual(name)


def test_a_race_on_labels_that_arrive_by_chance_has_one_stratum():
    assert agrees_with_the_manual("race", known_priors=False)


@pytest.mark.parametrize(("rounds", "pooled"), [(1, 0.9), (2, 0.7), (3, 0.4), (4, 0.06)])
def test_a_race_of_few_rounds_moves_delta_to_the_pooled_bounds(rounds, pooled):
    claims = RaceProof(K, np.ones(1), EPSILON, DELTA, rounds).claims.values()
    shares = [claim.share for claim in claims if claim.statement == "certificate"]
    assert shares == pytest.approx([pooled / 2] * 2 + [s * (1 - pooled) for s in (0.5, 0.2, 0.3)])


def plant(monkeypatch, key, fault):
    """Spoil the confidence of one claim, and leave what the proof says about itself."""
    sound = Proof.claim

    def claim(self, name, *arguments):
        confidence = sound(self, name, *arguments)
        if name != key:
            return confidence
        # A radius goes as the square root of its confidence.
        return confidence - self.claims[name].log_union if fault == "no union" else confidence / 16

    monkeypatch.setattr(Proof, "claim", claim)


FAULTS = [
    (name, key, fault)
    for name, case in CASES.items()
    for key, (_, union) in case.claims.items()
    for fault in ("narrowed", "no union")
    if fault == "narrowed" or union > 1
]


@pytest.mark.parametrize(("name", "key", "fault"), FAULTS)
def test_a_planted_fault_is_caught(name, key, fault, monkeypatch):
    plant(monkeypatch, key, fault)
    assert not agrees_with_the_manual(name)


@pytest.mark.parametrize("fault", [None, "narrowed", "no union"])
def test_the_check_is_chernoffs_at_a_quarter_of_delta_a_tail(fault, monkeypatch):
    if fault:
        plant(monkeypatch, "interval", fault)
    planner = Planner(start("dense shadow"))
    ((batch, counts),) = play_to_the_end(planner, AXES.source)[-1]
    verdict = planner.verdict()
    assert batch.setting == verdict.predictor.setting
    errors = (verdict.predictor.rule.decide(counts.outcomes) != counts.labels) @ counts.counts
    expected = manual.chernoff(counts.shots, errors, DELTA / 4)
    assert (verdict.interval == pytest.approx(expected)) == (fault is None)
    enough = manual.least_size(lambda n: manual.hoeffding(n, DELTA / 4), 2 * EPSILON)
    assert (counts.shots == enough) == (fault is None)


def test_lost_shots_of_a_check_count_for_the_worst():
    low, high = CheckProof(DELTA, 0.5).interval(200, 60, unknown=10)
    assert low == pytest.approx(manual.chernoff(200, 50, DELTA / 4)[0])
    assert high == pytest.approx(manual.chernoff(200, 70, DELTA / 4)[1])
