"""Tables of shots, whose outcomes are bit strings or else stand in a column for each qubit."""

import re
from collections import Counter

import numpy as np

from bornlearn._arrays import Bits
from bornlearn._files.shots.counts import parse_outcomes
from bornlearn._files.tables.body import Body
from bornlearn._files.tables.cells import TRUTHS, some, to_number
from bornlearn._files.tables.grid import Grid
from bornlearn._files.tables.headers import find_layout, header_names
from bornlearn._files.tables.named import Columns, find_columns, meaning, read_columns
from bornlearn._qerm.outcomes import outcome_bits

NAMES = ("label", "basis", "outcome", "count", "state")

_NO_BIT = 2


def has_outcomes(grid: Grid) -> bool:
    """Judged by the header or, without one, by a lone column or a second that holds bases."""
    words = {meaning(cell) for row in grid.head for cell in header_names(grid, row)}
    cells = [cell for cell in grid.head[-1].cells if cell]
    has_bases = len(cells) in (3, 4) and re.fullmatch("[XYZxyz ]+", cells[1])
    return "outcome" in words or grid.width == 1 or bool(has_bases and words.isdisjoint(NAMES))


def read_table(grid: Grid, basis: str | None, labelled: bool) -> tuple[Columns, np.ndarray]:
    """The named columns, and the shots as `Records.from_snapshots` takes them."""
    required = ["label"] if labelled else []
    if has_outcomes(grid):
        table = read_columns(grid, NAMES if grid.width > 1 else ["outcome"], [*required, "outcome"])
        return table, _from_strings(table, basis)
    layout = find_layout(grid, NAMES)
    body = Body(grid, layout.header, layout.above, len(layout.names))
    rest = {j: name for j, name in enumerate(layout.names) if any(grid.column(j, body.rows))}
    rest = {j: name for j, name in rest.items() if not layout.is_index(j)}
    values = {j: _values(body, j) for j in rest}
    words = [j for j in rest if np.mean(values[j] == _NO_BIT) > 0.5]
    if layout.header:
        positions = find_columns(layout.names, NAMES, required, grid.path)
    elif len(required) <= len(words) <= 1:
        # Only a column that cannot be a qubit can be told to be something else.
        positions = {"label" if labelled else "state": j for j in words}
    else:
        raise ValueError(f"{grid.path}: needs a header that names the label, as in label,q0,q1")
    rest = {j: name for j, name in rest.items() if j not in positions.values()}
    qubits = _numbered(rest, grid) or [j for j in rest if j not in words]
    if not qubits:
        raise ValueError(f"{grid.path}: has no column outcome, nor a column for each qubit")
    grid.notes.append(f"Qubits, from qubit 0 on: {some([rest.pop(j) for j in qubits])}.")
    shots = np.column_stack([values[j] for j in qubits])
    rarer = 0 if np.count_nonzero(shots == -1) > np.count_nonzero(shots == 0) else -1
    if (wrong := ((shots == _NO_BIT) | (shots == rarer)).any(axis=1)).any():
        raise ValueError(f"{body.place(wrong.argmax())}: qubits must be all 0 and 1, or all ±1")
    return Columns(body, positions, rest), shots


def _from_strings(table: Columns, basis: str | None) -> Bits:
    first = table.columns.get("basis", [basis or ""])[0].replace(" ", "")
    # A mistyped basis gives no width, lest the outcomes be blamed for it.
    width = len(first) if re.fullmatch("[XYZxyz]*", first) else 0
    if width < 2:
        # One letter stands for every qubit, so only the outcomes can tell how many there are.
        plain = {cell.replace(" ", "") for cell in table["outcome"] if not cell.strip("01 ")}
        widths = set(map(len, plain))
        if not plain and not width:
            raise ValueError(
                f"{table.path}: the outcomes have no width; give it, as in --basis ZZZ"
            )
        width = 1 if "basis" in table and len(widths) > 1 else max(widths, default=1)
    return outcome_bits(parse_outcomes(table, [width] * len(table)), width, place=table.place)


def _values(body: Body, j: int) -> np.ndarray:
    text = body.text(j)
    numbers = [TRUTHS.get(cell.lower(), to_number(cell, body.grid.decimal)) for cell in text.values]
    return np.array([n if n in (0, 1, -1) else _NO_BIT for n in numbers], np.int8)[text.codes]


def _numbered(names: dict[int, str], grid: Grid) -> list[int]:
    """The columns of a family such as q0, q1, …, in its order. No flag beside them is a qubit."""
    stems = {j: re.sub(r"\d+", "#", name.lower()) for j, name in names.items()}
    families = [stem for stem, size in Counter(stems.values()).items() if size > 1]
    if len(families) > 1:
        raise ValueError(f"{grid.path}: the qubits could be {some(families)}; name them q0,q1,…")
    family = [j for j in names if stems[j] in families]
    return sorted(family, key=lambda j: [int(n) for n in re.findall(r"\d+", names[j])])
