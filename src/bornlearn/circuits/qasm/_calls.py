"""Expand OpenQASM 3's gate calls: own gates, modifiers and whole registers as operands."""

from collections import ChainMap
from typing import Any, NamedTuple

from openqasm3 import ast
from qiskit.circuit.library import GlobalPhaseGate

from bornlearn.circuits.qasm._expressions import Evaluator, Variable
from bornlearn.circuits.qasm._gates import Builtin
from bornlearn.circuits.qasm._operations import Operation, controlled, cost, inverse, power
from bornlearn.circuits.qasm._source import check_gates
from bornlearn.circuits.qasm._values import Qubit

# What a fractional power counts as towards the limit on steps: it takes a matrix decomposition.
_ROOT_STEPS = 1_000


class _OwnGate(NamedTuple):
    angles: int
    qubits: int
    definition: Any
    known: dict[str, Any]  # the gates that its body names, as they were when it was defined
    size: int


class GateCalls(Evaluator):
    """An evaluator that also knows gates."""

    def __init__(self, spare_steps: int, builtins: dict[str, Builtin]) -> None:
        super().__init__(spare_steps)
        self.gates: dict[str, Any] = {**builtins, "gphase": Builtin(1, 0, GlobalPhaseGate)}

    def define_gate(self, node: Any) -> None:
        name = node.name.name
        if isinstance(self.gates.get(name), _OwnGate):
            raise ValueError(f"gate {name!r} is already defined")
        names = [identifier.name for identifier in (*node.arguments, *node.qubits)]
        if len(set(names)) < len(names):
            raise ValueError(f"gate {name!r} uses one name for two of its arguments")
        called = list(_called_names(node.body))
        known = {inner: self.gate(inner) for inner in called}
        size = min(1 + sum(getattr(known[inner], "size", 1) for inner in called), 10**19)
        self.gates[name] = _OwnGate(len(node.arguments), len(node.qubits), node, known, size)

    def gate(self, name: str) -> Any:
        if name not in self.gates:
            raise ValueError(f"gate {name!r} is not defined")
        return self.gates[name]

    def qubits(self, node: Any) -> list[int]:
        operand = self.items(self.value(node))
        if not operand or not isinstance(operand[0], Qubit) or not isinstance(operand[-1], Qubit):
            raise ValueError("qubits are needed here")
        self.spend(len(operand) - 1)
        return [qubit.number for qubit in operand]

    def expand(self, node: Any) -> list[Operation]:
        """The built-in gates that one call stands for."""
        name = _name(node)
        gate = self.gate(name)
        arguments = [node.argument] if name == "gphase" else node.arguments
        if len(arguments) != gate.angles:
            raise ValueError(f"gate {name!r} takes {gate.angles} angles, got {len(arguments)}")
        angles = tuple(map(self.real, arguments))
        rows = self._broadcast(node.qubits)
        check_gates(len(rows) * getattr(gate, "size", 1))
        operations: list[Operation] = []
        total = 0
        for row in rows:
            if len(set(row)) < len(row):
                raise ValueError(f"gate {name!r} is given one qubit twice")
            made = self._modified(node.modifiers, name, gate, angles, row)
            operations += made
            if node.modifiers:
                total += cost(made)
                check_gates(total)
        return operations

    def run(self, statements: list[Any]) -> list[Any]:
        """The operations of ``statements``."""
        raise NotImplementedError

    def _broadcast(self, operands: list[Any]) -> list[tuple[int, ...]]:
        columns = [self.qubits(operand) for operand in operands]
        sizes = {len(column) for column in columns} - {1}
        if len(sizes) > 1:
            raise ValueError(f"the registers of one gate differ in size: {sorted(sizes)}")
        return [
            tuple([column[row % len(column)] for column in columns])
            for row in range(max(sizes, default=1))
        ]

    def _modified(
        self, modifiers: list[Any], name: str, gate: Any, angles: Any, qubits: tuple[int, ...]
    ) -> list[Operation]:
        if not modifiers:
            return self._unmodified(name, gate, angles, qubits)
        kind, argument = modifiers[0].modifier.name, modifiers[0].argument
        taken = self.size(argument, 1) if kind.endswith("ctrl") else 0
        if taken > len(qubits):
            raise ValueError(f"gate {name!r} has too few qubits for its controls")
        inner = self._modified(modifiers[1:], name, gate, angles, qubits[taken:])
        self.spend(len(inner))
        if taken:
            return controlled(inner, qubits[:taken], int(kind == "ctrl"))
        if kind == "inv":
            return inverse(inner)
        exponent = self.real(argument)
        self.spend(0 if exponent.is_integer() else _ROOT_STEPS + 50 * cost(inner))
        return power(inner, exponent)

    def _unmodified(
        self, name: str, gate: Any, angles: Any, qubits: tuple[int, ...]
    ) -> list[Operation]:
        if name == "gphase":
            qubits = ()
        if len(qubits) != gate.qubits:
            raise ValueError(f"gate {name!r} acts on {gate.qubits} qubits, got {len(qubits)}")
        if isinstance(gate, Builtin):
            return [Operation(name, gate.make, angles, qubits)]
        node = gate.definition
        pairs = zip((*node.arguments, *node.qubits), (*angles, *map(Qubit, qubits)), strict=True)
        local = {identifier.name: Variable(value) for identifier, value in pairs}
        outer = self.names, self.gates
        self.names, self.gates = ChainMap(local, self.names.maps[-1]), gate.known
        try:
            operations = self.run(node.body)
        finally:
            self.names, self.gates = outer
        touched = {qubit for step in operations for qubit in (*step.qubits, *dict(step.controls))}
        if not touched <= set(qubits):
            raise ValueError(f"gate {name!r} acts on a qubit that is not one of its arguments")
        return operations


def _name(call: Any) -> str:
    return "gphase" if isinstance(call, ast.QuantumPhase) else call.name.name


def _called_names(statements: list[Any]) -> Any:
    for statement in statements:
        if isinstance(statement, ast.QuantumGate | ast.QuantumPhase):
            yield _name(statement)
        elif isinstance(statement, ast.ForInLoop):
            yield from _called_names(statement.block)
        elif not isinstance(statement, ast.QuantumBarrier | ast.AliasStatement):
            raise ValueError("a gate's body may hold only gates, barriers and for loops")
