"""Strategies that fix every shot beforehand: ``paper``, ``naive`` and ``fixed``."""

from functools import cached_property
from math import log

import numpy as np

from bornlearn._checks import check_limit
from bornlearn._qerm.candidates.listed import Listed, Partition, theorem_2_copies
from bornlearn._qerm.candidates.paulis import PauliClass
from bornlearn._qerm.loop.batches import MAX_REQUESTS, Batch, Results, total_copies, within
from bornlearn._qerm.proofs.bounds import Interval
from bornlearn._qerm.proofs.fixed_samples import FixedProof, FixedSampleProof, PaperProof
from bornlearn._qerm.proofs.shadows import PauliShadowProof
from bornlearn._qerm.strategies.base import Cost, Problem, TallyStrategy, cost_of, partition_of
from bornlearn._qerm.strategies.covers import Covers

MAX_NAIVE = 2**22


class SingleRound(TallyStrategy):
    """One round, cut in proportion if copies are short."""

    proof: FixedSampleProof | PauliShadowProof
    #: The shots of the round, once it is over.
    delivered = 0

    def design(self, budget: float, rng: np.random.Generator) -> list[Batch]:
        """The round."""
        raise NotImplementedError

    def ask(self, budget: float, rng: np.random.Generator) -> list[Batch]:
        return [] if self.delivered else within(self.design(budget, rng), budget)

    def observe(self, results: Results) -> None:
        super().observe(results)
        self.delivered += sum(counts.shots for _, counts in results)

    def interval(self, index: int) -> Interval:
        return self.proof.interval(self.tally.n[index], self.tally.total[index])


class Paper(SingleRound):
    """Algorithm 1 of the paper, with the sizes of its Theorem 2 exactly as printed."""

    name = "paper"
    resizable = True
    proof: PaperProof

    def __init__(self, problem: Problem) -> None:
        self.partition = self._partition_for(problem)
        super().__init__(problem, self.partition)
        self._sizes = np.array([len(group) for group in self.partition.groups])
        self.proof = PaperProof(self._sizes, problem.delta)
        if problem.noisy and not problem.qubit_wise:
            self.checks = "if missing"

    def _partition_for(self, problem: Problem) -> Partition:
        return partition_of(problem)

    @cached_property
    def _shots(self) -> list[int]:
        sizes, inverse = np.unique(self._sizes, return_inverse=True)
        terms = [
            theorem_2_copies(len(self._sizes), log(size), self.epsilon, self.problem.delta)
            for size in sizes.tolist()
        ]
        return [terms[place] for place in inverse.tolist()]

    def cost(self) -> Cost:
        cost = cost_of(self.partition, sum(self._shots), 1, len(self._shots))
        return cost._replace(short_batches=self.problem.circuits.short(self._shots))

    def design(self, budget: float, rng: np.random.Generator) -> list[Batch]:
        check_limit("the number of groups", len(self._sizes), MAX_REQUESTS, "use another strategy")
        return self.partition.batches(self._shots)

    def choice(self) -> int:
        return self.proof.choice(self.tally.n, self.tally.means)

    def standing(self) -> tuple[float, None]:
        return self.proof.excess(self.tally.n, self.partition.group_of) + 2 * self.slack, None


class Naive(Paper):
    """Theorem 2 with each candidate in a group of its own."""

    name = "naive"

    def cost(self) -> Cost:
        # A lone string needs no entangling, so its many settings need not be built to say so.
        cost = super().cost()
        return cost._replace(settings=tuple) if isinstance(self.candidates, PauliClass) else cost

    def _partition_for(self, problem: Problem) -> Partition:
        assert isinstance(problem.candidates, Listed)
        size = len(problem.candidates)
        check_limit("the number of candidates", size, MAX_NAIVE, "use another strategy")
        return Partition(problem.candidates, list(np.arange(size)[:, None]), problem.qubit_wise)


class Fixed(SingleRound):
    """Observe each candidate (2/ε²) ln(size/δ) times, in settings that may overlap."""

    name = "fixed"
    resizable = True
    proof: FixedProof

    def __init__(self, problem: Problem) -> None:
        self.partition = partition_of(problem)
        super().__init__(problem, self.partition)
        self.proof = FixedProof(self.size, problem.delta)
        self.checks = "if missing" if problem.noisy else "never"
        self._times, most = self.proof.size_for(self.epsilon), self.settings_allowed(np.inf)
        self._covers = Covers(self.candidates, self.partition, problem.circuits, self._times, most)
        # Counts from one circuit give its interval themselves.
        if problem.noisy and problem.qubit_wise and len(self._cover) == 1:
            self.checks = "never"

    @cached_property
    def _cover(self) -> list[Batch]:
        even = self._covers.whole
        if len(even) == 1:
            return even
        greedy = self._covers.of(np.arange(self.size), np.full(self.size, self._times), ())
        return min(even, greedy, key=self.problem.circuits.bill)

    def cost(self) -> Cost:
        cost = cost_of(self.partition, total_copies(self._cover), 1, len(self._cover))
        return cost._replace(
            settings=lambda: (batch.setting for batch in self._cover),
            fewest_settings=self._covers.fewest_settings,
            short_batches=self.problem.circuits.short(batch.shots for batch in self._cover),
        )

    def design(self, budget: float, rng: np.random.Generator) -> list[Batch]:
        return self._cover

    def choice(self) -> int:
        return self.proof.choice(self.tally.n, self.tally.means)

    def standing(self) -> tuple[float, None]:
        return self.proof.excess(self.tally.n) + 2 * self.slack, None
