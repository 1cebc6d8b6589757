import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn import datasets
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bornlearn import QKNeighborsClassifier
from bornlearn._knn.metric.distances import column_extremes
from bornlearn._knn.metric.mahalanobis import COVARIANCES
from bornlearn._knn.oracles.registers import ORACLES
from tests.reference.knn import mahalanobis

RNG = np.random.default_rng(0)
X = RNG.normal(size=(30, 3)) @ RNG.normal(size=(3, 3))
Y = np.arange(30) % 3
QUERIES = RNG.normal(size=(40, 3))


def model(k=5, **options):
    return QKNeighborsClassifier(k, random_state=0, **options)


def test_the_covariances_are_the_textbook_ones():
    total = model(covariance="total", shrinkage=0).fit(X, Y)
    assert total.precision_ == pytest.approx(np.linalg.inv(np.cov(X.T)))
    pooled = np.mean([np.cov(X[label == Y].T) for label in range(3)], axis=0)
    assert model(shrinkage=0).fit(X, Y).precision_ == pytest.approx(np.linalg.inv(pooled))
    assert model(covariance=pooled).fit(X, Y).precision_ == pytest.approx(np.linalg.inv(pooled))
    target = np.diag(X.var(axis=0)) * np.mean(pooled.diagonal() / X.var(axis=0))
    shrunk = np.linalg.inv(0.7 * pooled + 0.3 * target)
    assert model(shrinkage=0.3).fit(X, Y).precision_ == pytest.approx(shrunk)


@pytest.mark.parametrize("oracle", ORACLES)
def test_the_papers_covariance_includes_the_query(oracle):
    fitted = model(covariance="paper", shrinkage=0, oracle=oracle, tolerance=1e-4).fit(X, Y)
    for query in 3 * QUERIES[:3, None]:
        distances, indices = fitted.kneighbors(query)
        exact = mahalanobis(X, query, np.linalg.inv(np.cov(np.vstack([X, query]).T)))
        assert distances[0] == pytest.approx(exact[0, indices[0]], abs=1e-3)


def test_the_covariance_is_fitted_inside_each_fold():
    options = {"covariance": "total", "shrinkage": 0}
    run = cross_validate(model(**options), X, Y, return_estimator=True, return_indices=True)
    for fitted, train in zip(run["estimator"], run["indices"]["train"], strict=True):
        assert fitted.precision_ == pytest.approx(np.linalg.inv(np.cov(X[train].T)))
    grid = GridSearchCV(model(), {"n_neighbors": [1, 15]}).fit(*datasets.load_iris(return_X_y=True))
    assert grid.best_score_ > 0.95


@pytest.mark.parametrize("covariance", COVARIANCES)
@pytest.mark.parametrize(
    "change",
    [
        lambda t: np.c_[np.full(len(t), 0.1), t],
        lambda t: t * [1e6, 1e-3, 1],
        lambda t: t * [1e200, 1e-200, 1],
        lambda t: t + 1e3,
    ],
    ids=["constant", "units", "extreme units", "offset"],
)
def test_neighbours_ignore_units_and_idle_columns(change, covariance):
    plain = model(covariance=covariance).fit(X, Y).search(QUERIES)
    changed = model(covariance=covariance).fit(change(X), Y).search(change(QUERIES))
    assert np.array_equal(plain.indices, changed.indices)


@pytest.mark.parametrize("shrinkage", ["auto", 0])
def test_a_column_without_spread_in_classes_still_separates_them(shrinkage):
    noise, y = np.random.default_rng(1).normal(size=(2, 150, 6)), np.tile(Y, 5)
    fitted = model(shrinkage=shrinkage).fit(np.c_[noise[0], y], y)
    assert fitted.score(np.c_[noise[1], y], y) == 1


