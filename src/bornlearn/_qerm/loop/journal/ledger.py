"""The state that an experiment's events add up to. It knows nothing of strategies or files."""

from collections.abc import Callable
from typing import Any

from bornlearn._qerm.counts import Counts
from bornlearn._qerm.loop.journal import events
from bornlearn._qerm.loop.requests import Request
from bornlearn._qerm.loop.rounds import ClosedRound, Round
from bornlearn._qerm.preparations import Quota
from bornlearn._qerm.selection import Progress, Selection
from bornlearn._qerm.settings import Setting
from bornlearn._qerm.sources.base import Identity, Job


class Ledger:
    """What was asked, told and concluded. It changes only through `apply`."""

    def __init__(self, new_request: Callable[[int, Setting, int, Quota], Request]) -> None:
        self._new_request = new_request
        self.n_events = self.copies = self._lost_copies = 0
        # Asking for what a laboratory has yet to run is an ask, but no new round.
        self.asks = self.rounds = 0
        self._last_asked: list[Request] = []
        self.requests: list[Request] = []
        self.open: dict[int, Request] = {}
        self.told: dict[int, list[Counts]] = {}
        self._stated_losses: dict[int, list[tuple[Counts, int]]] = {}
        self.by_hand = False
        self.settings: set[Setting] = set()
        self.round: Round | None = None
        self.closed: list[ClosedRound] = []
        self.history: list[Progress] = []
        self.selection: Selection | None = None
        self.source: Identity | None = None
        self.saved: dict[str, str] = {}
        # A source's jobs for the open requests, the tickets of those sent, and those that are back.
        self.jobs: list[Job] = []
        self.tickets: dict[int, Any] = {}
        self.returned: set[int] = set()

    def apply(self, event: events.Event) -> None:
        """Take the next event."""
        match event:
            case events.Planned(batches, exact):
                self.round = Round(batches, exact)
            case events.Asked(wanted):
                self._open(wanted)
            case events.Told(request, counts, lost):
                self.by_hand = True
                self._take(request, counts, lost)
                if lost:
                    self._stated_losses.setdefault(request, []).append((counts, lost))
                self.open.pop(request, None)
            case events.Closed(kept, progress):
                assert self.round is not None
                self.closed.append(self.round.close(kept))
                self._lost_copies += self.round.lost_copies
                self.history.append(progress)
                self.round = None
            case events.Concluded(selection):
                self.selection = selection
            case events.Bound(source):
                self.source = source
            case events.Scheduled(jobs):
                self.jobs = jobs
            case events.Submitted(job, ticket, saved):
                self.tickets[job] = ticket
                self.saved |= saved
            case events.Returned():
                self._take_job(event)
        self.n_events += 1

    @property
    def spent(self) -> int:
        """The copies that were told, and those of the shots that were lost."""
        return self.copies + self._lost_copies + (self.round.lost_copies if self.round else 0)

    @property
    def yet_to_run(self) -> int:
        """The copies that a laboratory has yet to run, if it has told some and lost none."""
        if not self.by_hand or self.round is None or self.round.lost:
            return 0
        asked = [request for request in self._last_asked if request in self.round]
        left = sum(request.copies * self.round.undelivered(request) for request in asked)
        # A laboratory that brings none of what it is asked for must still come to an end.
        return left if left < sum(request.copies * request.shots for request in asked) else 0

    def has_room(self, request: Request) -> bool:
        """Whether an answered request may still get the counts of other labels."""
        if self.round is None or request not in self.round:
            return False
        return self.round.undelivered(request) > 0

    def unexplained(self, request: Request) -> int:
        """The shots that will count as lost, unless someone says otherwise during the round."""
        if self.round is None or request not in self.round:
            return 0
        return self.round.unexplained(request)

    def stated_lost(self, request: Request, counts: Counts) -> int:
        """The losses told so far with any of these labels or states, or with none."""
        origins = set(counts.origins.tolist())
        return sum(
            lost
            for told, lost in self._stated_losses.get(request.id, ())
            if origins.intersection(told.origins.tolist()) or not len(told.origins)
        )

    def _open(self, wanted: list[tuple[int, Quota]]) -> None:
        assert self.round is not None
        self.asks += 1
        self.rounds += not self.yet_to_run
        for place, quota in wanted:
            setting = self.round.batches[place].setting
            request = self._new_request(len(self.requests), setting, place, quota)
            self.open[request.id] = request
            self.requests.append(request)
            self.round.open(request)
        self._last_asked = list(self.open.values())

    def _take(self, id: int, counts: Counts, lost: int | None) -> None:
        assert self.round is not None
        request, shots = self.requests[id], counts.shots
        if shots:
            self.copies += shots * request.copies
            self.settings.add(request.setting)
        self.round.add(request, counts, lost)
        self.told.setdefault(id, []).append(counts)

    def _take_job(self, event: events.Returned) -> None:
        """Jobs favour some preparations, so the requests stay open until all are back."""
        for id, counts in event.counts.items():
            self._take(id, counts, None)
        self.saved |= event.saved
        self.jobs = self.jobs + event.owed
        self.returned.add(len(self.returned) if event.job is None else event.job)
        if len(self.returned) == len(self.jobs):
            assert self.round is not None
            for request in self.open.values():
                self.round.ran_whole(request)
            self.open, self.jobs, self.tickets, self.returned = {}, [], {}, set()
