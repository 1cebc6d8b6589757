"""Tables whose columns are known by name: labels.csv, records and laboratory counts."""

import re
from collections.abc import Sequence

from bornlearn._files.tables.body import Body
from bornlearn._files.tables.cells import is_number, name_key, note_look_alikes, some
from bornlearn._files.tables.grid import Grid, Row
from bornlearn._files.tables.headers import first_data_row, header_names

# Compared without spaces and underscores. "shots" is absent, as it may be a row's or a job's.
_SYNONYMS = {
    "basis": ("bases", "measurementbasis"),
    "count": ("counts", "occurrences"),
    "file": ("files", "filename", "filenames", "path", "filepath", "circuit"),
    "label": ("labels", "class", "classes", "target"),
    "outcome": ("outcomes", "bitstring", "bitstrings", "bits"),
    "state": ("states",),
    "weight": ("weights", "sampleweight", "probability", "probabilities", "prob"),
}
_MEANINGS = {word: name for name, words in _SYNONYMS.items() for word in words}
_UNIT = re.compile(r"|[-–#]|\(.*\)|\[.*\]")


class Columns:
    """Text columns. ``table["label"]`` is a list of strings; ``"weight" in table`` tests for one.

    ``others`` names the remaining columns by position, and ``notes`` says what was assumed.
    """

    def __init__(self, body: Body, positions: dict[str, int], others: dict[int, str]) -> None:
        self.body, self.positions, self.others = body, positions, others
        self.path, self.place, self.notes = body.path, body.place, body.grid.notes
        self.columns = {name: body.text(j).tolist() for name, j in positions.items()}
        self.notes += note_look_alikes(dict.fromkeys(self.columns.get("label", ())))
        if others:
            self.notes.append(f"Columns not used: {some(list(others.values()), 20)}.")

    def __getitem__(self, name: str) -> list[str]:
        return self.columns[name]

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __len__(self) -> int:
        return len(self.body)


def read_columns(grid: Grid, names: Sequence[str], required: Sequence[str]) -> Columns:
    """Read the columns with the given lower-case names or their synonyms, in any order.

    Without a header, they must come in the order of ``names``. An empty cell is ``""``.
    """
    header = _find_header(grid, names, required)
    if header is None:
        positions = _by_position(grid, names, required)
        return Columns(Body(grid, None, first_data_row(grid).line - 1, grid.width), positions, {})
    titles = header_names(grid, header)
    positions = find_columns(titles, names, required, grid.place(header.line))
    below = [row for row in grid.head if row.line > header.line]
    above = below[0].line if len(below) > 1 and _is_units_row(below) else header.line
    others = {j: title for j, title in enumerate(titles) if title and j not in positions.values()}
    return Columns(Body(grid, header, above, len(titles)), positions, others)


def meaning(title: str) -> str:
    """The name under which we know a column: ``outcome`` for ``Bit string``."""
    key = re.sub(r"[ _-]", "", name_key(title))
    return _MEANINGS.get(key, key)


def find_columns(
    titles: Sequence[str], names: Sequence[str], required: Sequence[str], place: object
) -> dict[str, int]:
    """The position of each of ``names`` that a header has. A name goes before its synonyms."""
    positions = {}
    for name in names:
        found = [j for j, title in enumerate(titles) if name_key(title) == name]
        found = found or [j for j, title in enumerate(titles) if meaning(title) == name]
        if len(found) > 1 or (name in required and not found):
            raise ValueError(
                f"{place}: expected one column named {name!r}, got the columns {some(titles, 12)}"
            )
        if found:
            positions[name] = found[0]
    return positions


def _find_header(grid: Grid, names: Sequence[str], required: Sequence[str]) -> Row | None:
    def known(row: Row) -> set[str]:
        return set(names) & set(map(meaning, header_names(grid, row)))

    if grid.options.header is False:
        return None
    best, first = max(grid.head, key=lambda row: len(known(row))), first_data_row(grid)
    # A label may be a word such as "target"; only a header's words stand nowhere else.
    alone = sum(known(row) == known(best) for row in grid.head) == 1
    if known(best) and (known(best) >= set(required) or (alone and best.line <= first.line)):
        return best
    return first if grid.options.header else None


def _by_position(grid: Grid, names: Sequence[str], required: Sequence[str]) -> dict[str, int]:
    first = first_data_row(grid)
    used = [j for j in range(grid.width) if any(any(row.cells[j : j + 1]) for row in grid.head)]
    if len(used) > len(names) or not set(required) <= set(names[: len(used)]):
        raise ValueError(
            f"{grid.place(first.line)}: expected the columns {', '.join(names)}, "
            f"got {some(first.cells, 12)}"
        )
    grid.notes.append(f"No header: took the columns to be {', '.join(names[: len(used)])}.")
    return dict(zip(names, used, strict=False))


def _is_units_row(rows: list[Row]) -> bool:
    """Whether the first row holds only brackets, dashes and words that stand above numbers."""
    pairs = zip(rows[0].cells, rows[1].cells, strict=False)
    return all(
        _UNIT.fullmatch(cell) or (cell.isalpha() and is_number(below)) for cell, below in pairs
    )
