"""Labelled preparations that run on a Qiskit sampler."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bornlearn._qerm.labels import check_weights
from bornlearn._qerm.loop.requests import Request
from bornlearn._qerm.predictors.predictor import Predictor
from bornlearn._qerm.preparations import Preparations
from bornlearn._qerm.sources.base import Delivery, Identity, Job, Source, label_each
from bornlearn._qerm.sources.runs import counts_of, shuffled_runs

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from bornlearn.circuits.sampler.jobs import Job as Plan

# A simulator that runs wider states holds them as stabilizers, and could take no learned rotation.
_WIDEST_VECTOR = 26

_TOSSES = "tosses "


class Device(Source):
    """A source that prepares labelled states on any `BaseSamplerV2`.

    Ctrl-C cancels the queued jobs. With a folder it awaits and stores those that are running, and a
    second Ctrl-C leaves them for the next call. That call may bring another seed, session or
    calibration, but no other kind of sampler, back end or noise model. A job that is rejected as
    too large is halved. One that returns too few shots withholds the certificate.

    Parameters
    ----------
    circuits : sequence
        Qiskit or Stim circuits, OpenQASM text, or paths. Final measurements are dropped. One that
        is already transpiled runs as it is, and is measured where its layout leaves each qubit.
    labels : sequence
        One for each circuit.
    sampler : BaseSamplerV2
        A known simulator runs each job with a fresh seed that also depends on ``random_state``.
        IBM's sampler on a fake back end does so only if its ``seed_simulator`` is set.
    pass_manager : PassManager, optional
        Fits each preparation to the back end, once.
    weights : array of shape (circuits,), optional
        How likely each circuit is, up to a factor. Equal by default.
    same_qubits : bool, default True
        Read every preparation from the same physical qubits, so that readout noise cannot tell the
        labels apart. Transpiled circuits that end on different ones are then refused.
    resubmit : bool, default False
        Give up a folder's jobs that cannot be found or read, and pay for them again.

    Attributes
    ----------
    n_qubits : int
    labels : tuple
        The distinct labels, sorted.
    priors : array of shape (labels,)

    Examples
    --------
    >>> from qiskit import QuantumCircuit
    >>> from qiskit.primitives import StatevectorSampler
    >>> import bornlearn as bl
    >>> zero, one = QuantumCircuit(1), QuantumCircuit(1)
    >>> _ = one.x(0)
    >>> device = bl.Device([zero, one], ["zero", "one"], sampler=StatevectorSampler())
    >>> found = bl.design(device, max_copies=200, random_state=0)
    >>> found.predictor.basis, len(device.circuits(found.predictor))
    ('Z', 2)
    """

    noisy = True
    preparations: Preparations

    def __init__(
        self,
        circuits: Any,
        labels: Any,
        *,
        sampler: Any,
        pass_manager: Any = None,
        weights: ArrayLike | None = None,
        same_qubits: bool = True,
        resubmit: bool = False,
    ) -> None:
        from bornlearn.circuits.sampler.layout import Layouts
        from bornlearn.circuits.sampler.queueing import Queue
        from bornlearn.circuits.sampler.runner import SamplerRunner

        one = isinstance(circuits, str | PathLike) or hasattr(circuits, "num_qubits")
        if one or not isinstance(circuits, Iterable):
            raise ValueError(f"circuits must be a list, got {type(circuits).__name__}")
        circuits = list(circuits)
        self.labels, label_of = label_each(labels, len(circuits), "circuits")
        scope = f"these {len(circuits):,} circuits, as the device runs them"
        self.preparations = Preparations(label_of, check_weights(weights, len(circuits)), scope)
        self.priors = self.preparations.priors
        self._runner = SamplerRunner(sampler, pass_manager)
        self._layouts = Layouts(circuits, pass_manager, self._runner.backend, same_qubits)
        self._queue = Queue(self._runner, resubmit=resubmit)
        self.n_qubits = self._layouts.n_qubits
        self.clifford_only = self.n_qubits > _WIDEST_VECTOR and not self._runner.may_drift

    def __repr__(self) -> str:
        size = len(self._layouts)
        return f"<Device: {size:,} circuits on {self.n_qubits} qubits, labels {self.labels}>"

    def circuits(self, predictor: Predictor) -> list["QuantumCircuit"]:
        """The very circuits whose risk a selection certifies, one for each preparation.

        Each is ready for the sampler. Its last register, ``outcome``, holds the bits for
        ``predictor.decide``.
        """
        if not isinstance(predictor, Predictor) or predictor.n_qubits != self.n_qubits:
            raise ValueError(
                f"predictor must be a selection's predictor on {self.n_qubits} qubits, "
                f"got {predictor!r}"
            )
        if self._layouts.is_undecided:
            warnings.warn(
                "this Device has run nothing, so no risk was certified for these circuits; to get "
                "those of a folder, call learn on it first",
                stacklevel=2,
            )
        measurement = predictor.circuit()
        return [self._layouts.join((row,), measurement) for row in range(len(self._layouts))]

    def identity(self) -> Identity:
        from bornlearn.circuits.sampler.identity import identity_of

        outline = [self._layouts.digest(whole=False), self.preparations.labels.tolist()]
        samplers = [identity_of(self._runner.sampler)]
        return Identity.of(outline, self.preparations.weights, samplers)._replace(
            content=self._layouts.digest(), options=self._runner.traits.noise_options or {}
        )

    def save(self, known: Mapping[str, str]) -> dict[str, str]:
        """The transpiled circuits, and any probe's coins, which no later process may repeat."""
        tosses = [_TOSSES + run for run in sorted(self._runner.tosses)]
        return self._layouts.save(known) | {key: "" for key in tosses if key not in known}

    def restore(self, saved: Mapping[str, str]) -> None:
        tosses = {key for key in saved if key.startswith(_TOSSES)}
        self._layouts.restore({key: saved[key] for key in saved if key not in tosses})
        self._runner.tosses.update(key.removeprefix(_TOSSES) for key in tosses)

    def schedule(self, requests: Sequence[Request], rng: np.random.Generator) -> list[Job]:
        """Deal the runs into jobs in a random order."""
        from bornlearn.circuits.sampler.jobs import plan_jobs

        runs = shuffled_runs(requests, self.preparations, rng, spread=self._runner.may_drift)
        limits = self._runner.traits.limits
        given = requests[0].given_min_shots
        if given > limits.max_shots:
            raise ValueError(
                f"min_shots must be at most the back end's {limits.max_shots:,}, got {given:,}"
            )
        usual = min(requests[0].min_shots, limits.max_shots // 2)
        min_shots = max(limits.min_shots, given, usual)
        plans = plan_jobs([run.shots for run in runs], limits._replace(min_shots=min_shots))
        return [[job[place] for place in rng.permutation(len(job))] for job in _jobs(runs, plans)]

    def prepare(
        self, jobs: Sequence[Job], requests: Sequence[Request], rng: np.random.Generator
    ) -> None:
        """Transpile every preparation, so that none is refused after others are paid for."""
        one_of_each = {run.preparations: run for job in jobs for run in job}
        self._runner.check(self._circuits(list(one_of_each.values()), requests), rng)

    def submit(self, job: Job, requests: Sequence[Request], rng: np.random.Generator) -> Any:
        if self._runner.traits.local:
            return None
        sent = self._queue.submit(self._circuits(job, requests), job[0].shots, rng)
        if isinstance(sent, dict):
            return sent
        return Delivery([], _jobs(job, sent.instead), sent.error)

    def collect(
        self, job: Job, requests: Sequence[Request], ticket: Any, rng: np.random.Generator
    ) -> Delivery:
        circuits, shots = self._circuits(job, requests), job[0].shots
        if ticket is None:
            runs = self._runner.run_now(circuits, shots, rng)
        else:
            answer = self._queue.collect(ticket, circuits, shots, rng)
            if not isinstance(answer, list):
                return Delivery([], _jobs(job, answer.instead), answer.error)
            runs = answer
        counts = []
        for run, bits in zip(job, runs, strict=True):
            n_bits = requests[run.request].setting.n_bits
            counts.append(counts_of(run, bits[:, -n_bits:], self.preparations))
        return Delivery(counts)

    def cancel(self, ticket: Any) -> bool:
        return self._queue.cancel(ticket)

    def _circuits(self, job: Job, requests: Sequence[Request]) -> list["QuantumCircuit"]:
        measurements = {asked: requests[asked].circuit for asked in {run.request for run in job}}
        joined = {
            (asked, rows): self._layouts.join(rows, measurements[asked])
            for asked, rows in dict.fromkeys((run.request, run.preparations) for run in job)
        }
        return [joined[run.request, run.preparations] for run in job]


def _jobs(runs: Job, plans: Sequence["Plan"]) -> list[Job]:
    """The jobs that some plans make of these runs."""
    return [[runs[place]._replace(shots=plan.shots) for place in plan.positions] for plan in plans]
