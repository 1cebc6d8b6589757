"""The loop by hand: ask for shots, be told counts, stop with a selection."""

import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from bornlearn._checks import Seed, check_count
from bornlearn._qerm.counts import Counts, join_counts, merged
from bornlearn._qerm.limits import Limits
from bornlearn._qerm.loop.journal.events import Told
from bornlearn._qerm.loop.journal.ledger import Ledger
from bornlearn._qerm.loop.journal.store import Store
from bornlearn._qerm.loop.journal.terms import read_terms
from bornlearn._qerm.loop.loop import Loop
from bornlearn._qerm.loop.planning import pose_problem
from bornlearn._qerm.loop.requests import Request
from bornlearn._qerm.measurements import Measurements
from bornlearn._qerm.selection import Selection
from bornlearn._qerm.sources.laboratory import laboratory_preparations


class Experiment:
    """The learning loop by hand: `ask`, run the circuits, `tell`, until `done`.

    Parameters
    ----------
    candidates, epsilon, delta, strategy, loss, max_copies, random_state
        As for `learn`.
    max_rounds, max_settings, min_shots
        The limits of a queue, as for `learn`.
    labels : sequence
        The labels that can occur.
    priors : mapping, sequence or "observed", optional
        Each label's probability; equal by default. Requests say how often to prepare each label.
        Give ``"observed"`` if labels arrive with the states, out of your control.
    states : mapping, optional
        Each state's name and its label, where a label has several. Requests then say how often to
        prepare each state, and counts are told by state.
    noisy : bool
        Whether the circuits run on hardware, where pooling different ones needs care.
    qubit_wise : bool, optional
        Use product bases only. Follows ``noisy``; turning it off on hardware leaves only the risk
        interval certified.
    n_qubits, depth : int, optional
        For ``strategy="design"``, whose rivals are ``candidates``. With none, give ``n_qubits``.
    error, together
        As for `design`. Each label must be one state, unless ``states`` names them.
    folder : path, optional
        Keeps the experiment on disk, each step durable before its call returns. The same arguments
        resume it, as does `open`, and others are refused. Several processes may hold one folder.

    Examples
    --------
    >>> import bornlearn as bl
    >>> candidates = bl.Measurements.from_paulis(["Z"])
    >>> _ = bl.Experiment(candidates, labels=["down", "up"], folder="spin")
    >>> experiment, reads = bl.Experiment.open("spin"), {"up": "0", "down": "1"}
    >>> while not experiment.done:
    ...     for request in experiment.ask():
    ...         asked = request.shots_by_label.items()
    ...         experiment.tell(request.name, {y: {reads[y]: n} for y, n in asked})
    >>> experiment.selection.predictor.decide("0"), experiment.copies > 0
    ('up', True)
    """

    def __init__(
        self,
        candidates: Measurements | None = None,
        *,
        labels: Sequence[Any] | None = None,
        epsilon: float = 0.05,
        delta: float = 0.05,
        strategy: str = "auto",
        loss: ArrayLike | None = None,
        max_copies: int | None = None,
        max_rounds: int | None = None,
        max_settings: int | None = None,
        min_shots: int | None = None,
        priors: Mapping[Any, float] | ArrayLike | Literal["observed"] | None = None,
        states: Mapping[str, Any] | None = None,
        noisy: bool = True,
        qubit_wise: bool | None = None,
        n_qubits: int | None = None,
        depth: int | None = None,
        error: float | None = None,
        together: int = 1,
        folder: str | PathLike[str] | None = None,
        random_state: Seed = None,
    ) -> None:
        if labels is None and isinstance(states, Mapping):
            labels = list(dict.fromkeys(states.values()))
        problem = pose_problem(
            candidates,
            labels,
            epsilon=epsilon,
            delta=delta,
            loss=loss,
            max_copies=max_copies,
            limits=Limits(max_rounds, max_settings, min_shots),
            qubit_wise=noisy if qubit_wise is None else qubit_wise,
            noisy=noisy,
            n_qubits=n_qubits,
            depth=depth,
            error=error,
            together=together,
        )
        given = problem.labels if labels is None else labels
        preparations, arguments = laboratory_preparations(given, priors, states)
        problem = problem.of(preparations)
        self.loop = Loop.start(problem, strategy, folder, random_state, **arguments)

    @classmethod
    def open(cls, folder: str | PathLike[str]) -> "Experiment":
        """The experiment in a folder, just as it was left."""
        store, experiment = Store(folder), cls.__new__(cls)
        experiment.loop = Loop(read_terms(store), store)
        return experiment

    def __repr__(self) -> str:
        ledger = self.loop.journal.read()
        state = "done" if ledger.selection else f"{len(ledger.open):,} requests open"
        return f"<Experiment: {ledger.copies:,} copies told in {ledger.rounds} rounds, {state}>"

    @property
    def labels(self) -> tuple[Any, ...]:
        """The labels, sorted."""
        return self.loop.problem.labels

    @property
    def copies(self) -> int:
        """Copies told so far."""
        return self.loop.journal.read().copies

    @property
    def done(self) -> bool:
        """Whether nothing is left to measure. Looking changes nothing."""
        return self.loop.journal.read().selection is not None

    @property
    def selection(self) -> Selection:
        """The result, once `done`."""
        ledger = self.loop.journal.read()
        if ledger.selection is None:
            left = f"{len(ledger.open)} requests are open" if ledger.open else "ask what is left"
            raise ValueError(f"the experiment is not done: {left}")
        return ledger.selection

    def ask(self) -> list[Request]:
        """The open requests. Asking again changes nothing; the list is empty once `done`."""
        return self.loop.ask()

    def tell(
        self, id: int | str, counts: Mapping[Any, Mapping[str, int]], *, lost: int | None = None
    ) -> None:
        """Answer the request with this id or name: ``{label: {bits: count}}``, bit 0 rightmost.

        Labels (or states, where they are named) may be told one at a time, and what is still
        needed is asked for anew. Telling the same counts again changes nothing, and different ones
        are refused.

        ``lost`` is the number of these labels' shots that ran but gave no outcome. By default it is
        whatever they lack, with a warning, so give 0 if the rest were never run. Until the
        round is over, the same counts may be told again with ``lost``. Any lost shot withholds the
        certificate, and the risk interval then allows for the worst. Under ``max_rounds`` or
        ``max_copies``, it may also end the round at the next `ask`.
        """
        request = self.request(id)
        self.tell_all([(request, request.read(counts))], lost=lost)
        if self.loop.journal.read().unexplained(request):
            warnings.warn(
                "fewer shots were told than asked for, and the rest count as lost, which withholds "
                "the certificate; if they were never run, tell the short counts again with lost=0 "
                "before the next ask",
                stacklevel=2,
            )

    def request(self, id: object) -> Request:
        """The request with this id or name."""
        number, tag = id, self.loop.terms.tag
        match = isinstance(id, str) and re.fullmatch(r"(?:([a-z]{6})-)?([0-9]{1,18})", id)
        if match:
            if match[1] not in (None, tag):
                raise ValueError(
                    f"request {id} is from another experiment; the names here start with {tag}-"
                )
            number = int(match[2])
        if isinstance(number, int | np.integer) and not isinstance(number, bool):
            requests = self.loop.journal.read().requests
            if 0 <= number < len(requests):
                return requests[number]
        raise ValueError(f"id must be that of a request from ask(), got {id!r}")

    def tell_all(
        self, answers: Iterable[tuple[Request, Counts]], *, lost: int | None = None
    ) -> int:
        """Take all the answers or none, and return how many were new. ``lost`` is their total."""
        lost = None if lost is None else check_count("lost", lost, minimum=0)
        with self.loop.journal.step(write=True) as ledger:
            new: list[tuple[Request, Counts]] = []
            repeats: dict[Request, list[Counts]] = {}
            told: dict[int, list[Counts]] = {}
            for request, given in answers:
                counts = merged(given)
                earlier = told.setdefault(request.id, list(ledger.told.get(request.id, ())))
                if not earlier or _adds_labels(request, earlier, counts, ledger.has_room(request)):
                    earlier.append(counts)
                    new.append((request, counts))
                else:
                    repeats.setdefault(request, []).append(_without_shots(counts))
            if new and ledger.jobs:
                raise ValueError(
                    "a source is part of the way through this round; let learn finish it"
                )
            again = {request: join_counts(parts) for request, parts in repeats.items()}
            for event in _events(ledger, new, again, lost):
                self.loop.journal.record(event)
            complete = not ledger.open and ledger.round is not None and ledger.round.is_full()
        # A round that lacks shots waits for `ask`, since further labels may yet be told.
        if complete:
            self.loop.ask()
        return len(new)


