"""Recorded shots as a source, and telling their files from files of states."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bornlearn._arrays import Integers
from bornlearn._checks import errors_at
from bornlearn._files.shots.counts import parse_counts
from bornlearn._files.shots.repeats import check_not_pasted_twice
from bornlearn._files.shots.tables import NAMES, has_outcomes, read_table
from bornlearn._files.states.arrays import check_kind, label_texts, read_arrays
from bornlearn._files.states.listing import STATE_SUFFIXES, TABLE_SUFFIXES, kept_rows
from bornlearn._files.tables.cells import some
from bornlearn._files.tables.grid import Grid
from bornlearn._files.tables.named import Columns, find_columns, meaning
from bornlearn._files.tables.options import DEFAULT_OPTIONS, TableOptions
from bornlearn._qerm.records.columns import refuse_images
from bornlearn._qerm.records.records import Records
from bornlearn._reading import format_suffix


class _Shots(NamedTuple):
    """A row of ``bits`` for each count, and the label, state and basis if the file gives them."""

    bits: np.ndarray
    counts: Integers
    columns: dict[str, list[str]]
    notes: list[str]


def holds_shots(path: Path, options: TableOptions = DEFAULT_OPTIONS) -> bool:
    """Whether a path is for `load_records`, and not for `read_states`."""
    if path.is_file() and path.suffix.lower() in (".npy", ".npz"):
        arrays = read_arrays(path)
        name = _snapshots_among(arrays)
        if name is None or "basis" in map(_role, arrays):
            return name is not None
        # A vector or a matrix of zeros and ones has at most one entry a row, and 2**qubits columns.
        shots = arrays[name]
        return shots.shape[1].bit_count() != 1 or np.count_nonzero(shots, axis=-1).max() > 1
    if not path.is_file() or format_suffix(path) not in TABLE_SUFFIXES:
        return False
    grid = Grid(path, options, most_rows=1000)
    cells = {cell.lower() for row in grid.head for cell in row.cells}
    if any(cell.endswith(STATE_SUFFIXES) for cell in cells):
        return False
    return has_outcomes(grid) or not ("file" in map(meaning, cells) or path.stem == "labels")


def load_records(
    path: Path,
    *,
    classes: Sequence[str] | None = None,
    priors: Any = None,
    basis: str | None = None,
    labelled: bool = True,
    options: TableOptions = DEFAULT_OPTIONS,
) -> tuple[Records, list[str]]:
    """The shots of the labels in ``classes`` (by default all), and the reader's notes.

    ``basis`` is for a file that names none. Unless ``labelled``, it needs no label and no basis.
    """
    if path.suffix.lower() in (".npy", ".npz"):
        bits, counts, columns, notes = _from_arrays(path)
    else:
        bits, counts, columns, notes = _from_table(Grid(path, options), basis, labelled)
    if (labelled or classes) and "label" not in columns:
        raise ValueError(f"{path}: has no labels; give it a column or an array named label")
    if labelled and basis is None and "basis" not in columns:
        raise ValueError(f"{path}: does not say the shots' basis; name it, as in --basis Z")
    if basis is not None and "basis" in columns:
        notes.append(f"The file names its own bases, so --basis {basis} is not used.")
    rows = kept_rows(columns["label"], classes, path) if "label" in columns else range(len(bits))
    kept = {name: [cells[row] or None for row in rows] for name, cells in columns.items()}
    given: dict[str, Any] = {"basis": kept.get("basis", basis), "states": kept.get("state")}
    with errors_at(path):
        records = Records.from_snapshots(
            bits[rows], kept.get("label"), counts=counts[rows], priors=priors, **given
        )
    return records, notes


def _from_table(grid: Grid, basis: str | None, labelled: bool) -> _Shots:
    table, bits = read_table(grid, basis, labelled)
    if labelled and "state" not in table:
        table = _with_jobs_as_states(table)
    for name in ("label", "state") if labelled else ("state",):
        if "" in table.columns.get(name, ()):
            raise ValueError(f"{table.place(table[name].index(''))}: the {name} is empty")
    for cell in dict.fromkeys(table.columns.get("basis", ())):
        if not re.fullmatch(f"[XYZ]|[XYZ]{{{bits.shape[1]}}}", cell.replace(" ", "").upper()):
            raise ValueError(
                f"{table.place(table['basis'].index(cell))}: basis must be X, Y or Z for each of "
                f"the {bits.shape[1]} qubits, got {cell!r}"
            )
    counts = parse_counts(table)
    check_not_pasted_twice(table, bits, counts)
    return _Shots(bits, counts, table.columns, list(dict.fromkeys(table.notes)))


def _with_jobs_as_states(table: Columns) -> Columns:
    """Jobs that each repeat all of a label's bases can be compared, which shows drift."""
    others = dict(table.others)
    j = next((j for j in others if meaning(others[j]) in ("job", "jobid", "run", "runid")), None)
    if j is None:
        return table
    jobs, bases = table.body.text(j).tolist(), table.columns.get("basis", [""] * len(table))
    seen = set(zip(table["label"], jobs, bases, strict=True))
    n_jobs = Counter(label for label, _ in {row[:2] for row in seen})
    repeats = Counter((label, basis) for label, _, basis in seen)
    if "" in jobs or not all(1 < n == n_jobs[label] for (label, _), n in repeats.items()):
        return table
    # The note on unused columns is the last, and is about to be made anew.
    table.notes[-1] = f"The column {others.pop(j)!r} names the states."
    return Columns(table.body, table.positions | {"state": j}, others)


def _snapshots_among(arrays: dict[str, np.ndarray]) -> str | None:
    """The name of the only matrix, or stack of them, if it holds nothing but 0 and ±1."""
    names = [name for name in arrays if arrays[name].ndim in (2, 3) and _role(name) != "label"]
    if len(names) != 1 or arrays[names[0]].dtype.kind not in "biuf" or not arrays[names[0]].size:
        return None
    return names[0] if np.all((arrays[names[0]] == 0) | (abs(arrays[names[0]]) == 1)) else None


def _role(name: str) -> str:
    return "label" if name.lower() in ("y", "arr_1") else meaning(name)


def _from_arrays(path: Path) -> _Shots:
    """Snapshots of shape (shots, qubits) or (states, shots, qubits), and the arrays beside them."""
    arrays = read_arrays(path)
    if (name := _snapshots_among(arrays)) is None:
        raise ValueError(f"{path}: must hold one array of 0 and 1, or of ±1, with a row a shot")
    shots, names = arrays.pop(name), list(arrays)
    bits = shots.reshape(-1, shots.shape[-1])
    given = {}
    for role, j in find_columns(list(map(_role, names)), NAMES, (), path).items():
        given[role] = np.atleast_1d(check_kind(path, arrays.pop(names[j]), "biufSU"))
        if len(given[role]) not in (1, len(shots)):
            raise ValueError(f"{path}: {names[j]!r} must have 1 entry or {len(shots):,}")
    if shots.ndim == 3 and "state" not in given:
        with errors_at(path):
            refuse_images([shots.shape[1]] * len(shots), shots.shape[2])
        given["state"] = np.arange(len(shots))
    counts = np.resize(given.pop("count", 1), len(shots)).repeat(len(bits) // len(shots))
    columns = {
        role: np.array(label_texts(path, array), object).repeat(len(bits) // len(array)).tolist()
        for role, array in given.items()
    }
    notes = [f"Left out the arrays {some(list(arrays))}."] if arrays else []
    return _Shots(bits, counts, columns, notes)
