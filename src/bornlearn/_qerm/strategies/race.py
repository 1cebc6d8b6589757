"""``race`` over groups: measure only what is still in doubt.

Rival i is cleared once the leader is shown to be at most ε worse than it, by their separate
bounds or by a joint test. All bounds hold at all times, so the planning below affects the bill and
never the guarantee.
"""

from collections.abc import Iterator

import numpy as np

from bornlearn._arrays import Floats, Integers
from bornlearn._qerm.candidates.listed import Leeway
from bornlearn._qerm.limits import Limits
from bornlearn._qerm.loop.batches import Batch, Results, total_copies, within
from bornlearn._qerm.proofs.blocks import column_blocks
from bornlearn._qerm.proofs.bounds import Interval, distinct_counts
from bornlearn._qerm.proofs.race import Joint, PooledRaceProof, RaceProof
from bornlearn._qerm.strategies.base import (
    MAX_ROUNDS,
    Cost,
    Problem,
    TallyStrategy,
    cost_of,
    partition_of,
)
from bornlearn._qerm.strategies.covers import Covers
from bornlearn._qerm.strategies.pace import FIRST_SHOTS, Pace
from bornlearn._qerm.strategies.race_needs import options, pooled_options

# Shares of the copies spent so far: what the leader may add in a round, and the least round.
_LEADER_SHARE, _LEAST_ROUND = 0.2, 0.015
# Options are priced on this many of the largest needs, rounded to this many steps.
_PRICED, _PRICE_STEPS = 100, 20
# The last needs of a crowd are the dearest to serve, so they wait while this many rounds are left.
_CROWD, _UNMET_SHARE, _UNHURRIED_ROUNDS = 100, 0.1, 8
# Past this many rivals, those with equal totals are planned for as one.
_MOST_PLANNED = 2**14


class PooledRace(TallyStrategy):
    """A race on the pooled bounds alone.

    It finishes the folders of version 1, whose certificate may rest on no other bounds than those
    on which they could have stopped already.
    """

    name = "race"
    exact_shots = False
    resizable = True
    proof: PooledRaceProof

    def __init__(self, problem: Problem) -> None:
        self.partition = partition_of(problem)
        super().__init__(problem, self.partition)
        self.checks = "if missing" if problem.noisy else "if wide"
        most_rounds = min(self.rounds_allowed(MAX_ROUNDS), MAX_ROUNDS)
        self.proof = self._new_proof()
        self._pace = Pace(most_rounds, self.proof.decisive)
        limit = self.settings_allowed(np.inf)
        self.covers = Covers(
            self.candidates, self.partition, problem.circuits, self.proof.decisive, limit
        )
        self._leader, self._reached = 0, 1.0
        self._doubtful = np.arange(self.size)
        self._rounds, self._spent = 0.0, 0

    def _new_proof(self) -> PooledRaceProof:
        return PooledRaceProof(self.size, self.epsilon, self.problem.delta)

    def cost(self) -> Cost:
        # Adaptive rounds may spend as much as the last round might.
        cover, rounds = self.covers.whole, self._pace.most_rounds
        copies = total_copies(cover) * min(rounds, 2)
        # Later rounds may entangle even where the cover does not, about as deeply as the groups.
        cost = cost_of(self.partition, copies, rounds, len(cover))
        short = self.problem.circuits.short(batch.shots for batch in cover)
        return cost._replace(fewest_settings=self.covers.fewest_settings, short_batches=short)

    def ask(self, budget: float, rng: np.random.Generator) -> list[Batch]:
        if not len(self._doubtful) or budget < 1:
            return []
        if self._rounds < self._pace.most_rounds - 1:
            batches = self._next_round() if self._spent else self._first_round()
            if self._spent + self.problem.circuits.bill(batches) <= total_copies(self.covers.whole):
                return within(batches, budget)
        return within(self._last_round(), budget)

    def _cover(self, wanted: Integers, needs: Integers, unmet: float = 0.0) -> list[Batch]:
        if not (needs > 0).all():
            wanted, needs = wanted[needs > 0], needs[needs > 0]
        return self.covers.of(wanted, needs, self.tally.settings, unmet)

    def _crowd_cover(self, wanted: Integers, needs: Integers) -> list[Batch]:
        unhurried = self._pace.most_rounds - self._rounds > _UNHURRIED_ROUNDS
        unmet = _UNMET_SHARE if unhurried and len(wanted) > _CROWD else 0.0
        return self._cover(wanted, needs, unmet)

    def _first_round(self) -> list[Batch]:
        times = self._pace.first_shots
        greedy = self._crowd_cover(np.arange(self.size), np.full(self.size, times))
        return min(greedy, self.covers.evenly(times), key=self.problem.circuits.bill)

    def _last_round(self) -> list[Batch]:
        """At the decisive size, a candidate's own two bounds clear it against any leader."""
        wanted = self.proof.uncleared()
        topped_up = self._cover(wanted, self.proof.decisive - self.tally.n[wanted].astype(np.int64))
        return min(topped_up, self.covers.whole, key=self.problem.circuits.bill)

    def _next_round(self) -> list[Batch]:
        """More of the rivals in doubt and, last in each array, of the leader."""
        wanted = np.append(self._doubtful, self._leader)
        return self._crowd_cover(wanted, self._needs(wanted))

    def _needs(self, wanted: Integers) -> Integers:
        n = self.tally.n[wanted]
        paced = (self._paced(n, needs) for needs in self._options(wanted))
        extra = min(paced, key=lambda needs: self._rough_cost(wanted, needs))
        allowed = (self._pace.growth_limit(self._rounds) - 1) * n + FIRST_SHOTS
        # A tight bound on the leader clears many rivals at once, so it may run ahead of them.
        allowed[-1] = max(allowed[-1], _LEADER_SHARE * self._spent)
        # A round is a device job, so the last few stragglers get enough to finish in one.
        least = 0.05 * n[:-1] + 1 + _LEAST_ROUND * self._spent / len(self._doubtful)
        extra[:-1] = np.maximum(extra[:-1], least)
        return np.ceil(np.minimum(extra, allowed)).astype(np.int64)

    def _options(self, wanted: Integers) -> Iterator[Floats]:
        return pooled_options(self.proof, self.tally, wanted, self.epsilon)

    def _paced(self, n: Floats, needs: Floats) -> Floats:
        """A large need is approached in steps, and a small one is met with some to spare."""
        margin = 0.88 * self._pace.overshoot(self._rounds)
        extra = np.maximum(margin * (n + needs) - n, np.minimum(1.2 * needs, n / 4))
        return np.asarray(extra.clip(0, (self.proof.decisive - n).clip(0)))

    def _rough_cost(self, wanted: Integers, extra: Floats) -> float:
        """The cost of the largest needs alone, which is quick to find and most of the whole."""
        neediest = np.argpartition(-extra, min(_PRICED, len(extra) - 1))[:_PRICED]
        unit = max(extra.max() / _PRICE_STEPS, 1.0)
        steps = np.rint(extra[neediest] / unit).astype(np.int64)
        wanted, steps = wanted[neediest][steps > 0], steps[steps > 0]
        cover = self.candidates.cover(self.partition, wanted, steps, self.tally.settings, Leeway())
        return unit * total_copies(cover)

    def observe(self, results: Results) -> None:
        self._take(results)
        delivered = sum(counts.shots for _, counts in results)
        self._spent += sum(c.shots + self.problem.circuits.padding(c.shots) for _, c in results)
        asked = sum(batch.shots for batch, _ in results)
        # A round that came back short uses up only its share, unless the rounds are limited.
        self._rounds += 1 if self.problem.limits.max_rounds else min(1.0, delivered / asked)
        upper = self.proof.upper
        contenders = np.flatnonzero(upper == upper.min())
        self._leader = int(contenders[self.tally.means[contenders].argmin()])
        excess = self._excess()
        self._doubtful = np.flatnonzero(excess > self.epsilon)
        self._reached = float(excess.max())

    def _take(self, results: Results) -> None:
        self.tally.add(results)
        self.proof.tighten(self.tally.n, self.tally.total)

    def _excess(self) -> Floats:
        """How much better than the leader each candidate may be."""
        return self.proof.separate_excess(self._leader)

    def standing(self) -> tuple[float, int]:
        return self._reached + 2 * self.slack, len(self._doubtful)

    def choice(self) -> int:
        return self._leader

    def interval(self, index: int) -> Interval:
        return self.proof.interval(self.tally.n[index], self.tally.total[index])


