"""The search run through circuits on a sampler. It sees measured bits and nothing else."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bornlearn._knn.bill.parts import built_gates, preparation_parts, step_parts
from bornlearn._knn.oracles.base import Design
from bornlearn._knn.oracles.registers import Registers
from bornlearn._knn.search.minimum import Neighbors, minimum_search
from bornlearn._knn.search.windowed import threshold_test

if TYPE_CHECKING:
    from bornlearn.circuits.knn.search import SearchCircuits
    from bornlearn.circuits.sampler.runner import SamplerRunner

MAX_SAMPLED_QUBITS = 26
MAX_SAMPLED_GATES = 200_000
# Gates times amplitudes in one circuit: a few minutes of a state-vector simulator.
MAX_SAMPLED_WORK = 10**11

# The members, by reading and then by row, and the worst one's reading or distance.
_Threshold = tuple[tuple[int, ...], Any]


class SampledNeighbors(Neighbors):
    """`Neighbors` found on a sampler, with everything that was run to find them.

    Shots are taken in batches, so the search leaves some unused. ``oracle_calls`` omits those.

    Attributes
    ----------
    circuits_run, shots_run, calls_run : int
        For all the queries together. A shot of j iterations is j + 1 calls.
    """

    circuits_run: int
    shots_run: int
    calls_run: int


def check_simulable(registers: Registers) -> None:
    """Refuse a search whose longest circuit is past the limits, without building anything."""
    n_rows, n_neighbors, rounds, _ = registers.schedule
    preparation = preparation_parts(registers, narrow=True)
    longest = int(rounds[:, 1].max()) - 1 if n_neighbors < n_rows else 0
    qubits = preparation.qubits
    gates = sum(map(built_gates, step_parts(registers, preparation, longest, 1)))
    if qubits > MAX_SAMPLED_QUBITS or gates > min(MAX_SAMPLED_GATES, MAX_SAMPLED_WORK >> qubits):
        raise ValueError(
            f"sampler would have to run {qubits:,} qubits and {gates:,} non-Clifford gates in one "
            f"circuit, past the limit of {MAX_SAMPLED_QUBITS} qubits, {MAX_SAMPLED_GATES:,} gates "
            f"and {MAX_SAMPLED_WORK:.0e} for gates × 2^qubits; {_way_out(registers)}, or leave "
            "sampler=None to draw from the same law at any size"
        )


def _way_out(registers: Registers) -> str:
    if registers.oracle == "arithmetic":
        return "use fewer rows and features and a larger tolerance"
    bits = "phase_bits and amplitude_bits" if registers.phase_bits else "amplitude_bits"
    return f"use a few rows with repeats=1 and small {bits}"


def build_circuits(design: Design, *, fuse: bool = False, narrow: bool = False) -> "SearchCircuits":
    """The circuits for one query."""
    from bornlearn import circuits

    sizes, rows, query = design.registers, design.rows, design.query
    if sizes.oracle == "arithmetic":
        distance = circuits.squared_distance(rows, query, bits=sizes.word_bits, narrow=narrow)
        return circuits.SearchCircuits(distance, len(rows), fuse=fuse)
    if design.covariance is not None:
        flagged = circuits.whitened_difference(
            rows, query, design.covariance, bits=sizes.phase_bits, floor=design.floor
        )
    else:
        compare = circuits.swap_test if sizes.oracle == "fidelity" else circuits.difference
        flagged = compare(rows, query)
    bits = sizes.amplitude_bits
    if sizes.window:
        distance = circuits.windowed_estimation(flagged, bits=bits, window=sizes.window)
    else:
        distance = circuits.estimated_distance(flagged, bits=bits, repeats=sizes.repeats)
    return circuits.SearchCircuits(distance, len(rows), fuse=fuse)


def make_runner(sampler: Any, pass_manager: Any) -> "SamplerRunner":
    """Check the user's sampler, and wrap it so that every shot is independent."""
    from bornlearn.circuits.sampler.runner import SamplerRunner

    return SamplerRunner(sampler, pass_manager=pass_manager)


def _is_noiseless(runner: "SamplerRunner") -> bool:
    """Whether only the circuit's operator matters, and not its gates. When in doubt, they do."""
    from bornlearn.circuits.sampler.traits import known_samplers

    if runner.pass_manager is not None:
        return False
    backend: Any = runner.backend
    if type(backend).__name__ != "AerSimulator":
        return type(runner.sampler).__name__ == "StatevectorSampler"
    # A sampler may also hand the back end a noise model with each job.
    options = [each.options for each in known_samplers(runner.sampler)]
    return backend.options.noise_model is None and all(
        hasattr(own, "run_options") and "noise_model" not in (own.run_options or {})
        for own in options
    )


