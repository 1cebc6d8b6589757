"""Both learners on built-in data, and the page that shows them together."""

from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_wine

from bornlearn import datasets
from bornlearn._knn.classifier import QKNeighborsClassifier
from bornlearn._qerm.loop.learning import design
from bornlearn._qerm.loop.planning import plan
from bornlearn._qerm.measurements import Measurements
from bornlearn._qerm.selection import Selection
from bornlearn._report.knn.comparison import Comparison, compare_knn
from bornlearn._report.knn.part import knn_part
from bornlearn._report.page import Page, render
from bornlearn._report.qerm.baselines import Truth, truth_of
from bornlearn._report.qerm.part import qerm_part

_QUBITS = 8


class Demo(NamedTuple):
    """A design for two phases of an Ising chain, and kNN on three cultivars of wine."""

    rivals: Measurements
    found: Selection
    truth: Truth
    paper_copies: int
    wines: Comparison


def run_demo(seed: int | None) -> Demo:
    """Run both learners under one seed."""
    X, cultivars = load_wine(return_X_y=True)
    names = np.char.add("cultivar ", (cultivars + 1).astype(str))
    wines = compare_knn(QKNeighborsClassifier(), X, names, random_state=seed)
    source, rivals = datasets.ising(_QUBITS), Measurements.local_paulis(_QUBITS, 2)
    found = design(source, rivals=rivals, random_state=wines.random_state)
    paper = plan(rivals, strategy="paper").copies
    return Demo(rivals, found, truth_of(found, source, rivals), paper, wines)


def demo_page(ran: Demo) -> Page:
    """One page for both."""
    opening = (
        f"A measurement designed on {ran.found.copies:,} copies names a spin chain's phase wrongly "
        f"{ran.truth.risk:.1%} of the time, and quantum kNN gets "
        f"{ran.wines.validation.accuracy:.1%} of {len(ran.wines.X)} wines right."
    )
    chain = {"Data": f"Ground states of an Ising chain of {_QUBITS} qubits"}
    wine = {"Data": "The UCI Wine data of Forina and others, as shipped with scikit-learn"}
    return render(
        qerm_part(ran.found, ran.rivals, ran.truth, seed=ran.wines.random_state)._replace(
            facts=chain
        ),
        knn_part(ran.wines)._replace(facts=wine),
        opening=opening,
    )
