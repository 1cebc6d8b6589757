"""The state that Clifford gates, measurements, feedback and Pauli noise prepare.

A result that is read is kept on a wire of its own, after the qubits. A Pauli that depends on one
result is then a controlled gate. Any other condition splits the state by what the wires hold, and
branches merge again once they are equal.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bornlearn._arrays import Complex
from bornlearn._checks import check_limit
from bornlearn._physics.dense.statevector import compress
from bornlearn._physics.pauli.strings import Paulis
from bornlearn._physics.preparation import MAX_BRANCHES, Condition, Preparation, Step, every_step
from bornlearn._physics.stabilizer import clifford
from bornlearn._physics.stabilizer import generators as stabilizer
from bornlearn._physics.stabilizer.noise import Channel, Noise, propagate
from bornlearn._physics.stabilizer.overlaps import amplitudes, pure_states
from bornlearn._physics.stabilizer.recognition import clifford_gates, pauli_errors

_MAX_NOISY_QUBITS = 6
_MAX_WRITTEN_AMPLITUDES = 2**25
_PAULI_PARTS = ((1, clifford.X, clifford.CX), (2, clifford.Z, clifford.CZ))
_TOO_MIXED = (
    f"conditions and noise mix more than the limit of {MAX_BRANCHES} stabilizer states; make each "
    "condition a Pauli that depends on one bit"
)


class Branch(NamedTuple):
    """A part of a mixture: a stabilizer state, its weight, and any noise on top of it."""

    generators: Paulis
    weight: float
    noise: Noise | None = None


def stabilizer_state(preparation: Preparation) -> list[Branch] | None:
    """The prepared mixture, or None unless every step is Clifford or a Pauli channel."""
    n, steps, _ = preparation
    every = list(every_step(steps))
    if not all(map(_is_clifford, every)):
        return None
    added = sum(step.kind in ("reset", "measure") for step in every)
    stabilizer.check_width("a circuit, with one more for each reset and measurement", n + added)
    last_reads = {bit: step for step in every if step.kind == "if" for bit in step.data.bits}
    simulator = _Simulator(n, last_reads)
    start = Branch(clifford.every_z(n + len(last_reads)), 1.0)
    if not any(map(_splits, steps)):
        return [simulator.advance(start, steps, n)]
    return _merged(simulator.advance(each, [], n) for each in simulator.run([start], steps))


def as_vectors(branches: Sequence[Branch]) -> Complex:
    """Rows whose outer products add up to a mixture on few qubits."""
    n = branches[0].generators.n_qubits
    size, most = 1 << n, _MAX_WRITTEN_AMPLITUDES >> n
    rows = []
    held = 0
    for generators, weight in _noiseless(branches, min(size, most)):
        held += 1 << (n - len(generators.x))
        check_limit("the number of vectors in a mixture", held, most, "use fewer qubits")
        vectors = amplitudes(pure_states(generators), n)
        rows.append(vectors * np.sqrt(weight / len(vectors)))
        if held > 4 * size:
            rows = [compress(np.concatenate(rows))]
            held = len(rows[0])
    return np.concatenate(rows)


def _is_clifford(step: Step) -> bool:
    if step.kind == "gate":
        return clifford_gates(step.data, step.qubits) is not None
    if step.kind == "channel":
        return len(step.qubits) <= _MAX_NOISY_QUBITS and pauli_errors(step.data) is not None
    return True


def _splits(step: Step) -> bool:
    """Whether a step is a condition other than Paulis that depend on one bit."""
    if step.kind != "if":
        return False
    bits, value, then, otherwise = step.data
    inside = then + otherwise
    paulis = all(each.kind == "gate" and pauli_errors(each.data[None]) for each in inside)
    return not (paulis and len(bits) == 1 and value <= 1)


def _merged(branches: Iterable[Branch]) -> list[Branch]:
    """Equal states joined, with any noise written out first."""
    merged: dict[tuple[bytes, ...], Branch] = {}
    for generators, weight in _noiseless(branches, MAX_BRANCHES):
        # The echelon form is the same for every set of generators of one group.
        reduced, pivots = stabilizer.reduce(generators)
        standard = reduced.take(np.argsort(pivots))
        key = standard.x.tobytes(), standard.z.tobytes(), standard.negative.tobytes()
        merged[key] = Branch(standard, weight + (merged[key].weight if key in merged else 0))
        if len(merged) > MAX_BRANCHES:
            raise ValueError(_TOO_MIXED)
    return list(merged.values())


def _noiseless(branches: Iterable[Branch], limit: int) -> Iterator[tuple[Paulis, float]]:
    for generators, weight, noise in branches:
        mixture = noise.mixture(generators, limit) if noise else [(generators, 1.0)]
        if mixture is None:
            raise ValueError(_TOO_MIXED)
        yield from ((each, weight * share) for each, share in mixture)


class _Simulator:
    def __init__(self, n_qubits: int, last_reads: dict[int, Step]) -> None:
        self.last_reads = last_reads
        self.wires = {bit: n_qubits + place for place, bit in enumerate(last_reads)}
        self.width = n_qubits + len(last_reads)

    def run(self, branches: list[Branch], steps: Sequence[Step]) -> list[Branch]:
        """The branches after any steps."""
        waiting: list[Step] = []
        for step in steps:
            if _splits(step):
                ready = self._advance_all(branches, waiting)
                met, unmet = self._split(ready, step.data)
                branches = self.run(met, step.data.then) + self.run(unmet, step.data.otherwise)
                waiting = []
            else:
                waiting.append(step)
            # Forgetting the bits that nothing will read again lets their branches merge.
            for inner in every_step([step]):
                bits = inner.data.bits if inner.kind == "if" else ()
                done = [bit for bit in bits if self.last_reads[bit] is inner]
                waiting += [Step("reset", (self.wires[bit],)) for bit in done]
        return self._advance_all(branches, waiting)

    def _advance_all(self, branches: list[Branch], steps: Sequence[Step]) -> list[Branch]:
        return _merged(self.advance(branch, steps, self.width) for branch in branches)

    def _split(
        self, branches: list[Branch], condition: Condition
    ) -> tuple[list[Branch], list[Branch]]:
        """The parts that meet a condition, and the rest."""
        if condition.value >> len(condition.bits):
            return [], branches
        unmet: list[Branch] = []
        for place, bit in enumerate(condition.bits):
            wanted = condition.value >> place & 1
            unmet += self._given(branches, bit, 1 - wanted)
            branches = list(self._given(branches, bit, wanted))
        return branches, unmet

    def _given(self, branches: list[Branch], bit: int, value: int) -> Iterator[Branch]:
        for generators, weight, _ in branches:
            projected, chance = stabilizer.project(generators, self.wires[bit], value)
            if chance:
                yield Branch(projected, weight * chance)

    def advance(self, branch: Branch, steps: Sequence[Step], n_kept: int) -> Branch:
        """The first ``n_kept`` wires after steps that split nothing.

        A reset or a measurement moves or copies its qubit to a new one, and the old are traced out.
        """
        place, width = list(range(self.width)), self.width
        gates: list[tuple[int, int, int]] = []
        channels = []
        for kind, qubits, data in steps:
            on = [place[qubit] for qubit in qubits]
            if kind == "gate":
                gates += clifford_gates(data, on) or []
            elif kind == "reset":
                place[qubits[0]], width = width, width + 1
            elif kind == "measure":
                gates.append((clifford.CX, on[0], width))
                if data in self.wires:
                    place[self.wires[data]] = width
                width += 1
            elif kind == "if":
                gates += _controlled_paulis(data, place[self.wires[data.bits[0]]], place)
            elif (errors := pauli_errors(data)) and len(errors[1]):
                channels.append(Channel(len(gates), on, *errors))
        generators, circuit, kept = branch.generators, clifford.as_gates(gates), place[:n_kept]
        if width > self.width:
            generators = stabilizer.tensor(generators, clifford.every_z(width - self.width))
        generators = clifford.conjugate(circuit, generators)
        if width > n_kept:
            generators = stabilizer.trace_out(generators, kept)
        noise = propagate(channels, circuit, width, kept) if channels else None
        return Branch(generators, branch.weight, noise)


def _controlled_paulis(
    condition: Condition, control: int, place: list[int]
) -> Iterator[tuple[int, int, int]]:
    """Paulis that depend on one result, as gates controlled by the qubit that holds it."""
    _, value, then, otherwise = condition
    for steps, wanted in ((then, value), (otherwise, 1 - value)):
        for _, qubits, matrix in steps:
            pauli = pauli_errors(matrix[None])
            assert pauli is not None
            for qubit, code in zip(qubits, pauli[0].ravel().tolist(), strict=False):
                for bit, plain, controlled in _PAULI_PARTS:
                    if code & bit:
                        yield controlled, control, place[qubit]
                        if not wanted:
                            yield plain, place[qubit], -1
