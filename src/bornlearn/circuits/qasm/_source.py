"""A program's text without its comments, its version, and errors that point into it."""

import re

MAX_FILE_BYTES = 64 * 2**20
MAX_QUBITS = 10_000
MAX_BITS = 10_000
MAX_GATES = 1_000_000

# Every gate of these libraries is built in, so an include never opens a file.
LIBRARIES = ("qelib1.inc", "stdgates.inc", "hqslib1.inc", "hqslib1_dev.inc", "braket_gates.inc")

_COMMENT = re.compile(r'"[^"\n]*"|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_VERSION = re.compile(r"\s*OPENQASM\s+([^\s;]*)")


class Source:
    """The text of one program. Comments are blanked, and every line keeps its number."""

    def __init__(self, text: str, name: str) -> None:
        self.name = name
        self.text = text
        if "//" in text or "/*" in text:
            self.text = _COMMENT.sub(self._blank, text)

    def _blank(self, match: re.Match[str]) -> str:
        found = match[0]
        if found.startswith("/*") and not found[2:].endswith("*/"):
            raise self.error(self.line_at(match.start()), "this comment is never closed")
        return found if found.startswith('"') else " " + "\n" * found.count("\n")

    def line_at(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def error(self, line: int, cause: object) -> ValueError:
        return ValueError(f"{self.name}, line {line}: {cause}")

    def version(self) -> int:
        """The declared major version or, with no declaration, the one that the words suggest."""
        declared = _VERSION.match(self.text)
        if declared is None:
            newer = re.search(r"\b(qubit|bit|stdgates)\b", self.text)
            return 2 if "qreg" in self.text and not newer else 3
        if not re.fullmatch(r"2(\.0)?|3(\.[01])?", declared[1]):
            cause = f"the OpenQASM version must be 2.0, 3.0 or 3.1, got {declared[1][:20]!r}"
            raise self.error(self.line_at(declared.start(1)), cause)
        return int(declared[1][0])


def check_include(library: str) -> None:
    if library not in LIBRARIES:
        raise ValueError(
            f"include {library!r} is refused, because a circuit may not read other files; paste "
            f"its gates in (built in: {', '.join(LIBRARIES)})"
        )
