"""The Mahalanobis metric: which columns count, in what units, and with which covariance."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from bornlearn._checks import check_choice
from bornlearn._knn.metric.distances import column_extremes
from bornlearn._knn.metric.eigenbasis import EPSILON, Spectrum
from bornlearn._knn.metric.outliers import keeps_relations, without_wild
from bornlearn._knn.metric.tuning import best_shrinkage

MAX_FEATURES = 4_096

COVARIANCES = ("within", "total", "paper")
# A direction with less than this share of the largest variance is a relation between columns.
_THIN = 1e-4
# The eigenvalues of a matrix that the user has already formed are rounding below this share.
_LEAST_VARIANCE = 1e-14


@dataclass(frozen=True)
class Metric:
    """A fitted metric. ``unshrunk`` and ``spectrum`` are in standardised units."""

    n_rows: int
    n_features: int
    columns: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    unshrunk: Spectrum
    shrinkage: float

    @cached_property
    def spectrum(self) -> Spectrum:
        return self.unshrunk.shrunk(self.shrinkage)

    def standardise(self, points: np.ndarray) -> np.ndarray:
        """The kept columns of ``points``, centred and scaled as the training rows were."""
        return _standardised(points, self.columns, self.centre, self.scale)

    def spectrum_with(self, query: np.ndarray) -> Spectrum:
        """The spectrum of the total covariance once a standardised query joins the rows."""
        kept = self.unshrunk.factor * np.sqrt((self.n_rows - 1) / self.n_rows)
        joined = Spectrum.of(kept, query[None] / np.sqrt(self.n_rows + 1))
        return joined.positive(np.zeros(len(query))).shrunk(self.shrinkage)

    def precision(self) -> np.ndarray:
        """The metric's matrix in the user's units, with zeros for constant columns."""
        factor = np.zeros((self.n_features, len(self.columns)))
        factor[self.columns] = self.spectrum.whitener / self.scale[:, None]
        with np.errstate(over="ignore", invalid="ignore"):
            return factor @ factor.T


def fit_metric(
    X: np.ndarray,
    labels: np.ndarray,
    columns: np.ndarray,
    *,
    covariance: str | ArrayLike,
    shrinkage: str | float,
    n_neighbors: int,
) -> tuple[Metric, np.ndarray]:
    """Fit the metric on rows in canonical order; give it and the standardised rows.

    ``labels`` are integers, and ``columns`` is the canonical order of the columns.
    """
    amount = check_shrinkage(shrinkage)
    # No shrinkage asks for the textbook's estimate, in which every row counts.
    robust = amount != 0
    usual, classes = without_wild(X, labels) if robust else (X, labels)
    centre, scale = column_moments(usual)
    n_features = X.shape[1]
    if isinstance(covariance, str):
        check_choice("covariance", covariance, COVARIANCES)
        if usual is not X and not scale.all():
            scale = np.where(scale > 0, scale, column_moments(X)[1])
        columns = columns[scale[columns] > 0] if scale.any() else columns[:1]
        centre, scale = centre[columns], np.where(scale > 0, scale, 1.0)[columns]
        rows = _standardised(X, columns, centre, scale)
        sample = rows if usual is X else _standardised(usual, columns, centre, scale)
        # The ordered table is a copy, as large as those that the covariance is about to take.
        del X, usual
        noise = 8 * EPSILON * (1 + np.abs(centre) / scale)
        unshrunk = _estimate(sample, classes, noise, pooled=covariance == "within", robust=robust)
    else:
        matrix, scale = _own_covariance(covariance, n_features)
        centre, scale, amount = centre[columns], scale[columns], amount or 0.0
        rows = _standardised(X, columns, centre, scale)
        unshrunk = Spectrum(*np.linalg.eigh(matrix[np.ix_(columns, columns)]))
    if amount is None:
        amount = best_shrinkage(sample, classes, unshrunk, n_neighbors)
    return Metric(len(classes), n_features, columns, centre, scale, unshrunk, amount), rows


def check_shrinkage(shrinkage: object) -> float | None:
    """The amount of shrinkage, or None if it is to be chosen."""
    if isinstance(shrinkage, str) and shrinkage == "auto":
        return None
    if isinstance(shrinkage, Real) and not isinstance(shrinkage, bool):
        amount = float(shrinkage)
        if 0 <= amount <= 1:
            return amount
    raise ValueError(f"shrinkage must be 'auto' or a number from 0 to 1, got {shrinkage!r}")


def column_moments(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and deviation; the latter is 0 if the column is constant to rounding."""
    low, high = column_extremes(X)
    # Dividing by a power of two is exact, and keeps the squares of huge or tiny units finite.
    magnitude = np.ldexp(0.5, np.frexp(np.maximum(-low, high))[1])
    centred = X / magnitude
    mean = centred.mean(axis=0)
    centred -= mean
    deviation = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(X))
    varies = high / magnitude - low / magnitude > 8 * EPSILON
    return mean * magnitude, np.where(varies, deviation * magnitude, 0.0)


