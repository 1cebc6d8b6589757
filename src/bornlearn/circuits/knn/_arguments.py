"""Checks on the arrays and register widths that the builders take."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bornlearn._checks import check_count, check_limit
from bornlearn._physics.estimation.addends import address_bits
from bornlearn.circuits.knn._tables import check_entries

MAX_REGISTER_BITS = 62

_KINDS = {"iu": "integers", "iuf": "real numbers", "iufc": "numbers"}


def check_bits(bits: object) -> int:
    """Return ``bits`` if a register can have that width."""
    check_limit("bits", count := check_count("bits", bits), MAX_REGISTER_BITS, "use fewer")
    return count


def check_rows(rows: ArrayLike, *, name: str = "rows", kinds: str = "iuf") -> np.ndarray:
    """A finite, non-empty matrix whose entries are of the NumPy ``kinds``."""
    array = np.asarray(rows)
    if array.ndim != 2 or not array.size or array.dtype.kind not in kinds:
        raise ValueError(
            f"{name} must be a matrix of {_KINDS[kinds]}, got {array.dtype} of shape {array.shape}"
        )
    check_entries(array.size)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite, got NaN or infinity")
    return array


def check_names(rows: Any, **others: Any) -> None:
    """Refuse a series or a frame that names the features otherwise than the frame ``rows``."""
    for name, other in others.items():
        if hasattr(rows, "columns") and hasattr(other, "axes"):
            expected = list(rows.columns)
            if any(list(axis) != expected for axis in other.axes):
                raise ValueError(f"{name} must name the features as {expected[:10]}, in that order")


def check_query(query: ArrayLike, rows: np.ndarray, *, kinds: str = "iuf") -> np.ndarray:
    """One more row, as a matrix of shape (1, features)."""
    if np.shape(query) != rows.shape[1:]:
        raise ValueError(f"query must have shape {rows.shape[1:]}, got {np.shape(query)}")
    return check_rows(np.asarray(query)[None], name="query", kinds=kinds)


def pad(matrix: np.ndarray, *, rows: bool = True) -> np.ndarray:
    """``matrix`` with zeros added until its columns, and its rows if asked, fill a register."""
    height, width = (2 ** address_bits(count) for count in matrix.shape)
    padded = np.zeros((height if rows else len(matrix), width), np.result_type(matrix, np.float64))
    padded[: len(matrix), : matrix.shape[1]] = matrix
    return padded
