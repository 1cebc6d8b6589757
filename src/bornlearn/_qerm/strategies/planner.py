"""A strategy and its last round, held to the limits of a queue."""

from functools import cached_property

import numpy as np

from bornlearn._qerm.conclusion import Verdict
from bornlearn._qerm.loop.batches import Batch
from bornlearn._qerm.loop.rounds import ClosedRound
from bornlearn._qerm.preparations import Quota
from bornlearn._qerm.settings import Setting
from bornlearn._qerm.strategies.base import CHECK, Cost, Strategy
from bornlearn._qerm.strategies.last_round import LastRound


class Planner:
    """What the loop asks for its rounds. It gives each batch its quota.

    A strategy plans within the limits so as to end certified. But whatever it asks, no round or
    setting past a limit gets through.
    """

    def __init__(self, strategy: Strategy) -> None:
        self.strategy, self._problem = strategy, strategy.problem
        self._last_round = LastRound(strategy)
        self._ending: ClosedRound | None = None
        self._settings_used: set[Setting] = set()
        self.rounds_seen = 0

    @property
    def last_rounds(self) -> int:
        """1 if a round and a setting are kept for after the strategy, and else 0."""
        return int(self._last_round.is_likely)

    @cached_property
    def own_cost(self) -> Cost:
        """The strategy's cost, without the last round and before ``min_shots``."""
        return self.strategy.cost()

    @property
    def _padding(self) -> int:
        """The most copies that fill the circuits of a round whose batches cannot be enlarged."""
        circuits = self._problem.circuits
        if circuits.min_shots == 1:
            return 0
        if self.strategy.resizable:
            # Its own trial, of one setting, says how often to prepare each state.
            trial = self._problem.together * circuits.most_padding
            return trial if self.strategy.tests_itself else 0
        copies = 2 if self.own_cost.bell_circuits else 1
        return (circuits.min_shots - 1) * copies * self.own_cost.circuits_a_round(circuits)

    def cost(self) -> Cost:
        """The strategy's cost, with the last round and what ``min_shots`` may add."""
        cost, last = self.own_cost, self._last_round.most_copies
        copies, rounds = cost.copies + cost.rounds * self._padding, cost.rounds + (last > 0)
        if self.strategy.resizable:
            every_batch = cost.rounds * cost.n_settings
            short = every_batch if cost.short_batches is None else cost.short_batches
            copies += short * self._problem.circuits.smallest_bill
        if not self.last_rounds and rounds > (self._problem.limits.max_rounds or np.inf):
            # Only a run that stops early has a round left for a check that it could do without.
            rounds, last = cost.rounds, last if cost.rounds > 1 else 0
        return cost._replace(copies=copies + last, rounds=rounds)

    def ceiling(self) -> int:
        """The most copies that a run asks for."""
        return int(min(self.cost().copies, self._problem.max_copies))

    def check_limits(self) -> None:
        """Refuse limits that the strategy cannot keep to, and name the least that would do."""
        problem, cost, last = self._problem, self.own_cost, self.last_rounds
        copies = self._padding + (1 + last) * problem.circuits.smallest_bill
        needs: list[tuple[str, float | None, int]] = [
            ("max_rounds", problem.limits.max_rounds, cost.rounds + last),
            ("max_settings", problem.limits.max_settings, cost.all_settings + last),
            ("max_copies", problem.max_copies, copies),
        ]
        for name, given, least in needs:
            if given is not None and given < least:
                why = " with this min_shots" if name == "max_copies" else ""
                why += ", as the last round is for the interval" if last else ""
                raise ValueError(
                    f"the request cannot be met: {name} must be at least {least:,} for strategy "
                    f"{self.strategy.name!r}{why}, got {int(given):,}"
                )

    def ask(self, budget: float, rng: np.random.Generator, make_ups: int = 0) -> list[Batch]:
        """See `Strategy.ask`. So many further rounds have gone on ``make_ups`` of shortfalls."""
        rounds_left = (self._problem.limits.max_rounds or np.inf) - self.rounds_seen - make_ups
        if self._ending is not None or rounds_left < 1:
            return []
        batches = self._ask_strategy(budget, rng) if rounds_left > self.last_rounds else []
        batches = batches or self._within_settings(self._last_round.ask(budget, rng), 0)
        return [batch._replace(quota=batch.quota or self._quota(batch, rng)) for batch in batches]

    def _ask_strategy(self, budget: float, rng: np.random.Generator) -> list[Batch]:
        budget = max(budget - self._last_round.reserve - self._padding, 0)
        batches = self.strategy.ask(budget, rng)
        allowed = self._within_settings(batches, self.last_rounds)
        if not self.strategy.resizable or any(batch.quota for batch in batches):
            return batches if len(allowed) == len(batches) else []
        return self._problem.circuits.enlarged(allowed, budget)

    def _within_settings(self, batches: list[Batch], kept_back: int) -> list[Batch]:
        most = self._problem.limits.max_settings
        if most is None:
            # Comparing entangling settings builds their gates, which takes far longer than a plan.
            return batches
        settings = set(self._settings_used)
        for batch in batches:
            if len(settings) + kept_back < most:
                settings.add(batch.setting)
        return [batch for batch in batches if batch.setting in settings]

    def _quota(self, batch: Batch, rng: np.random.Generator) -> Quota:
        states, copies = self._problem.preparations, batch.setting.copies
        if states is None:
            return Quota("any", {0: int(batch.shots)})
        if not batch.all_states:
            states = states.training
        return states.draw(batch.shots, copies, rng, in_proportion=batch.in_proportion)

    def needs_exact_shots(self, batches: list[Batch]) -> bool:
        """Whether a round's shortfall must be made up, and its surplus set aside."""
        by_request = self._problem.preparations is not None
        return by_request or self.strategy.exact_shots or batches[0].purpose == CHECK

    def observe(self, closed: ClosedRound) -> None:
        """See `Strategy.observe`. A round that was left without any shot ends the run."""
        self.rounds_seen += 1
        self._settings_used.update(batch.setting for batch, _ in closed.results)
        self._last_round.spoiled |= closed.lost + closed.missing > 0
        if not closed.results or closed.results[0][0].purpose in LastRound.PURPOSES:
            self._ending = closed
            return
        self.strategy.observe(closed.results)
        if self._last_round.spoiled:
            self.strategy.note_stand_ins(closed.unknown)

    def verdict(self) -> Verdict:
        """See `LastRound.verdict`."""
        return self._last_round.verdict(self._ending or ClosedRound([]))
