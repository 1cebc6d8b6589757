import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bornlearn as bl
from bornlearn import plots
from bornlearn._report.knn import comparison as knn_comparison

from .reading import answer, words


def compare(X, y, **options):
    model = bl.QKNeighborsClassifier(1, shrinkage=0, **options)
    return plots.compare_knn(model, X, y, folds=2, random_state=0)


def test_baselines_match_scikit_learn_on_the_same_folds(odd_comparison, odd_table):
    X, y = odd_table
    split, shares = PredefinedSplit(odd_comparison.validation.folds), odd_comparison.accuracies
    steps = {"Exact Mahalanobis": PCA(whiten=True), "Standardised Euclidean": StandardScaler()}
    for name, step in steps.items():
        theirs = cross_val_predict(make_pipeline(step, KNeighborsClassifier(1)), X, y, cv=split)
        assert shares[name].value == pytest.approx(np.mean(theirs == y))
    assert len({shares[name].value for name in steps}) == 2
    assert shares["Quantum Mahalanobis"].value == odd_comparison.validation.accuracy
    drawn = [line.get_xdata()[0] for line in plots.accuracy(odd_comparison).lines[1::2]]
    assert drawn == [share.value for share in shares.values()]
    assert f"{drawn[2]:.4f}" in repr(odd_comparison)


def test_a_page_holds_the_matrix_and_the_bill(odd_comparison, odd_table):
    page, validation = plots.knn_page(odd_comparison), odd_comparison.validation
    assert f"{validation.accuracy:.1%} of 150 held-out rows" in answer(page)
    for row in validation.confusion:
        assert " ".join(str(count or "·") for count in row) in words(page)
    model = bl.QKNeighborsClassifier(1, covariance="total", shrinkage=0).fit(*odd_table)
    own = model.resources()["phase", "qram"].total
    assert f"phase, ideal QRAM {own.qubits:,} {own.oracle_calls:,}" in words(page)
    counts = [int(text.get_text()) for text in plots.confusion(odd_comparison).texts]
    assert counts == validation.confusion.ravel().tolist()


def test_measured_calls_follow_the_expected_line(odd_comparison):
    law, _, measured = (line.get_xydata() for line in plots.oracle_calls(odd_comparison).lines)
    np.testing.assert_allclose(measured[:-1], law[: len(measured) - 1], rtol=0.15)
    assert len(measured) == 5
    assert tuple(measured[-1]) == (100, odd_comparison.validation.oracle_calls.mean())


def test_two_features_are_drawn_at_their_mahalanobis_distances(odd_table):
    X, y = odd_table[0][:, :2], odd_table[1]
    ax = plots.learned_metric(compare(X, y, covariance="total"))
    drawn = np.vstack([line.get_xydata() for line in ax.lines])
    np.testing.assert_allclose(np.sort(pdist(drawn)), np.sort(pdist(X, "mahalanobis")), rtol=0.01)
    assert ax.get_aspect() == 1


def test_one_feature_many_classes_and_many_rows_are_owned_up_to(monkeypatch):
    monkeypatch.setattr(knn_comparison, "_COMPARED_ROWS", 50)
    monkeypatch.setattr(knn_comparison, "_DRAWN_ROWS", 150)
    y = np.arange(160) % 40
    comparison = compare((y + np.linspace(0, 0.3, 160))[:, None], y)
    text = words(plots.knn_page(comparison))
    for fact in ("one dimension", "11 rarest classes", "sample of 50 ", "random 150 of 160 rows"):
        assert fact in text
    looks = {(ln.get_color(), ln.get_marker()) for ln in plots.learned_metric(comparison).lines}
    assert len(looks) == 28


def test_a_drawn_seed_repeats_the_comparison(odd_table):
    first = plots.compare_knn(bl.QKNeighborsClassifier(), *odd_table, folds=2)
    model = bl.QKNeighborsClassifier(random_state=first.random_state)
    again = plots.compare_knn(model, *odd_table, folds=2)
    np.testing.assert_array_equal(first.validation.oracle_calls, again.validation.oracle_calls)


@pytest.mark.parametrize("option", [{"metric": "fidelity"}, {"sampler": object()}])
def test_what_cannot_be_compared_is_refused(option, odd_table):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be .* to be compared"):
        compare(*odd_table, **option)
