"""The look that all plots share. It is set artist by artist, never through ``rcParams``."""

from collections.abc import Sequence
from functools import cache
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.font_manager import fontManager
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator, FuncFormatter, NullLocator

from bornlearn._report.text import number, scientific, shorten

# Okabe and Ito's colours, which stay distinct under colour blindness, less the faint yellow.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")
BLUE, RED, GREEN = PALETTE[:3]
GREY, INK = "#7b8591", "#222222"
MONOSPACE = "DejaVu Sans Mono"
_MARKERS = "o^sD"
N_LOOKS = len(PALETTE) * len(_MARKERS)

_LABEL_WIDTH = 40
# Matplotlib's own font lacks most Asian scripts. These come with Linux, macOS or Windows.
_WIDE_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai", "WenQuanYi Zen Hei"),
    *("Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Leelawadee UI"),
)


class Key(NamedTuple):
    """An entry of a legend, and the look of what it names."""

    label: str
    color: str
    marker: str = ""
    linestyle: str = ""

    @property
    def look(self) -> dict[str, Any]:
        """Arguments for ``Axes.plot``."""
        return {"color": self.color, "marker": self.marker, "linestyle": self.linestyle}


def nth_key(label: str, place: int, linestyle: str = "") -> Key:
    """One of `N_LOOKS` pairs of colour and marker, so that colour is never the only cue."""
    return Key(label, PALETTE[place % len(PALETTE)], _MARKERS[place % len(_MARKERS)], linestyle)


def tidy(ax: Axes, xlabel: str, ylabel: str = "", *, grid: Any = "both") -> None:
    """Name the axes, and quieten their frame."""
    ax.set(xlabel=xlabel, ylabel=ylabel, axisbelow=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.grid(False)
    ax.grid(True, axis=grid, color=GREY, alpha=0.2, linewidth=0.6)


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Turn the vertical axis into a list, read from the top."""
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)


def log_ticks(axis: Axis) -> None:
    """A few plain numbers on a logarithmic axis whose limits are final."""
    # Side by side, numbers need more room than one above another.
    most, longest = (4, 1e5) if isinstance(axis, XAxis) else (6, 1e6)
    low, high = sorted(axis.get_view_interval())
    powers = np.arange(np.floor(np.log10(low)), np.log10(high))
    for steps in ([1, 2, 5], [1, 3], [1]):
        ticks = np.outer(10**powers, steps).ravel()
        ticks = ticks[(low <= ticks) & (ticks <= high)]
        if len(ticks) <= most:
            break
    axis.set_major_locator(FixedLocator(ticks[:: ceil(len(ticks) / most) or 1].tolist()))
    axis.set_minor_locator(NullLocator())
    show = number if ticks.max(initial=0) < longest else scientific
    axis.set_major_formatter(FuncFormatter(lambda value, _: show(value)))


def write_label(text: Text, label: object) -> None:
    """Show a user's label as it is: no mathematics, no TeX, and in a font that has its script."""
    text.set(text=shorten(label, _LABEL_WIDTH), parse_math=False, usetex=False)
    if not text.get_text().isascii():
        text.set_fontfamily([*text.get_fontfamily(), *_installed_wide_fonts()])


def add_legend(ax: Axes, keys: Sequence[Key]) -> None:
    """A legend beside the axes, where it hides no data, if the figure will make room for it."""
    if not keys:
        return
    handles = [Line2D([], [], **key.look) for key in keys]
    beside = ax.figure.figure.get_layout_engine() is not None
    # Labels go in afterwards, as Matplotlib drops any that starts with an underscore.
    legend = ax.legend(
        handles,
        ["label"] * len(keys),
        loc="upper left" if beside else "best",
        bbox_to_anchor=(1.01, 1) if beside else None,
        ncols=ceil(len(keys) / 15),
        frameon=not beside,
        fontsize="small",
    )
    for text, key in zip(legend.get_texts(), keys, strict=True):
        write_label(text, key.label)


@cache
def _installed_wide_fonts() -> list[str]:
    installed = set(fontManager.get_font_names())
    return [name for name in _WIDE_FONTS if name in installed]
