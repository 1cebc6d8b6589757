"""Plots on your own axes, and the pages that ``--report`` writes.

Each plot takes ``ax``, draws on it and returns it. Without ``ax`` it makes a figure that pyplot
does not know of, which ``ax.figure.savefig`` saves. The legend goes beside the axes if the
figure has a layout engine, and otherwise inside. Matplotlib's settings are never changed.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bornlearn._checks import Seed, make_rng, shown_seed
from bornlearn._qerm.measurements import Measurements
from bornlearn._qerm.predictors.phases import PhaseScan
from bornlearn._qerm.predictors.predictor import Predictor
from bornlearn._qerm.selection import Selection
from bornlearn._report.knn import plots as knn_plots
from bornlearn._report.knn.comparison import Comparison, compare_knn
from bornlearn._report.knn.part import knn_part
from bornlearn._report.page import Page, render
from bornlearn._report.prediction.labelling import Prediction, scan_phases
from bornlearn._report.prediction.part import prediction_part
from bornlearn._report.prediction.plots import draw_phases
from bornlearn._report.qerm import baselines
from bornlearn._report.qerm import plots as qerm_plots
from bornlearn._report.qerm.circuit import draw_circuit, lay_out
from bornlearn._report.qerm.part import qerm_part
from bornlearn._report.style import Key, add_legend
from bornlearn._report.sweep.part import sweep_part
from bornlearn._report.sweep.plots import arrange, draw_curves

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = [
    "Comparison",
    "Page",
    "PhaseScan",
    "accuracy",
    "circuit",
    "compare_knn",
    "confusion",
    "copies",
    "curves",
    "knn_page",
    "leaders",
    "learned_metric",
    "learning",
    "oracle_calls",
    "phase_diagram",
    "prediction_page",
    "qerm_page",
    "race",
    "scan_phases",
    "sweep_page",
]


def circuit(found: Selection, *, ax: Axes | None = None) -> Axes:
    """The winner's circuit: at most twelve wires, and its first eight columns of gates.

    Examples
    --------
    >>> import bornlearn as bl
    >>> found = bl.design(bl.datasets.ising(4), max_copies=200, random_state=0)
    >>> "q3" in [text.get_text() for text in bl.plots.circuit(found).texts]
    True
    """
    return _draw(ax, draw_circuit, lay_out(_selection(found).predictor))


def leaders(found: Selection, source: Any = None, *, ax: Axes | None = None) -> Axes:
    """The leading candidates with intervals; beside the Helstrom limit, given an `Ensemble`.

    Examples
    --------
    >>> import bornlearn as bl
    >>> candidates, source = bl.Measurements.all_paulis(1), bl.datasets.octant()
    >>> found = bl.learn(candidates, source, random_state=0)
    >>> bl.plots.leaders(found, source).get_xlabel()
    'Risk on one copy (lower is better)'
    """
    return _draw(ax, qerm_plots.draw_leaders, found, baselines.truth_of(_selection(found), source))


def learning(
    found: Selection,
    source: Any = None,
    rivals: Measurements | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """A design's risk against the copies spent.

    An `Ensemble` adds the exact risk, the Helstrom limit and the best of the ``rivals``.

    Examples
    --------
    >>> import bornlearn as bl
    >>> chain = bl.datasets.ising(4)
    >>> bl.plots.learning(bl.design(chain, max_copies=500, random_state=0), chain).get_xlabel()
    'Copies spent'
    """
    truth = baselines.truth_of(_selection(found), source, rivals)
    return _draw(ax, qerm_plots.draw_learning, found, truth)


def race(found: Selection, *, ax: Axes | None = None) -> Axes:
    """The epsilon reached after each round, against the copies spent.

    Examples
    --------
    >>> import bornlearn as bl
    >>> candidates, source = bl.Measurements.all_paulis(1), bl.datasets.octant()
    >>> found = bl.learn(candidates, source, random_state=0)
    >>> bl.plots.race(found).get_xlabel()
    'Copies spent'
    """
    return _draw(ax, qerm_plots.draw_race, _selection(found).history, found.requested_epsilon)


def copies(
    found: Selection,
    candidates: Measurements,
    *,
    qubit_wise: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The copies spent, against Theorem 2. Give ``qubit_wise`` if `learn` was given it.

    Examples
    --------
    >>> import bornlearn as bl
    >>> candidates, source = bl.Measurements.all_paulis(1), bl.datasets.octant()
    >>> found = bl.learn(candidates, source, random_state=0)
    >>> bl.plots.copies(found, candidates).get_xscale()
    'log'
    """
    product = baselines.in_product_bases(_selection(found), qubit_wise)
    return _draw(ax, qerm_plots.draw_copies, found, baselines.budgets(found, candidates, product))


