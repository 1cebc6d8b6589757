"""Evaluate OpenQASM 3's expressions while the program is read."""

import math
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from openqasm3 import ast

from bornlearn._checks import check_limit
from bornlearn.circuits.qasm._source import check_bits, check_qubits
from bornlearn.circuits.qasm._values import CONSTANTS, FUNCTIONS, Angle, Bit, Qubit, combine, wrap

# Statements and terms evaluated, beyond one for each character of the program.
MAX_STEPS = 2_000_000

_LITERALS = (ast.FloatLiteral, ast.IntegerLiteral, ast.BooleanLiteral)


@dataclass(slots=True)
class Variable:
    """A name's value: a number, a `Bit`, a `Qubit` or a list of one of these."""

    value: Any
    type: Any = None  # its declared type; None if it cannot be assigned to
    depth: int = 0  # how many conditions on outcomes enclosed its declaration


class NeedsOutcome(Exception):
    """An expression has read a measured bit for which no value is assumed."""

    def __init__(self, clbit: int) -> None:
        self.clbit = clbit


class Evaluator:
    """Names, their values, and the count of work done."""

    def __init__(self, spare_steps: int) -> None:
        self.names = ChainMap({name: Variable(value) for name, value in CONSTANTS.items()})
        self.assumed: dict[int, int] = {}
        self.physical_qubits = 0
        self._steps = -spare_steps

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            self.foresee(0)

    def foresee(self, steps: int) -> None:
        """Refuse now if ``steps`` more would pass the limit."""
        what = "the number of steps that the program's loops and calls take"
        check_limit(what, self._steps + steps, MAX_STEPS, "shorten them")

    def variable(self, name: str) -> Variable:
        for scope in self.names.maps:
            if name in scope:
                return scope[name]
        raise ValueError(f"{name!r} is not declared")

    def call(self, name: str, arguments: list[Any]) -> Any:
        if name not in FUNCTIONS:
            raise ValueError(f"function {name!r} is not defined")
        values = [self.number(argument, real=name != "mod") for argument in arguments]
        try:
            return FUNCTIONS[name](*values)
        except (TypeError, ValueError):
            raise ValueError(f"{name} is not defined for {', '.join(map(str, values))}") from None

    def value(self, node: Any, real: bool = False) -> Any:
        """The value of an expression. ``real`` says that a real number is wanted."""
        self.spend(1)
        match node:
            case ast.FloatLiteral() | ast.IntegerLiteral() | ast.BooleanLiteral():
                return node.value
            case ast.IndexedIdentifier():
                value = self.value(node.name)
                for index in node.indices:
                    value = self._select(value, index)
                return value
            case ast.Identifier(name=name):
                return self._physical(name) if name[0] == "$" else self.variable(name).value
            case ast.BinaryExpression():
                return self._binary(node, real)
            case ast.UnaryExpression():
                return self._unary(node, real)
            case ast.IndexExpression():
                return self._select(self._indexable(node.collection), node.index)
            case ast.BitstringLiteral():
                return self._bits_of(node.value, node.width)
            case ast.Cast():
                return self.evaluate_as(node.type, node.argument)
            case ast.FunctionCall():
                return self.call(node.name.name, node.arguments)
            case ast.ArrayLiteral():
                return [self.value(item, real) for item in node.values]
            case ast.Concatenation():
                parts = [*self.items(self.value(node.lhs)), *self.items(self.value(node.rhs))]
                self.spend(len(parts))
                return parts
            case ast.SizeOf(index=None):
                return len(self.items(self.value(node.target)))
        raise ValueError(f"an expression of kind {type(node).__name__} is not supported")

    def number(self, node: Any, real: bool = False) -> Any:
        return self.as_number(self.value(node, real))

    def real(self, node: Any) -> float:
        value = float(self.number(node, True))
        if not math.isfinite(value):
            raise ValueError(f"an angle must be finite, got {value}")
        return value

    def integer(self, node: Any) -> int:
        value = self.number(node)
        if not isinstance(value, int):
            raise ValueError(f"a whole number is needed here, got {value}")
        return int(value)

    def size(self, node: Any, default: int) -> int:
        size = default if node is None else self.integer(node)
        if size < 1:
            raise ValueError(f"a size must be at least 1, got {size}")
        return size

    @staticmethod
    def items(value: Any) -> list[Any]:
        return value if isinstance(value, list) else [value]

    def as_number(self, value: Any) -> Any:
        if isinstance(value, int | float):
            return value
        bits = self.items(value)
        if not all(isinstance(bit, Bit) for bit in bits):
            raise ValueError("a number is needed here")
        self.spend(len(bits))
        return sum(self._read(bit) << place for place, bit in enumerate(bits))

    def evaluate_as(self, kind: Any, node: Any) -> Any:
        element = kind.base_type if isinstance(kind, ast.ArrayType) else kind
        real = isinstance(element, ast.FloatType | ast.AngleType)
        return self.convert(kind, self.value(node, real))

    def convert(self, kind: Any, value: Any) -> Any:
        """``value`` as a variable of type ``kind`` holds it."""
        match kind:
            case ast.FloatType():
                return float(self.as_number(value))
            case ast.IntType() | ast.UintType():
                signed = isinstance(kind, ast.IntType)
                return wrap(int(self.as_number(value)), self.size(kind.size, 64), signed=signed)
            case ast.BoolType():
                return value if isinstance(value, Bit) else bool(self.as_number(value))
            case ast.AngleType() if isinstance(value, int | float):
                return Angle(value, self.size(kind.size, 64))
            case ast.BitType():
                bits = self.as_bits(value, self.size(kind.size, 1))
                return bits if kind.size else bits[0]
            case ast.ArrayType(dimensions=[first, *rest]):
                if not isinstance(value, list) or len(value) != self.size(first, 1):
                    raise ValueError("an array needs a value for each of its elements")
                self.spend(len(value))
                inner = ast.ArrayType(kind.base_type, rest) if rest else kind.base_type
                return [self.convert(inner, item) for item in value]
        raise ValueError(f"this value cannot be given the type {type(kind).__name__}")

    def as_bits(self, value: Any, width: int) -> list[Bit]:
        if isinstance(value, int):
            return self._bits_of(value, width)
        bits = self.items(value)
        if len(bits) != width or not all(isinstance(bit, Bit) for bit in bits):
            raise ValueError(f"a value of {width} bits is needed here")
        return bits

    def sequence(self, node: Any, length: int | None = None) -> Sequence[Any]:
        """The members of a range, a set or an array. An open range needs the ``length``."""
        if isinstance(node, ast.DiscreteSet):
            return [self.number(item) for item in node.values]
        if not isinstance(node, ast.RangeDefinition):
            return self.items(self.value(node))
        step = 1 if node.step is None else self.integer(node.step)
        if not step or (length is None and (node.start is None or node.end is None)):
            raise ValueError("a range needs both ends, and a step other than 0")
        defaults = (0, -1) if step > 0 else (-1, 0)
        ends = [
            default if end is None else self.integer(end)
            for end, default in zip((node.start, node.end), defaults, strict=True)
        ]
        if length is not None:
            ends = [_position(end, length) for end in ends]
        self.foresee((ends[1] - ends[0]) // step)
        return range(ends[0], ends[1] + (1 if step > 0 else -1), step)

    def _physical(self, name: str) -> Qubit:
        number = int(name[1:31])
        if number >= self.physical_qubits:
            check_qubits(number + 1)
            self.physical_qubits = number + 1
        return Qubit(number)

    def _read(self, bit: Bit) -> int:
        if bit.value is not None:
            return bit.value
        assert bit.clbit is not None
        if bit.clbit not in self.assumed:
            raise NeedsOutcome(bit.clbit)
        return self.assumed[bit.clbit]

    def _bits_of(self, value: int, width: int) -> list[Bit]:
        check_bits(width)
        self.spend(width)
        return [Bit(value >> place & 1) for place in range(width)]

    def _indexable(self, node: Any) -> Any:
        value = self.value(node)
        if not isinstance(value, int):
            return value
        kind = self.variable(node.name).type if isinstance(node, ast.Identifier) else None
        return self._bits_of(value, self.size(getattr(kind, "size", None), 64))

    def _select(self, value: Any, index: Any) -> Any:
        for part in [index] if isinstance(index, ast.DiscreteSet) else index:
            if not isinstance(value, list):
                raise ValueError("only a register or an array can be indexed here")
            if not isinstance(part, ast.DiscreteSet | ast.RangeDefinition):
                value = value[_position(self.integer(part), len(value))]
                continue
            if isinstance(index, list) and len(index) > 1:
                raise ValueError("a slice in several dimensions is not supported")
            value = [value[_position(at, len(value))] for at in self.sequence(part, len(value))]
            self.spend(len(value))
        return value

    def _unary(self, node: Any, real: bool) -> Any:
        value = self.value(node.expression, real)
        if node.op.name == "-":
            return combine("*", -1, self.as_number(value))
        if node.op.name == "!" or isinstance(value, Bit | bool):
            return not self.as_number(value)
        if not isinstance(value, list):
            raise ValueError("~ is supported on bits only")
        return self._bits_of(~self.as_number(value), len(value))

    def _binary(self, node: Any, real: bool) -> Any:
        sign = node.op.name
        if sign in ("&&", "||"):
            first = bool(self.number(node.lhs))
            return first if first == (sign == "||") else bool(self.number(node.rhs))
        real = real and sign in ("+", "-", "*", "/", "**")
        left, right = self.value(node.lhs, real), self.value(node.rhs, real)
        if sign in ("==", "!=") and isinstance(left, list) and not isinstance(right, float):
            return self._equal(left, self.as_number(right)) == (sign == "==")
        width = len(left) if sign == "<<" and isinstance(left, list) else 0
        left, right = self.as_number(left), self.as_number(right)
        if sign in ("==", "!=") and _tests_a_signed_cast(node):
            # The specification's own examples test int[2](bits) == 3, and mean the bits 11.
            size = self.size(node.lhs.type.size, 64)
            right = wrap(right, size, signed=True) if right < 2**size else right
        if real and sign == "/" and type(left) is type(right) is int and left % right:
            return _fraction(node, left, right)
        result = combine(sign, left, right)
        return self._bits_of(result, width) if width else result

    def _equal(self, bits: list[Any], number: int) -> bool:
        """Compare bit by bit, so that a test of n outcomes has n + 1 branches and not 2^n."""
        self.spend(len(bits))
        return 0 <= number < 2 ** len(bits) and all(
            self.as_number(bit) == number >> place & 1 for place, bit in enumerate(bits)
        )


def _position(index: Any, length: int) -> int:
    if not isinstance(index, int) or not -length <= index < length:
        raise ValueError(f"index {index} is out of range for a size of {length}")
    return index % length


def _fraction(node: Any, left: int, right: int) -> float:
    """An inexact quotient of whole numbers, where a real number is wanted.

    The specification rounds it towards 0. Nobody who types ``1/2*pi`` means that, but with
    variables either reading may be meant.
    """
    if _is_literal(node):
        return left / right
    raise ValueError(
        f"the division of whole numbers {left}/{right} is ambiguous here: the specification "
        f"makes it {combine('/', left, right)}; use float(...) on one side or int(...) around it"
    )


def _tests_a_signed_cast(node: Any) -> bool:
    signed = isinstance(node.lhs, ast.Cast) and isinstance(node.lhs.type, ast.IntType)
    return signed and isinstance(node.rhs, ast.IntegerLiteral)


def _is_literal(node: Any) -> bool:
    if isinstance(node, ast.BinaryExpression):
        return _is_literal(node.lhs) and _is_literal(node.rhs)
    if isinstance(node, ast.UnaryExpression):
        return _is_literal(node.expression)
    return isinstance(node, _LITERALS)
