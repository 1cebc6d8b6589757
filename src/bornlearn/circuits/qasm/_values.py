"""OpenQASM 3's classical values and the arithmetic on them."""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from bornlearn._checks import check_limit

MAX_INTEGER_BITS = 1024

CONSTANTS = {"pi": math.pi, "π": math.pi, "tau": math.tau, "τ": math.tau, "euler": math.e}
CONSTANTS["ℇ"] = math.e


class Qubit(NamedTuple):
    number: int


class Bit:
    """One classical bit: a known ``value``, or None and the ``clbit`` that holds an outcome."""

    __slots__ = ("clbit", "depth", "value")

    def __init__(self, value: int | None = 0, clbit: int | None = None, depth: int = 0) -> None:
        self.value = value
        self.clbit = clbit
        self.depth = depth  # how many conditions on outcomes enclosed its declaration


class Angle(float):
    """A value of type ``angle``: a whole number of steps of 2π / 2^width, below 2π."""

    width: int
    steps: int
    step: float

    def __new__(cls, value: float, width: int) -> "Angle":
        turn = 2 ** min(width, 52)
        step = math.tau / turn
        steps = round(value / step) % turn
        angle = super().__new__(cls, steps * step)
        angle.width, angle.steps, angle.step = width, steps, step
        return angle


def _check_width(bits: float) -> None:
    check_limit("the width of an integer", bits, MAX_INTEGER_BITS, "use smaller numbers")


def wrap(value: int, width: int, *, signed: bool) -> int:
    """``value`` as an integer of ``width`` bits holds it."""
    _check_width(width)
    half = 2 ** (width - 1) if signed else 0
    return (value + half) % 2**width - half


def _divide(left: Any, right: Any) -> Any:
    if isinstance(left, Angle) and isinstance(right, int):
        # The specification divides an angle's bit pattern as a whole number, so it truncates.
        return _divide(left.steps, right) * left.step
    if isinstance(left, int) and isinstance(right, int):
        return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)
    return left / right


def _remainder(left: Any, right: Any) -> Any:
    if left < 0 or right < 0:
        raise ValueError("tools disagree on the remainder of a negative number; make it positive")
    return left % right


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int) and exponent >= 0:
        _check_width(max(abs(base).bit_length() - 1, 0) * exponent)
        return base**exponent
    return math.pow(base, exponent)


def _shift_left(value: int, places: int) -> int:
    _check_width(places)
    return value << places


_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": _remainder,
    "**": _power,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": _shift_left,
    ">>": operator.rshift,
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sin": math.sin,
    "cos": math.cos,
    "tan": math.tan,
    "arcsin": math.asin,
    "arccos": math.acos,
    "arctan": math.atan,
    "exp": math.exp,
    "log": math.log,
    "ln": math.log,
    "sqrt": math.sqrt,
    "floor": lambda value: float(math.floor(value)),
    "ceiling": lambda value: float(math.ceil(value)),
    "mod": _remainder,
    "popcount": int.bit_count,
}


def combine(sign: str, left: Any, right: Any) -> Any:
    """Apply a binary operator to two numbers."""
    angles = [value for value in (left, right) if isinstance(value, Angle)]
    if sign == "/" and isinstance(right, Angle):
        raise ValueError("division by a value of type angle is not supported; declare it as float")
    try:
        result = _OPERATORS[sign](left, right)
    except TypeError:
        raise ValueError(f"{sign} needs whole numbers, got {left} and {right}") from None
    if isinstance(result, int):
        _check_width(result.bit_length() - 1)
    elif angles:
        return Angle(result, max(angle.width for angle in angles))
    return result
