"""Quality of quantum kNN: ``python benchmarks/knn_quality.py [FOLDER]``.

It uses scikit-learn's four bundled sets, and those of the UCI tables below that FOLDER holds.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree
from sklearn import datasets
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bornlearn import QKNeighborsClassifier
from bornlearn._files.tables.features import read_labelled

ORACLES = ("phase", "amplitude", "arithmetic")
BUNDLED = ("iris", "wine", "breast_cancer", "digits")
# Each UCI table, and its label's column if that is not the last.
UCI = {
    "Dry_Bean_Dataset.xlsx": None,
    "ionosphere.csv": None,
    "letter-recognition.data": "1",
    "seeds_dataset.txt": None,
    "winequality-red.csv": None,
}
CALL_SIZES = (10_000, 2**14 + 1, 100_000, 1_000_000)


def tables(folder):
    for name in BUNDLED:
        yield name, *getattr(datasets, f"load_{name}")(return_X_y=True)
    for name, label in UCI.items() if folder else ():
        if (folder / name).exists():
            table = read_labelled(folder / name, label=label)
            yield name, table.X, table.y


def pitfalls():
    """Tables that defeat a careless metric: 600 rows to train on, and 300 queries."""
    rng = np.random.default_rng(0)
    G, u = rng.normal(size=(900, 4)), rng.random(900)
    y, start = G[:, 3] > 0, 1.7e9 + 3e7 * u
    yield "start and end times", np.c_[start, start + 300 + 60 * G[:, 3]], y
    yield "clusters 10⁶ widths apart", G + 1e6 * (u[:, None] < 0.5), y
    yield "40% of rows scaled by 10⁻⁴", G * np.where(u < 0.4, 1e-4, 1)[:, None], y
    sentinel = G.copy()
    sentinel[0, 3] = 99_999
    yield "one cell of 99999", sentinel, y
    rare = np.r_[np.arange(600) < 60, u[600:] < 0.1]
    yield "binary columns, sorted by class", (G > 0).astype(float), rare


def within_tolerance(model, X, queries):
    """Whether each query's neighbours keep the promise, by exact search in the same metric."""
    rows, points = model.whiten(X), model.whiten(queries)
    found = np.linalg.norm(rows[model.search(queries).indices] - points[:, None], axis=2)
    kth = KDTree(rows).query(points, [model.n_neighbors_])[0][:, 0]
    return found.max(axis=1) <= kth + model.tolerance * np.minimum(model.spacing_, kth) + 1e-12


def compare(X, y):
    """Accuracy of the default, standardised Euclidean and total covariance; then agreement."""
    scores, kept = [], []
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
        models = [
            QKNeighborsClassifier(random_state=0),
            make_pipeline(StandardScaler(), KNeighborsClassifier()),
            QKNeighborsClassifier(covariance="total", shrinkage=0, random_state=0),
        ]
        scores.append([m.fit(X[train], y[train]).score(X[test], y[test]) for m in models])
        kept.append(within_tolerance(models[0], X[train], X[test]))
    return *np.mean(scores, axis=0), np.concatenate(kept).mean()


def calls_over_root(n_rows, oracle, n_queries=200):
    rng = np.random.default_rng(n_rows)
    X = rng.normal(size=(n_rows, 16))
    model = QKNeighborsClassifier(oracle=oracle, random_state=0).fit(X, X[:, 0] > 0)
    return model.search(rng.normal(size=(n_queries, 16))).oracle_calls.mean() / np.sqrt(n_rows)


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    folder = parser.parse_args(arguments).folder
    print("| Table | Default | Standardised Euclidean | Total covariance | Within tolerance |")
    print("|---|---|---|---|---|")
    results = []
    for name, X, y in tables(folder):
        results.append(compare(X, y))
        print(f"| {name} | {' | '.join(f'{value:.4f}' for value in results[-1])} |", flush=True)
    default, euclidean, total, _ = np.mean(results, axis=0)
    print(f"\n| Pitfall | {' | '.join(ORACLES)} | Within tolerance, worst |\n{'|---' * 5}|")
    for name, X, y in pitfalls():
        models = [QKNeighborsClassifier(oracle=each, random_state=0) for each in ORACLES]
        scores = [model.fit(X[:600], y[:600]).score(X[600:], y[600:]) for model in models]
        kept = min(within_tolerance(model, X[:600], X[600:]).mean() for model in models)
        print(f"| {name} | {' | '.join(f'{score:.3f}' for score in scores)} | {kept:.4f} |")
    print("\n| Measure | Target | Measured |\n|---|---|---|")
    print(f"| Queries within tolerance, worst table | ≥ 99% | {np.min(results, axis=0)[3]:.2%} |")
    print(f"| Mean accuracy | above Euclidean's {euclidean:.4f} | {default:.4f} |")
    print(f"| Points above total covariance | ≥ 2 | {100 * (default - total):.1f} |")
    for n_rows in CALL_SIZES:
        calls = [f"{calls_over_root(n_rows, o):.1f}√M ({o})" for o in ("phase", "arithmetic")]
        print(f"| Oracle calls, M = {n_rows:,} | ≤ 10√M | {', '.join(calls)} |", flush=True)


if __name__ == "__main__":
    main(None)
