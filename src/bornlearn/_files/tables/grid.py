"""Any table file as a grid of text cells. What the rows and columns mean is for the caller."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from bornlearn._arrays import Integers
from bornlearn._checks import check_limit
from bornlearn._files.tables.cells import clean, is_number, proven_mark
from bornlearn._files.tables.options import DELIMITER_NAMES, TableOptions
from bornlearn._files.tables.workbook import sheet_rows
from bornlearn._reading import FilePath, decode, format_suffix, read_bytes

MAX_COLUMNS = 50_000
MAX_CELLS = 2 * 10**8
HEAD_ROWS = 120

_HEAD_CELLS = 20_000
_OTHER_FORMATS = {".arff": "ARFF", ".feather": "Arrow", ".h5": "HDF5", ".json": "JSON"}
_OTHER_FORMATS |= {".mat": "MATLAB", ".npy": "NumPy", ".npz": "NumPy", ".parquet": "Parquet"}


class Row(NamedTuple):
    """One row's first line in the file, counted from 1, and its cleaned cells."""

    line: int
    cells: list[str]


class Grid:
    """A table's rows, or its first ``most_rows``. ``head`` holds the first that are not blank.

    Row i starts on line ``lines[i]`` and has ``lengths[i]`` cells, of which ``filled[i]`` are not
    empty. ``proven`` says whether anything but a guess stands behind ``decimal``.
    """

    def __init__(self, path: FilePath, options: TableOptions, most_rows: int | None = None) -> None:
        self.path, self.options, self.delimiter = path, options, ","
        self.notes: list[str] = []
        raw = read_bytes(path)
        _check_format(raw, path)
        is_workbook = raw.startswith(b"PK\x03\x04")
        if is_workbook:
            rows = sheet_rows(raw, path, options.sheet, self.notes)
        else:
            rows = self._split(decode(raw, path, encoding=options.encoding))
        self._store(islice(rows, most_rows))
        n_head = max(12, _HEAD_CELLS // int(self.lengths.max()))
        self.head = [self.row(i) for i in np.flatnonzero(self.filled)[: min(n_head, HEAD_ROWS)]]
        recent = self.head[len(self.head) // 2 :]
        self.width = Counter(len(row.cells) for row in recent).most_common(1)[0][0]
        cells = [cell for row in self.head for cell in row.cells]
        mark = options.decimal or proven_mark(cells)
        self.proven = mark is not None or is_workbook
        commas = self.delimiter == ";" and any("," in cell and is_number(cell) for cell in cells)
        self.decimal = mark or ("," if commas else ".")

    def place(self, line: int | np.integer) -> str:
        """The start of an error message."""
        return f"{self.path}, line {line}"

    def row(self, i: int | np.integer) -> Row:
        cells = self._cells[self._starts[i] : self._starts[i] + self.lengths[i]]
        return Row(int(self.lines[i]), [clean(cell) for cell in cells])

    def column(self, j: int, rows: Integers) -> list[str]:
        """The cells as they stand in the file, and ``""`` where a row is too short."""
        return self._cells[np.where(self.lengths[rows] > j, self._starts[rows] + j, -1)].tolist()

    def _split(self, text: str) -> Iterator[tuple[int, list[str]]]:
        """Each row's line and cells. The csv module, unlike pandas, does not pad short rows."""
        hint = re.match(r'"?sep=([\t !#-~])"?\n', text)
        delimiter = self.options.delimiter or (hint[1] if hint else _find_delimiter(text))
        self.delimiter = DELIMITER_NAMES.get(delimiter, delimiter)
        n_cells = text.count("\n") + (0 if self.delimiter == " " else text.count(self.delimiter))
        check_limit(f"{self.path}: the number of cells", n_cells, MAX_CELLS, "split the table")
        lines = (match[0] for match in re.finditer(r".*\n|.+", text))
        if self.delimiter == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        line = 1
        try:
            for cells in reader:
                yield line, [] if hint and line == 1 else cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise ValueError(f"{self.place(line)}: check the quotation marks ({error})") from error

    def _store(self, rows: Iterable[tuple[int, list[str]]]) -> None:
        """Keep the cells end to end, so that one long row costs the others nothing."""
        flat: list[str] = []
        facts: list[int] = []
        for line, cells in rows:
            flat += cells
            filled = len(cells) - cells.count("") if "".join(cells).strip() else 0
            facts += (line, len(cells), filled)
        self.lines, self.lengths, self.filled = np.array(facts, np.int64).reshape(-1, 3).T
        if not self.filled.any():
            raise ValueError(f"{self.path}: has no rows of data")
        what = f"{self.place(self.lines[self.lengths.argmax()])}: the number of columns"
        check_limit(what, self.lengths.max(), MAX_COLUMNS, "keep fewer")
        # Runs of tabs only align columns if rows differ in length, but not in their filled cells.
        data = self.filled > 1
        uneven = self.delimiter == "\t" and len(np.unique(self.lengths[data])) > 1
        if uneven and len(np.unique(self.filled[data])) == 1:
            in_filled_row = np.repeat(self.filled > 0, self.lengths)
            flat = [cell for cell, kept in zip(flat, in_filled_row, strict=True) if cell and kept]
            self.lengths = self.filled
        flat.append("")
        self._cells = np.array(flat, object)
        self._starts = np.cumsum(self.lengths) - self.lengths


def _find_delimiter(text: str) -> str:
    """CleverCSV's verdict on the lines below any title."""
    # Importing it takes a tenth of a second, which a run that reads no table can save.
    import clevercsv

    start = re.sub(r'"[^"]*+"', "quoted", text[: 2**20])
    lines = [match[0][:2000] for match in islice(re.finditer(r"\S.*", start), HEAD_ROWS)]
    sample = "\n".join(lines[len(lines) // 2 :] if len(lines) > 8 else lines)
    dialect = clevercsv.Detector().detect(sample, delimiters=list(",;\t| "))
    # A table of one column has no separator, and a comma in it can only be a decimal mark.
    return (dialect and dialect.delimiter) or ";"


def _check_format(raw: bytes, path: FilePath) -> None:
    if raw.startswith(b"\xd0\xcf\x11\xe0"):
        raise ValueError(f"{path}: is an xls or locked workbook; save it as xlsx or CSV")
    suffix = ".arff" if re.search(rb"(?im)^@relation\s", raw[: 2**16]) else format_suffix(path)
    if name := _OTHER_FORMATS.get(suffix):
        raise ValueError(f"{path}: the {name} format is not read as a table; save it as CSV")
