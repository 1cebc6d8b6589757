"""Independent shots from any Qiskit sampler, whatever its seed."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations, product
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BaseSamplerV1

from bornlearn._arrays import Bits
from bornlearn.circuits.sampler import probe
from bornlearn.circuits.sampler.inspection import SIMULATORS, comes_from
from bornlearn.circuits.sampler.jobs import plan_jobs
from bornlearn.circuits.sampler.resets import branches, purified
from bornlearn.circuits.sampler.returned import bits_in, registered
from bornlearn.circuits.sampler.targets import target_of, transpiler_for
from bornlearn.circuits.sampler.traits import Traits, traits_of

_WAITING = ("INITIALIZING", "VALIDATING", "QUEUED")


class SamplerRunner:
    """Runs circuits on a `BaseSamplerV2` so that all shots are independent.

    A known simulator gets a fresh seed for each job, drawn from the caller's generator. Any other
    sampler but known hardware first tosses 192 coins, and is refused if they repeat.

    Parameters
    ----------
    sampler : BaseSamplerV2
    pass_manager : PassManager, optional
        Makes circuits fit the sampler's back end.

    Attributes
    ----------
    tosses : set of str
        The probe's runs of coins. A caller may add those of an earlier process, which this one's
        must not repeat either.
    """

    def __init__(self, sampler: Any, pass_manager: Any = None) -> None:
        runs = callable(getattr(sampler, "run", None)) and not isinstance(sampler, type)
        if not runs or isinstance(sampler, BaseSamplerV1) or hasattr(type(sampler), "target"):
            raise ValueError(
                "sampler must be a Qiskit SamplerV2, such as StatevectorSampler() or "
                f"BackendSamplerV2(backend=...), got {type(sampler).__name__}"
            )
        if pass_manager is not None and not hasattr(pass_manager, "to_flow_controller"):
            raise ValueError(
                "pass_manager must be a Qiskit pass manager, as from "
                f"generate_preset_pass_manager, got {type(pass_manager).__name__}"
            )
        self.sampler, self.pass_manager = sampler, pass_manager
        self.tosses: set[str] = set()
        self._probed: set[bool] = set()
        self._found_pure = False
        self.backend = self.traits.backend

    @property
    def traits(self) -> Traits:
        """Read anew each time, since options such as a seed can be set at any moment."""
        traits = traits_of(self.sampler)
        return traits._replace(pure=True) if self._found_pure else traits

    @property
    def may_drift(self) -> bool:
        """False where the back end is known to be a simulator."""
        return not comes_from(self.backend, *SIMULATORS)

    def run(self, circuit: QuantumCircuit, shots: int, rng: np.random.Generator) -> Bits:
        """Transpile a circuit and get all its shots, as bits in which column i is clbit i."""
        if self.pass_manager is not None:
            circuit = self.pass_manager.run(circuit)
        self.check([circuit], rng)
        parts: list[Bits] = []
        while shots:
            parts += self.run_now([circuit], shots, rng)
            shots -= len(parts[-1])
        return np.concatenate(parts)

    def run_now(
        self, circuits: Sequence[QuantumCircuit], shots: int, rng: np.random.Generator
    ) -> list[Bits]:
        """Run circuits that fit the back end and had `check`, and wait for their bits."""
        parts: list[list[Bits]] = [[] for _ in circuits]
        # A folder's job may have been planned for another sampler, and be too large for this one.
        for job in plan_jobs([shots] * len(circuits), self.traits.limits):
            runs = self._run_job([circuits[place] for place in job.positions], job.shots, rng)
            for place, bits in zip(job.positions, runs, strict=True):
                parts[place].append(thinned(bits, job.shots, rng))
        return [np.concatenate(runs) for runs in parts]

    def check(self, circuits: Sequence[QuantumCircuit], rng: np.random.Generator) -> None:
        """Probe an untrusted sampler, once for plain circuits and once for those with resets."""
        if True in self._probed or self.traits.trusted:
            return
        reset = any(map(branches, circuits))
        if reset in self._probed:
            return
        coin, rng = probe.coin(circuits[0], reset=reset), rng.spawn(1)[0]
        # The user's pass manager may fix a layout of another width.
        target = target_of(self.pass_manager, self.backend)
        if target is not None:
            coin = transpiler_for(target).run(coin)
        sizes = (1, 1, 1) if self.traits.limits.max_circuits == 1 else (2, 1)
        tosses = [run for size in sizes for run in self._toss(coin, size, rng)]
        if reset and not self.traits.pure and any(map(probe.is_stuck, tosses)):
            self._found_pure = True
            self.check(circuits, rng)
            return
        pairs = [*combinations(tosses, 2), *product(tosses, self.tosses)]
        if any(probe.repeats(*pair) for pair in pairs):
            raise ValueError(
                f"sampler must give independent shots, but this {type(self.sampler).__name__} "
                "repeats its random stream; remove its seed, or pass Qiskit's, Aer's or IBM's "
                "own sampler, with no subclass or wrapper, which gets a fresh seed for each job"
            )
        self.tosses.update(tosses)
        self._probed |= {False, reset}

    def start(
        self, circuits: Sequence[QuantumCircuit], shots: int, rng: np.random.Generator
    ) -> Any:
        """Submit a job within the limits, whose circuits fit the back end and had `check`."""
        traits = self.traits
        distinct = {id(circuit): circuit for circuit in circuits}
        ready = {key: registered(circuit) for key, circuit in distinct.items()}
        if traits.pure:
            ready = {key: purified(circuit) for key, circuit in ready.items()}
        sent = [ready[id(circuit)] for circuit in circuits]
        return traits.start(sent, max(shots, traits.limits.min_shots), rng)

    def id_of(self, job: Any) -> str | None:
        """The id by which another process can retrieve a job, if there is one."""
        traits = self.traits
        if traits.retrieve is None or not comes_from(job, traits.retrievable):
            return None
        return str(job.job_id())

    def read(self, job: Any, circuits: Sequence[QuantumCircuit], shots: int) -> list[Bits]:
        """Wait for a job's bits.

        A circuit may have fewer shots than asked, or more where the back end has a minimum.
        """
        runs = bits_in(job.result(), circuits)
        sent, longest = max(shots, self.traits.limits.min_shots), max(map(len, runs))
        if not longest:
            raise ValueError(f"sampler must return shots, but gave none of the {sent:,} asked for")
        if longest > sent:
            raise ValueError(
                f"sampler must run the shots that are asked for, but ran {longest:,} for {sent:,}; "
                "the rest would be paid for and not counted"
            )
        return runs

    def _run_job(
        self, circuits: Sequence[QuantumCircuit], shots: int, rng: np.random.Generator
    ) -> list[Bits]:
        job = self.start(circuits, shots, rng)
        try:
            return self.read(job, circuits, shots)
        except KeyboardInterrupt:
            cancel(job)
            raise

    def _toss(self, coin: QuantumCircuit, size: int, rng: np.random.Generator) -> list[str]:
        tosses = [""] * size
        while (shortest := min(map(len, tosses))) < probe.TOSSES:
            shots = min(probe.TOSSES - shortest, self.traits.limits.max_shots)
            for place, bits in enumerate(self._run_job([coin] * size, shots, rng)):
                tosses[place] += "".join(map(str, bits[:, 0]))
        return [run[: probe.TOSSES] for run in tosses]


def thinned(bits: Bits, shots: int, rng: np.random.Generator) -> Bits:
    """At most ``shots`` of them, taken at random since a back end may group equal outcomes."""
    return rng.permutation(bits)[:shots] if len(bits) > shots else bits


def cancel(job: Any) -> bool:
    """Cancel a job that has not begun, and say whether that worked. One that has is paid for."""
    if status_of(job) in _WAITING:
        with suppress(Exception):
            return job.cancel() is not False
    return False


def status_of(job: Any) -> str | None:
    """The name of a job's status, or None if that cannot be had, as without a network."""
    with suppress(Exception):
        status = job.status()
        return str(getattr(status, "name", status))
    return None
