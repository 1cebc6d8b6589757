"""A program's text without its comments and includes, its limits, and errors that point into it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bornlearn._checks import check_limit
from bornlearn._reading import decode, read_bytes

MAX_FILE_BYTES = 64 * 2**20
MAX_QUBITS = 10_000
MAX_BITS = 10_000
MAX_GATES = 1_000_000
MAX_NESTING = 50

# What a condition counts as towards MAX_GATES: Qiskit builds a circuit for each.
CONDITION_COST = 10

# The gates of these libraries are built in, so an include never opens a file.
LIBRARIES = ("qelib1.inc", "stdgates.inc", "hqslib1.inc", "hqslib1_dev.inc", "braket_gates.inc")

_COMMENT = re.compile(r'"[^"\n]*"|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_INCLUDE = re.compile(r"""include(?<!\winclude)\s*["']([^"'\n]{0,500})["']\s*;""")
_VERSION = re.compile(r"\s*OPENQASM\s+([^\s;]*)(\s*;)?")


class Source:
    """The text of one program, with comments, version and includes blanked out.

    Every line keeps its number.
    """

    def __init__(self, text: str, name: str) -> None:
        self.name = name
        self.libraries: set[str] = set()
        self.text = text
        if "//" in text or "/*" in text:
            self.text = _COMMENT.sub(self._take_comment, text)
        self.version = self._take_version()
        if "include" in self.text:
            self.text = _INCLUDE.sub(self._take_include, self.text)

    @property
    def quantinuum(self) -> bool:
        return any(library.startswith("hqslib1") for library in self.libraries)

    def line_at(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def error(self, line: int, cause: object) -> ValueError:
        return ValueError(f"{self.name}, line {line}: {cause}")

    @contextmanager
    def blame(self, offset: int) -> Iterator[None]:
        """Give the place of ``offset`` to a ValueError."""
        try:
            yield
        except ValueError as error:
            raise self.error(self.line_at(offset), error) from None

    def _take_comment(self, match: re.Match[str]) -> str:
        found = match[0]
        if found.startswith("/*") and not found[2:].endswith("*/"):
            raise self.error(self.line_at(match.start()), "this comment is never closed")
        return found if found.startswith('"') else blank(found)

    def _take_include(self, match: re.Match[str]) -> str:
        if match[1] not in LIBRARIES:
            raise self.error(
                self.line_at(match.start()),
                f"include {match[1]!r} is refused, because a circuit may not read other files; "
                f"paste its gates in (built in: {', '.join(LIBRARIES)})",
            )
        self.libraries.add(match[1])
        return blank(match[0])

    def _take_version(self) -> int:
        """The declared major version or, with no declaration, the one that the words suggest."""
        declared = _VERSION.match(self.text)
        if declared is None:
            newer = re.search(r"\b(qubit|bit|stdgates)\b", self.text)
            return 2 if "qreg" in self.text and not newer else 3
        with self.blame(declared.start(1)):
            if not re.fullmatch(r"2(\.0)?|3(\.[01])?", declared[1]):
                raise ValueError(f"the version must be 2.0, 3.0 or 3.1, got {declared[1][:20]!r}")
            if not declared[2]:
                raise ValueError("the version needs a semicolon after it")
        self.text = blank(declared[0]) + self.text[declared.end() :]
        return int(declared[1][0])


def read_program(path: Path) -> str:
    """The text of a circuit file. Bytes that cannot be decoded do no harm in a comment."""
    if not path.is_file():
        raise ValueError(f"{path}: no such file")
    return decode(read_bytes(path, limit=MAX_FILE_BYTES), path, encoding=None, errors="replace")


def blank(text: str) -> str:
    """White space with as many lines as ``text``."""
    return " " + "\n" * text.count("\n")


def check_qubits(count: int) -> None:
    check_limit("the number of qubits", count, MAX_QUBITS, "declare only those in use")


def check_bits(count: int) -> None:
    check_limit("the number of classical bits", count, MAX_BITS, "declare only those in use")


def check_gates(count: int) -> None:
    way_out = "simplify the circuit, or save its state as an array"
    check_limit("the number of gates after expansion", count, MAX_GATES, way_out)
