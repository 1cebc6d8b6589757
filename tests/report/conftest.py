import numpy as np
import pytest

import bornlearn as bl

from .reading import ODD_LABELS


@pytest.fixture(scope="session")
def ising():
    """A certified race, with its class and its source."""
    source, candidates = bl.datasets.ising(4), bl.Measurements.local_paulis(4, 2)
    return bl.learn(candidates, source, random_state=0), candidates, source


@pytest.fixture(scope="session")
def odd_table():
    """Correlated features in very different units, so that each metric gives other neighbours."""
    rng = np.random.default_rng(0)
    codes = np.arange(150) % len(ODD_LABELS)
    X = (rng.normal(size=(6, 4))[codes] + rng.normal(size=(150, 4))) @ rng.normal(size=(4, 4))
    return X * [1, 100, 0.01, 5], np.array(ODD_LABELS)[codes]


@pytest.fixture(scope="session")
def odd_comparison(odd_table):
    model = bl.QKNeighborsClassifier(1, covariance="total", shrinkage=0)
    return bl.plots.compare_knn(model, *odd_table, folds=3, random_state=0)


@pytest.fixture(scope="session")
def swept(ising):
    grid = {"strategy": ["race", "fixed"], "epsilon": [0.4, 0.2, 0.1]}
    return bl.sweep(*ising[1:], grid=grid, seeds=3, n_jobs=1, random_state=5)