def phase_diagram(
    predictor: Predictor | Selection | PhaseScan,
    states: Any = None,
    *,
    copies: int | None = None,
    random_state: Seed = None,
    ax: Axes | None = None,
) -> Axes:
    """Each label's probability along a scan, with 95% error bars and the estimated crossings.

    The arguments are those of `scan_phases`, or else its result.

    Examples
    --------
    >>> import bornlearn as bl
    >>> deep = bl.datasets.ising(6, fields={"ferro": [0.3], "para": [1.7]})
    >>> found = bl.design(deep, max_copies=1000, random_state=0)
    >>> scan = bl.datasets.ising(6, fields={"ferro": [0.5, 0.8], "para": [1.1, 1.4]})
    >>> bl.plots.phase_diagram(found.predictor, scan, random_state=0).get_xlabel()
    'h'
    """
    if isinstance(predictor, PhaseScan):
        return _draw(ax, draw_phases, predictor)
    scan = scan_phases(predictor, states, copies=copies, random_state=random_state)
    return _draw(ax, draw_phases, scan)


def accuracy(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Accuracy beside exact Mahalanobis and standardised Euclidean kNN, with 95% intervals.

    They are Clopper–Pearson intervals, which take rows to be independent.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import bornlearn as bl
    >>> model, (X, y) = bl.QKNeighborsClassifier(), load_iris(return_X_y=True)
    >>> comparison = bl.plots.compare_knn(model, X, y, folds=2, random_state=0)
    >>> len(bl.plots.accuracy(comparison).get_yticks())
    3
    """
    return _draw(ax, knn_plots.draw_accuracy, _comparison(comparison))


def confusion(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """The confusion matrix. Past 30 classes, the rarest share the last row and column.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import bornlearn as bl
    >>> model, (X, y) = bl.QKNeighborsClassifier(), load_iris(return_X_y=True)
    >>> comparison = bl.plots.compare_knn(model, X, y, folds=2, random_state=0)
    >>> bl.plots.confusion(comparison).get_xlabel()
    'Predicted class'
    """
    return _draw(ax, knn_plots.draw_confusion, _comparison(comparison))


def learned_metric(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """At most 1,500 rows, whitened, on the plane in which the classes' means differ most.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import bornlearn as bl
    >>> model, (X, y) = bl.QKNeighborsClassifier(), load_iris(return_X_y=True)
    >>> comparison = bl.plots.compare_knn(model, X, y, folds=2, random_state=0)
    >>> [text.get_text() for text in bl.plots.learned_metric(comparison).get_legend().texts]
    ['0', '1', '2']
    """
    return _draw(ax, knn_plots.draw_metric, _comparison(comparison))


def oracle_calls(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Oracle calls a query against the number of training rows, measured and expected.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import bornlearn as bl
    >>> model, (X, y) = bl.QKNeighborsClassifier(), load_iris(return_X_y=True)
    >>> comparison = bl.plots.compare_knn(model, X, y, folds=2, random_state=0)
    >>> bl.plots.oracle_calls(comparison).get_xlabel()
    'Training rows, M'
    """
    return _draw(ax, knn_plots.draw_calls, _comparison(comparison))


def curves(
    table: "DataFrame", figure: str | None = None, *, x: str | None = None, ax: Axes | None = None
) -> Axes:
    """A sweep's curves with 95% intervals, at most fourteen of them.

    Parameters
    ----------
    table : DataFrame
        From `sweep` or `load_sweep`, whole or filtered.
    figure : str, optional
        For QERM "copies" (the default), "epsilon_reached", "certified", "excess" or "held". For
        kNN "accuracy" (the default) or "oracle_calls".
    x : str, optional
        The parameter along the curves; by default the numeric one of most values.

    Examples
    --------
    >>> import bornlearn as bl
    >>> candidates, source = bl.Measurements.all_paulis(1), bl.datasets.octant()
    >>> table = bl.sweep(candidates, source, grid={"epsilon": [0.1, 0.2]}, seeds=2, n_jobs=1)
    >>> bl.plots.curves(table, "copies", x="epsilon").get_xlabel()
    'epsilon'
    """
    arranged = arrange(table, x)
    first = next(iter(arranged.points[0].figures))
    return _draw(ax, draw_curves, arranged, first if figure is None else figure)


def qerm_page(
    found: Selection,
    candidates: Measurements | None = None,
    source: Any = None,
    *,
    qubit_wise: bool | None = None,
    random_state: int | None = None,
) -> Page:
    """The page of ``bornlearn learn --report``.

    Parameters
    ----------
    found : Selection
    candidates, source, qubit_wise, random_state
        What `learn` was given; for `design`, its rivals if any. An `Ensemble` adds the exact risk
        and the Helstrom limit. Nothing is measured again, and the seed is only shown.

    Examples
    --------
    >>> import bornlearn as bl
    >>> candidates, source = bl.Measurements.all_paulis(1), bl.datasets.octant()
    >>> found = bl.learn(candidates, source, random_state=0)
    >>> "Helstrom limit" in bl.plots.qerm_page(found, candidates, source).html
    True
    """
    truth = baselines.truth_of(_selection(found), source, candidates)
    seed = "not recorded" if random_state is None else shown_seed(random_state)
    return render(qerm_part(found, candidates, truth, seed=seed, qubit_wise=qubit_wise))


def prediction_page(
    predictor: Predictor | Selection,
    states: Any,
    *,
    copies: int | None = None,
    random_state: int | None = None,
) -> Page:
    """The page of ``bornlearn predict --report``, for `Records` or an `Ensemble`'s states.

    Examples
    --------
    >>> import bornlearn as bl
    >>> chain = bl.datasets.ising(4)
    >>> found = bl.design(chain, max_copies=200, random_state=0)
    >>> "Phase diagram" in bl.plots.prediction_page(found, chain, random_state=0).html
    True
    """
    seed = shown_seed(random_state)
    found = Prediction.of(predictor, states, copies, make_rng(seed))
    return render(prediction_part(found, seed=seed))


def knn_page(comparison: Comparison) -> Page:
    """The page of ``bornlearn knn --report``, for the result of `compare_knn`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import bornlearn as bl
    >>> model, (X, y) = bl.QKNeighborsClassifier(), load_iris(return_X_y=True)
    >>> comparison = bl.plots.compare_knn(model, X, y, folds=2, random_state=0)
    >>> "Euclidean" in bl.plots.knn_page(comparison).html
    True
    """
    return render(knn_part(_comparison(comparison)))


def sweep_page(table: "DataFrame", *, x: str | None = None) -> Page:
    """The page of ``bornlearn sweep --report``. ``table`` and ``x`` are as for `curves`.

    Examples
    --------
    >>> import bornlearn as bl
    >>> candidates, source = bl.Measurements.all_paulis(1), bl.datasets.octant()
    >>> table = bl.sweep(candidates, source, grid={"epsilon": [0.1, 0.2]}, seeds=2, n_jobs=1)
    >>> "epsilon" in bl.plots.sweep_page(table).html
    True
    """
    return render(sweep_part(table, x=x))


def _draw(ax: Axes | None, draw: Callable[..., Sequence[Key]], *arguments: Any) -> Axes:
    if ax is None:
        ax = Figure((7.5, 4), layout="constrained").add_subplot()
    elif not isinstance(ax, Axes):
        raise ValueError(f"ax must be one Matplotlib Axes, got {type(ax).__name__}")
    add_legend(ax, draw(ax, *arguments))
    return ax


def _selection(found: object) -> Selection:
    if not isinstance(found, Selection):
        raise ValueError(f"found must be a Selection, from learn, got {type(found).__name__}")
    return found


def _comparison(comparison: object) -> Comparison:
    if not isinstance(comparison, Comparison):
        raise ValueError(f"comparison must be from compare_knn, got {type(comparison).__name__}")
    return comparison
