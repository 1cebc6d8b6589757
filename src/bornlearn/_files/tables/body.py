"""A table's rows of data, read a column at a time as text or as numbers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bornlearn._arrays import Floats, Integers, Mask
from bornlearn._files.tables.cells import EITHER_MARK, MISSING, clean, is_number, to_number
from bornlearn._files.tables.grid import Grid, Row


class Text(NamedTuple):
    """A text column as its distinct values and, for each row, an index into them."""

    values: NDArray[np.object_]
    codes: NDArray[np.intp]

    def empty(self) -> Mask:
        """Which rows have nothing in this column."""
        return (self.values == "")[self.codes]

    def tolist(self) -> list[str]:
        return self.values[self.codes].tolist()


class Body:
    """The rows below line ``above``, each checked to have ``width`` cells.

    With ``keep_gaps``, a row of bare separators is a row too, unless no data follows it.
    """

    def __init__(
        self, grid: Grid, header: Row | None, above: int, width: int, *, keep_gaps: bool = False
    ) -> None:
        self.grid, self.path = grid, grid.path
        skipped = [row.line for row in grid.head if row.line <= above and row is not header]
        self.note("Left out as a title or units", skipped)
        rows = np.flatnonzero((grid.lines > above) & (grid.filled > 0))
        for i in rows[grid.lengths[rows] != width]:
            line, cells = grid.row(i)
            if len(cells) < width or any(cells[width:]):
                raise ValueError(
                    f"{grid.place(line)}: expected {width} cells separated by {grid.delimiter!r}, "
                    f"got {len(cells)}; correct the line, or name the separator with --delimiter"
                )
        if header is not None and width > 1:
            alike = rows[np.array(grid.column(1, rows), object) == "".join(header.cells[1:2])]
            again = [i for i in alike if grid.row(i).cells == header.cells]
            self.note("Left out as the header again", grid.lines[again])
            rows = rows[~np.isin(rows, again)]
        if not len(rows):
            raise ValueError(f"{grid.path}: has no rows of data")
        if keep_gaps:
            gaps = np.flatnonzero((grid.lines > above) & (grid.filled == 0))
            gaps = gaps[grid.lengths[gaps] >= width]
            self.note("Left out as empty, below the data", grid.lines[gaps[gaps > rows[-1]]])
            rows = np.union1d(rows, gaps[gaps < rows[-1]])
        self.rows, self.lines = rows, grid.lines[rows]

    def __len__(self) -> int:
        return len(self.rows)

    def place(self, row: int | np.integer) -> str:
        """``"FILE, line N"``, to start an error message about a row."""
        return self.grid.place(self.lines[row])

    def note(self, what: str, lines: Sequence[int] | Integers) -> None:
        """Report what became of some lines, if there are any. ``{}`` stands for how many."""
        more = f" and {len(lines) - 5:,} more" if len(lines) > 5 else ""
        if len(lines):
            s = "s" if len(lines) > 1 else ""
            head = what.format(f"{len(lines):,} row{s}")
            self.grid.notes.append(f"{head}: line{s} {', '.join(map(str, lines[:5]))}{more}.")

    def text(self, j: int) -> Text:
        """Column j as cleaned text."""
        cells = self.grid.column(j, self.rows)
        values: dict[str, int] = {}
        codes = {cell: values.setdefault(clean(cell), len(values)) for cell in dict.fromkeys(cells)}
        return Text(np.array(list(values), object), np.fromiter(map(codes.get, cells), np.intp))

    def numbers(self, j: int) -> Floats:
        """Column j as numbers: NaN for a missing cell, and infinity for a faulty one."""
        cells, decimal = self.grid.column(j, self.rows), self.grid.decimal
        values = np.array([to_number(cell, decimal) for cell in cells], np.float64)
        for row in np.flatnonzero(np.isnan(values)):
            if clean(cells[row]) not in MISSING:
                values[row] = np.inf
        values[self._doubtful(cells)] = np.inf
        return values

    def check_finite(self, j: int, name: str, values: Floats) -> Floats:
        """Return ``values``, unless `numbers` found a faulty cell."""
        if np.isinf(values).any():
            row = np.isinf(values).argmax()
            (cell,) = self.grid.column(j, self.rows[[row]])
            way_out = "correct or empty it"
            if is_number(cell) and ("," in cell or "." in cell):
                way_out = "its mark may separate thousands, so name the decimal mark with --decimal"
            raise ValueError(
                f"{self.place(row)}: {name!r} must hold finite numbers, got {cell[:60]!r}; "
                + way_out
            )
        return values

    def _doubtful(self, cells: list[str]) -> list[int]:
        """The rows of cells such as 1.048 that the rest of the table does not settle."""
        grid, joined = self.grid, "".join(cells)
        other = "," if grid.decimal == "." else "."
        if grid.options.decimal or (grid.proven and other not in joined):
            return []
        either = [row for row, cell in enumerate(cells) if EITHER_MARK.fullmatch(cell)]
        if other in joined:
            thousands = grid.proven and grid.decimal not in joined
            return [] if thousands else [row for row in either if other in cells[row]]
        if len(either) < joined.count(grid.decimal):
            return []
        # Decimals of a fixed length are written for whole numbers too; thousands marks are not.
        beside_whole = any(cell.strip(" \xa0+-−$€£¥").isdigit() for cell in cells)
        return either if beside_whole or (grid.delimiter, grid.decimal) == (";", ".") else []
