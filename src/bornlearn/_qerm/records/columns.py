"""Checking the columns of records, as users give them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bornlearn._arrays import Bits, Integers
from bornlearn._checks import check_limit
from bornlearn._physics.pauli.strings import Paulis
from bornlearn._qerm.counts import MAX_SHOTS
from bornlearn._qerm.labels import plain_values
from bornlearn._qerm.settings import basis_codes

UNLABELLED = -1


class Column(NamedTuple):
    """Distinct values, and each row's position among them."""

    values: tuple[Any, ...]
    rows: Integers

    def repeated(self, sizes: list[int]) -> "Column":
        """One entry for each array of a list becomes one for each of their rows."""
        if len(self.rows) != len(sizes):
            return self
        return Column(self.values, np.repeat(self.rows, sizes))


def label_column(labels: Any) -> Column | None:
    """The labels, sorted. None and NaN are `UNLABELLED`."""
    if labels is None:
        return None
    seen = _in_order("labels", labels)
    try:
        known = tuple(sorted(label for label in seen.values if not _is_missing(label)))
    except TypeError:
        kinds = ", ".join(sorted({type(label).__name__ for label in seen.values}))
        raise ValueError(f"labels must be values of one sortable kind, got {kinds}") from None
    position = {label: place for place, label in enumerate(known)}
    places = np.array([position.get(label, UNLABELLED) for label in seen.values], np.int64)
    return Column(known, places[seen.rows])


def state_column(states: Any) -> Column | None:
    """The states' names, in the order in which they first appear."""
    if states is None:
        return None
    column = _in_order("states", states)
    for place, name in enumerate(column.values):
        if _is_missing(name) or name == "":
            row = np.argmax(column.rows == place)
            raise ValueError(f"states[{row}] must name a state, got {name!r}")
    return column


def _in_order(name: str, given: Any) -> Column:
    values = plain_values(given, name)
    try:
        position = {value: place for place, value in enumerate(dict.fromkeys(values))}
    except TypeError:
        raise ValueError(f"{name} must be text or numbers, one for each row") from None
    rows = np.fromiter(map(position.__getitem__, values), np.int64, len(values))
    return Column(tuple(position), rows)


def _is_missing(value: Any) -> bool:
    # Neither NaN nor pandas' NA equals itself.
    return value is None or (value == value) is not True


def check_texts(name: str, texts: Any) -> list[Any]:
    """A column that should hold strings, as a list."""
    listed = [] if isinstance(texts, str) or not isinstance(texts, Iterable) else list(texts)
    if not listed:
        raise ValueError(f"{name} must be a list of strings that is not empty, got {texts!r:.60}")
    return listed


def basis_column(name: str, bases: Any, width: int | None = None) -> tuple[Paulis, Integers]:
    """Bases as strings, and each row's position among them. One letter may stand for ``width``."""
    column = _in_order(name, check_texts(name, bases))
    words, stretch = [], width or 1
    for place, text in enumerate(column.values):
        word = text.replace(" ", "").upper() if isinstance(text, str) else ""
        if len(word) == 1:
            word *= stretch
        width = width or len(word)
        if not word or len(word) != width or word.strip("XYZ"):
            in_all = f", {width} in all" if width else ""
            raise ValueError(
                f"{name}[{np.argmax(column.rows == place)}] must be a string with one of X, Y, Z "
                f"for each qubit{in_all}, got {text!r}"
            )
        words.append(word)
    return Paulis.from_codes(basis_codes(words)), column.rows


def count_column(counts: ArrayLike) -> Integers:
    """Whole numbers of at least 0."""
    values = np.asarray(counts)
    if values.ndim != 1 or values.dtype.kind not in "iuf":
        raise ValueError(f"counts must be a list of whole numbers, got {counts!r:.60}")
    valid = np.isfinite(values) & (values >= 0) & (values == values.round())
    if not valid.all():
        row = valid.argmin()
        raise ValueError(f"counts[{row}] must be a whole number of at least 0, got {values[row]}")
    check_limit("the total of counts", values.sum(dtype=float), MAX_SHOTS, "check the counts")
    return values.astype(np.int64)


def stacked(name: str, given: Any) -> tuple[NDArray[Any], list[int] | None]:
    """The rows of one array or of a list of them; and for a list, how many each array has."""
    sizes = None
    try:
        if not hasattr(given, "columns") and np.ndim(given[0]) == 2:
            sizes = [len(each) for each in given]
            given = np.concatenate(list(given))
        rows = np.asarray(given)
    except (TypeError, ValueError, IndexError, KeyError):
        rows = np.zeros(0)
    if rows.ndim != 2 or not rows.size or rows.dtype.kind not in "biuf":
        raise ValueError(
            f"{name} must be numbers of shape (shots, qubits), or a list of such arrays; "
            "flatten each image of a lattice, and give bit strings to Records or from_counts"
        )
    return rows, sizes


def refuse_images(sizes: list[int], width: int) -> None:
    """Unnamed arrays that are square, or many and short, may be images of one shot each.

    Reading their rows as independent shots would give a wrong interval.
    """
    height = sizes[0]
    if height > 1 and set(sizes) == {height} and (height == width or len(sizes) > 10 * height):
        raise ValueError(
            f"{len(sizes):,} arrays of {height} × {width} may be images of a lattice, or the shots "
            "of as many states; flatten each image into one row, or name the arrays in states"
        )


def digits(name: str, rows: NDArray[Any], n_values: int) -> Bits:
    """Entries from 0 to ``n_values`` − 1."""
    with np.errstate(invalid="ignore"):
        small = rows.astype(np.uint8, copy=False)
    wrong = (small != rows) | (small >= n_values)
    if wrong.any():
        raise ValueError(f"{name} must hold 0 to {n_values - 1} only, got {rows[wrong][0]}")
    return small


def bits_of_snapshots(rows: NDArray[Any]) -> Bits:
    """Bits from 0 and 1, or from the eigenvalues +1 and −1."""
    ones = rows == 1
    if ones.all() and rows.dtype.kind in "if":
        raise ValueError(
            "bits are all 1, which may be the bit 1 or the eigenvalue +1; give them as booleans, "
            "True for the bit 1 (the eigenvalue −1)"
        )
    as_spins = bool((rows < 0).any())
    valid = ones | (rows == (-1 if as_spins else 0))
    if not valid.all():
        shot, qubit = np.unravel_index(valid.argmin(), valid.shape)
        raise ValueError(
            "bits must be all 0 and 1, or all +1 and −1, got "
            f"{rows[shot, qubit]} in row {shot}, column {qubit}"
        )
    return (~ones if as_spins else ones).view(np.uint8)
