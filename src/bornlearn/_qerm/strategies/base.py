"""What a strategy is given, and what it must do."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from bornlearn._arrays import Floats, Integers
from bornlearn._qerm.candidates.base import Candidates
from bornlearn._qerm.candidates.listed import Listed, Partition
from bornlearn._qerm.conclusion import Verdict
from bornlearn._qerm.limits import Circuits, Limits
from bornlearn._qerm.loop.batches import Batch, Results
from bornlearn._qerm.predictors.predictor import Predictor
from bornlearn._qerm.preparations import Preparations
from bornlearn._qerm.proofs.base import Proof
from bornlearn._qerm.proofs.bounds import Interval
from bornlearn._qerm.selection import LEADERS_KEPT, Leader
from bornlearn._qerm.settings import Setting
from bornlearn._qerm.strategies.tally import Tally

MAX_ROUNDS = 14
"""Rounds that a strategy may take, if given the shots that it asks for. A check may add one."""
CHECK = "check"
"""The purpose of fresh copies of the chosen circuit."""


@dataclass(frozen=True)
class Problem:
    """A checked request to learn. Of the source it holds only labels, and names of states."""

    candidates: Candidates
    labels: tuple[Any, ...]
    loss: Floats
    epsilon: float
    delta: float
    qubit_wise: bool
    noisy: bool
    max_copies: float
    limits: Limits = Limits()  # noqa: RUF009
    #: What can be asked for; None where labels arrive by chance.
    preparations: Preparations | None = None
    #: The most layers of two-qubit gates in a designed circuit; None leaves it to the data.
    depth: int | None = None
    #: Whether the source can run only Clifford settings.
    clifford_only: bool = False
    #: The risk that a design's stopping rule is to stay under, and the copies of a state in a shot.
    error: float | None = None
    together: int = 1

    @property
    def is_sample(self) -> bool:
        """Whether the states may stand for many more, which takes a last round to speak of."""
        return self.preparations is not None and self.preparations.distinct is not None

    @cached_property
    def circuits(self) -> Circuits:
        """How batches split into the circuits that run."""
        by_state = self.error is not None or self.together == 2
        return Circuits(
            self.preparations, self.limits.min_shots, by_state=by_state, in_multiples=self.noisy
        )

    def of(self, preparations: Preparations | None) -> "Problem":
        """The same problem, for a source that prepares these."""
        return replace(self, preparations=preparations)


class Cost(NamedTuple):
    """Ceilings on copies and rounds, and the settings that see the whole class once."""

    copies: int
    rounds: int
    n_settings: int
    settings: Callable[[], Iterable[Setting]]
    groups: Callable[[], list[Integers]]
    #: Further settings that the run is sure to need room for.
    later_settings: int = 0
    #: The least that ``n_settings`` becomes under ``max_settings``, if that is less.
    fewest_settings: int | None = None
    #: How many batches may be too small for ``min_shots``, if not all.
    short_batches: int | None = None
    #: The circuits of a round, where it pairs each preparation with each.
    bell_circuits: int | None = None

    @property
    def all_settings(self) -> int:
        """With the later ones."""
        return self.n_settings + self.later_settings

    def circuits_a_round(self, circuits: Circuits) -> int:
        """One for each preparation in each of ``n_settings``."""
        return self.bell_circuits or self.n_settings * circuits.a_setting


class Strategy:
    """Decides what to ask and when to stop, from labels and outcomes alone.

    All state must follow from `observe`, so that a stored experiment resumes from its counts.
    """

    name: ClassVar[str]
    #: Where every bound comes from. The strategy itself only plans and counts.
    proof: Proof
    #: The share of delta that its own interval takes.
    interval_share = Proof.interval_share
    #: Whether the bounds need just the shots that were asked for, no fewer and no more.
    exact_shots: ClassVar[bool] = True
    #: Whether the bounds allow a batch to be enlarged or left out before it is asked for.
    resizable: ClassVar[bool] = False
    #: The rounds and settings that it gets on hardware, unless the user names others.
    on_hardware: ClassVar[Limits] = Limits()
    #: When fresh copies of the winner's circuit may follow, for its interval.
    checks: Literal["never", "if wide", "if missing"] = "never"
    #: Whether epsilon still holds when circuits are noisy.
    survives_noise = True
    #: Whether a sample's held-out states must be kept from it, as its fit has no finite class.
    holds_out = False
    #: Whether its own fresh trial allows for lost shots and held-out states, so no check follows.
    tests_itself = False

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def rounds_allowed(self, usual: int) -> int:
        """The rounds to plan for: ``usual``, or what ``max_rounds`` leaves before the last."""
        most = self.problem.limits.max_rounds
        return usual if most is None else max(most - self._has_last_round, 1)

    def settings_allowed(self, usual: float) -> float:
        """The distinct settings to plan for, likewise. The last round may need one of its own."""
        most = self.problem.limits.max_settings
        return usual if most is None else max(most - self._has_last_round, 1)

    @property
    def _has_last_round(self) -> bool:
        return self.problem.is_sample or self.checks == "if missing"

    def cost(self) -> Cost:
        """The bill before any copy is spent."""
        raise NotImplementedError

    def ask(self, budget: float, rng: np.random.Generator) -> list[Batch]:
        """The next round, within ``budget`` copies; nothing once the strategy is done."""
        raise NotImplementedError

    def observe(self, results: Results) -> None:
        """Take a round's counts."""
        raise NotImplementedError

    def note_stand_ins(self, shots: int) -> None:
        """So many shots of the round just observed may stand in for lost ones."""

    def standing(self) -> tuple[float, int | None]:
        """The epsilon reached, and how many rivals are in doubt if the strategy tracks that."""
        raise NotImplementedError

    def check_shots(self) -> int | None:
        """The size of the check, if not the usual one. It must never grow during a run."""
        return None

    def estimate(self) -> float | None:
        """A rough estimate of the leader's risk, for a plot of progress."""
        return None

    def verdict(self) -> Verdict:
        """The choice."""
        raise NotImplementedError

    def verdict_on(self, setting: Setting) -> Verdict:
        """The choice whose circuit the last round ran, though another machine rounds otherwise."""
        verdict = self.verdict()
        return verdict._replace(predictor=replace(verdict.predictor, setting=setting))

    def log_choices(self, *, held_out: bool) -> float:
        """ln of how many predictors the states that score it could have led it to choose from."""
        return 0.0 if held_out else self.problem.candidates.log_size(len(self.problem.labels))

    def score(self, results: Results, index: int) -> tuple[float, float]:
        """A round's observations of one listed candidate, and their total loss."""
        return 0.0, 0.0


