"""The one loop: plan a round, wait for its counts, and in the end conclude."""

from functools import cached_property, partial
from os import PathLike
from typing import Any

from bornlearn._checks import Seed, check_limit, make_rng
from bornlearn._qerm.conclusion import Spent, conclude
from bornlearn._qerm.loop.audit import audit
from bornlearn._qerm.loop.journal.events import Asked, Closed, Concluded, Planned
from bornlearn._qerm.loop.journal.journal import Journal
from bornlearn._qerm.loop.journal.ledger import Ledger
from bornlearn._qerm.loop.journal.store import Store
from bornlearn._qerm.loop.journal.terms import Terms, new_terms, settle_terms
from bornlearn._qerm.loop.requests import Request
from bornlearn._qerm.loop.rounds import Round
from bornlearn._qerm.loop.streams import Use, stream
from bornlearn._qerm.preparations import Quota
from bornlearn._qerm.selection import Progress, Selection
from bornlearn._qerm.settings import Setting
from bornlearn._qerm.strategies.base import Problem, Strategy
from bornlearn._qerm.strategies.choice import Method, strategy_of
from bornlearn._qerm.strategies.last_round import LastRound
from bornlearn._qerm.strategies.planner import Planner
from bornlearn._qerm.strategies.queue import planner_for

MAX_COPIES = 10**15


