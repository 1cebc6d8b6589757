"""Labelled preparations that one function of the user's measures, on any hardware or framework."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bornlearn._arrays import Bits
from bornlearn._checks import check_count
from bornlearn._qerm.labels import check_weights
from bornlearn._qerm.loop.requests import Request
from bornlearn._qerm.preparations import Preparations
from bornlearn._qerm.settings import Setting
from bornlearn._qerm.sources.base import Delivery, Identity, Job, Source, label_each
from bornlearn._qerm.sources.describing import described
from bornlearn._qerm.sources.readout import Readout, read_answer
from bornlearn._qerm.sources.runs import counts_of, shuffled_runs
from bornlearn._qerm.sources.stream_check import RepeatedStreamError, StreamCheck


class Apparatus(Source):
    """A source that measures labelled preparations through one function.

    Parameters
    ----------
    preparations : sequence
        Whatever tells ``measure`` which state to make: names, numbers, circuits or functions.
    labels : sequence
        One for each preparation.
    measure : callable
        ``measure(preparation, setting, shots)`` returns an array of zeros and ones of shape
        (shots, qubits), in which column q is qubit q; or counts, bit strings or a ``BitArray``,
        with qubit 0 rightmost. ``setting`` is a `Readout`. If its ``copies`` is 2,
        ``preparation`` is a pair, with the first on the lower qubits.
    n_qubits : int
    weights : array of shape (preparations,), optional
        How likely each preparation is, up to a factor. Equal by default.
    name : str, optional
        Stands for the hardware and its settings. A folder needs it, and refuses another.

    Attributes
    ----------
    n_qubits : int
    labels : tuple
        The distinct labels, sorted.
    priors : array of shape (labels,)

    Examples
    --------
    >>> import numpy as np
    >>> import bornlearn as bl
    >>> rng = np.random.default_rng(0)
    >>> def measure(angle, setting, shots):
    ...     state = setting.rotations[0] @ [np.cos(angle), np.sin(angle)]
    ...     return rng.random((shots, 1)) < abs(state[1]) ** 2
    >>> apparatus = bl.Apparatus([0.7, -0.7], ["right", "left"], measure=measure, n_qubits=1)
    >>> candidates = bl.Measurements.from_paulis(["X", "Z"])
    >>> bl.learn(candidates, apparatus, epsilon=0.2, random_state=0).predictor.name
    '-X'
    """

    noisy = True
    preparations: Preparations

    def __init__(
        self,
        preparations: Any,
        labels: Any,
        *,
        measure: Callable[[Any, Readout, int], Any],
        n_qubits: int,
        weights: ArrayLike | None = None,
        name: str | None = None,
    ) -> None:
        if isinstance(preparations, str | Mapping | set) or not isinstance(preparations, Iterable):
            raise ValueError(f"preparations must be a list, got {type(preparations).__name__}")
        if not callable(measure):
            raise ValueError(
                f"measure must be a function of (preparation, setting, shots), got {measure!r:.80}"
            )
        if name is not None and not (isinstance(name, str) and name):
            raise ValueError(f"name must be some text, got {name!r:.80}")
        self._given, self._measure, self.name = list(preparations), measure, name
        self.n_qubits = check_count("n_qubits", n_qubits)
        size = len(self._given)
        self.labels, label_of = label_each(labels, size, "preparations")
        scope = f"these {size:,} preparations, as the apparatus makes them"
        self.preparations = Preparations(label_of, check_weights(weights, size), scope)
        self.priors = self.preparations.priors
        self._stream = StreamCheck()

    def __repr__(self) -> str:
        size = len(self._given)
        return f"<Apparatus: {size:,} preparations on {self.n_qubits} qubits, labels {self.labels}>"

    def identity(self) -> Identity:
        if self.name is None:
            raise ValueError(
                "a folder needs the apparatus's name, since it cannot tell one function's hardware "
                'from another\'s; give Apparatus(..., name="...")'
            )
        exact = [self.n_qubits, self.preparations.labels.tolist(), described(self._given)]
        return Identity.of(["apparatus", *exact], self.preparations.weights, [self.name])

    def schedule(self, requests: Sequence[Request], rng: np.random.Generator) -> list[Job]:
        """One job a run, so that each answer is kept as it comes, once the stream is trusted."""
        runs = shuffled_runs(requests, self.preparations, rng, spread=True)
        return [[run] for run in runs] if self._stream.passed else [runs]

    def collect(
        self, job: Job, requests: Sequence[Request], ticket: Any, rng: np.random.Generator
    ) -> Delivery:
        """Measure until the stream check passes. The runs after that become jobs of their own."""
        answers: list[list[Bits]] = [[] for _ in job]
        error = None
        try:
            for run, parts in zip(job, answers, strict=True):
                ask = partial(self._ask, run.preparations, requests[run.request].setting)
                for shots in self._stream.parts(run.shots, requests[run.request].given_min_shots):
                    parts.append(ask(shots))
                self._stream.compare(ask, parts)
                if self._stream.passed:
                    break
            self._stream.settle()
        except (Exception, KeyboardInterrupt) as raised:
            if isinstance(raised, RepeatedStreamError) or not answers[0]:
                raise
            error = raised
        counts, owed = [], []
        for run, parts in zip(job, answers, strict=True):
            nothing = np.zeros((0, requests[run.request].setting.n_bits), np.uint8)
            bits = np.vstack([nothing, *parts])
            counts.append(counts_of(run, bits, self.preparations))
            if len(bits) < run.shots:
                owed.append([run._replace(shots=run.shots - len(bits))])
        return Delivery(counts, owed, error)

    def _ask(self, rows: tuple[int, ...], setting: Setting, shots: int) -> Bits:
        given = tuple(self._given[row] for row in rows)
        readout = Readout(setting)
        call = f"measure(preparations{list(rows)}, {readout}, {shots})"
        try:
            answer = self._measure(given[0] if len(rows) == 1 else given, readout, shots)
        except Exception as error:
            error.add_note(f"This came from {call}. With folder=, the same call goes on from here.")
            raise
        try:
            return read_answer(answer, shots, setting.n_bits)
        except ValueError as error:
            raise ValueError(f"{call}: {error}") from None
