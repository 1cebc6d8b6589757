"""A self-contained page: templates filled in, with plots as embedded pictures."""

import base64
import io
import platform
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from html import escape
from importlib.metadata import version
from os import PathLike
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.text import Text

from bornlearn import __version__
from bornlearn._files.output import write_text
from bornlearn._report import text
from bornlearn._report.style import INK, MONOSPACE, Key
from bornlearn._text import confidence, rounded_down, rounded_up

# Narrow enough that the lettering is still legible when a phone shrinks it.
_WIDTH_INCHES, _FONT_POINTS = 4.5, 10
_LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "qiskit", "stim", "matplotlib")


class Picture(NamedTuple):
    """A plot as a data URI. The page sets its legend as text, in the reader's own fonts."""

    uri: str
    width: int
    height: int
    keys: Sequence[Key]


class Part(NamedTuple):
    """One result's share of a page: its title, the name of its template, and what fills that.

    The rest tells how to repeat the run. ``seed`` is a number, or words that say why there is none.
    """

    title: str
    template: str
    values: dict[str, Any]
    seed: int | str
    facts: Mapping[str, object] | None = None
    notes: Sequence[str] = ()


@dataclass(frozen=True, repr=False)
class Page:
    """A report. Save it, or leave it last in a notebook's cell to see it there.

    Attributes
    ----------
    html : str
        The whole file, which needs no network and no script.

    Examples
    --------
    >>> import bornlearn as bl
    >>> page = bl.plots.qerm_page(bl.design(bl.datasets.ising(4), max_copies=200))
    >>> page.save("design.html")
    >>> page.html.lower().startswith("<!doctype html>")
    True
    """

    html: str

    def save(self, path: str | PathLike[str]) -> None:
        """Write the page to a file, atomically."""
        write_text(path, self.html)

    def __repr__(self) -> str:
        return f"<Page of {len(self.html):,} characters; save(path) writes it>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        size = "width: 100%; height: 40rem; border: 0"
        return f'<iframe title="Report" style="{size}" srcdoc="{escape(self.html)}"></iframe>'


def render(*parts: Part, opening: str = "") -> Page:
    """The page of these parts. Several need an ``opening`` sentence that answers for them all."""
    versions = {"bornlearn": __version__, "Python": platform.python_version()}
    versions |= {name: version(name) for name in _LIBRARIES}
    title = " and ".join(part.title for part in parts)
    template = _environment().get_template("page.html")
    return Page(template.render(title=title, parts=parts, opening=opening, versions=versions))


def picture(height: float, draw: Callable[..., Sequence[Key]], *arguments: Any) -> Picture:
    """``draw(ax, *arguments)`` on a figure that is ``height`` inches tall and unknown to pyplot."""
    figure = Figure((_WIDTH_INCHES, height), facecolor="white", layout="constrained")
    ax = figure.add_subplot(facecolor="white")
    keys = draw(ax, *arguments)
    _letter(ax)
    svg = io.StringIO()
    FigureCanvasSVG(figure).print_svg(svg, metadata={"Date": None})
    data = base64.b64encode(_with_stable_ids(svg.getvalue()).encode()).decode()
    size = round(100 * _WIDTH_INCHES), round(100 * height)
    return Picture(f"data:image/svg+xml;base64,{data}", *size, keys)


def _letter(ax: Axes) -> None:
    """Override the user's Matplotlib style, which may be dark or need TeX."""
    ax.tick_params(colors=INK, labelsize=_FONT_POINTS)
    for each in ax.findobj(Text):
        family = MONOSPACE if MONOSPACE in each.get_fontfamily() else "DejaVu Sans"
        each.set(usetex=False, color=INK, fontfamily=family)
    for label in (ax.xaxis.label, ax.yaxis.label):
        label.set_fontsize(_FONT_POINTS)


def _with_stable_ids(svg: str) -> str:
    """Number the ids that Matplotlib draws at random, so that a seed repeats the page exactly."""
    seen: dict[str, int] = {}
    drawn = r'(?<=[#"])[mp][0-9a-f]{10}(?=[")])'
    return re.sub(drawn, lambda found: f"i{seen.setdefault(found[0], len(seen))}", svg)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("bornlearn._report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (text.visible, text.shorten, text.series, text.counted, text.span, text.number)
    bounds = (rounded_up, rounded_down, confidence)
    environment.filters |= {function.__name__: function for function in (*filters, *bounds)}
    environment.filters["style"] = format
    return environment