def _without_shots(counts: Counts) -> Counts:
    """A row with a count of 0 for each label or state."""
    rows = counts.take(np.unique(counts.origins, return_index=True)[1])
    return rows._replace(counts=np.zeros_like(rows.counts))


def _events(
    ledger: Ledger,
    new: list[tuple[Request, Counts]],
    repeats: dict[Request, Counts],
    lost: int | None,
) -> list[Told]:
    """The new answers, and what ``lost`` adds to the repeated ones, whose counts are emptied."""
    if lost is None:
        return [Told(request.id, counts, None) for request, counts in new]
    amended = [request for request in repeats if ledger.unexplained(request)]
    if not new:
        lost = max(lost - sum(ledger.stated_lost(*repeat) for repeat in repeats.items()), 0)
        if lost and repeats and not amended:
            amended = [each for each in repeats if ledger.round and each in ledger.round][:1]
            if not amended:
                raise ValueError(
                    "lost must be told before the round is over; these counts were used as if "
                    "whole, so start a new experiment"
                )
    answers = new + [(request, repeats[request]) for request in amended]
    return [
        Told(request.id, counts, 0 if place else lost)
        for place, (request, counts) in enumerate(answers)
    ]


def _adds_labels(request: Request, earlier: list[Counts], counts: Counts, has_room: bool) -> bool:
    """True for further labels of a request and False for a repeat. Other counts are refused."""
    whole = merged(join_counts(earlier))
    filled, with_shots = whole.take(whole.counts > 0), counts.take(counts.counts > 0)
    disjoint = not np.isin(with_shots.origins, filled.origins).any()
    if disjoint and has_room:
        return counts.shots > 0 or not np.isin(counts.origins, whole.origins).all()
    same_labels = whole if disjoint else whole.take(np.isin(whole.origins, with_shots.origins))
    told = (merged(part.take(part.counts > 0)) for part in (same_labels, *earlier))
    if any(_same(part, with_shots) for part in told):
        return False
    hint = "; its shots are in or its round is over" if disjoint and counts.shots else ""
    if has_room:
        hint = "; tell each label once, with its runs added up, and ask for what is left"
    raise ValueError(f"request {request.id} was already told different counts{hint}")


def _same(first: Counts, second: Counts) -> bool:
    same_rows = np.array_equal(first.origins, second.origins)
    same_rows = same_rows and np.array_equal(first.outcomes, second.outcomes)
    return same_rows and np.array_equal(first.counts, second.counts)