class Race(PooledRace):
    """Adaptive rounds on settings that measure candidates directly."""

    on_hardware = Limits(max_rounds=6)
    proof: RaceProof
    # The rivals that are planned for, the leader's wealth against them, and which of them stands
    # for each rival in doubt.
    _planned: Integers
    _joint: Joint
    _places: Integers

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._history: list[Results] = []

    def _new_proof(self) -> RaceProof:
        problem = self.problem
        priors = np.ones(1) if problem.preparations is None else problem.preparations.priors
        rounds = self.rounds_allowed(MAX_ROUNDS)
        return RaceProof(self.size, priors, self.epsilon, problem.delta, rounds)

    def _options(self, wanted: Integers) -> Iterator[Floats]:
        planned, places = np.append(self._planned, self._leader), np.append(self._places, -1)
        for needs in options(self.proof, self.tally, planned, self._joint, self.epsilon):
            yield needs[places]

    def _take(self, results: Results) -> None:
        counts = self.tally.add(results, len(self.proof.priors))
        self.proof.take_round(counts, self.tally.n, self.tally.total)
        self._history.append(results)

    def _excess(self) -> Floats:
        excess = super()._excess()
        rivals = np.flatnonzero(excess > self.epsilon)
        if len(rivals) <= _MOST_PLANNED:
            joint = self._test_jointly(rivals, excess)
            doubtful = excess[rivals] > self.epsilon
            self._planned, self._joint = rivals[doubtful], joint.take(doubtful)
            self._places = np.arange(len(self._planned))
            return excess
        if self.proof.has_bet_on(self._leader):
            for block in column_blocks(len(rivals)):
                self._test_jointly(rivals[block], excess)
        self._planned, self._places = self._one_of_each(np.flatnonzero(excess > self.epsilon))
        self._joint = self._joint_against(self._planned)
        return excess

    def _test_jointly(self, rivals: Integers, excess: Floats) -> Joint:
        """Lower these rivals' entries in ``excess``."""
        joint = self._joint_against(rivals)
        excess[rivals] = np.minimum(excess[rivals], self.proof.joint_excess(joint))
        return joint

    def _joint_against(self, rivals: Integers) -> Joint:
        n_strata = len(self.proof.priors)
        shared = (self.tally.shared(each, self._leader, rivals, n_strata) for each in self._history)
        return self.proof.joint(self._leader, rivals, shared)

    def _one_of_each(self, rivals: Integers) -> tuple[Integers, Integers]:
        """In order, one rival for each size and rounded total; and each rival's place there."""
        sizes, _, kinds = distinct_counts(self.tally.n[rivals], self.tally.total[rivals].round())
        examples = np.zeros(len(sizes), np.int64)
        examples[kinds] = rivals
        examples, places = np.unique(examples, return_inverse=True)
        return examples, places[kinds]
