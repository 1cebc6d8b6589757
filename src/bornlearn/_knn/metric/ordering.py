"""An order of rows and columns that follows from their contents alone.

Everything after it then gives the same result, bit for bit, however the table was sorted. The
order of rows looks random, so tied distances favour no class, and the first rows are a fair sample.
Only a table that stays the same when two columns are swapped can break its ties differently.
"""

import numpy as np

from bornlearn._knn.metric.distances import column_extremes
from bornlearn._knn.search.streams import mix

_BLOCK = 2**16
# Columns with the same values, as one-hot ones may have, differ in the rows that hold them.
_REFINEMENTS = 3
_ODD = np.uint32(0x9E3779B1)


def canonical_order(X: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The permutations of the rows and of the columns of real ``X``, with integer ``labels``."""
    cells = _cell_hashes(X)
    by_column = cells.sum(axis=0, dtype=np.uint64)
    for _ in range(_REFINEMENTS):
        # A sum does not depend on the order of its terms. Odd factors lose no bit of a hash.
        by_row = mix(np.einsum("ij,j->i", cells, mix(by_column) | np.uint64(1)))
        by_class = np.zeros(labels.max() + 1, np.uint64)
        np.add.at(by_class, labels, by_row)
        keys = mix(by_row + mix(by_class)[labels])
        told_apart = len(np.unique(by_column)) == len(by_column)
        by_column = np.einsum("ij,i->j", cells, keys)
        if told_apart:
            break
    # The n-th copy of a row gets a key of its own, or all its copies would come together.
    rows = np.argsort(keys)
    ordered = keys[rows]
    copies = np.arange(len(rows)) - np.searchsorted(ordered, ordered)
    rows = rows[np.argsort(mix(ordered + copies.astype(np.uint64)))]
    return rows, np.argsort(by_column, kind="stable")


def _cell_hashes(X: np.ndarray) -> np.ndarray:
    """A hash of each cell's place between its column's extremes, which units do not change."""
    # Halves keep the span of huge values finite.
    low, high = (each / 2 for each in column_extremes(X))
    span = np.where(high > low, high - low, 1.0)
    cells = np.empty(X.shape, np.uint32)
    step = max(_BLOCK // X.shape[1], 1)
    for start in range(0, len(X), step):
        places = ((X[start : start + step] / 2 - low) / span).astype(np.float32)
        words = places.view(np.uint32) * _ODD
        cells[start : start + step] = words ^ (words >> np.uint32(15))
    return cells
