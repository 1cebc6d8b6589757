"""Any table file as a grid of cells. What the rows and columns mean is for the caller."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import clevercsv
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bornlearn._checks import check_choice, check_limit
from bornlearn._files.cells import MISSING, clean, decimal_mark
from bornlearn._files.text import FilePath, decode, read_bytes
from bornlearn._files.workbook import sheet_as_text

MAX_COLUMNS = 50_000
MAX_CELLS = 10**8
"""The most lines times columns."""

_HEAD_ROWS, _HEAD_CELLS = 120, 20_000
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_QUOTED = re.compile(r'"[^"\n]*+"')


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """Overrides for the table reader. None means that it works the answer out.

    ``delimiter`` is a character, ``"tab"`` or ``"space"`` (any run of white space), ``decimal``
    a point or a comma, and ``sheet`` a name or a number from 1.
    """

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    sheet: str | int | None = None

    def __post_init__(self) -> None:
        mark = self.delimiter
        if (
            mark is not None
            and mark not in _DELIMITER_NAMES
            and not re.fullmatch(r"[\t !#-~]", mark)
        ):
            raise ValueError(f"delimiter must be one ASCII character, tab or space, got {mark!r}")
        if self.decimal is not None:
            check_choice("decimal", self.decimal, (".", ","))


class Row(NamedTuple):
    """One row's first line in the file, counted from 1, and its cleaned cells."""

    line: int
    cells: list[str]


class Text(NamedTuple):
    """A text column as its distinct values and, for each row, an index into them."""

    values: NDArray[np.object_]
    codes: NDArray[np.intp]

    @classmethod
    def of(cls, column: pd.Series) -> "Text":
        """Clean each distinct value once."""
        codes, raw = pd.factorize(column.to_numpy(), use_na_sentinel=False)
        texts = ["" if value != value else clean(str(value)) for value in raw]
        merged, values = pd.factorize(np.array(texts, object))
        return cls(values, merged[codes])

    def empty(self) -> NDArray[np.bool_]:
        """Which rows have nothing in this column."""
        return (self.values == "")[self.codes]


class Body(NamedTuple):
    """The data: columns labelled from 0, each row's line, and which rows are blank."""

    frame: pd.DataFrame
    lines: NDArray[np.int64]
    blank: NDArray[np.bool_]