@pytest.mark.parametrize("oracle", ORACLES)
@pytest.mark.parametrize("shape", [(30, 1), (12, 60)], ids=["one feature", "wide"])
def test_odd_shapes_give_a_sound_model(shape, oracle):
    y = np.arange(shape[0]) % 2
    train, test = np.random.default_rng(2).normal(size=(2, *shape))
    # Only the later columns tell the classes apart.
    signal = 9 * np.outer(y, np.arange(shape[1]) >= shape[1] // 2)
    assert model(3, oracle=oracle).fit(train + signal, y).score(test + signal, y) == 1


@pytest.mark.parametrize("labels", [np.append(Y[:-1], 7), np.arange(30)])
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_a_class_with_one_row_is_found(labels):
    assert model(1).fit(X, labels).predict(X[-1:]) == labels[-1]


@pytest.mark.parametrize(
    ("covariance", "cause"),
    [
        (np.eye(2), "shape"),
        (np.eye(3) + np.diag([0.1, 0], 1), "symmetric"),
        (np.diag([1, np.nan, 1]), "NaN"),
        (np.ones((3, 3)), "positive definite"),
        (-np.eye(3), "positive definite"),
        ("pooled", "one of within"),
        (None, "one of within"),
    ],
)
def test_a_bad_covariance_is_named(covariance, cause):
    with pytest.raises(ValueError, match=cause):
        model(covariance=covariance).fit(X, Y)


def test_the_default_metric_beats_its_rivals_on_the_bundled_sets():
    rivals = [
        model(oracle="arithmetic"),
        make_pipeline(StandardScaler(), KNeighborsClassifier()),
        model(oracle="arithmetic", covariance="total", shrinkage=0),
    ]
    names = ("iris", "wine", "breast_cancer", "digits")
    tables = [getattr(datasets, f"load_{name}")(return_X_y=True) for name in names]
    default, euclidean, total = (
        np.mean([cross_val_score(rival, *table) for table in tables]) for rival in rivals
    )
    assert default > euclidean
    assert default > total + 0.02


@pytest.mark.parametrize("wild", [[0, 1, 2], [1, 2]])
def test_a_wild_row_does_not_make_columns_look_dependent(wild):
    rows = np.random.default_rng(0).normal(size=(400, 3))
    rows[0, wild] = 999_999_999
    rows = np.c_[rows, rows[:, 1] - 2 * rows[:, 2] + 7]
    fitted = QKNeighborsClassifier().fit(rows, rows[:, 2] > 0)
    assert fitted.score(rows[1:], rows[1:, 2] > 0) > 0.93


G, U = RNG.normal(size=(900, 4)), RNG.random(900)
START = 1.7e9 + 3e7 * U
TIMES = np.c_[START, START + 300 + 60 * G[:, 3]]


def with_cells(table, value, rows, columns):
    table = table.copy()
    table[rows, columns] = value
    return table


PITFALLS = {
    "start and end": (TIMES, 0.97),
    "in milliseconds": (np.c_[1e3 * START, 1e3 * START + 60 * G[:, 3], G[:, 0]], 0.93),
    "an end that is 0": (with_cells(TIMES, 0, 7, 1), 0.97),
    "an end a month late": (with_cells(TIMES, TIMES[7, 1] + 3e6, 7, 1), 0.97),
    "far clusters": (G + 1e6 * (U[:, None] < 0.5), 0.87),
    "three far clusters": (G + 1e6 * np.floor(3 * U[:, None]), 0.85),
    "a dense region": (G * np.where(U < 0.4, 1e-4, 1)[:, None], 0.87),
    "one sentinel": (with_cells(G, 99_999, 7, 3), 0.88),
    "a tenth missing": (with_cells(G, -999, slice(60), 3), 0.88),
    "most rows miss something": (with_cells(G, -999, np.arange(320), np.arange(320) % 4), 0.85),
}


@pytest.mark.parametrize("oracle", ORACLES)
@pytest.mark.parametrize("name", PITFALLS)
def test_ordinary_tables_keep_their_accuracy_and_the_promise(name, oracle):
    (table, least), y = PITFALLS[name], G[:, 3] > 0
    fitted = model(oracle=oracle).fit(table[:600], y[:600])
    found = fitted.search(table[600:])
    assert np.mean(fitted.vote(found) == y[600:]) >= least
    exact = cdist(fitted.whiten(table[600:]), fitted.whiten(table[:600]))
    worst, kth = np.take_along_axis(exact, found.indices, 1).max(axis=1), np.sort(exact)[:, 4]
    assert np.mean(worst <= kth + 0.01 * np.minimum(kth, fitted.spacing_)) >= 0.99


@pytest.mark.parametrize("oracle", ORACLES)
@pytest.mark.parametrize("duration", [60, 0.01])
def test_the_textbook_metric_survives_a_nearly_singular_covariance(duration, oracle):
    """It is the same metric in any linear coordinates, such as start and duration."""
    table = np.c_[START, START + duration * G[:, 3]]
    plain = np.c_[START, table[:, 1] - START]
    exact = mahalanobis(plain[:600], plain[600:], np.linalg.inv(np.cov(plain[:600].T)))
    fitted = model(covariance="total", shrinkage=0, oracle=oracle, delta=1e-6)
    distances, indices = fitted.fit(table[:600], G[:600, 3] > 0).kneighbors(table[600:])
    assert distances == pytest.approx(np.take_along_axis(exact, indices, 1), abs=1e-5)
    assert np.all(distances[:, -1] <= 1.01 * np.sort(exact)[:, 4] + 1e-5)


def test_the_textbook_metric_counts_a_wild_row_and_ignores_a_redundant_column():
    table = with_cells(G, 999, 7, 3)
    textbook = model(covariance="total", shrinkage=0)
    precision = textbook.fit(table, U > 0.5).precision_
    assert precision == pytest.approx(np.linalg.inv(np.cov(table.T)))
    wider = np.c_[table, table[:, 0] + table[:, 1]]
    points = textbook.fit(wider, U > 0.5).whiten(wider[:20])
    assert cdist(points, points) == pytest.approx(mahalanobis(table[:20], table[:20], precision))


def test_a_cell_too_wild_to_store_is_named():
    with pytest.raises(ValueError, match=r"X\[7, 2\] is 1e\+36"):
        model().fit(with_cells(G, 1e36, 7, 2), U > 0.5)


@pytest.mark.parametrize("oracle", ORACLES)
def test_ties_favour_no_class_however_the_rows_are_sorted(oracle):
    table, rare = (G > 0).astype(float), np.r_[np.arange(600) < 60, U[600:] < 0.1]
    assert model(oracle=oracle).fit(table[:600], rare[:600]).score(table[600:], rare[600:]) > 0.8


@pytest.mark.parametrize("oracle", ORACLES)
@given(seed=st.integers(0, 2**16))
@settings(max_examples=4)
def test_nothing_depends_on_the_order_of_rows_or_columns(oracle, seed):
    rng = np.random.default_rng(seed)
    levels = rng.integers(4, size=(260, 3))
    table = np.eye(4)[levels].reshape(260, -1)
    y = (levels[:200, 0] + rng.integers(2, size=200)) % 3
    rows, columns = rng.permutation(200), rng.permutation(12)
    first = model(oracle=oracle).fit(table[:200], y)
    second = model(oracle=oracle).fit(table[rows][:, columns], 2 - y[rows])
    assert second.precision_ == pytest.approx(first.precision_[np.ix_(columns, columns)])
    assert np.array_equal(first.predict(table[200:]), 2 - second.predict(table[200:, columns]))


@pytest.mark.parametrize("n_rows", [1, 63, 64, 65, 300])
def test_column_extremes_take_in_every_row(n_rows):
    X = np.asfortranarray(np.random.default_rng(n_rows).normal(size=(n_rows, 200)))
    assert np.array_equal(column_extremes(X), [X.min(axis=0), X.max(axis=0)])
