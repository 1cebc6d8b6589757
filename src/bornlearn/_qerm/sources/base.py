"""What every source of labelled states offers to the loop."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from bornlearn._arrays import Integers
from bornlearn._qerm.counts import Counts
from bornlearn._qerm.labels import encode_labels
from bornlearn._qerm.loop.requests import Request
from bornlearn._qerm.preparations import Preparations, Quota
from bornlearn._qerm.settings import Setting

_REQUESTS_A_JOB = 1000


class Identity(NamedTuple):
    """What tells a source from another, by content.

    ``digest`` must match exactly and ``numbers`` but for rounding. Of ``samplers`` one must match,
    once a folder holds counts, and so must their ``options``. ``content`` is a finer digest.
    Folders of format version 1 have neither of the last two, and may lack the last ``numbers``.
    """

    digest: str
    numbers: list[float]
    samplers: Sequence[str] = ()
    content: str | None = None
    options: dict[str, Any] | None = None

    @classmethod
    def of(cls, exact: object, numbers: ArrayLike = (), samplers: Sequence[str] = ()) -> "Identity":
        """An identity from anything whose ``repr`` is the same in every process."""
        digest = hashlib.sha256(repr(exact).encode()).hexdigest()
        return cls(digest, np.ravel(numbers).tolist(), samplers)

    def same_states(self, other: "Identity") -> bool:
        """Whether two identities agree, apart from their samplers."""
        if self.digest != other.digest:
            return False
        if None not in (self.content, other.content) and self.content != other.content:
            return False
        both = min(len(self.numbers), len(other.numbers))
        return np.allclose(self.numbers[:both], other.numbers[:both], rtol=1e-6, atol=1e-9)

    def same_sampler(self, other: "Identity") -> bool:
        """Whether two identities of one source share a sampler, if it has any."""
        if None not in (self.options, other.options) and self.options != other.options:
            return False
        return not self.samplers or not set(self.samplers).isdisjoint(other.samplers)


class Run(NamedTuple):
    """Shots for a request: of one preparation, of two side by side, or of none named (all)."""

    request: int
    preparations: tuple[int, ...]
    shots: int


Job: TypeAlias = list[Run]


class Delivery(NamedTuple):
    """A job's counts: one for each run, or none at all if it did not run.

    ``owed`` are further jobs that must follow. ``error`` is raised once both are kept.
    """

    counts: list[Counts]
    owed: Sequence[Job] = ()
    error: BaseException | None = None


class Source(ABC):
    """Answers requests with counts, in jobs. ``requests`` is always indexed by id.

    Attributes
    ----------
    n_qubits : int
        The width of one copy.
    labels : tuple
        The distinct labels, sorted.
    preparations : Preparations or None
        What can be asked for. None if each shot's label arrives by chance.
    noisy : bool
        Whether two circuits for the same ideal measurement may behave differently.
    shallow_only : bool
        Whether circuits that entangle distant qubits may be out of reach.
    clifford_only : bool
        Whether any circuit that is not Clifford may be out of reach.
    capacity : int or None
        How many copies are left, or None if there is no end to them.
    """

    n_qubits: int
    labels: tuple[Any, ...]
    preparations: Preparations | None = None
    noisy = False
    shallow_only = False
    clifford_only = False

    @property
    def capacity(self) -> int | None:
        return None

    @abstractmethod
    def identity(self) -> Identity:
        """What a folder knows this source by."""

    @abstractmethod
    def schedule(self, requests: Sequence[Request], rng: np.random.Generator) -> list[Job]:
        """Jobs that together answer these open requests."""

    def prepare(  # noqa: B027
        self, jobs: Sequence[Job], requests: Sequence[Request], rng: np.random.Generator
    ) -> None:
        """Do whatever may take long before these jobs are sent. Ctrl-C cannot stop `submit`."""

    def submit(self, job: Job, requests: Sequence[Request], rng: np.random.Generator) -> Any:
        """Send a job, and return plain data by which `collect` finds it, in any process.

        None means that nothing was sent, and that `collect` does all the work. A `Delivery` says
        what to do about a job that was not taken.
        """
        return None

    @abstractmethod
    def collect(
        self, job: Job, requests: Sequence[Request], ticket: Any, rng: np.random.Generator
    ) -> Delivery:
        """Wait for a job. Shots that it lacks count as lost, and are asked for again."""

    def cancel(self, ticket: Any) -> bool:
        """Withdraw a job that has not begun, and say whether it is gone."""
        return False

    def save(self, known: Mapping[str, str]) -> dict[str, str]:
        """What a folder must keep for this source, beyond what is ``known``."""
        return {}

    def restore(self, saved: Mapping[str, str]) -> None:  # noqa: B027
        """Take back all that `save` gave."""


class InstantSource(Source):
    """A source that answers on the spot, a request at a time."""

    @abstractmethod
    def measure(self, setting: Setting, quota: Quota, rng: np.random.Generator) -> Counts:
        """Independent shots, as many of each label or state as the quota says."""

    def schedule(self, requests: Sequence[Request], rng: np.random.Generator) -> list[Job]:
        runs = [Run(request.id, (), request.shots) for request in requests]
        return [runs[at : at + _REQUESTS_A_JOB] for at in range(0, len(runs), _REQUESTS_A_JOB)]

    def collect(
        self, job: Job, requests: Sequence[Request], ticket: Any, rng: np.random.Generator
    ) -> Delivery:
        asked = (requests[run.request] for run in job)
        return Delivery([self.measure(request.setting, request.quota, rng) for request in asked])


def label_each(
    labels: Any, size: int, things: str, *, name: str = "labels"
) -> tuple[tuple[Any, ...], Integers]:
    """`encode_labels`, for labels that must be one for each of ``size`` things."""
    distinct, label_of = encode_labels(labels, name=name)
    if len(label_of) != size:
        raise ValueError(
            f"{name} must have one entry for each of the {size} {things}, got {len(label_of)}"
        )
    return distinct, label_of