def _standardised(
    X: np.ndarray, columns: np.ndarray, centre: np.ndarray, scale: np.ndarray
) -> np.ndarray:
    points = X.take(columns, axis=1)
    with np.errstate(over="ignore"):
        points -= centre
        points /= scale
    return points


def _estimate(
    rows: np.ndarray, labels: np.ndarray, noise: np.ndarray, *, pooled: bool, robust: bool
) -> Spectrum:
    """The covariance of standardised rows, in total or ``pooled`` within classes."""
    total = Spectrum.of(rows - rows.mean(axis=0))
    total = Spectrum(total.values / max(len(rows) - 1, 1), total.vectors)
    idle = total.flat(noise)
    thin = ~idle & (total.values < _THIN * total.values[-1])
    if robust and thin.any():
        kept = keeps_relations(rows @ total.vectors[:, thin])
        if not kept.all():
            return _estimate(rows[kept], labels[kept], noise, pooled=pooled, robust=False)
    if idle.all():
        return total.positive(noise)
    spread = _residuals(rows, labels) if pooled else total.factor
    # A direction in which no row differs, such as the sum of one-hot columns, adds the same to
    # each squared distance from a query. The average variance keeps it from costing any bits.
    average = np.vdot(spread, spread) / np.sum(~idle)
    return Spectrum.of(spread, np.sqrt(average) * total.vectors[:, idle].T).positive(noise)


def _residuals(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row less its class's mean, scaled so that the Gram matrix is the pooled covariance."""
    counts = np.bincount(labels)
    membership = csr_array((1 / counts[labels], (labels, np.arange(len(rows)))))
    residuals = (membership @ rows)[labels]
    residuals -= rows
    residuals /= max(len(rows) - int(np.count_nonzero(counts)), 1) ** 0.5
    return residuals


def _own_covariance(covariance: ArrayLike, n_features: int) -> tuple[np.ndarray, np.ndarray]:
    """The user's covariance as a correlation matrix and a scale."""
    matrix = np.asarray(covariance)
    if matrix.dtype.kind not in "iuf":
        raise ValueError(
            f"covariance must be one of {', '.join(COVARIANCES)} or a matrix of real numbers, "
            f"got {type(covariance).__name__} of {matrix.dtype}"
        )
    if matrix.shape != (n_features, n_features):
        raise ValueError(f"covariance must have shape {(n_features,) * 2}, got {matrix.shape}")
    if not np.isfinite(matrix).all():
        raise ValueError("covariance must be finite, got NaN or infinity")
    if (matrix.diagonal() <= 0).any():
        raise ValueError(
            f"covariance must be positive definite, got a variance of {matrix.diagonal().min():g}"
        )
    scale = np.sqrt(matrix.diagonal().astype(float))
    matrix = matrix / scale / scale[:, None]
    if (gap := np.abs(matrix - matrix.T)).max() > 1e-6:
        i, j = np.unravel_index(gap.argmax(), gap.shape)
        raise ValueError(f"covariance must be symmetric, but entries {i},{j} and {j},{i} differ")
    matrix = (matrix + matrix.T) / 2
    values = np.linalg.eigvalsh(matrix)
    if values[0] < _LEAST_VARIANCE * values[-1]:
        raise ValueError(
            "covariance must be positive definite, but its correlation matrix has the eigenvalue "
            f"{values[0]:.3g}"
        )
    return matrix, scale
