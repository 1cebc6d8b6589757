"""OpenQASM 3 text to syntax trees, by the specification's reference parser."""

import io
import re
import threading
from contextlib import redirect_stderr
from functools import lru_cache
from typing import Any

import openqasm3
from openqasm3 import ast
from openqasm3.parser import QASM3ParsingError

from bornlearn._checks import check_limit
from bornlearn.circuits.qasm._source import MAX_NESTING, Source, check_gates

# The reference parser is pure Python and slow; plain gates do not pass through it.
MAX_PARSED_CHARACTERS = 500_000

_NUMBER = r"(?:pi|π|\d{1,30}\.?\d{0,30}(?:[eE][-+]?\d{1,3})?)"
_ANGLE = rf" ?-?{_NUMBER}(?: ?[*/] ?{_NUMBER}){{0,3}}"
_QUBIT = r"(?:[A-Za-z_]\w*\[\d{1,9}\]|\$\d{1,9})"
_PLAIN_GATE = re.compile(
    rf"([A-Za-z_]\w*)(?:\(({_ANGLE}(?:,{_ANGLE})*)\) ?| )({_QUBIT}(?:, ?{_QUBIT})*);", re.ASCII
)
_PLAIN_MEASUREMENT = re.compile(rf"([A-Za-z_]\w*\[\d{{1,9}}\]) = measure ({_QUBIT});", re.ASCII)
# Words that can stand where a plain gate has its name.
_KEYWORDS = re.compile(r"measure|reset|barrier|nop|return|gphase|[qc]reg|else|if|while|pragma")
_PRAGMA = re.compile(r"#?pragma\b")
_BRACKET = re.compile(r"[(\[{]|[)\]}]")

# The parser shares its caches between threads, and prints its errors as well as raising them.
_PARSER_LOCK = threading.Lock()


def parse(source: Source) -> list[Any]:
    """The program's top-level statements, in order."""
    with source.blame(len(source.text)):
        check_gates(source.text.count(";"))
    lines = source.text.split("\n")
    plain = _take_plain_statements(source, lines)
    rest = "\n".join(lines).rstrip()
    parsed: tuple[Any, ...] = ()
    if rest:
        try:
            with _PARSER_LOCK, redirect_stderr(io.StringIO()):
                parsed = _reference_parse(rest)
        except (QASM3ParsingError, RecursionError, ValueError) as error:
            raise source.error(*_diagnose(error, lines)) from None
    return sorted([*plain, *parsed], key=lambda statement: statement.span.start_line)


@lru_cache(maxsize=4)
def _reference_parse(text: str) -> tuple[Any, ...]:
    # With their plain gates gone, the files of one data set are mostly the same text.
    return tuple(openqasm3.parse(text).statements)


def _take_plain_statements(source: Source, lines: list[str]) -> list[Any]:
    """Parse and blank the top-level lines that hold one gate with numeric angles, or a measure."""
    statements = []
    depth, between_statements, left = 0, True, 0
    for index, line in enumerate(lines):
        line = line.strip()
        if not line or _PRAGMA.match(line):
            left += len(line)
        elif not depth and between_statements and (plain := _plain_statement(line)):
            plain.span = ast.Span(index + 1, 0, index + 1, 0)
            statements.append(plain)
            lines[index] = ""
            continue
        else:
            left += len(line)
            # A closing brace may end the set of a for loop, whose body is still to come. That of
            # a block follows a semicolon or its opening brace.
            if code := line.rstrip("} \t"):
                between_statements = code.endswith((";", "{"))
        try:
            what = "the number of characters outside plain gates"
            check_limit(what, left, MAX_PARSED_CHARACTERS, "write one gate a line, or OpenQASM 2")
            depth = depth if _PRAGMA.match(line) else _depth_after(line, depth)
        except ValueError as error:
            raise source.error(index + 1, error) from None
    return statements


def _depth_after(line: str, depth: int) -> int:
    for bracket in _BRACKET.findall(line):
        depth += 1 if bracket in "([{" else -1
        check_limit("the depth of brackets", depth, MAX_NESTING, "nest less")
    return depth


def _plain_statement(line: str) -> Any:
    if (gate := _PLAIN_GATE.fullmatch(line)) and not _KEYWORDS.fullmatch(gate[1]):
        angles = [_angle(text) for text in gate[2].split(",")] if gate[2] else []
        qubits = [_operand(text.strip()) for text in gate[3].split(",")]
        return ast.QuantumGate([], ast.Identifier(gate[1]), angles, qubits)
    if measurement := _PLAIN_MEASUREMENT.fullmatch(line):
        measure = ast.QuantumMeasurement(_operand(measurement[2]))
        return ast.QuantumMeasurementStatement(measure, _operand(measurement[1]))
    return None


def _angle(text: str) -> Any:
    first, *rest = re.split("([*/])", text.replace(" ", ""))
    tree = _number(first)
    for sign, number in zip(rest[::2], rest[1::2], strict=True):
        tree = ast.BinaryExpression(ast.BinaryOperator[sign], tree, _number(number))
    return tree


def _number(text: str) -> Any:
    if not text.endswith(("pi", "π")):
        return ast.FloatLiteral(float(text))
    pi = ast.Identifier("pi")
    return ast.UnaryExpression(ast.UnaryOperator["-"], pi) if text[0] == "-" else pi


@lru_cache(maxsize=1024)
def _operand(text: str) -> Any:
    if text[0] == "$":
        return ast.Identifier(text)
    name, index = text[:-1].split("[")
    return ast.IndexedIdentifier(ast.Identifier(name), [[ast.IntegerLiteral(int(index))]])


def _diagnose(error: Exception, lines: list[str]) -> tuple[int, str]:
    """The line and the cause of a failure of the reference parser."""
    if isinstance(error, QASM3ParsingError):
        if error.line is not None:
            return error.line, re.sub(r"^L\d+(:C\d+)?: ", "", str(error))[:200].strip()
        token = error.__cause__.args[0].offendingToken  # type: ignore[union-attr]
        found = "the end of the program" if token.text == "<EOF>" else repr(token.text[:40])
        return token.line, f"invalid OpenQASM 3 at or just before {found}"
    longest = max(range(len(lines)), key=lambda index: len(lines[index]))
    return longest + 1, "this statement is too long or nested too deeply"
