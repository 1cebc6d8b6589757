"""OpenQASM 3's variables: declarations, assignments, and the bits that measurements fill."""

from typing import Any

from openqasm3 import ast
from qiskit.circuit import Measure

from bornlearn.circuits.qasm._calls import GateCalls
from bornlearn.circuits.qasm._expressions import Variable
from bornlearn.circuits.qasm._gates import Builtin
from bornlearn.circuits.qasm._operations import Operation
from bornlearn.circuits.qasm._source import check_bits, check_qubits
from bornlearn.circuits.qasm._values import Bit, Qubit

TIMES = (ast.DurationType, ast.StretchType)

_UNDER_CONDITION = "a variable may not change under a condition on a measurement"


class Memory(GateCalls):
    """An evaluator that also changes variables.

    Values are worked out while reading, so each must be the same whatever is measured. The one
    exception is a bit, which may stand for the outcome in a clbit of the circuit.
    """

    def __init__(self, spare_steps: int, builtins: dict[str, Builtin]) -> None:
        super().__init__(spare_steps, builtins)
        self.n_qubits = 0
        self.n_clbits = 0
        self.depth = 0  # how many conditions on outcomes enclose the current statement
        self._copied: set[int] = set()  # clbits that several bits stand for: never overwritten

    def bind(self, name: str, value: Any, kind: Any = None) -> None:
        if name in self.names.maps[0]:
            raise ValueError(f"{name!r} is already declared")
        self.names[name] = Variable(value, kind, self.depth)

    def declare_qubits(self, node: Any) -> None:
        first = self.n_qubits
        self.n_qubits += self.size(node.size, 1)
        check_qubits(self.n_qubits)
        qubits = [Qubit(number) for number in range(first, self.n_qubits)]
        self.bind(node.qubit.name, qubits if node.size else qubits[0])

    def declare(self, name: str, kind: Any, value: Any = None, *, constant: bool = False) -> None:
        if isinstance(kind, ast.BitType) or isinstance(value, Bit):
            size = getattr(kind, "size", None)
            width = self.size(size, 1)
            bits = [Bit(0, clbit, self.depth) for clbit in self._new_clbits(width)]
            if value is not None:
                self._copy(bits, value)
            value = bits if size else bits[0]
        elif not isinstance(kind, TIMES):
            value = self.convert(kind, 0 if value is None else value)
        self.bind(name, value, None if constant else kind)

    def assign(self, node: Any) -> None:
        source = node.rvalue
        if node.op.name != "=":
            sign = ast.BinaryOperator[node.op.name.removesuffix("=")]
            source = ast.BinaryExpression(sign, node.lvalue, source)
        variable = self._assignable(node.lvalue)
        target = self.items(self.value(node.lvalue))
        if target and isinstance(target[0], Bit):
            self._copy(target, self.value(source))
            return
        if variable.depth != self.depth:
            raise ValueError(_UNDER_CONDITION)
        if not isinstance(node.lvalue, ast.Identifier):
            raise ValueError("assignment to part of an array is not supported")
        value = self.evaluate_as(variable.type, source)
        variable.value = bool(self.as_number(value)) if isinstance(value, Bit) else value

    def target_bits(self, node: Any) -> list[Bit]:
        self._assignable(node)
        bits = self.items(self.value(node))
        if not all(isinstance(bit, Bit) for bit in bits):
            raise ValueError("a measurement must go into bits")
        return bits

    def measure(self, qubits: list[int], bits: list[Bit]) -> list[Operation]:
        if len(qubits) != len(bits):
            raise ValueError(f"{len(qubits)} qubits cannot be measured into {len(bits)} bits")
        operations = []
        for qubit, bit in zip(qubits, bits, strict=True):
            if bit.clbit is None or bit.clbit in self._copied or bit.value == 1:
                # A new clbit reads 0, which is the bit's old value only if that was 0.
                if bit.depth != self.depth and bit.value != 0:
                    raise ValueError(_UNDER_CONDITION)
                (bit.clbit,) = self._new_clbits(1)
            bit.value = None
            operations.append(Operation("measure", Measure, (), (qubit,), (bit.clbit,)))
        return operations

    def _assignable(self, node: Any) -> Variable:
        name = node.name if isinstance(node, ast.Identifier) else node.name.name
        variable = self.variable(name)
        if variable.type is None:
            raise ValueError(f"{name!r} cannot be assigned to")
        return variable

    def _new_clbits(self, count: int) -> range:
        self.n_clbits += count
        check_bits(self.n_clbits)
        return range(self.n_clbits - count, self.n_clbits)

    def _copy(self, bits: list[Bit], value: Any) -> None:
        sources = [(source.value, source.clbit) for source in self.as_bits(value, len(bits))]
        self.spend(len(bits))
        for bit, (known, clbit) in zip(bits, sources, strict=True):
            if bit.depth != self.depth:
                raise ValueError(_UNDER_CONDITION)
            if known is None and clbit is not None:
                self._copied.add(clbit)
                bit.clbit = clbit
            elif bit.value is None:
                bit.clbit = None  # it still holds the old outcome
            bit.value = known
