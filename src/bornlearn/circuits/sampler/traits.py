"""What is known of each kind of sampler: how to start a job on it, and how far to trust it."""

import copy
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BackendSamplerV2, BaseSamplerV2, StatevectorSampler

from bornlearn.circuits.sampler.inspection import (
    SIMULATORS,
    comes_from,
    float_arguments,
    held_backend,
    is_stock,
    parts_of,
)
from bornlearn.circuits.sampler.jobs import Limits
from bornlearn.circuits.sampler.vendors import braket, ibm, ionq

Start: TypeAlias = Callable[[list[QuantumCircuit], int, np.random.Generator], Any]

# Aer seeds the circuits of a job 2,113 shots apart, so runs this short never overlap. It applies
# wherever Aer might be at work unseen.
_LONGEST_SHARED_RUN = 2_000

# A simulated back end has no queue, and takes in its noise model anew for each circuit, so it
# seldom pays to cut a run into pieces to save a job.
_SIMULATED_JOB_COST = 2


class Traits(NamedTuple):
    """What is known of a sampler. The defaults are the safest guess.

    Attributes
    ----------
    start
        Starts a job of these circuits and shots. A simulator's seed comes from the generator.
    backend
        Its back end, if it shows one.
    limits
        The jobs that it takes, and in which all shots are independent.
    trusted
        Whether its shots are known to be independent, so that it needs no probe.
    local
        Whether it answers on the spot and for nothing.
    pure
        Whether it simulates one pure state for all shots, and so mishandles resets.
    retrieve
        Finds a job by its id, in any process. It may give None for a job that has failed.
    retrievable
        The package whose jobs ``retrieve`` finds. A wrapper may return others.
    noise_options
        Options that change its noise.
    """

    start: Start
    backend: Any = None
    limits: Limits = Limits(max_shots=_LONGEST_SHARED_RUN)
    trusted: bool = False
    local: bool = False
    pure: bool = False
    retrieve: Callable[[str], Any] | None = None
    retrievable: str = ""
    noise_options: dict[str, Any] | None = None


def traits_of(sampler: Any) -> Traits:
    """Those of a known sampler, or what can be seen inside any other."""
    unchanged = "run" not in getattr(sampler, "__dict__", ())
    if unchanged and _is_known(sampler) and is_stock(type(sampler)):
        return _of_known(sampler)
    traits = _of_wrapper(sampler)
    if unchanged and type(sampler).__module__.startswith(braket.PACKAGE):
        return traits._replace(trusted=braket.is_hardware(traits.backend))
    return traits


def known_samplers(sampler: Any) -> list[Any]:
    """The samplers of known kinds, or of their subclasses, that this one is or holds."""
    return [part for part in parts_of(sampler) if _is_known(part)]


def backend_of(known: Any) -> Any:
    """The back end of a sampler of a known kind, if it has one."""
    if isinstance(known, BackendSamplerV2):
        return known.backend
    return known.backend() if comes_from(known, "qiskit_ibm_runtime.") else held_backend(known)


def _is_known(part: Any) -> bool:
    if isinstance(part, StatevectorSampler | BackendSamplerV2):
        return True
    ours = comes_from(part, "qiskit_aer.", "qiskit_ibm_runtime.")
    return ours and isinstance(part, BaseSamplerV2)


def _of_known(sampler: Any) -> Traits:
    if isinstance(sampler, StatevectorSampler):
        return _of_statevector(sampler)
    if isinstance(sampler, BackendSamplerV2):
        options = sampler.options
        return _of_backend(sampler.backend, options.seed_simulator, options.run_options or {})
    if comes_from(sampler, "qiskit_aer."):
        return _of_backend(backend_of(sampler), sampler.seed, sampler.options.run_options)
    return _of_runtime(sampler)


def _of_wrapper(sampler: Any) -> Traits:
    """A subclass or a wrapper has the back end and faults of what it holds, but no trust."""
    known = known_samplers(sampler)
    inner = [_of_known(each) for each in known]
    for each, traits in zip(known, inner, strict=True):
        if isinstance(each, BackendSamplerV2) and not traits.local:
            raise ValueError(
                "sampler must be the BackendSamplerV2 itself, with no subclass or wrapper, since "
                f"it fills in zeros for shots that {each.backend.name} does not return"
            )
    backends = [traits.backend for traits in inner] or list(filter(_is_cloud, parts_of(sampler)))
    traits = _on(backends[0] if backends else None, partial(_start, sampler))._replace(
        trusted=False,
        pure=any(traits.pure for traits in inner),
        noise_options=inner[0].noise_options if inner else float_arguments(sampler),
    )
    if hasattr(sampler, "retrieve_job"):
        return traits._replace(retrieve=sampler.retrieve_job, retrievable="")
    return traits


def _is_cloud(part: Any) -> bool:
    return ibm.is_hardware(part) or braket.cloud_device(part) is not None


