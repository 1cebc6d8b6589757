"""Independent shots from any Qiskit sampler, whatever its seed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import CircuitInstruction, Gate, Qubit
from qiskit.primitives import BaseSamplerV1

from bornlearn._checks import check_count, check_limit
from bornlearn.circuits._expansion import expand
from bornlearn.circuits.sampler_jobs import Job, plan_jobs
from bornlearn.circuits.sampler_seeds import Habits, fresh_seeds, habits_of, parts_of
from bornlearn.circuits.states import split_final_measurements

Bits = NDArray[np.uint8]

MAX_PURIFIED_QUBITS = 24
"""Qubits that `StatevectorSampler` is given once each reset has an ancilla."""

_LONGEST_RUN = 100_000
# Aer seeds the circuits of a job 2,113 shots apart, so runs this short never overlap. It applies
# wherever Aer might be at work unseen.
_LONGEST_SHARED_RUN = 2_000
_PROBE_SHOTS = 64


class SamplerRunner:
    """Runs circuits on a `BaseSamplerV2` so that all shots are independent.

    A simulator's seed is replaced for each job by a fresh one, drawn from the caller's generator,
    and then put back. That reaches subclasses, and samplers that a wrapper holds. A sampler of an
    unknown kind first tosses 192 coins, and is refused if they repeat.

    Parameters
    ----------
    sampler : BaseSamplerV2
    pass_manager : PassManager, optional
        Makes circuits fit the sampler's back end.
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
        self._parts = parts_of(sampler)
        self.backend = self._habits.backend
        self._probed = False

    @property
    def _habits(self) -> Habits:
        """Read anew each time, since options such as a seed can be set at any moment."""
        return habits_of(self._parts)

    def run(
        self, jobs: Sequence[tuple[QuantumCircuit, int]], rng: np.random.Generator
    ) -> Iterator[tuple[int, Bits]]:
        """Yield each position in ``jobs`` once, as soon as all its shots are in.

        The bits have shape (shots, clbits), and column i is clbit i.
        """
        shots = [check_count("shots", count, minimum=0) for _, count in jobs]
        distinct = {id(circuit): circuit for circuit, _ in jobs}
        ready = {key: self._transpile(circuit) for key, circuit in distinct.items()}
        circuits = [ready[id(circuit)] for circuit, _ in jobs]
        for place in np.flatnonzero(np.array(shots) == 0).tolist():
            yield place, np.zeros((0, circuits[place].num_clbits), np.uint8)
        planned = self.plan(shots)
        runs = Counter(place for job in planned for place in job.positions)
        parts: dict[int, list[Bits]] = {}
        for job in planned:
            for results in self.submit([circuits[p] for p in job.positions], job.shots, rng):
                for place, bits in zip(job.positions, results, strict=True):
                    parts.setdefault(place, []).append(bits)
                    if len(parts[place]) == runs[place]:
                        yield place, np.concatenate(parts.pop(place))

    def plan(self, shots: Sequence[int]) -> list[Job]:
        """The jobs in which circuits with these numbers of shots may run."""
        habits = self._habits
        apart = habits.solo or habits.hardware or habits.pure
        longest = _LONGEST_RUN if apart else _LONGEST_SHARED_RUN
        return plan_jobs(shots, solo=habits.solo, longest=longest)

    def submit(
        self, circuits: Sequence[QuantumCircuit], shots: int, rng: np.random.Generator
    ) -> Iterator[list[Bits]]:
        """Run one job of `plan` on circuits that fit the back end, and yield its bits once.

        If Ctrl-C comes while the job is running, it is awaited and its bits are yielded first, as
        they are paid for. A second Ctrl-C abandons them.
        """
        habits = self._habits
        if habits.opaque and not self._probed:
            self._probe(circuits[0], rng.spawn(1)[0])
        apart = habits.hardware or habits.pure or shots <= _LONGEST_SHARED_RUN
        # A job that was planned for another sampler may have to run circuit by circuit.
        step = len(circuits) if apart and not habits.solo else 1
        results: list[Bits] = []
        for start in range(0, len(circuits), step):
            bits, interrupt = self._job(circuits[start : start + step], shots, rng)
            results += bits
            if len(results) == len(circuits):
                yield results
            if interrupt:
                raise interrupt

    def _transpile(self, circuit: QuantumCircuit) -> QuantumCircuit:
        return circuit if self.pass_manager is None else self.pass_manager.run(circuit)

    def _job(
        self, circuits: Sequence[QuantumCircuit], shots: int, rng: np.random.Generator
    ) -> tuple[list[Bits], KeyboardInterrupt | None]:
        distinct = {id(circuit): circuit for circuit in circuits}
        ready = {key: _registered(circuit) for key, circuit in distinct.items()}
        if self._habits.pure:
            ready = {key: _purified(circuit) for key, circuit in ready.items()}
        sent = [ready[id(circuit)] for circuit in circuits]
        # Samplers read their seeds in the job's own thread, so the loan lasts until it ends.
        with fresh_seeds(self._habits.slots, rng):
            pubs = [(circuit, None, shots) for circuit in sent]
            result, interrupt = _await(self.sampler.run(pubs, shots=shots))
        pairs = zip(sent, result, strict=True)
        return [_bits(circuit, each.data, shots) for circuit, each in pairs], interrupt

    def _probe(self, like: QuantumCircuit, rng: np.random.Generator) -> None:
        coin = QuantumCircuit(1, 1)
        if self.pass_manager is None and "sx" in like.count_ops():
            coin.sx(0)
        else:
            coin.h(0)
        coin.measure(0, 0)
        coin, tosses = self._transpile(coin), []
        for size in (1, 1, 1) if self._habits.solo else (2, 1):
            bits, interrupt = self._job([coin] * size, _PROBE_SHOTS, rng)
            if interrupt:
                raise interrupt
            tosses += [each.tobytes() for each in bits]
        if len(set(tosses)) < len(tosses):
            raise ValueError(
                f"sampler must give independent shots, but this {type(self.sampler).__name__} "
                "repeats its random stream; remove its seed, or seed it with a numpy Generator"
            )
        self._probed = True


