"""Writing results: whole or not at all, and never over an input."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path

from bornlearn._atomic import is_stream, replace_text
from bornlearn._files.tables.cells import protect
from bornlearn._reading import FilePath
from bornlearn._text import printable

_INPUT_NAME = re.compile(r".*\.(qasm[23]?|stim|np[yz]|xlsx)|labels\.(csv|tsv|txt)", re.IGNORECASE)
# How a selection, a page and tables of predictions begin, the last of them a single column.
# A rerun may replace these.
_OUR_RESULTS = re.compile(rb'[{<]|(state|label),predicted|(("[^"]*"|[^\s,;|"]+)\n)+[^\n]*\Z')
_STORES = {
    "an experiment's database": re.compile(rb"SQLite format 3\0"),
    "a sweep's results": re.compile(rb"\W{0,3}format,.*,check\s"),
    "measured shots": re.compile(rb"(?i)(?=.*\b(outcome|bitstring)s?\b).*\b(basis|counts?)\b"),
}


def check_target(path: FilePath, inputs: Iterable[FilePath | None] = ()) -> None:
    """`check_writable`, and refuse to replace data, even if this run does not read it."""
    check_writable(path, inputs)
    target = Path(os.path.realpath(path))
    if not target.is_file() or not target.stat().st_size:
        return
    with target.open("rb") as file:
        start = file.read(2**12)
    first_line = b"".join(start.splitlines(keepends=True)[:1])
    held = [what for what, pattern in _STORES.items() if pattern.match(first_line)]
    if _INPUT_NAME.fullmatch(target.name):
        held.append("states or data")
    if held and not _OUR_RESULTS.match(start):
        raise ValueError(f"{path}: holds {held[0]}; name another file to write, or delete this one")


def check_writable(path: FilePath, inputs: Iterable[FilePath | None] = ()) -> None:
    """Refuse a path that cannot be written, or that is one of ``inputs`` under any name."""
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise ValueError(f"{path}: is a folder; name a file to write")
    if not target.parent.is_dir():
        raise ValueError(f"{path}: cannot be written, as there is no folder {Path(path).parent}")
    present = [source for source in inputs if source is not None and os.path.exists(source)]
    if target.exists() and any(map(target.samefile, present)):
        raise ValueError(f"{path}: is an input of this run; name another file to write")
    needed = [Path(path)] if is_stream(Path(path)) else [target.parent, target]
    if any(place.exists() and not os.access(place, os.W_OK) for place in needed):
        raise ValueError(f"{path}: cannot be written: permission denied")


def write_text(path: FilePath, text: str) -> None:
    """`replace_text`, unless `check_target` refuses the path."""
    check_target(path)
    replace_text(Path(path), text)


def write_csv(
    path: FilePath | None, header: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    """Write a table to ``path``, or to standard output if it is None.

    A cell that a spreadsheet would run as a formula gets a leading apostrophe, which our readers
    take off again. None becomes an empty cell.
    """
    lines = (
        ",".join([_csv_cell("" if value is None else str(value)) for value in row]) or '""'
        for row in chain([header], rows)
    )
    text = "\n".join(lines) + "\n"
    if path is not None:
        write_text(path, text)
    else:
        # At once, even into a pipe, as a report may follow.
        print(printable(text) if sys.stdout.isatty() else text, end="", flush=True)


@lru_cache(2**12)
def _csv_cell(text: str) -> str:
    text = protect(text)
    # Quoting every character that can separate cells keeps the dialect beyond doubt.
    return '"' + text.replace('"', '""') + '"' if re.search(r'[\s,;|"]', text) else text
