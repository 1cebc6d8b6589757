"""A sweep's curves, with their intervals."""

from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullLocator

from bornlearn._checks import check_choice
from bornlearn._report.style import Key, log_ticks, nth_key, tidy, write_label
from bornlearn._report.text import number, shorten
from bornlearn._sweep.schema import layout_of, sort_key
from bornlearn._sweep.summary import HEADINGS, Point, summarise_points

if TYPE_CHECKING:
    from pandas import DataFrame

MOST_CURVES = 14
_MOST_TICKS = 7
_SHARES = ("certified", "held")


class Curves(NamedTuple):
    """A sweep's points, by the parameter ``x`` along each curve and the others across them."""

    x: str
    levels: list[Any]
    curves: dict[str, list[Point]]

    @property
    def points(self) -> list[Point]:
        """The points of every curve."""
        return [point for curve in self.curves.values() for point in curve]


def arrange(table: "DataFrame", x: str | None = None) -> Curves:
    """By default ``x`` is the varied parameter of most values, a numeric one if there is any."""
    layout = layout_of(table)
    if not len(table):
        raise ValueError("table must hold at least one trial, got none")
    points, varied = summarise_points(table), layout.varied(table)
    names = layout.distinguishing(table)
    levels = {n: sorted({p.parameters[n] for p in points}, key=sort_key) for n in names}
    if x is None:
        x = max(
            varied or layout.parameters,
            key=lambda name: (bool(varied) and _is_number(levels[name][0]), len(levels[name])),
        )
    check_choice("x", x, names)
    curves: dict[str, list[Point]] = {}
    for point in sorted(points, key=lambda point: sort_key(point.parameters[x])):
        curves.setdefault(name_point(point, [n for n in varied if n != x]), []).append(point)
    return Curves(x, levels[x], curves)


def name_point(point: Point, names: list[str]) -> str:
    """Some of a point's parameters, as ``strategy=race, epsilon=0.1``."""
    return ", ".join(f"{name}={point.parameters[name]}" for name in names)


def draw_curves(ax: Axes, arranged: Curves, figure: str) -> list[Key]:
    """One figure's mean or share at each point, with its 95% interval."""
    check_choice("figure", figure, arranged.points[0].figures)
    shown = list(arranged.curves.items())[:MOST_CURVES]
    numeric = all(map(_is_number, arranged.levels))
    along, scale = np.array(_lay_x(ax, arranged.levels, numeric), float), ax.xaxis.get_transform()
    scaled = scale.transform(along)
    places = dict(zip(arranged.levels, scaled, strict=True))
    # Curves are nudged apart, as equal values would hide one another.
    room = 0.6
    if numeric:
        room = min(0.015 * len(shown) * np.ptp(scaled), 0.4 * np.diff(scaled).min(initial=np.inf))
    # A line between two names would suggest values in between.
    line = "-" if numeric else ""
    keys = [nth_key(name, place, line) for place, (name, _) in enumerate(shown)]
    values: list[float] = []
    for place, (key, (_, points)) in enumerate(zip(keys, shown, strict=True)):
        known = [(p, estimate) for p in points if (estimate := p.figures[figure]) is not None]
        aside = room * ((place + 0.5) / len(shown) - 0.5)
        nudged = np.array([places[point.parameters[arranged.x]] + aside for point, _ in known])
        at = scale.inverted().transform(nudged)
        mean, low, high = np.array([estimate for _, estimate in known], float).reshape(-1, 3).T
        reach = np.abs([mean - low, high - mean])
        ax.errorbar(at, mean, reach, **key.look, markersize=5, linewidth=1.3, capsize=3)
        values += mean.tolist()
    _lay_y(ax, figure, values)
    tidy(ax, arranged.x.replace("_", " "), HEADINGS[figure][0], grid="both" if numeric else "y")
    return [key for key in keys if key.label]


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _lay_x(ax: Axes, levels: list[Any], numeric: bool) -> list[float]:
    """Set the horizontal axis, and return each level's place on it."""
    if not numeric:
        names = [shorten(level, 14) for level in levels]
        slanted = max(map(len, names)) * len(names) > 40
        ax.set_xticks(range(len(names)), names, rotation=60 if slanted else 0)
        for text, name in zip(ax.get_xticklabels(), names, strict=True):
            write_label(text, name)
        ax.set_xlim(-0.6, len(levels) - 0.4)
        return list(range(len(levels)))
    steps = np.diff(levels)
    if levels[0] > 0 and len(levels) > 2 and steps.max() >= 2 * steps.min():
        ax.set_xscale("log")
        ax.xaxis.set_minor_locator(NullLocator())
    along = np.log(levels) if ax.get_xscale() == "log" else np.array(levels)
    ticks = [0]
    for place in range(1, len(levels)):
        if along[place] - along[ticks[-1]] >= np.ptp(along) / _MOST_TICKS:
            ticks.append(place)
    ax.set_xticks([levels[k] for k in ticks], [number(levels[k]) for k in ticks])
    return levels


def _lay_y(ax: Axes, figure: str, values: list[float]) -> None:
    if figure in _SHARES:
        ax.set_ylim(-0.04, 1.04)
        ax.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{share:.0%}"))
    elif figure != "accuracy" and values and max(values) > 10 * min(values) > 10:
        ax.set(yscale="log", ylim=(min(values) / 2, max(values) * 2))
        log_ticks(ax.yaxis)
    else:
        ax.yaxis.set_major_formatter(
            FuncFormatter(lambda value, _: f"{round(value, 12) + 0:,.10g}")
        )
        if figure != "accuracy":
            top = ax.get_ylim()[1]
            ax.set_ylim(-0.04 * top, top)
