"""At the true risk, no bet of the race gains on average. Each expectation is summed exactly."""

from itertools import product

import numpy as np
import pytest

import bornlearn as bl
from bornlearn._qerm.proofs.race import RaceProof
from bornlearn._qerm.proofs.wagers import Losses, bet_apart, bet_on_mean, bet_paired
from bornlearn._qerm.strategies.race import Race
from tests.qerm.playing import play, problem_for

BETS = np.array([[1e-3], [0.2], [0.9], [5.0], [80.0]])
each_law = pytest.mark.parametrize("seed", range(30))


def random_law(seed):
    """Priors, forecasts good or bad, and a copy's chances of (label, leader's loss, rival's)."""
    rng = np.random.default_rng(seed)
    n_labels, values = 1 + seed % 3, [0, 1] if seed % 2 else [0, 0.3, 1]
    priors = rng.dirichlet(np.ones(n_labels))
    pairs = list(product(values, repeat=2))
    law = [
        (prior * chance, label, *pair)
        for label, prior in enumerate(priors)
        for chance, pair in zip(rng.dirichlet(np.full(len(pairs), 0.5)), pairs, strict=True)
    ]
    risks = np.sum([chance * np.array(losses) for chance, _, *losses in law], axis=0)
    return priors, rng.uniform(0.001, 0.999, (2, n_labels, 1)), law, risks


def losses_of(copies, side, forecasts):
    n, totals = np.zeros((2, *forecasts[side].shape))
    for _, label, *losses in copies:
        n[label] += 1
        totals[label] += losses[side]
    return Losses(n, totals, forecasts[side])


def assert_fair_and_sharp(outcomes, truth):
    """A bet may lose on average, but a small one gains at once if the truth is overstated."""

    def mean_wealth(x):
        return sum(chance * np.exp(gains + slopes * x) for chance, (gains, slopes) in outcomes)

    assert (mean_wealth(truth) <= 1 + 1e-12).all()
    assert mean_wealth(truth + 0.01)[0] > 1


@each_law
def test_a_bet_on_a_mean(seed):
    priors, forecasts, law, risks = random_law(seed)
    outcomes = [(c[0], bet_on_mean(losses_of([c], 0, forecasts), priors, BETS)) for c in law]
    assert_fair_and_sharp(outcomes, risks[0])


@each_law
def test_a_paired_bet(seed):
    priors, forecasts, law, risks = random_law(seed)
    outcomes = []
    for chance, label, own, theirs in law:
        moments = np.zeros((3, len(priors), 1))
        moments[:, label, 0] = 1, own - theirs, (own - theirs) ** 2
        outcomes.append((chance, bet_paired(moments, forecasts[0] - forecasts[1], priors, BETS)))
    assert_fair_and_sharp(outcomes, risks[0] - risks[1])


@pytest.mark.parametrize("seed", [0, 1, 3, 5])
def test_a_bet_on_two_copies_of_the_leader_and_one_of_a_rival(seed):
    priors, forecasts, law, risks = random_law(seed)
    outcomes = []
    for first, second, third in product(law, repeat=3):
        leader, rival = losses_of([first, second], 0, forecasts), losses_of([third], 1, forecasts)
        outcomes.append((first[0] * second[0] * third[0], bet_apart(leader, rival, priors, BETS)))
    assert_fair_and_sharp(outcomes, risks[0] - risks[1])


def take_rounds(proof, seeds):
    """Rounds of 20 shots for each label and candidate."""
    shape, sums = (2, len(proof.lower)), 0
    for seed in seeds:
        losses = np.random.default_rng(seed).binomial(20, 0.4, shape)
        counts = np.array([np.full(shape, 20.0), losses])
        sums = sums + counts.sum(axis=1)
        proof.take_round(counts, *sums)


@pytest.mark.parametrize("rounds", [1, 2, 3, 5, 14])
@pytest.mark.parametrize("size", [1, 7, 400])
def test_stakes_add_up_to_at_most_one(size, rounds):
    proof = RaceProof(size, np.array([0.3, 0.7]), 0.05, 0.05, rounds)
    take_rounds(proof, range(9))
    placed = [stake for each in proof._rounds for stake in each.stakes.values()]
    assert sum(placed) == pytest.approx(float(rounds > 1))


def test_a_rounds_stakes_and_forecasts_ignore_its_own_counts():
    def second_round(seed):
        proof = RaceProof(9, np.array([0.3, 0.7]), 0.05, 0.05, 14)
        take_rounds(proof, [0, seed])
        return proof._rounds[-1].stakes, proof._losses(np.arange(9)).forecasts.tolist()

    assert second_round(1) == second_round(2)
    assert second_round(1)[0]


def mean_copies(source, **options):
    candidates = bl.Measurements.from_paulis(["Z", "X"], both_signs=False)
    spent = []
    for seed in range(8):
        race = Race(problem_for(candidates, source, epsilon=0.05, delta=0.05, **options))
        play(race, source, seed)
        spent.append(race.tally.n.sum())
    return np.mean(spent)


def test_known_priors_and_the_joint_test_each_save_copies(monkeypatch):
    """Z and X tie. Each errs on 15% of one label and 75% of the other."""
    blochs = [np.array([[1 + r, r], [r, 1 - r]]) / 2 for r in (0.7, 0.5)]
    source = bl.Ensemble.from_density_matrices(blochs, [0, 1])
    ours = mean_copies(source)
    assert ours < 0.85 * mean_copies(source, known_priors=False)
    sound = RaceProof.joint
    monkeypatch.setattr(RaceProof, "joint", lambda proof, _, *rest: sound(proof, -1, *rest))
    assert ours < 0.85 * mean_copies(source)


def test_a_race_is_the_same_in_blocks_of_any_size(monkeypatch):
    def race():
        candidates, source = bl.Measurements.local_paulis(4, 2), bl.datasets.ising(4)
        found = bl.learn(candidates, source, strategy="race", epsilon=0.1, random_state=0)
        return found.index, found.copies, found.epsilon, *found.risk_interval

    whole = race()
    monkeypatch.setattr("bornlearn._qerm.proofs.blocks.COLUMNS", 17)
    assert race() == pytest.approx(whole)


@pytest.mark.parametrize("loss", [None, [[0.1, 0.7], [0.9, 0]]])
def test_planning_for_a_crowd_by_examples_changes_no_bound(loss, monkeypatch):
    candidates, source = bl.Measurements.local_paulis(4, 2), bl.datasets.ising(4)
    problem = problem_for(candidates, source, epsilon=0.1, delta=0.05, loss=loss)
    with monkeypatch.context() as patch:
        patch.setattr("bornlearn._qerm.strategies.race._MOST_PLANNED", 3)
        patch.setattr("bornlearn._qerm.proofs.blocks.COLUMNS", 5)
        standings = []
        for rounds in 1, 3, 99:
            crowded = Race(problem)
            standings.append((play(crowded, source, rounds=rounds), crowded.standing()))
    assert crowded.standing()[0] <= 0.1
    for played, standing in standings:
        plain = Race(problem)
        for results in played:
            plain.observe(results)
        assert plain.standing() == pytest.approx(standing)
