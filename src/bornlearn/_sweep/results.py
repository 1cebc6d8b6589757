"""The results file: a CSV that only grows, in which every line stands alone and checks itself."""

import csv
import io
import os
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from bornlearn._atomic import is_stream
from bornlearn._files.output import check_writable
from bornlearn._files.tables.cells import clean, protect
from bornlearn._reading import FilePath
from bornlearn._sweep.schema import LAYOUTS, Layout, Row

if TYPE_CHECKING:
    from pandas import DataFrame

FORMAT = "bornlearn sweep 1"
MAX_LINE_BYTES = 100_000

# What all the rows of a file have in common, and what to call a difference in it.
_IDENTITY = {
    "data": "other data",
    "model": "another class of candidates, loss or covariance",
    "random_state": "another seed",
}
_SYNC_SECONDS = 1.0


@dataclass
class _Contents:
    """What a file holds. Bytes past ``end`` are the remains of an interrupted write."""

    layout: Layout | None = None
    identity: dict[str, str] = field(default_factory=dict)
    rows: dict[tuple[Any, ...], Row] = field(default_factory=dict)
    end: int = 0

    @property
    def random_state(self) -> int | None:
        return int(self.identity["random_state"]) if self.identity else None


def load_sweep(path: FilePath) -> "DataFrame":
    """Every finished trial in a results file, as the table that `sweep` gives.

    The file is only read, so its sweep may still be running.

    Examples
    --------
    >>> import bornlearn as bl
    >>> candidates, source = bl.Measurements.all_paulis(1), bl.datasets.octant()
    >>> table = bl.sweep(candidates, source, seeds=2, path="octant.csv", n_jobs=1)
    >>> bl.load_sweep("octant.csv").equals(table)
    True
    """
    try:
        with open(path, "rb") as file:
            saved = _read(file, path)
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from None
    if saved.layout is None:
        raise ValueError(f"{path}: holds no results")
    return saved.layout.table(saved.rows.values(), saved.random_state)


class ResultsFile:
    """An open results file. Nothing in it changes until the first `append`."""

    def __init__(self, file: BinaryIO, path: FilePath, layout: Layout) -> None:
        self._file, self._path, self._layout = file, path, layout
        self._saved = _read(file, path)
        if self._saved.layout not in (None, layout):
            raise self._refusal("the other learner")
        self.rows, self.random_state = self._saved.rows, self._saved.random_state
        self._identity: list[str] = []
        self._mended, self._synced = False, time.monotonic()

    def claim(self, identity: dict[str, str]) -> None:
        """Say whose rows will follow, and refuse if the file holds another sweep's."""
        for name, other in _IDENTITY.items():
            stored = self._saved.identity.get(name, identity[name])
            if stored != identity[name]:
                raise self._refusal(f"{other} ({stored})" if name == "random_state" else other)
        self._identity = [identity[name] for name in _IDENTITY]

    def append(self, row: Row) -> None:
        """Hand a row to the operating system, where it outlives this process."""
        values = ["" if row[name] is None else str(row[name]) for name in self._layout.columns]
        cells = [FORMAT, *map(protect, values), *self._identity]
        try:
            if not self._mended:
                self._mend()
            self._file.write(_line([*cells, _checksum(cells)]))
            self._file.flush()
            # A sync can take longer than a trial, and only guards against a power cut.
            if time.monotonic() - self._synced > _SYNC_SECONDS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()
        except OSError as error:
            raise ValueError(f"{self._path}: cannot be written: {error.strerror}") from error

    def _mend(self) -> None:
        end = self._saved.end
        self._file.truncate(end)
        self._file.seek(max(end - 1, 0))
        if not end:
            self._file.write(_line(_header(self._layout)))
        elif self._file.read(1) != b"\n":
            self._file.write(b"\n")
        self._mended = True

    def _refusal(self, other: str) -> ValueError:
        return ValueError(f"{self._path}: holds results for {other}; name another file")


@contextmanager
def open_results(path: FilePath, layout: Layout) -> Iterator[ResultsFile]:
    """Open or create a results file, for one sweep at a time."""
    check_writable(path)
    if is_stream(Path(path)):
        raise ValueError(f"{path}: must be an ordinary file, so that a rerun can read it")
    with open(path, "a+b") as file:
        _lock(file, path)
        file.seek(0)
        try:
            yield ResultsFile(file, path, layout)
        finally:
            os.fsync(file.fileno())


def _lock(file: BinaryIO, path: FilePath) -> None:
    if sys.platform == "win32":
        return
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise ValueError(f"{path}: another sweep is writing to it") from None
    except OSError:
        # Some cluster file systems have no locks.
        return


def _read(file: BinaryIO, path: FilePath) -> _Contents:
    saved = _Contents()
    lines = iter(lambda: file.readline(MAX_LINE_BYTES), b"")
    first = next(lines, b"")
    for layout in LAYOUTS.values():
        if _cells(first) == _header(layout):
            saved.layout, saved.end = layout, len(first)
        elif _line(_header(layout)).startswith(first):
            return saved
    if saved.layout is None:
        _check_version(_cells(next(lines, b"")), path)
        raise ValueError(f"{path}: is not a sweep's results file, or its header was changed")
    for number, line in enumerate(lines, 2):
        cells = _cells(line)
        if cells and cells[-1] == _checksum(cells[:-1]):
            _check_version(cells, path)
            _add_row(saved, saved.layout, cells, f"{path}, line {number}")
        elif not line.endswith(b"\n") and not any(b"\n" in rest for rest in lines):
            break
        elif line.strip() and cells != _header(saved.layout):
            raise ValueError(
                f"{path}, line {number}: was changed or damaged since the sweep wrote it; "
                "delete the line to run its trial again"
            )
        saved.end += len(line)
    return saved


def _add_row(saved: _Contents, layout: Layout, cells: list[str], place: str) -> None:
    try:
        texts = dict(zip(_header(layout), cells, strict=True))
        row = {
            name: kind.parse(clean(texts[name])) if texts[name] else None
            for name, kind in layout.columns.items()
        }
    except (ValueError, KeyError):
        raise ValueError(f"{place}: does not fit the file's header") from None
    for name, other in _IDENTITY.items():
        if saved.identity.setdefault(name, texts[name]) != texts[name]:
            raise ValueError(f"{place}: is for {other} than the lines before it")
    saved.rows.setdefault(layout.key(row), row)


def _check_version(cells: list[str], path: FilePath) -> None:
    if cells and cells[0] != FORMAT and cells[0].startswith(FORMAT.rstrip("0123456789")):
        raise ValueError(f"{path}: is in the format {cells[0]!r}; upgrade bornlearn")


def _header(layout: Layout) -> list[str]:
    return ["format", *layout.columns, *_IDENTITY, "check"]


def _checksum(cells: list[str]) -> str:
    return f"crc:{zlib.crc32(','.join(cells).encode()):08x}"


def _line(cells: list[str]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(cells)
    return text.getvalue().encode()


def _cells(line: bytes) -> list[str]:
    try:
        return next(csv.reader([line.decode("utf-8-sig")]), [])
    except (UnicodeDecodeError, csv.Error):
        return []