def _await(job: Any) -> tuple[Any, KeyboardInterrupt | None]:
    try:
        return job.result(), None
    except KeyboardInterrupt as interrupt:
        with suppress(Exception):
            if not (job.running() or job.done()):
                job.cancel()
            return job.result(), interrupt
        raise


def _registered(circuit: QuantumCircuit) -> QuantumCircuit:
    """Samplers report registers only, and take each to be a run of neighbouring bits."""
    if [bit for register in circuit.cregs for bit in register] == list(circuit.clbits):
        return circuit
    register = ClassicalRegister(name="all_bits", bits=list(circuit.clbits))
    plain = QuantumCircuit(list(circuit.qubits), *circuit.qregs, register)
    return plain.compose(circuit)


def _bits(circuit: QuantumCircuit, data: Any, shots: int) -> Bits:
    columns = [np.zeros((shots, 0), np.uint8)]
    for register in filter(len, circuit.cregs):
        packed = getattr(data[register.name], "array", None)
        if packed is None or packed.ndim != 2 or len(packed) < shots:
            raise ValueError(
                f"sampler must return {shots} shots of classified bits for each circuit, "
                f"got {data[register.name]!r:.80}"
            )
        octets = packed[:shots, ::-1]
        columns.append(np.unpackbits(octets, axis=1, count=len(register), bitorder="little"))
    return np.hstack(columns)


def _is_plain(instruction: CircuitInstruction) -> bool:
    if instruction.is_standard_gate() or instruction.name in ("measure", "reset", "barrier"):
        return True
    return instruction.name in ("delay", "kraus") or isinstance(instruction.operation, Gate)


def _purified(circuit: QuantumCircuit) -> QuantumCircuit:
    """The same outcomes with no reset, since a state vector would follow one branch for all shots.

    A reset swaps its qubit with a new ancilla, and an early measurement copies it to one.
    """
    if all(_is_plain(each) and each.name not in ("reset", "kraus") for each in circuit.data) and (
        not _measures_early(circuit)
    ):
        return circuit
    leaves, final = split_final_measurements(expand(circuit, _is_plain)[0])
    pure, used = circuit.copy_empty_like(), set[int]()
    for instruction, on, into in leaves:
        if instruction.name == "kraus" or instruction.is_control_flow():
            raise ValueError(
                f"StatevectorSampler cannot run {instruction.name}; use qiskit_aer's SamplerV2"
            )
        if instruction.name not in ("reset", "measure"):
            pure.append(instruction.operation, on)
            used.update(() if instruction.name == "barrier" else on)
        elif on[0] in used or instruction.name == "measure":
            pure.add_bits([ancilla := Qubit()])
            (pure.swap if instruction.name == "reset" else pure.cx)(on[0], ancilla)
            if into:
                pure.measure(ancilla, into[0])
    for instruction, on, into in final:
        pure.append(instruction.operation, on, into)
    what = "the number of qubits with an ancilla for each reset"
    check_limit(what, pure.num_qubits, MAX_PURIFIED_QUBITS, "use qiskit_aer's SamplerV2")
    return pure


def _measures_early(circuit: QuantumCircuit) -> bool:
    measured: set[Qubit] = set()
    for instruction in circuit.data:
        if instruction.name == "measure":
            measured.update(instruction.qubits)
        elif measured and instruction.name != "barrier" and measured & set(instruction.qubits):
            return True
    return False