class ListedStrategy(Strategy):
    """A strategy for a listed class."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        assert isinstance(problem.candidates, Listed)
        self.candidates = problem.candidates
        self.size = len(problem.candidates)

    def whole_class(self) -> list[Integers]:
        """The one group of a shared measurement."""
        return [np.arange(self.size)]

    def predictor(self, index: int, confusion: Integers | None = None) -> Predictor:
        """Candidate ``index`` on its own circuit."""
        labels, loss = self.problem.labels, self.problem.loss
        counts = np.zeros(loss.shape, np.int64) if confusion is None else confusion
        name = self.candidates.name_of(index)
        return Predictor(name, labels, *self.candidates.setting_and_rule(index), loss, counts)

    def leaders(
        self, winner: int, estimates: Floats, bounds: Callable[[int], Sequence[float]]
    ) -> tuple[Leader, ...]:
        """The winner, then the other candidates of lowest estimate."""
        kept = min(LEADERS_KEPT, self.size)
        best = np.argpartition(estimates, kept - 1)[:kept]
        order = dict.fromkeys([winner, *best[np.lexsort((best, estimates[best]))].tolist()])
        return tuple(
            Leader(self.candidates.name_of(k), *np.clip([estimates[k], *bounds(k)], 0, 1).tolist())
            for k in list(order)[:kept]
        )


class TallyStrategy(ListedStrategy):
    """A strategy that measures candidates directly, and so sees each one's own losses."""

    def __init__(self, problem: Problem, partition: Partition | None = None) -> None:
        super().__init__(problem)
        self.tally = Tally(self.candidates, problem.loss)
        self.survives_noise = problem.qubit_wise
        self.slack = partition.slack if partition else 0.0
        #: What is left of epsilon once inexact commutation is paid for.
        self.epsilon = problem.epsilon - 2 * self.slack
        if self.epsilon < problem.epsilon / 2:
            raise ValueError(
                f"epsilon must be at least {4 * self.slack:.2g}, since candidates commute only "
                f"to {self.slack:.2g}; give their effects in double precision"
            )

    def observe(self, results: Results) -> None:
        self.tally.add(results)

    def score(self, results: Results, index: int) -> tuple[float, float]:
        n, total = 0.0, 0.0
        for batch, counts, readout in self.tally.informing(index, results):
            if batch.purpose in ("select", CHECK):
                n += counts.shots
                total += readout.moments(counts, self.problem.loss)[0, 0]
        return n, total

    def interval(self, index: int) -> Interval:
        """Bounds on one candidate's risk that hold for all candidates at once."""
        raise NotImplementedError

    def choice(self) -> int:
        """The winner's index."""
        raise NotImplementedError

    def verdict(self) -> Verdict:
        index = self.choice()
        predictor = self.predictor(index, self.tally.confusion(index))
        interval: Interval | None = self._with_slack(index)
        if self.problem.noisy:
            # Counts speak for a noisy circuit only if they all came from that very circuit.
            used = list(self.tally.informing(index))
            if len(used) == 1 and (rule := used[0][2].rule(0)) is not None:
                predictor = replace(predictor, setting=used[0][0].setting, rule=rule)
            else:
                interval = None
        estimates = np.where(self.tally.n > 0, self.tally.means, 1.0)
        leaders = self.leaders(index, estimates, self._with_slack)
        return Verdict(predictor, index, self.standing()[0], interval, leaders)

    def _with_slack(self, index: int) -> Interval:
        low, high = self.interval(index)
        return max(low - self.slack, 0.0), min(high + self.slack, 1.0)


def partition_of(problem: Problem) -> Partition:
    """The listed class's partition for this problem."""
    assert isinstance(problem.candidates, Listed)
    return problem.candidates.partition(problem.qubit_wise, problem.epsilon, problem.delta)


def cost_of(partition: Partition, copies: int, rounds: int, n_settings: int) -> Cost:
    """A cost with the partition's groups and their settings."""
    return Cost(copies, rounds, n_settings, partition.settings, partition.copy_groups)
