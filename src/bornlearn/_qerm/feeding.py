"""Answering an experiment's requests from a source, so that a stop at any moment loses nothing."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from bornlearn._qerm.experiment import Experiment
from bornlearn._qerm.journal.events import Bound, Returned, Scheduled, Told
from bornlearn._qerm.journal.fingerprints import fingerprint, same_source
from bornlearn._qerm.rounds import Request
from bornlearn._qerm.sources.base import Source
from bornlearn._qerm.sources.device import Device


def feed(experiment: Experiment, source: Source | Device, report: Callable[[int], object]) -> None:
    """Run the experiment to its end. ``report`` is given the copies spent, as counts are kept."""
    with _turn(experiment, source):
        while requests := experiment.ask():
            if isinstance(source, Device):
                _run_jobs(experiment, source, report)
            else:
                _simulate(experiment, source, requests, report)


@contextmanager
def _turn(experiment: Experiment, source: Source | Device) -> Iterator[None]:
    """Check that the folder is for this source, and keep other runs from paying as well."""
    if (store := experiment._store) is None:
        yield
        return
    ours = fingerprint(source)
    with experiment._step(write=True) as ledger:
        if ledger.source is None and ledger.selection is None:
            experiment._record(Bound(ours))
        elif ledger.source is not None and not same_source(ledger.source, ours):
            raise ValueError(
                f"{store.name}: holds another experiment, with other states, weights or back end; "
                "repeat its source, or name a new folder"
            )
    with store.turn():
        if isinstance(source, Device):
            source._layouts.restore(experiment._refresh().circuits)
        yield


def _simulate(
    experiment: Experiment, source: Source, requests: list[Request], report: Callable[[int], object]
) -> None:
    asked = [(request._setting, request.shots) for request in requests]
    answers = source.run(asked, experiment._source_rng())
    if experiment._store is None:
        for place, counts in answers:
            experiment._record(Told(requests[place].id, counts))
            report(experiment._ledger.copies)
        return
    # A round has one random stream. Storing part of it would leave the rest to draw it again.
    told = [Told(requests[place].id, counts) for place, counts in answers]
    with experiment._step(write=True) as ledger:
        for event in told:
            if event.request in ledger.open:
                experiment._record(event)
    report(ledger.copies)


def _run_jobs(experiment: Experiment, device: Device, report: Callable[[int], object]) -> None:
    # The schedule is stored first. Drawing it again after some jobs would bias the preparations.
    with experiment._step(write=True) as ledger:
        if ledger.open and not ledger.jobs:
            jobs = device._schedule(list(ledger.open.values()), experiment._source_rng())
            experiment._record(Scheduled(jobs))
    for number, job in list(enumerate(ledger.jobs))[ledger.jobs_done :]:
        for counts in device._run(job, ledger.requests, experiment._source_rng(number)):
            with _uninterrupted(), experiment._step(write=True) as ledger:
                circuits = device._layouts.save(ledger.circuits) if experiment._store else {}
                experiment._record(Returned(counts, circuits))
            report(ledger.copies)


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
