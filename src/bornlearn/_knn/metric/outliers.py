"""The rows that a metric is fitted on: all but the wild ones, such as those with a 99999."""

import numpy as np

# A value is far if it lies this many typical deviations from its column's median. For a normal
# column that is 13 standard deviations.
_FAR = 20
# Far values are wild if their squares outweigh the others' this many times, which doubles the
# column's deviation. Short of that they are its tail, and a metric does better to know of them.
_OUTWEIGHING = 3
_SAMPLE = 5_000


def without_wild(X: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The table less its rows with a wild cell. If most have one, medians replace the cells."""
    medians, wild = _wild_cells(X)
    kept = ~wild.any(axis=1)
    # Leaving a row out keeps every relation between columns, which replacing a cell does not.
    if 2 * kept.sum() < len(X):
        return np.where(wild, medians, X), labels
    return (X, labels) if kept.all() else (X[kept], labels[kept])


def keeps_relations(offsets: np.ndarray) -> np.ndarray:
    """Which rows are not wild in ``offsets``, their coordinates along the thin directions.

    An end time that is a day late looks ordinary in its own column, and wild beside its start.
    """
    kept = np.count_nonzero(_wild_cells(offsets)[1], axis=1) == 0
    return kept if 2 * kept.sum() >= len(kept) else np.ones_like(kept)


def _wild_cells(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's median, and which cells are wild. The first rows must be a fair sample."""
    medians = np.quantile(X[:_SAMPLE], 0.5, axis=0, method="lower")
    with np.errstate(over="ignore"):
        # Cells on the median are not counted, or each 1 of a sparse column would be wild.
        gaps = np.abs(X[:_SAMPLE] - medians).T
        typical = np.array([np.median(each[each > 0]) if each.any() else np.inf for each in gaps])
        wild = (medians - _FAR * typical > X) | (medians + _FAR * typical < X)
        for column in np.flatnonzero(wild.any(axis=0)):
            squares = ((X[:, column] - medians[column]) / typical[column]) ** 2
            far = wild[:, column]
            wild[:, column] &= squares[far].sum() > _OUTWEIGHING * squares[~far].sum()
    return medians, wild