class Grid:
    """An open table. ``head`` holds its first rows that are not blank; `body` parses the rest."""

    def __init__(self, path: FilePath, options: TableOptions) -> None:
        self.path, self.options = path, options
        self.notes: list[str] = []
        self._text, delimiter = self._load()
        self.delimiter = delimiter or _delimiter(self._text)
        if self.delimiter == "\t":
            self._text = _even_tabs(self._text)
        self.head = self._head()
        if not self.head:
            raise ValueError(f"{path}: has no rows of data")
        recent = self.head[len(self.head) // 2 :]
        self.width = Counter(len(row.cells) for row in recent).most_common(1)[0][0]
        cells = (cell for row in self.head for cell in row.cells)
        self.decimal = options.decimal or decimal_mark(cells, self.delimiter)

    def place(self, line: int | np.integer) -> str:
        """The start of an error message."""
        return f"{self.path}, line {line}"

    def body(self, start: int, width: int, numeric: Collection[int] = ()) -> Body:
        """Parse from line ``start`` on. Columns not listed in ``numeric`` stay text."""
        data = self._text.encode(errors="replace")
        stream = io.BytesIO(data)
        for _ in range(start - 1):
            stream.readline()
        n_lines = data.count(b"\n", stream.tell())
        check_limit(f"{self.path}: the number of cells", n_lines * width, MAX_CELLS, "split it")
        # pandas' quick converter counts leading zeros among the 17 digits that it reads.
        exact = len(data) < 2**22 or re.search(
            re.escape(self.decimal) + "00000000+[1-9]", self._text
        )
        # One spare column takes a separator that ends some rows and not others.
        columns = range(width + 1)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", pd.errors.DtypeWarning)
                warnings.simplefilter("error", pd.errors.ParserWarning)
                frame = pd.read_csv(
                    stream,
                    sep=r"\s+" if self.delimiter == " " else self.delimiter,
                    names=columns,
                    index_col=False,
                    dtype={j: object for j in range(width) if j not in numeric},
                    na_values={j: MISSING if j in numeric else {""} for j in columns},
                    keep_default_na=False,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                    decimal=self.decimal,
                    float_precision="round_trip" if exact else None,
                )
        except (pd.errors.ParserError, pd.errors.ParserWarning, OverflowError) as error:
            return self._ragged_body(start, width, error)
        if len(frame) != n_lines or frame.pop(width).notna().any():
            return self._ragged_body(start, width, None)
        lines = start + np.arange(n_lines)
        # pandas pads a short row in silence, so rows that end in nothing get a second look.
        suspects = np.flatnonzero(frame[width - 1].isna())
        blank = np.zeros(n_lines, np.bool_)
        if len(suspects):
            ends = np.append(-1, np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")))
            spans = zip(ends[lines[suspects] - 1] + 1, ends[lines[suspects]], strict=True)
            rows = self._reader(data[begin:end].decode() for begin, end in spans)
            for i, cells in zip(suspects, rows, strict=True):
                blank[i] = not "".join(cells).strip()
                self._check_width(start + i, cells, width)
        return Body(frame, lines, blank)

    def separators_only(self, lines: NDArray[np.int64]) -> list[bool]:
        """For some blank lines, whether each has empty cells in place of nothing at all."""
        texts = self._text.split("\n") if len(lines) else []
        return [bool(texts[line - 1].strip(" ")) for line in lines]

    def _ragged_body(self, start: int, width: int, error: Exception | None) -> Body:
        """The slow way, which follows cells over several lines and can say which row is wrong."""
        rows = [row for row in self._rows(strict=error is not None) if row.line >= start]
        for line, cells in rows:
            self._check_width(line, cells, width)
        frame = pd.DataFrame([(row.cells + [""] * width)[:width] for row in rows], dtype=object)
        blank = np.array([not "".join(row.cells).strip() for row in rows])
        return Body(frame, np.array([row.line for row in rows]), blank)

    def _check_width(self, line: int, cells: list[str], width: int) -> None:
        if "".join(cells[width:] if len(cells) >= width else cells).strip():
            raise ValueError(
                f"{self.place(line)}: expected {width} cells separated by {self.delimiter!r}, got "
                f"{len(cells)}; correct the line, or name another separator with --delimiter"
            )

    def _load(self) -> tuple[str, str | None]:
        raw, delimiter = read_bytes(self.path), self.options.delimiter
        if raw.startswith(b"PK\x03\x04"):
            text, self.notes = sheet_as_text(raw, self.path, self.options.sheet)
            return text, ","
        if raw.startswith(b"\xd0\xcf\x11\xe0"):
            raise ValueError(f"{self.path}: is an xls or locked workbook; save it as xlsx or CSV")
        text = decode(raw, self.path, encoding=self.options.encoding).replace("\0", "")
        # These lines are emptied and not removed, which keeps the line numbers.
        if hint := re.match(r'"?sep=([\t -~])"?\n', text):
            text, delimiter = text[hint.end() - 1 :], delimiter or hint[1]
        if text.startswith("```"):
            text = re.sub(r"(?m)^```.*", "", text)
        text += "" if text.endswith("\n") else "\n"
        return text, delimiter and _DELIMITER_NAMES.get(delimiter, delimiter)

    def _head(self) -> list[Row]:
        head: list[Row] = []
        n_cells = 0
        for line, cells in self._rows(strict=False):
            check_limit(
                f"{self.place(line)}: the number of columns", len(cells), MAX_COLUMNS, "keep fewer"
            )
            if "".join(cells).strip():
                head.append(Row(line, [clean(cell) for cell in cells]))
                n_cells += len(cells)
            if len(head) == _HEAD_ROWS or (n_cells > _HEAD_CELLS and len(head) > 12):
                break
        return head

    def _reader(self, lines: Iterator[str], *, strict: bool = False) -> Iterator[list[str]]:
        if self.delimiter == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=strict)

    def _rows(self, *, strict: bool) -> Iterator[Row]:
        line = 1
        try:
            for cells in self._reader(_lines(self._text), strict=strict):
                yield Row(line, cells)
                line += 1 + "".join(cells).count("\n")
        except csv.Error as error:
            raise ValueError(f"{self.place(line)}: check the quotation marks ({error})") from error


def _lines(text: str) -> Iterator[str]:
    return (match[0] for match in re.finditer(r".*+\n", text))


def _delimiter(text: str) -> str:
    """CleverCSV's choice among the separators that occur on most lines below any title."""
    filled = (line.strip("\n ") for line in _lines(text) if line.strip())
    head = [_QUOTED.sub("q", line[:2000]) for line in islice(filled, 60)]
    sample = head[len(head) // 2 :] if len(head) > 2 else head
    offered = [mark for mark in ",;\t|" if 2 * sum(mark in line for line in sample) > len(sample)]
    if (
        "," in offered
        and len(offered) > 1
        and not re.search(r"(?<!\d),|,(?!\d)", "\n".join(sample))
    ):
        offered.remove(",")  # decimal commas
    if len(offered) > 1:
        dialect = clevercsv.Detector().detect("\n".join(sample), delimiters=offered)
        return dialect.delimiter if dialect and dialect.delimiter else offered[0]
    return offered[0] if offered else _plain_delimiter(sample)


def _plain_delimiter(sample: list[str]) -> str:
    """White space, unless the table has only one column."""
    spaced = sum(len(line.split()) > 1 for line in sample)
    return " " if 2 * spaced > len(sample) else ";"


def _even_tabs(text: str) -> str:
    """Merge runs of tabs if they only align columns, which shows in rows of unequal length."""
    if "\t\t" not in text or len(_tab_counts(text)) == 1:
        return text
    merged = re.sub(r"(?m)^\t|\t$", "", re.sub(r"\t\t+", "\t", text))
    return merged if len(_tab_counts(merged)) == 1 else text


def _tab_counts(text: str) -> set[int]:
    return {line.count("\t") for line in text.split("\n") if line.strip()} - {0}
