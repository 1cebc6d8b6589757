"""States on disk: a folder with a table of labels, an ``.npz``, or single files."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bornlearn._arrays import Floats
from bornlearn._checks import check_limit, errors_at
from bornlearn._files.states import listing
from bornlearn._files.states.archive import list_arrays
from bornlearn._files.states.arrays import check_kind, check_memory, read_arrays
from bornlearn._files.states.listing import STATE_SUFFIXES, TABLE_SUFFIXES, Listing
from bornlearn._files.states.mps import holds_mps, read_mps
from bornlearn._files.tables.options import DEFAULT_OPTIONS, TableOptions
from bornlearn._physics.dense.statevector import MAX_DENSE_QUBITS
from bornlearn._qerm.sources.ensemble import Ensemble
from bornlearn._qerm.states.bank import Bank
from bornlearn._qerm.states.inputs import as_bank
from bornlearn._reading import FilePath, format_suffix

# How `as_bank` refers to one of the states that it was given.
_ROW = re.compile(r"\bstates\[(\d+)\]|(?<=in |at )row (\d+)")


class StateFiles(NamedTuple):
    """States read from disk.

    ``labels``, ``weights`` and ``names`` have an entry for each state of ``bank``. ``paths`` lists
    every file that was read, and ``notes`` what was assumed or left out.
    """

    bank: Bank
    labels: list[str] | None
    weights: Floats | None
    names: list[str]
    paths: list[Path]
    notes: list[str]

    def ensemble(self) -> Ensemble:
        """The labelled distribution of these states."""
        with errors_at(self.paths[0]):
            if self.labels is None:
                raise ValueError("the states have no labels")
            return Ensemble(self.bank, self.labels, self.weights, names=self.names).as_sample()


def read_states(
    path: FilePath,
    *,
    classes: Sequence[str] | None = None,
    labelled: bool = True,
    options: TableOptions = DEFAULT_OPTIONS,
) -> StateFiles:
    """Read a folder with a file for each state, its labels.csv, or an ``.npz``.

    ``classes`` are the labels to keep; the files of the others are not opened. Unless ``labelled``,
    ``path`` may also be an ``.npy``, one state's file, or a folder without labels.csv.
    """
    path = Path(path)
    try:
        states, names, labels, weights, read, notes = _list(path, classes, labelled, options)
    except OSError as error:
        raise ValueError(f"{error.filename or path}: {error.strerror}") from None
    if isinstance(states, np.ndarray):
        bank = _bank(states, names, path, "vectors" if states.ndim == 2 else "matrices")
    else:
        bank, read = _bank_of_files(states, path), list(dict.fromkeys([*read, *states]))
    return StateFiles(bank, labels, weights, names, read, notes)


def _list(
    path: Path, classes: Sequence[str] | None, labelled: bool, options: TableOptions
) -> Listing:
    suffix, labelled = path.suffix.lower(), labelled or classes is not None
    if not path.exists():
        raise ValueError(f"{path}: no such file or folder")
    table = listing.find_table(path) if path.is_dir() else path
    if table and format_suffix(table) in TABLE_SUFFIXES:
        return listing.list_table(table, classes, labelled, options)
    if path.is_file() and (suffix == ".npz" or (suffix == ".npy" and not labelled)):
        arrays = read_arrays(path)
        if not holds_mps(arrays):
            return list_arrays(path, arrays, classes, labelled)
    files, kinds = listing.state_files(path) if path.is_dir() else [path], ", ".join(STATE_SUFFIXES)
    if not path.is_dir() and suffix not in STATE_SUFFIXES:
        raise ValueError(f"{path}: states must be a folder, its labels.csv, or one of {kinds}")
    if labelled:
        raise ValueError(
            f"{path}: has no labels; give a folder whose labels.csv has the columns file and "
            "label, or an .npz made by np.savez(path, states=..., labels=...)"
        )
    if not files:
        raise ValueError(f"{path}: has no {kinds} files")
    return Listing(files, [file.name for file in files], None, None, [], [])


def _bank(states: Any, places: Sequence[object], path: Path, kind: str | None = None) -> Bank:
    """`as_bank`, with errors that name a state's place and not its position."""
    try:
        return as_bank(states, kind=kind)
    except ValueError as error:
        message = str(error)
        if message.startswith(tuple(str(state) for state in places if isinstance(state, Path))):
            raise
        message = _ROW.sub(lambda row: str(places[int(row[1] or row[2])]), message)
        prefix = "" if message.startswith(str(path)) else f"{path}: "
        raise ValueError(prefix + message) from None


def _bank_of_files(files: list[Path], path: Path) -> Bank:
    """One bank for each kind of file, joined if there are several."""
    arrays = _read_single_states([file for file in files if file.suffix.lower() == ".npy"], path)
    kinds = {file: "mps" for file in files if file.suffix.lower() == ".npz"}
    kinds |= {file: "vectors" if array.ndim == 1 else "matrices" for file, array in arrays.items()}
    rows: dict[str | None, list[int]] = {}
    for row, file in enumerate(files):
        rows.setdefault(kinds.get(file), []).append(row)
    banks = []
    for kind, members in rows.items():
        chosen = [files[row] for row in members]
        states: Any = map(read_mps, chosen) if kind == "mps" else chosen
        if kind in ("vectors", "matrices"):
            states = np.array([arrays[file] for file in chosen])
        banks.append(_bank(states, chosen, path, kind))
    if len(banks) == 1:
        return banks[0]
    _check_one_width([files[members[0]] for members in rows.values()], [b.n_qubits for b in banks])
    what = f"{path}: the number of qubits in states of several kinds"
    check_limit(what, banks[0].n_qubits, MAX_DENSE_QUBITS, "give them all as one kind of file")
    return Bank.of_parts(banks, list(rows.values()))


def _read_single_states(files: list[Path], path: Path) -> dict[Path, np.ndarray]:
    arrays, size = {}, 0
    for file in files:
        array = arrays[file] = check_kind(file, read_arrays(file)["arr_0"]).squeeze()
        d, size = max(array.shape, default=0), size + 16 * array.size
        check_memory(f"{path}: the size of the arrays", size)
        if array.shape not in ((d,), (d, d)) or d.bit_count() != 1:
            raise ValueError(
                f"{file}: must hold one state, of shape (2**qubits,) or (2**qubits, 2**qubits), "
                f"got {array.shape}; recorded shots go in one table or .npz, not in a folder"
            )
    _check_one_width(list(arrays), [len(array).bit_length() - 1 for array in arrays.values()])
    return arrays


def _check_one_width(files: list[Path], widths: list[int]) -> None:
    for file, width in zip(files, widths, strict=True):
        if width != widths[0]:
            raise ValueError(f"{file}: has {width} qubits, but {files[0]} has {widths[0]}")
