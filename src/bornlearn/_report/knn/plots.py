"""A comparison's plots. Each draws on the axes given, and returns the keys of its legend."""

from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.ticker import MaxNLocator

from bornlearn._knn.bill.query_cost import mean_calls
from bornlearn._knn.search.schedule import certified_schedule
from bornlearn._report.knn.comparison import QUANTUM, Comparison
from bornlearn._report.style import (
    BLUE,
    GREY,
    N_LOOKS,
    RED,
    Key,
    log_ticks,
    name_rows,
    nth_key,
    tidy,
    write_label,
)
from bornlearn._report.text import shorten

_MOST_CONFUSED, _MOST_ANNOTATED = 30, 12
_TICK_WIDTH = 20
_LEAST_REACH = 2**16
# A point this many times the usual reach from the middle would squash the rest into a dot.
_FAR = 5


class Confusion(NamedTuple):
    """Counts by true and predicted class. Past a limit, the rarest are ``pooled`` in the last."""

    names: list[str]
    counts: np.ndarray
    pooled: int

    @property
    def shares(self) -> np.ndarray:
        """Each count as a share of its true class."""
        return self.counts / self.counts.sum(axis=1, keepdims=True)


def _pool_rare(comparison: Comparison, most: int) -> tuple[list[str], np.ndarray]:
    """At most ``most`` names, and the place among them of each class."""
    names = [str(label) for label in comparison.validation.classes.tolist()]
    if len(names) <= most:
        return names, np.arange(len(names))
    kept = np.sort(np.argsort(-np.bincount(comparison.codes), kind="stable")[: most - 1])
    places = np.full(len(names), most - 1)
    places[kept] = np.arange(most - 1)
    return [*(names[k] for k in kept), f"{len(names) - most + 1:,} others"], places


def confusion_of(comparison: Comparison) -> Confusion:
    """The confusion matrix of every held-out row, at a size that can be read."""
    names, places = _pool_rare(comparison, _MOST_CONFUSED)
    counts = np.zeros((len(names), len(names)), np.int64)
    np.add.at(counts, (places[comparison.codes], places[comparison.predicted_codes]), 1)
    return Confusion(names, counts, len(places) - len(names) + 1 if len(places) > len(names) else 0)


def shade(share: float) -> tuple[str, str]:
    """A cell's colour, and one for its count. The root lets rare errors show."""
    depth = 0.95 * share**0.5
    if not share:
        return "white", "#6b7580"
    return to_hex(colormaps["Blues"](depth)), "white" if depth > 0.7 else "black"


def draw_accuracy(ax: Axes, comparison: Comparison) -> list[Key]:
    """Each method's accuracy and 95% interval, on the same held-out rows."""
    shares = comparison.accuracies
    for row, (name, share) in enumerate(shares.items()):
        color = BLUE if name == QUANTUM else GREY
        ax.plot(np.array([share.low, share.high]), [row, row], "|-", color=color, linewidth=1.6)
        ax.plot(share.value, row, "o", color=color)
        at, text = (share.value, row), f"{share.value:.3f}"
        ax.annotate(text, at, (0, 7), textcoords="offset points", ha="center", fontsize=10)
    ax.margins(x=0.15)
    low, high = ax.get_xlim()
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
    ax.set_xticks([tick for tick in ticks if max(low, -1e-9) < tick < min(high, 1 + 1e-9)])
    tidy(ax, "Held-out accuracy, 95% interval", grid="x")
    name_rows(ax, [name.replace(" ", "\n") for name in shares])
    return []


def draw_confusion(ax: Axes, comparison: Comparison) -> list[Key]:
    """Counts by true and predicted class, shaded by their share of the true class."""
    confusion = confusion_of(comparison)
    size, shares = len(confusion.names), confusion.shares
    ax.imshow([[to_rgb(shade(share)[0]) for share in row] for row in shares], origin="upper")
    for row, column in np.ndindex(shares.shape if size <= _MOST_ANNOTATED else (0, 0)):
        count, color = f"{confusion.counts[row, column]:,}", shade(shares.item(row, column))[1]
        ax.text(column, row, count, ha="center", va="center", color=color, fontsize="small")
    names = [shorten(name, _TICK_WIDTH) for name in confusion.names]
    upright = max(map(len, names)) * size <= 30
    for axis, turn in ((ax.xaxis, 0 if upright else 90), (ax.yaxis, 0)):
        axis.set_ticks(range(size), names, rotation=turn, fontsize="small")
        for text, name in zip(axis.get_ticklabels(), names, strict=True):
            write_label(text, name)
    ax.set(xlabel="Predicted class", ylabel="True class")
    ax.grid(False)
    return []


def in_view(points: np.ndarray) -> np.ndarray:
    """Which points are near enough to the rest to be drawn with them."""
    reach = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    return reach <= _FAR * (np.quantile(reach, 0.98) or np.inf)


def draw_metric(ax: Axes, comparison: Comparison) -> list[Key]:
    """Rows in coordinates where the learned distance is the ordinary one."""
    points, codes = comparison.projection
    names, places = _pool_rare(comparison, N_LOOKS)
    keys = [nth_key(name, place) for place, name in enumerate(names)]
    if len(places) > len(names):
        keys[-1] = keys[-1]._replace(color="#c3c9d0")
    points, places = points[(near := in_view(points))], places[codes[near]]
    if points.shape[1] == 1:
        # Rows are in random order, so their places spread each class's strip evenly.
        points = np.column_stack([points, -places - np.linspace(0, 0.6, len(points))])
        tidy(ax, "Position (Mahalanobis units)", "One strip a class", grid="x")
        ax.set_yticks([])
    else:
        tidy(ax, "First direction (Mahalanobis units)", "Second direction")
        ax.set_aspect("equal", adjustable="datalim")
    size = 4.5 if len(points) < 400 else 3
    # The commonest first, so that they do not bury the rest.
    for place in np.argsort(-np.bincount(places), kind="stable"):
        own = points[places == place].T
        ax.plot(*own, **keys[place].look, markersize=size, markeredgewidth=0, alpha=0.8)
    return keys


def draw_calls(ax: Axes, comparison: Comparison) -> list[Key]:
    """Oracle calls against the training rows M, beside the M distances of a classical scan."""
    model, (rows, calls) = comparison.model, np.array(comparison.calls).T
    k, first = comparison.fitted.n_neighbors_, int(np.ceil(np.log2(rows[0])))
    last = int(max(4 * rows[-1], _LEAST_REACH, 1_000 * k)).bit_length() - 1
    sizes = [2**power for power in range(first, last + 1)]
    expected = [mean_calls(certified_schedule(size, k, model.delta)) for size in sizes]
    measured = Key("Measured on this table", BLUE, "o")
    law = Key("Expected", BLUE, linestyle="-")
    scan = Key("Classical scan: M distances", RED, linestyle="--")
    ax.plot(sizes, expected, **law.look, linewidth=1.2, alpha=0.7)
    ax.plot([rows[0], sizes[-1]], [rows[0], sizes[-1]], **scan.look, linewidth=1.3)
    ax.plot(rows, calls, **measured.look, markersize=5)
    ax.set(xscale="log", yscale="log")
    log_ticks(ax.xaxis)
    log_ticks(ax.yaxis)
    tidy(ax, "Training rows, M", "Oracle calls a query")
    return [measured, law, scan]
