"""Training rows made ready for search: a metric, an oracle and a yardstick for the tolerance."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bornlearn._checks import check_limit
from bornlearn._knn.metric.mahalanobis import MAX_FEATURES, Metric, fit_metric
from bornlearn._knn.metric.ordering import canonical_order
from bornlearn._knn.metric.spacing import row_spacing, state_spacing
from bornlearn._knn.metric.tuning import best_n_neighbors
from bornlearn._knn.oracles.base import Oracle
from bornlearn._knn.oracles.choice import TABLE_ORACLES, PaperOracle
from bornlearn._knn.oracles.estimated import FidelityOracle
from bornlearn._knn.oracles.registers import TOO_FINE, Settings
from bornlearn._knn.search.streams import query_streams

MAX_DEVIATIONS = 10**15
# A stored row sets the scale of every estimate, so one this far out leaves no bits for the rest.
MAX_STORED_DEVIATIONS = 10**11
# Shrinkage is chosen for this many neighbours when their number is yet to be chosen.
_USUAL_NEIGHBORS = 5

# Wide enough for amplitudes typed to three places, and far too narrow for a missing factor.
_NORM_TOLERANCE = 1e-2


@dataclass(frozen=True)
class Index:
    """A fitted table. ``metric`` is None for states, which are compared as they are.

    ``rows`` holds the table in the oracle's `coordinates`, and its i-th is the user's ``order[i]``.
    """

    rows: np.ndarray
    order: np.ndarray
    n_neighbors: int
    metric: Metric | None
    oracle: Oracle
    spacing: float
    settings: Settings

    @property
    def places(self) -> np.ndarray:
        """Where each of the user's rows is stored."""
        return np.argsort(self.order)

    def coordinates(self, queries: np.ndarray) -> np.ndarray:
        """Checked ``queries`` as the oracle takes them."""
        if self.metric is None:
            return queries
        queries = self.metric.standardise(queries)
        what = "a query's distance from the rows, in standard deviations,"
        check_limit(what, np.abs(queries).max(), MAX_DEVIATIONS, TOO_FINE)
        return queries

    def streams(self, seed: int, queries: np.ndarray) -> np.ndarray:
        """A random stream for each of the `coordinates`, shared only by all but equal queries."""
        return query_streams(seed, queries / min(self.spacing, 1.0))


def index_table(
    X: np.ndarray,
    labels: np.ndarray,
    settings: Settings,
    *,
    covariance: str | ArrayLike,
    shrinkage: str | float,
    n_neighbors: int | None,
    weights: str = "uniform",
    groups: np.ndarray | None = None,
) -> Index:
    """Index finite float64 rows, with integer labels, under a Mahalanobis metric.

    If ``n_neighbors`` is None, it is chosen for a vote with these ``weights`` across ``groups``.
    """
    check_limit("the number of features", X.shape[1], MAX_FEATURES, "select or project them first")
    order, columns = canonical_order(X, labels)
    metric, rows = fit_metric(
        X.take(order, axis=0),
        labels[order],
        columns,
        covariance=covariance,
        shrinkage=shrinkage,
        n_neighbors=n_neighbors or _USUAL_NEIGHBORS,
    )
    if isinstance(covariance, str) and max(rows.max(), -rows.min()) > MAX_STORED_DEVIATIONS:
        row, column = np.unravel_index(np.abs(rows).argmax(), rows.shape)
        row, column = order[row], metric.columns[column]
        raise ValueError(
            f"X[{row}, {column}] is {X[row, column]:g}, over {MAX_STORED_DEVIATIONS:.0e} standard "
            "deviations from the rest of its column; if it marks a missing value, drop that row"
        )
    whitener = metric.spectrum.whitener
    groups = order if groups is None else groups[order]
    k = n_neighbors or best_n_neighbors(rows, labels[order], groups, weights, whitener)
    spacing = row_spacing(rows, whitener, k)
    oracle: Oracle
    if isinstance(covariance, str) and covariance == "paper":
        oracle = PaperOracle(rows, metric, spacing, settings)
    else:
        oracle = TABLE_ORACLES[settings.oracle](rows, metric.spectrum, spacing, settings)
    return Index(rows, order, k, metric, oracle, spacing, settings)


def index_states(
    states: np.ndarray,
    labels: np.ndarray,
    settings: Settings,
    *,
    n_neighbors: int | None,
    weights: str,
    groups: np.ndarray | None,
) -> Index:
    """Index unit vectors under the distance √(1 − fidelity)."""
    if settings.oracle == "arithmetic":
        raise ValueError(
            "metric='fidelity' reads a swap test by amplitude estimation, so oracle cannot be "
            "'arithmetic'"
        )
    settings = replace(settings, oracle="amplitude")
    order, _ = canonical_order(states.view(np.float64), labels)
    states = states[order]
    groups = order if groups is None else groups[order]
    k = n_neighbors or best_n_neighbors(states, labels[order], groups, weights)
    spacing = state_spacing(states, k)
    oracle = FidelityOracle(states, spacing, settings)
    return Index(states, order, k, None, oracle, spacing, settings)


def check_states(X: Any) -> np.ndarray:
    """Vectors or circuits as complex unit vectors, of shape (rows, dimension)."""
    if np.iterable(X) and not hasattr(X, "shape") and not isinstance(X, str):
        X = list(X)
    if _are_circuits(X):
        from bornlearn.circuits.states import state_vectors

        X = state_vectors(list(X))
    try:
        states = np.ascontiguousarray(X, dtype=complex)
    except (TypeError, ValueError) as error:
        raise ValueError(f"X must hold circuits, or vectors of one length: {error}") from error
    if states.ndim != 2 or not states.size:
        raise ValueError(f"X must have shape (states, amplitudes), got {states.shape}")
    norms = np.linalg.norm(states, axis=1)
    wrong = np.flatnonzero(~(np.abs(norms - 1) <= _NORM_TOLERANCE))
    if len(wrong):
        raise ValueError(
            f"X must hold unit vectors, but row {wrong[0]} has norm {norms[wrong[0]]:g}"
        )
    return states / norms[:, None]


def _are_circuits(X: Any) -> bool:
    if not isinstance(X, list) and getattr(X, "ndim", 0) != 1:
        return False
    first = next(iter(X), 0)
    is_vector = isinstance(first, list | tuple) or hasattr(first, "__array__")
    return not is_vector and not isinstance(first, int | float | complex)