class SampledOracle:
    """One query's circuits on a sampler, and the shots that are still unused.

    A simulator takes as long for one shot as for many, so each circuit is run for as many as a
    threshold could need. The one that thresholds share gets twice that. No shot is used twice.
    """

    def __init__(self, design: Design, runner: "SamplerRunner", rng: np.random.Generator) -> None:
        self.design, self.runner, self.rng = design, runner, rng
        self.schedule = design.registers.schedule
        # The circuits for each width of estimate. A windowed one widens as the threshold falls.
        self.built: dict[int, SearchCircuits] = {}
        self.unused: dict[object, list[tuple[int, int]]] = {}
        # The iterations and shots of each circuit that was run.
        self.runs: list[tuple[int, int]] = []

    def circuits(self, bits: int) -> "SearchCircuits":
        """The circuits with that many amplitude bits."""
        if bits not in self.built:
            sizes = replace(self.design.registers, amplitude_bits=bits)
            design, fuse = replace(self.design, registers=sizes), _is_noiseless(self.runner)
            self.built[bits] = build_circuits(design, fuse=fuse, narrow=True)
        return self.built[bits]

    def search(self, stream: np.ndarray) -> Neighbors:
        """Run one search, whose classical choices come from ``stream``."""
        n_rows, n_neighbors, rounds, _ = self.schedule
        sizes = self.design.registers
        rows = np.empty(n_neighbors, np.int64)
        readings = np.empty(n_neighbors, float if sizes.window else np.int64)
        steps = SampledOracle._read, SampledOracle._aim, SampledOracle._measure
        is_member = np.zeros(n_rows, bool)
        calls = minimum_search(self, *steps, is_member, rounds, stream, rows, readings)
        if sizes.checked:
            distances = self.design.check(rows)
        else:
            distances = self.design.unit * np.sin(np.pi * readings / 2**sizes.amplitude_bits)
        order = np.argsort(distances, kind="stable")
        return Neighbors(rows[order][None], distances[order][None], np.array([calls]))

    def _read(self, row: int, stream: np.ndarray) -> Any:
        design, sizes = self.design, self.design.registers
        if sizes.window:
            return design.check(np.array([row]))[0]
        if sizes.checked:
            return np.sum((design.rows[row] - design.query) ** 2)
        if not self.unused.get(row):
            circuits = self.circuits(sizes.amplitude_bits)
            self._run(row, circuits, circuits.read(row), iterations=0, shots=1)
        return self.unused[row].pop()[1]

    def _aim(self, rows: np.ndarray, is_member: np.ndarray, row: int, reading: Any) -> _Threshold:
        return tuple(rows.tolist()), reading.item()

    def _measure(self, target: _Threshold, iterations: int, stream: np.ndarray) -> tuple[int, Any]:
        sizes, (members, worst) = self.design.registers, target
        # Without an iterate, the circuit is the same for every threshold.
        key = iterations, target if iterations else None
        if not self.unused.get(key):
            bits, cut, tied = sizes.amplitude_bits, worst, members[-1]
            if self.design.precision is not None:
                (bits, cut), tied = threshold_test(worst, self.design.precision, sizes.window), 0
            circuits = self.circuits(bits)
            threshold = circuits.threshold(reading=int(cut), row=tied, members=members)
            low, high = self.schedule.rounds[:, :2].T
            uses = int(np.sum((low <= iterations) & (iterations < high)))
            shots = uses if iterations else 2 * uses
            circuit = circuits.round(iterations, threshold, read=not sizes.checked)
            self._run(key, circuits, circuit, iterations, shots)
        row, reading = self.unused[key].pop()
        # A noisy device may measure an index that is no row.
        if not sizes.checked or row >= self.schedule.n_rows:
            return row, reading
        reading = self._read(row, stream)
        return (-1 if sizes.window and reading >= worst else row), reading

    def _run(
        self, key: object, circuits: "SearchCircuits", circuit: Any, iterations: int, shots: int
    ) -> None:
        bits = self.runner.run(circuit, shots, self.rng)
        # A sampler may group equal outcomes, and the search uses only some of them.
        self.unused[key] = circuits.decode(self.rng.permutation(bits))
        self.runs.append((iterations, len(bits)))


def _simulable(design: Design) -> Design:
    """``design``, if its registers at the lowest threshold that a search can meet are small."""
    sizes = design.registers
    if design.precision is not None:
        distances = np.sort(design.check(np.arange(len(design.rows))))
        thresholds = distances[sizes.schedule.n_neighbors - 1 :]
        lowest = thresholds[np.argmax(thresholds > 0)]
        bits, _ = threshold_test(lowest, design.precision, sizes.window)
        sizes = replace(sizes, amplitude_bits=bits)
    check_simulable(sizes)
    return design


def search_sampled(
    designs: Iterable[Design], streams: np.ndarray, runner: "SamplerRunner"
) -> SampledNeighbors:
    """Search for each design in turn, once all of them are known to be small enough."""
    checked = [_simulable(design) for design in designs]
    parts: list[Neighbors] = []
    runs: list[tuple[int, int]] = []
    for first, stream in zip(checked, streams, strict=True):
        rng, calls = np.random.default_rng(int(stream[0])), 0
        pending: Design | None = first
        while pending is not None:
            oracle = SampledOracle(_simulable(pending), runner, rng)
            rows, distances, spent = oracle.search(stream)
            calls += spent[0]
            runs += oracle.runs
            pending = pending.finer(distances[0, -1]) if pending.finer else None
        parts.append(Neighbors(rows, distances, np.array([calls])))
    found = SampledNeighbors(*Neighbors.join(parts))
    found.circuits_run, found.shots_run = len(runs), sum(shots for _, shots in runs)
    found.calls_run = sum((iterations + 1) * shots for iterations, shots in runs)
    return found
