from functools import wraps

import numpy as np
import pytest

import bornlearn as bl
from bornlearn._sweep.study import Study


@pytest.fixture(scope="session")
def qerm():
    vectors = [[1, 0, 0, 0], [0.6, 0, 0, 0.8], [0.5, 0.5, 0.5, 0.5], [0, 0.6, 0.8, 0]]
    source = bl.Ensemble.from_vectors(vectors, ["=a", "=a", "01", "01"])
    return bl.Measurements.local_paulis(2, 2), source


@pytest.fixture(scope="session")
def rows():
    y = np.arange(60) % 3
    return np.random.default_rng(0).normal(size=(60, 3)) + y[:, None], y


@pytest.fixture
def ran(monkeypatch):
    """The trials that this process runs."""
    trials, run = [], Study.run

    @wraps(run)
    def counted(study, random_state, trial):
        trials.append(trial)
        return run(study, random_state, trial)

    monkeypatch.setattr(Study, "run", counted)
    return trials