def _on(backend: Any, start: Start) -> Traits:
    """What follows from the back end alone."""
    if ibm.is_hardware(backend):
        ibm.check_backend(backend)
        retrieve = partial(ibm.retrieve, backend)
        return Traits(
            start, backend, ibm.limits(backend), True, retrieve=retrieve, retrievable=ibm.JOBS
        )
    if ionq.is_backend(backend):
        retrieve = partial(ionq.retrieve, backend)
        return Traits(start, backend, ionq.LIMITS, ionq.is_hardware(backend), retrieve=retrieve)
    device = braket.cloud_device(backend)
    if device is not None:
        traits = Traits(start, backend, braket.limits(device), braket.is_hardware(backend))
        return traits._replace(retrieve=partial(braket.Tasks, device), retrievable=braket.PACKAGE)
    limits = _declared_limits(backend).within(max_shots=_LONGEST_SHARED_RUN)
    if comes_from(backend, *SIMULATORS):
        return Traits(start, backend, limits._replace(job_cost=_SIMULATED_JOB_COST), trusted=True)
    return Traits(start, backend, limits)


def _declared_limits(backend: Any) -> Limits:
    """Those that Qiskit's interface lets any back end state."""
    if backend is None:
        return Limits()
    allowed = backend.options.validator.get("shots")
    fewest, most = allowed if isinstance(allowed, tuple) else (1, None)
    limits = Limits(min_shots=max(int(fewest), 1)).within(max_shots=most)
    return limits.within(
        max_circuits=backend.max_circuits, max_shots=getattr(backend, "max_shots", None)
    )


def _of_statevector(sampler: Any) -> Traits:
    def start(circuits: list[QuantumCircuit], shots: int, rng: np.random.Generator) -> Any:
        return _start(StatevectorSampler(seed=_stream(rng, sampler.seed)), circuits, shots, rng)

    return Traits(start, limits=Limits(), trusted=True, local=True, pure=True)


def _of_backend(backend: Any, seed: Any, options: dict[str, Any]) -> Traits:
    """Run on the back end itself, whose job has an id, can be cancelled, and shows lost shots."""
    simulated = comes_from(backend, *SIMULATORS)
    if seed is None:
        seed = options.get("seed_simulator")
    seeded = simulated or _is_seed(seed) or _is_seed(backend.options.get("seed_simulator"))
    braket.check_run_options(backend, options)
    at_ionq = ionq.is_backend(backend)
    if at_ionq:
        options = ionq.run_options(backend, options)

    def start(circuits: list[QuantumCircuit], shots: int, rng: np.random.Generator) -> Any:
        ours = {"shots": shots, "memory": True}
        if seeded:
            ours["seed_simulator"] = _seed(rng, seed)
        # IonQ takes an early measurement only in a circuit that comes alone.
        alone = at_ionq and len(circuits) == 1
        return backend.run(circuits[0] if alone else circuits, **{**options, **ours})

    if simulated:
        limits = _declared_limits(backend).within(max_circuits=1)
        return Traits(start, backend, limits, trusted=True, local=True)
    traits = _on(backend, start)
    return traits._replace(
        limits=traits.limits.within(max_circuits=1) if seeded else traits.limits,
        retrieve=traits.retrieve or getattr(backend, "retrieve_job", None),
        noise_options=ionq.noise_options(backend, options) if at_ionq else None,
    )


def _of_runtime(sampler: Any) -> Traits:
    backend, seed = sampler.backend(), sampler.options.simulator.seed_simulator
    ibm.check_options(sampler.options)
    traits = _on(backend, partial(_start, sampler))._replace(
        local=comes_from(backend, *SIMULATORS), noise_options=ibm.noise_options(sampler.options)
    )
    # Local mode builds its noise model anew for each job, so jobs stay whole unless seeded.
    seeded = _is_seed(seed) or _is_seed(backend.options.get("seed_simulator"))
    if ibm.is_hardware(backend) or not seeded:
        return traits

    def start(circuits: list[QuantumCircuit], shots: int, rng: np.random.Generator) -> Any:
        options = copy.deepcopy(sampler.options)
        options.simulator.seed_simulator = _seed(rng, seed)
        return _start(type(sampler)(sampler.mode or backend, options), circuits, shots, rng)

    # Under one seed, the circuits of a job would share a random stream.
    return traits._replace(start=start, limits=Limits(max_circuits=1))


def _start(
    sampler: Any, circuits: list[QuantumCircuit], shots: int, rng: np.random.Generator
) -> Any:
    return sampler.run([(circuit, None, shots) for circuit in circuits], shots=shots)


def _is_seed(value: Any) -> bool:
    return isinstance(value, int | np.integer)


def _stream(rng: np.random.Generator, users_seed: Any) -> np.random.Generator:
    """A fresh stream, which also depends on the user's own seed."""
    if isinstance(users_seed, np.random.Generator):
        salt = zlib.crc32(repr(users_seed.bit_generator.state).encode())
    elif _is_seed(users_seed):
        salt = abs(int(users_seed)) + 1
    else:
        salt = 0
    return np.random.default_rng([*rng.integers(2**63, size=2), salt])


def _seed(rng: np.random.Generator, users_seed: Any) -> int:
    """Wide, because Aer gives shot k the stream of seed + k, so that near seeds overlap."""
    return int(_stream(rng, users_seed).integers(1, 2**62))
