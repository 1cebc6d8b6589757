"""Which states a folder holds, and their labels, before any is checked."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bornlearn._arrays import Floats
from bornlearn._files.states.arrays import read_arrays
from bornlearn._files.states.mps import holds_mps
from bornlearn._files.tables.cells import some
from bornlearn._files.tables.grid import Grid
from bornlearn._files.tables.named import Columns, read_columns
from bornlearn._files.tables.options import TableOptions

STATE_SUFFIXES = (".qasm", ".qasm2", ".qasm3", ".stim", ".npy", ".npz")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")


class Listing(NamedTuple):
    """``states`` is an array with a row for each state, or a file for each."""

    states: np.ndarray | list[Path]
    names: list[str]
    labels: list[str] | None
    weights: Floats | None
    read: list[Path]
    notes: list[str]


def state_files(folder: Path) -> list[Path]:
    """A folder's visible state files, with ``2.qasm`` before ``10.qasm``."""
    files = [file for file in folder.iterdir() if not file.name.startswith(".") and _is_state(file)]
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), file.name))


def _is_state(file: Path) -> bool:
    """A sound archive of something else is not a state. A damaged one is, so that it is named."""
    with suppress(ValueError):
        if file.suffix.lower() == ".npz":
            return holds_mps(read_arrays(file))
    return file.suffix.lower() in STATE_SUFFIXES


def find_table(folder: Path) -> Path | None:
    """The folder's labels.csv, in any letter case; failing that, labels.tsv and so on."""
    files = {file.name.lower(): file for file in sorted(folder.iterdir())}
    names = [f"labels{suffix}{packed}" for packed in ("", ".gz") for suffix in TABLE_SUFFIXES]
    return next((files[name] for name in names if name in files), None)


def list_table(
    path: Path, classes: Sequence[str] | None, labelled: bool, options: TableOptions
) -> Listing:
    columns = ("file", "label", "weight")
    table = read_columns(Grid(path, options), columns, ("file", "label") if labelled else ("file",))
    labels = table.columns.get("label")
    if labels and "" in labels:
        problem = f"{table.place(labels.index(''))}: the label is empty"
        if labelled:
            raise ValueError(problem)
        labels = None
        table.notes.append(f"{problem}, so no label is used.")
    rows = kept_rows(labels, classes, path) if labels else range(len(table))
    files = [_listed_file(table, row, path.parent) for row in rows]
    weights = _weights(table, rows) if "weight" in table else None
    if repeats := len(files) - len(set(files)):
        table.notes.append(f"Rows that repeat a file, each counted as a state: {repeats:,}.")
    listed = {path.parent / name.replace("\\", "/") for name in table["file"]}
    others = [f.name for f in state_files(path.parent) if not {f, f.with_suffix("")} & listed]
    if others:
        table.notes.append(f"Left out, as {path.name} does not list them: {some(others)}.")
    names = [table["file"][row] for row in rows]
    kept = [labels[row] for row in rows] if labels else None
    return Listing(files, names, kept, weights, [path], table.notes)


def _weights(table: Columns, rows: Sequence[int]) -> Floats:
    weights = table.body.numbers(table.positions["weight"])
    for row in rows:
        if not 0 <= weights[row] < np.inf:
            raise ValueError(
                f"{table.place(row)}: weight must be a number of at least 0, "
                f"got {table['weight'][row]!r}; if it is one, name its decimal mark with --decimal"
            )
    return weights[rows]


def _listed_file(table: Columns, row: int, folder: Path) -> Path:
    name = table["file"][row]
    file = folder / name.replace("\\", "/")
    try:
        if file.suffix.lower() not in STATE_SUFFIXES:
            completed = [Path(f"{file}{suffix}") for suffix in STATE_SUFFIXES]
            found = [each for each in completed if each.is_file() and _is_state(each)]
            file = found[0] if name and len(found) == 1 else file
        if not file.resolve().is_relative_to(folder.resolve()):
            problem = "is outside the folder; copy it in"
        elif file.suffix.lower() not in STATE_SUFFIXES:
            problem = f"must end in one of {', '.join(STATE_SUFFIXES)}"
        elif not file.is_file():
            problem = "does not exist"
        else:
            return file
    except (OSError, RuntimeError, ValueError):
        problem = "cannot be opened"
    raise ValueError(f"{table.place(row)}: the file {name!r} {problem}")


def kept_rows(labels: list[str], classes: Sequence[str] | None, path: Path) -> Sequence[int]:
    """The rows whose label is among ``classes``; all if that is None."""
    if classes is None:
        return range(len(labels))
    wanted, known = set(map(str, classes)), set(labels)
    if not wanted or not wanted <= known:
        raise ValueError(
            f"{path}: classes must be among {some(sorted(known), 30)}, "
            f"got {some(sorted(wanted - known)) or 'none'}"
        )
    return [row for row, label in enumerate(labels) if label in wanted]