class Loop:
    """A strategy and its journal. Whoever answers records counts there, and asks again."""

    def __init__(self, terms: Terms, store: Store | None, planner: Planner | None = None) -> None:
        self.terms, self.problem = terms, terms.problem
        self.journal = Journal(partial(Ledger, self._new_request), store)
        # The strategy, and the ledger whose closed rounds it has seen.
        self._planner, self._followed = planner, self.journal.read()

    @classmethod
    def start(
        cls,
        problem: Problem,
        strategy: str,
        folder: str | PathLike[str] | None,
        random_state: Seed,
        **arguments: Any,
    ) -> "Loop":
        """A new loop, or the one in ``folder``, which must have the same ``arguments`` too."""
        store = None if folder is None else Store(folder)
        is_new = store is None or store.header() is None
        planner, refusal = planner_for(strategy, problem)
        if refusal and is_new:
            raise ValueError(refusal)
        way_out = "raise epsilon, or set max_copies"
        check_limit("the number of copies", planner.ceiling(), MAX_COPIES, way_out)
        defaults = {"strategy": strategy, "priors": None, "states": None}
        # A folder must be resumed with the limits that were given, and keeps the defaults.
        defaults |= problem.limits._asdict()
        terms = new_terms(planner.strategy, random_state, defaults | arguments)
        if is_new and terms.problem.preparations is not problem.preparations:
            # With states held out, each state is a circuit of its own for ``min_shots`` to fill.
            planner = Planner(strategy_of(terms.method, terms.problem))
            planner.check_limits()
        if store is not None:
            terms = settle_terms(store, terms)
        return cls(terms, store, planner if terms.problem is planner.strategy.problem else None)

    @classmethod
    def of(cls, strategy: Strategy, random_state: Seed) -> "Loop":
        """A loop for a strategy that no folder can hold."""
        entropy = int(make_rng(random_state).integers(2**63))
        terms = Terms(strategy.problem, {}, Method(strategy.name, 0), entropy, "run")
        return cls(terms, None, Planner(strategy))

    @cached_property
    def ceiling(self) -> int:
        """The most copies that the run asks for, if it gets the shots that it asks for."""
        return (self._planner or self._new_planner()).ceiling()

    def ask(self) -> list[Request]:
        """The open requests, after planning the next ones if none is open. Empty at the end."""
        with self.journal.step(write=False) as ledger:
            if ledger.open or ledger.selection is not None:
                return list(ledger.open.values())
        with self.journal.step(write=True) as ledger:
            if not ledger.open and ledger.selection is None:
                planner = self._planner_for(ledger)
                # If this step fails, the strategy may have seen more than the ledger holds.
                self._planner = None
                self._advance(ledger, planner)
                self._planner = planner
            return list(ledger.open.values())

    def _new_request(self, id: int, setting: Setting, batch: int, quota: Quota) -> Request:
        problem, given = self.problem, self._given("min_shots") or 1
        shared = problem.labels, problem.preparations, self.terms.tag, problem.circuits.min_shots
        return Request(id, quota.total, setting, batch, quota, *shared, given)

    def _new_planner(self) -> Planner:
        return Planner(strategy_of(self.terms.method, self.problem))

    def _planner_for(self, ledger: Ledger) -> Planner:
        """The strategy, having seen every closed round."""
        planner = self._planner if self._followed is ledger else None
        planner, self._followed = planner or self._new_planner(), ledger
        for closed in ledger.closed[planner.rounds_seen :]:
            planner.observe(closed)
        return planner

    def _advance(self, ledger: Ledger, planner: Planner) -> None:
        """With no request open, open the next ones or conclude."""
        budget = max(self.problem.max_copies - ledger.spent, 0)
        record, entropy = self.journal.record, self.terms.entropy
        if ledger.round is not None:
            # Shots that have yet to run were within the limits when they were first asked for.
            due = ledger.yet_to_run
            make_up = self._make_up(ledger.round, max(budget, due))
            if make_up and (due or self._may_ask_again(ledger.round, ledger.rounds, planner)):
                record(Asked(make_up))
                return
            if not ledger.copies and ledger.round.exact:
                raise ValueError("no shot has come back, and the limits leave no room to ask again")
            kept = ledger.round.thinned(stream(entropy, Use.THINNING, ledger.asks))
            planner.observe(ledger.round.close(kept))
            epsilon, in_doubt = planner.strategy.standing()
            reached, risk = min(float(epsilon), 1.0), planner.strategy.estimate()
            record(Closed(kept, Progress(ledger.copies, reached, in_doubt, risk)))
        make_ups = ledger.rounds - len(ledger.closed) if self._given("max_rounds") else 0
        batches = planner.ask(budget, stream(entropy, Use.PLANNING, ledger.asks), make_ups)
        if not batches:
            record(Concluded(self._conclude(ledger, planner)))
            return
        record(Planned(batches, planner.needs_exact_shots(batches)))
        record(Asked(self._padded([(at, b.quota) for at, b in enumerate(batches) if b.quota])))

    def _given(self, limit: str) -> int | None:
        """A limit as the user stated it. A default gives way to making up a shortfall."""
        return self.terms.arguments.get(limit)

    def _padded(self, wanted: list[tuple[int, Quota]]) -> list[tuple[int, Quota]]:
        """Every circuit gets ``min_shots``. The round thins away what its batch did not ask for."""
        return [(place, self.problem.circuits.padded(quota)) for place, quota in wanted]

    def _make_up(self, round: Round, budget: float) -> list[tuple[int, Quota]]:
        """The amplest requests for a round's shortfall that ``budget`` copies pay for, if any."""
        bare = round.shortfall(with_spares=False)
        options = [self._padded(round.shortfall(with_spares=True)), self._padded(bare)]
        if not self._given("min_shots"):
            options.append(bare)
        for wanted in options:
            if sum(round.batches[at].setting.copies * q.total for at, q in wanted) <= budget:
                return wanted
        return []

    def _may_ask_again(self, round: Round, rounds_used: int, planner: Planner) -> bool:
        """Once a shot is lost the certificate is gone, and limited rounds have better uses."""
        most = self._given("max_rounds")
        if most is None:
            return True
        is_last = round.batches[0].purpose in LastRound.PURPOSES
        return not round.lost and rounds_used + (0 if is_last else planner.last_rounds) < most

    def _conclude(self, ledger: Ledger, planner: Planner) -> Selection:
        verdict = audit(self.problem, ledger, planner.strategy, planner.verdict())
        spent = Spent(ledger.copies, ledger.rounds, len(ledger.settings), tuple(ledger.history))
        return conclude(self.problem, planner.strategy.name, verdict, spent)
