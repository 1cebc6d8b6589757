"""Quantum kNN beside classical kNN on the same folds, and the other figures that its page needs."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from bornlearn._checks import shown_seed
from bornlearn._knn.classifier import QKNeighborsClassifier, check_training_rows
from bornlearn._knn.metric.distances import searchable
from bornlearn._knn.metric.mahalanobis import column_moments
from bornlearn._knn.names import check_aligned, covariance_by_name
from bornlearn._knn.validation import Progress, Validation, cross_validate
from bornlearn._knn.vote import vote
from bornlearn._sweep.summary import Estimate, share_of

QUANTUM, EXACT, EUCLIDEAN = "Quantum Mahalanobis", "Exact Mahalanobis", "Standardised Euclidean"

# These sizes keep a report's cost near that of its run, and its file small.
_COMPARED_ROWS, _SAMPLED_ROWS, _DRAWN_ROWS, _GROWN_ROWS = 20_000, 5_000, 1_500, 16_384
_PROBES = 64
_COMPARING, _DRAWING, _GROWING, _SAMPLING = range(1, 5)


class Calls(NamedTuple):
    """The mean oracle calls of a query, among so many training rows."""

    rows: float
    mean: float


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare_knn` returns. Each figure is worked out on first use.

    Attributes
    ----------
    validation : Validation
        Each row's label, held-out prediction, oracle calls and fold.
    random_state : int
        The seed that repeats it.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import bornlearn as bl
    >>> model, (X, y) = bl.QKNeighborsClassifier(), load_iris(return_X_y=True)
    >>> comparison = bl.plots.compare_knn(model, X, y, folds=2, random_state=0)
    >>> len(comparison.accuracies), comparison.agreement > 0.95
    (3, True)
    """

    model: QKNeighborsClassifier
    X: np.ndarray
    validation: Validation
    random_state: int
    groups: ArrayLike | None = None

    def __repr__(self) -> str:
        lines = [
            f"{name:<24}{share.value:.4f} ({share.low:.4f} to {share.high:.4f})"
            for name, share in self.accuracies.items()
        ]
        head = f"Accuracy on {len(self.compared):,} held-out rows, with 95% intervals"
        return "\n".join([head, *lines])

    @property
    def accuracies(self) -> dict[str, Estimate]:
        """Each method's ``value``, ``low`` and ``high``, on the same held-out rows."""
        truth = self.codes[self.compared]
        return {name: share_of(found == truth) for name, found in self._predictions.items()}

    @property
    def agreement(self) -> float:
        """The share of those rows on which quantum and exact search predict the same."""
        return float(np.mean(self._predictions[QUANTUM] == self._predictions[EXACT]))

    @cached_property
    def codes(self) -> np.ndarray:
        """Each row's place among the sorted labels."""
        return np.searchsorted(self.validation.classes, self.validation.labels)

    @cached_property
    def predicted_codes(self) -> np.ndarray:
        return np.searchsorted(self.validation.classes, self.validation.predictions)

    @cached_property
    def fitted(self) -> QKNeighborsClassifier:
        return self._copy().fit(self.X, self.codes, groups=self.groups)

    @cached_property
    def compared(self) -> np.ndarray:
        """The rows on which the three methods are compared."""
        return np.sort(_shuffled(len(self.X), self.random_state, _COMPARING)[:_COMPARED_ROWS])

    @cached_property
    def _predictions(self) -> dict[str, np.ndarray]:
        rows, folds = self.compared, self.validation.folds
        found = {QUANTUM: self.predicted_codes[rows]}
        found |= {name: np.empty_like(rows) for name in (EXACT, EUCLIDEAN)}
        order = _shuffled(len(folds), self.random_state, _COMPARING)
        for fold in np.unique(folds[rows]):
            # Ties go to the first rows, which must not be those of one class.
            held, kept = folds[rows] == fold, order[folds[order] != fold]
            k, codes = int(self.validation.fold_neighbors[fold]), self.codes[kept]
            for name, stored, asked in self._spaces(kept, rows[held]):
                nearest, squares = searchable(stored).nearest(asked, k)
                found[name][held] = vote(codes[nearest], np.sqrt(squares), self.model.weights)
        return found

    def _spaces(
        self, kept: np.ndarray, held: np.ndarray
    ) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """A fold's training rows and queries, in coordinates where each baseline is Euclidean."""
        X, queries = self.X[kept], self.X[held]
        fitted = self._copy().fit(X, self.codes[kept])
        yield EXACT, fitted.whiten(X), fitted.whiten(queries)
        centre, scale = column_moments(X)
        scale = np.where(scale > 0, scale, np.inf)
        yield EUCLIDEAN, (X - centre) / scale, (queries - centre) / scale

    @cached_property
    def projection(self) -> tuple[np.ndarray, np.ndarray]:
        """Some rows on the plane in which the classes' means differ most, and their `codes`."""
        rows = _shuffled(len(self.X), self.random_state, _DRAWING)[:_DRAWN_ROWS]
        points, codes = self.fitted.whiten(self.X[rows]), self.codes[rows]
        return _flatten(points, codes), codes

    @cached_property
    def calls(self) -> list[Calls]:
        """Searches among 2ⁿ of the rows for queries that they leave out, then the folds' own."""
        order = _shuffled(len(self.X), self.random_state, _GROWING)
        probes, rest = np.split(order, [min(_PROBES, len(order) // 4)])
        trained = len(order) - np.bincount(self.validation.folds).mean()
        sizes = (2**power for power in range(3, _GROWN_ROWS.bit_length()))
        # Calls follow the ranks of distances, so these fits need no classes and no tuning.
        k, points = self.fitted.n_neighbors_, []
        model = self._copy(n_neighbors=k, shrinkage=self.fitted.shrinkage_)
        for size in sizes:
            if k < size <= min(len(rest), trained / 1.5):
                # A few rows may need more precision than the whole table does, and be refused.
                with suppress(ValueError):
                    model.fit(self.X[rest[:size]], np.zeros(size, np.int64))
                    points.append(Calls(size, model.search(self.X[probes]).oracle_calls.mean()))
        return [*points, Calls(trained, self.validation.oracle_calls.mean())]

    def _copy(self, **changes: Any) -> QKNeighborsClassifier:
        return clone(self.model).set_params(random_state=self.random_state, **changes)


def compare_knn(
    model: QKNeighborsClassifier,
    X: ArrayLike,
    y: ArrayLike,
    *,
    folds: int = 5,
    groups: ArrayLike | None = None,
    random_state: int | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Cross-validate a classifier beside exact Mahalanobis and standardised Euclidean kNN.

    Parameters
    ----------
    model : QKNeighborsClassifier
        Only its parameters are used.
    X, y : arrays of shape (rows, features) and (rows,)
    folds : int
    groups : array of shape (rows,), optional
        Rows of one group, such as a patient's, are held out together, as copies of a row are.
    random_state : int, optional
        Seeds the split, the searches and any subsample. The default is the model's, if that is an
        integer, and otherwise one is drawn and kept.
    progress : callable, optional
        Called with the rows predicted and their total.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import bornlearn as bl
    >>> model, (X, y) = bl.QKNeighborsClassifier(), load_iris(return_X_y=True)
    >>> comparison = bl.plots.compare_knn(model, X, y, folds=2, random_state=0)
    >>> print(str(comparison).splitlines()[0])
    Accuracy on 150 held-out rows, with 95% intervals
    """
    if not isinstance(model, QKNeighborsClassifier):
        raise ValueError(f"model must be a QKNeighborsClassifier, got {type(model).__name__}")
    if model.metric != "mahalanobis":
        raise ValueError(f"metric must be 'mahalanobis' to be compared, got {model.metric!r}")
    if model.sampler is not None:
        raise ValueError("sampler must be None to be compared, as every fold would spend its shots")
    if random_state is None and isinstance(model.random_state, int | np.integer):
        random_state = model.random_state
    seed, model = shown_seed(random_state), clone(model)
    check_aligned("groups", groups, X)
    model.set_params(covariance=covariance_by_name(model.covariance, X))
    rows, labels = check_training_rows(clone(model), X, y)
    result = cross_validate(
        model, rows, labels, folds=folds, groups=groups, random_state=seed, progress=progress
    )
    return Comparison(model, rows, result, seed, groups)


def compare_sample(
    model: QKNeighborsClassifier,
    X: np.ndarray,
    y: np.ndarray,
    folds: int,
    groups: np.ndarray | None,
    seed: int,
) -> Comparison:
    """`compare_knn` on so few of the rows that it adds little to a run that only predicts."""
    k = model.n_neighbors if isinstance(model.n_neighbors, int) else 0
    most = max(_SAMPLED_ROWS, 4 * k, folds)
    rows = np.sort(_shuffled(len(X), seed, _SAMPLING)[:most])
    groups = None if groups is None else groups[rows]
    return compare_knn(model, X[rows], y[rows], folds=folds, groups=groups, random_state=seed)


def _shuffled(n_rows: int, seed: int, use: int) -> np.ndarray:
    return np.random.default_rng([seed, use]).permutation(n_rows)


def _flatten(points: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Coordinates along two orthogonal unit vectors, or along the only one."""
    points = points - points.mean(axis=0)
    _, codes, sizes = np.unique(codes, return_inverse=True, return_counts=True)
    sums = np.zeros((len(sizes), points.shape[1]))
    np.add.at(sums, codes, points)
    # Two classes differ in one direction only. A trace of the rows' own spread picks the other.
    spread = np.vstack([sums / np.sqrt(sizes)[:, None], 1e-4 * points])
    return points @ np.linalg.svd(spread, full_matrices=False)[2][:2].T
