"""Answering a loop's requests from a source, so that a stop at any moment loses nothing."""

import signal
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from bornlearn._qerm.counts import Counts, join_counts
from bornlearn._qerm.loop.journal.events import Bound, Returned, Scheduled, Submitted
from bornlearn._qerm.loop.journal.journal import Journal
from bornlearn._qerm.loop.journal.terms import OTHER_SOURCE
from bornlearn._qerm.loop.loop import Loop
from bornlearn._qerm.loop.streams import Use, stream
from bornlearn._qerm.selection import Selection
from bornlearn._qerm.sources.base import Delivery, Source


def run(loop: Loop, source: Source, progress: Callable[[int, int], object] | None) -> Selection:
    """Run a loop to its end. ``progress`` gets the copies spent and their ceiling."""
    with _turn(loop.journal, source):
        while loop.ask():
            _schedule(loop, source)
            _Jobs(loop, source, progress).run()
    selection = loop.journal.read().selection
    assert selection is not None
    return selection


@contextmanager
def _turn(journal: Journal, source: Source) -> Iterator[None]:
    """Check that the folder is for this source, and keep other runs from paying as well."""
    if journal.store is None:
        yield
        return
    ours, refusal = source.identity(), f"{journal.store.name}: {OTHER_SOURCE}"
    with journal.step(write=True) as ledger:
        if ledger.source is not None and not ledger.source.same_states(ours):
            raise ValueError(refusal)
        if ledger.source is None and ledger.copies:
            raise ValueError(
                f"{journal.store.name}: holds counts that were told by hand, which may be of other "
                "states; go on with Experiment.open or bornlearn lab, or name a new folder"
            )
        if ledger.source is None and ledger.selection is None:
            journal.record(Bound(ours))
    with journal.store.turn():
        with journal.step(write=True) as ledger:
            changed = ledger.source is not None and not ledger.source.same_sampler(ours)
            if changed and (ledger.copies or ledger.tickets):
                raise ValueError(refusal)
            source.restore(ledger.saved)
            # A folder of format version 1 learns what it did not record.
            coarse = ledger.source is not None and ledger.source.content != ours.content
            if changed or (coarse and ledger.selection is None):
                journal.record(Bound(ours))
        yield


def _schedule(loop: Loop, source: Source) -> None:
    """The jobs are stored first. Drawing them again after some have run would bias the shots."""
    with loop.journal.step(write=True) as ledger:
        if not ledger.jobs:
            rng = stream(loop.terms.entropy, Use.SCHEDULING, ledger.asks)
            loop.journal.record(Scheduled(source.schedule(list(ledger.open.values()), rng)))


class _Jobs:
    """One pass over the scheduled jobs that are not back. Those that they owe may need another."""

    def __init__(
        self, loop: Loop, source: Source, progress: Callable[[int, int], object] | None
    ) -> None:
        self._loop, self._journal = loop, loop.journal
        self._source, self._progress = source, progress
        self._failed: int | None = None

    def run(self) -> None:
        """Send them all, so that they wait in the queue together, and then collect them."""
        try:
            self._run_or_salvage()
        except KeyboardInterrupt:
            self._cancel_waiting()
            self._keep_sent()
            raise

    def _run_or_salvage(self) -> None:
        try:
            self._submit_all()
            for number in self._pending():
                self._collect(number)
        except Exception:
            # Without a folder, nobody could ever collect what is still in the queue.
            if self._journal.store is None:
                self._cancel_waiting()
            self._keep_sent()
            raise

    def _pending(self, *, sent: bool | None = None) -> list[int]:
        ledger = self._journal.read()
        numbers = [number for number in range(len(ledger.jobs)) if number not in ledger.returned]
        return [number for number in numbers if sent in (None, number in ledger.tickets)]

    def _rng(self, use: Use, number: int) -> np.random.Generator:
        return stream(self._loop.terms.entropy, use, self._journal.ledger.asks, number)

    def _submit_all(self) -> None:
        unsent, ledger = deque(self._pending(sent=False)), self._journal.ledger
        if unsent:
            jobs = [ledger.jobs[number] for number in unsent]
            self._source.prepare(jobs, ledger.requests, self._rng(Use.SUBMITTING, unsent[0]))
        while unsent:
            number, n_jobs = unsent.popleft(), len(ledger.jobs)
            rng = self._rng(Use.SUBMITTING, number)
            with _uninterrupted():
                ticket = self._source.submit(ledger.jobs[number], ledger.requests, rng)
                if ticket is None:
                    return
                if isinstance(ticket, Delivery):
                    self._keep(number, ticket)
                else:
                    with self._journal.step(write=True):
                        self._journal.record(Submitted(number, ticket, self._to_save()))
            # A rejected job's parts go first, so that one that no split helps is soon found.
            unsent.extendleft(range(n_jobs, len(ledger.jobs)))

    def _collect(self, number: int) -> None:
        ledger, rng = self._journal.ledger, self._rng(Use.COLLECTING, number)
        job, ticket = ledger.jobs[number], ledger.tickets.get(number)
        try:
            delivery = self._source.collect(job, ledger.requests, ticket, rng)
        except Exception:
            self._failed = number
            raise
        self._keep(number, delivery)
        if self._progress is not None:
            self._progress(ledger.copies, self._loop.ceiling)

    def _keep(self, number: int, delivery: Delivery) -> None:
        with _uninterrupted():
            parts: dict[int, list[Counts]] = defaultdict(list)
            if delivery.counts:
                job = self._journal.ledger.jobs[number]
                for each, counts in zip(job, delivery.counts, strict=True):
                    parts[each.request].append(counts)
            by_request = {id: join_counts(counts) for id, counts in parts.items()}
            saved = self._to_save() if parts else {}
            with self._journal.step(write=True):
                self._journal.record(Returned(number, by_request, saved, list(delivery.owed)))
        if delivery.error is not None:
            raise delivery.error

    def _cancel_waiting(self) -> None:
        """A cancelled job goes back into the schedule. One that resists keeps its ticket."""
        # From the back of the queue, or each would start as the one before it goes.
        for number in reversed(self._pending(sent=True)):
            ledger = self._journal.ledger
            with suppress(Exception):
                if self._source.cancel(ledger.tickets[number]):
                    self._keep(number, Delivery([], [ledger.jobs[number]]))

    def _keep_sent(self) -> None:
        """Collect what is paid for, as not every job can be found by another process."""
        if self._journal.store is not None:
            for number in self._pending(sent=True):
                if number != self._failed:
                    with suppress(Exception):
                        self._collect(number)

    def _to_save(self) -> dict[str, str]:
        if self._journal.store is None:
            return {}
        return self._source.save(self._journal.ledger.saved)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until the block ends."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    held: list[Any] = []
    signal.signal(signal.SIGINT, lambda *arguments: held.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
    if held:
        handler(*held[0])
