"""Quantum nearest neighbours as a scikit-learn classifier."""

from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from bornlearn._checks import Seed, check_choice
from bornlearn._knn.batch import search_batch
from bornlearn._knn.bill.resources import Bill, index_bill
from bornlearn._knn.index import check_states, index_states, index_table
from bornlearn._knn.metric.tuning import other_places
from bornlearn._knn.names import (
    check_aligned,
    check_features,
    covariance_by_name,
    feature_names,
    group_numbers,
)
from bornlearn._knn.oracles.base import Design
from bornlearn._knn.oracles.registers import Settings
from bornlearn._knn.search.minimum import Neighbors
from bornlearn._knn.search.on_sampler import (
    build_circuits,
    check_simulable,
    make_runner,
    search_sampled,
)
from bornlearn._knn.search.schedule import Schedule, certified_schedule, check_neighbors
from bornlearn._knn.search.streams import draw_seed
from bornlearn._knn.vote import WEIGHTS, vote, vote_shares

if TYPE_CHECKING:
    from bornlearn.circuits.knn.search import SearchCircuits

METRICS = ("mahalanobis", "fidelity")


class QKNeighborsClassifier(ClassifierMixin, BaseEstimator):
    """Nearest neighbours by quantum distance estimation and Grover search, simulated exactly.

    With probability ``1 - delta``, no returned neighbour is farther than the true K-th by more
    than ``tolerance`` times the lesser of that K-th distance and ``spacing_``. Answers are drawn
    from the algorithm's law, failures included.

    Parameters
    ----------
    n_neighbors : int or "auto", default=5
        "auto" chooses by leave-one-out votes among the training rows.
    weights : {"uniform", "distance"}, default="uniform"
        With "distance", a neighbour's vote counts as one over its distance.
    covariance : {"within", "total", "paper"} or array of shape (features, features)
        Pooled within classes, of all rows, of all rows and the query, or your own, which must be
        positive definite. A frame is matched to the columns of ``X`` by name.
    shrinkage : "auto" or float in [0, 1], default="auto"
        The pull towards a multiple of the identity, in standardised units. "auto" chooses by
        leave-one-out neighbours, and leaves your own covariance as it is. Unless it is 0, wild
        rows are left out of the covariance.
    oracle : {"phase", "amplitude", "arithmetic"}, default="phase"
        The paper's oracle, one on whitened rows, or one in fixed-point arithmetic.
    metric : {"mahalanobis", "fidelity"}, default="mahalanobis"
        With "fidelity", rows are state vectors or circuits, the distance is √(1 − fidelity),
        and ``covariance``, ``shrinkage`` and ``phase_bits`` play no part.
    tolerance, delta : float, default=0.01
    phase_bits, amplitude_bits, repeats : int, optional
        Override the precision, to study its effect. This gives up the guarantee. Either of the
        last two selects the paper's median of an odd number of textbook estimates. An oracle
        ignores those that it has no register for.
    sampler : BaseSamplerV2, optional
        Run the search through real circuits, one query at a time. Only tiny tables and registers
        fit; others are refused before anything runs. By default, the law is simulated.
    pass_manager : PassManager, optional
        Makes the circuits fit the back end of ``sampler``.
    n_jobs : int, optional
        Threads, or joblib workers, that share the queries. Results do not depend on it.
    random_state : int, Generator or RandomState, optional
        Read once by `fit`. A query's answer then depends on that query alone, not on its batch.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    n_neighbors_ : int
        The number of neighbours used.
    precision_ : ndarray of shape (features, features)
        The metric's matrix in your units; for "paper", before any query is added.
    shrinkage_ : float
        The shrinkage used.
    spacing_ : float
        The median positive leave-one-out K-th distance, estimated from below on large tables.
    n_features_in_, feature_names_in_, n_samples_fit_
        As in scikit-learn.

    Examples
    --------
    >>> from bornlearn import QKNeighborsClassifier
    >>> X, y = [[0.0], [1.0], [5.0], [6.0]], ["low", "low", "high", "high"]
    >>> knn = QKNeighborsClassifier(3, weights="distance", random_state=0).fit(X, y)
    >>> knn.predict([[0.4], [4.0]]).tolist()
    ['low', 'high']
    """

    n_features_in_: int

    def __init__(
        self,
        n_neighbors: int | str = 5,
        *,
        weights: str = "uniform",
        covariance: str | ArrayLike = "within",
        shrinkage: str | float = "auto",
        oracle: str = "phase",
        metric: str = "mahalanobis",
        tolerance: float = 0.01,
        delta: float = 0.01,
        phase_bits: int | None = None,
        amplitude_bits: int | None = None,
        repeats: int | None = None,
        sampler: Any = None,
        pass_manager: Any = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.covariance = covariance
        self.shrinkage = shrinkage
        self.oracle = oracle
        self.metric = metric
        self.tolerance = tolerance
        self.delta = delta
        self.phase_bits = phase_bits
        self.amplitude_bits = amplitude_bits
        self.repeats = repeats
        self.sampler = sampler
        self.pass_manager = pass_manager
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike, *, groups: ArrayLike | None = None) -> Self:
        """Fit the metric and store rows ``X`` of shape (rows, features), with labels ``y``.

        Rows that share a value of ``groups``, such as a patient's, do not vote for each other
        when ``n_neighbors="auto"`` chooses.
        """
        # A fit that fails halfway must not leave the previous one looking usable.
        for name in ("classes_", "precision_", "shrinkage_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        settings = check_settings(self)
        covariance = covariance_by_name(self.covariance, X)
        self._names = feature_names(X)
        check_aligned("groups", groups, X)
        X, y = check_training_rows(self, X, y)
        groups = None if groups is None else group_numbers(groups, len(X))
        classes, labels = np.unique(y, return_inverse=True)
        k = None if self._chooses else check_neighbors("n_neighbors", self.n_neighbors, len(X))
        self._seed = draw_seed(self.random_state)
        if self.metric == "fidelity":
            self._index = index_states(
                X, labels, settings, n_neighbors=k, weights=self.weights, groups=groups
            )
        else:
            self._index = index_table(
                X,
                labels,
                settings,
                covariance=covariance,
                shrinkage=self.shrinkage,
                n_neighbors=k,
                weights=self.weights,
                groups=groups,
            )
        self.n_samples_fit_, self.spacing_ = len(X), self._index.spacing
        if self.sampler is not None:
            # No query needs smaller registers than one at the centre of the rows.
            metric = self._index.metric
            centre = X[0] if metric is None else np.zeros(len(metric.columns))
            check_simulable(self._index.oracle.design(centre, self._schedule(None)).registers)
        if self._index.metric is not None:
            self.precision_ = self._index.metric.precision()
            self.shrinkage_ = self._index.metric.shrinkage
        self.n_neighbors_ = self._index.n_neighbors
        self.classes_, self._labels = classes, labels
        return self

    def search(self, X: Any, *, n_neighbors: int | None = None) -> Neighbors:
        """Search for the neighbours of each row of ``X``.

        Returns
        -------
        Neighbors
            ``indices`` and ``distances`` of shape (queries, K), nearest first, and
            ``oracle_calls`` of shape (queries,). Distances are exact, but a median gives its
            readings. With a ``sampler``, ``circuits_run``, ``shots_run`` and ``calls_run`` total
            all that was run.

        Examples
        --------
        >>> import bornlearn as bl
        >>> X, y = [[0], [1], [5], [6]], ["low", "low", "high", "high"]
        >>> knn = bl.QKNeighborsClassifier(3, random_state=0).fit(X, y)
        >>> knn.search([[5.2]]).indices.tolist(), knn.kneighbors([[5.2]])[1].tolist()
        ([[2, 3, 1]], [[2, 3, 1]])
        >>> knn.predict_proba([[5.2]]).round(2).tolist(), knn.score(X, y)
        ([[0.67, 0.33]], 1.0)
        """
        return self._search(self._check_queries(X), self._schedule(n_neighbors))

    def _search(self, queries: np.ndarray, schedule: Schedule) -> Neighbors:
        streams = self._index.streams(self._seed, queries)
        found: Neighbors
        if self.sampler is not None:
            designs = (self._index.oracle.design(query, schedule) for query in queries)
            found = search_sampled(designs, streams, make_runner(self.sampler, self.pass_manager))
        else:
            found = search_batch(self._index.oracle, queries, schedule, streams, self.n_jobs)
        found.indices[:] = self._index.order[found.indices]
        return found

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """`search` in scikit-learn's form: ``(distances, indices)``, or the indices alone.

        Without ``X``, each training row gets its neighbours among the other rows.
        """
        if X is None:
            found = self._search_own_rows(n_neighbors)
        else:
            found = self.search(X, n_neighbors=n_neighbors)
        return (found.distances, found.indices) if return_distance else found.indices

    def predict(self, X: Any) -> np.ndarray:
        """The winning label for each row. A tie goes to the nearest tied neighbour."""
        return self.vote(self.search(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's share of the vote, of shape (queries, classes)."""
        found = self.search(X)
        return vote_shares(
            self._labels[found.indices], found.distances, self.weights, len(self.classes_)
        )

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of the rows of ``X`` whose prediction is their label in ``y``."""
        check_aligned("y", y, X)
        check_aligned("sample_weight", sample_weight, X)
        return super().score(X, y, sample_weight)

    def vote(self, found: Neighbors) -> np.ndarray:
        """The labels that `predict` gives for the result of a `search`.

        >>> from bornlearn import QKNeighborsClassifier
        >>> knn = QKNeighborsClassifier(1, random_state=0).fit([[0], [6]], ["a", "b"])
        >>> knn.vote(knn.search([[5]])).tolist()
        ['b']
        """
        return self.classes_[vote(self._labels[found.indices], found.distances, self.weights)]

    def whiten(self, X: Any) -> np.ndarray:
        """Rows in coordinates where the fitted metric is the Euclidean one.

        >>> from bornlearn import QKNeighborsClassifier
        >>> knn = QKNeighborsClassifier(1, covariance=[[4.0]]).fit([[0], [6]], ["a", "b"])
        >>> knn.whiten([[0], [6]]).tolist()
        [[-1.5], [1.5]]
        """
        points, metric = self._check_queries(X), self._index.metric
        if metric is None:
            raise ValueError("metric must be 'mahalanobis' to whiten rows, got 'fidelity'")
        return points @ metric.spectrum.whitener

    def resources(self) -> Bill:
        """The qubits and gates of a typical query with each oracle, beside classical search.

        Returns
        -------
        Bill
            Print it, take ``bill["arithmetic", "qram"].total``, or call ``to_dict()``.

        Examples
        --------
        >>> from sklearn.datasets import load_wine
        >>> import bornlearn as bl
        >>> bill = bl.QKNeighborsClassifier().fit(*load_wine(return_X_y=True)).resources()
        >>> bill.classical.multiply_adds, bill["arithmetic", "qram"].total.t_gates < 1e6
        (2314, True)
        """
        check_is_fitted(self)
        return index_bill(self._index, self._schedule(None))

    def circuits(self, X: Any) -> "list[SearchCircuits]":
        """The circuits of the search for each row of ``X``, whether or not they can be run.

        Examples
        --------
        >>> import bornlearn as bl
        >>> knn = bl.QKNeighborsClassifier(1, oracle="arithmetic").fit([[0], [6]], ["a", "b"])
        >>> [search.distance.name for search in knn.circuits([[5]])]
        ['squared_distance']
        """
        designs, places = self._designs(X), self._index.places
        return [build_circuits(replace(each, rows=each.rows[places])) for each in designs]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    @property
    def _chooses(self) -> bool:
        return isinstance(self.n_neighbors, str) and self.n_neighbors == "auto"

    def _search_own_rows(self, n_neighbors: int | None) -> Neighbors:
        check_is_fitted(self)
        k, rows = self._schedule(n_neighbors).n_neighbors, self._index.rows
        if k == len(rows):
            raise ValueError(f"n_neighbors must be below the {k} rows when X is None, got {k}")
        indices, distances, calls = self._search(rows[self._index.places], self._schedule(k + 1))
        others = other_places(indices)
        return Neighbors(indices[others], distances[others], calls)

    def _designs(self, X: Any) -> list[Design]:
        """What the circuits for each row of ``X`` are built from."""
        queries = self._check_queries(X)
        return [self._index.oracle.design(query, self._schedule(None)) for query in queries]

    def _schedule(self, n_neighbors: int | None) -> Schedule:
        own = self._index.n_neighbors if self._chooses else self.n_neighbors
        asked = own if n_neighbors is None else n_neighbors
        k = check_neighbors("n_neighbors", asked, self.n_samples_fit_)
        return certified_schedule(self.n_samples_fit_, k, self._index.settings.delta)

    def _is_plain(self, X: Any) -> bool:
        """Whether `validate_data`, which takes longer than one search, would pass ``X`` as is."""
        if type(X) is not np.ndarray or X.dtype != np.float64 or hasattr(self, "feature_names_in_"):
            return False
        return X.shape[1:] == (self.n_features_in_,) and len(X) > 0 and bool(np.isfinite(X).all())

    def _check_queries(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        # scikit-learn compares the names that it keeps: those of a frame, if all are strings.
        if not (hasattr(self, "feature_names_in_") and hasattr(X, "columns")):
            check_features("X", X, self._names)
        if self._index.metric is not None:
            if not self._is_plain(X):
                X = validate_data(self, X, dtype=np.float64, reset=False)
            return self._index.coordinates(X)
        states = check_states(X)
        if states.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X must have {self.n_features_in_} amplitudes a state, got {states.shape[1]}"
            )
        return states


def check_settings(model: QKNeighborsClassifier) -> Settings:
    """The options of ``model`` that need no data, checked."""
    check_choice("metric", model.metric, METRICS)
    check_choice("weights", model.weights, WEIGHTS)
    if model.sampler is not None:
        make_runner(model.sampler, model.pass_manager)
    elif model.pass_manager is not None:
        raise ValueError("pass_manager needs a sampler, got sampler=None")
    if model.n_jobs is not None and (not isinstance(model.n_jobs, Integral) or not model.n_jobs):
        raise ValueError(f"n_jobs must be None or a nonzero integer, got {model.n_jobs!r}")
    overrides = model.phase_bits, model.amplitude_bits, model.repeats
    return Settings(model.oracle, model.tolerance, model.delta, *overrides)


def check_training_rows(model: QKNeighborsClassifier, X: Any, y: Any) -> tuple[np.ndarray, ...]:
    """``X`` and ``y`` as arrays. ``model`` takes note of the features, as in scikit-learn."""
    check_aligned("y", y, X)
    if model.metric == "fidelity":
        X, y = check_states(X), column_or_1d(y, warn=True)
        if len(y) != len(X):
            raise ValueError(f"y must have a label for each of {len(X)} states, got {len(y)}")
        model.n_features_in_ = X.shape[1]
    else:
        X, y = validate_data(model, X, y, dtype=np.float64, order="C")
    check_classification_targets(y)
    return X, y
