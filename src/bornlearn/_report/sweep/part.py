"""What fills the sweep template."""

from typing import TYPE_CHECKING

from bornlearn._report.page import Part, picture
from bornlearn._report.sweep.plots import MOST_CURVES, arrange, draw_curves, name_point
from bornlearn._sweep.schema import layout_of
from bornlearn._sweep.summary import HEADINGS, Estimate, show_estimate

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_TABULATED = 500


def sweep_part(table: "DataFrame", *, x: str | None = None) -> Part:
    """A curve for each figure that the sweep knows, and the points in numbers."""
    arranged, layout = arrange(table, x), layout_of(table)
    points, varied = arranged.points, layout.varied(table)
    known = [name for name in points[0].figures if any(p.figures[name] for p in points)]
    # The first figure, copies or accuracy, is the sweep's answer.
    ranked: list[tuple[Estimate, str]] = sorted(
        ((first, name_point(p, varied)) for p in points if (first := p.figures[known[0]])),
        key=lambda pair: pair[0].value,
    )
    fixed = [
        n for n, value in points[0].parameters.items() if n not in varied and value is not None
    ]
    # The page opens with the error, and so do its plots.
    known.sort(key=lambda name: name != "excess")
    seed = table.attrs.get("random_state")
    values = {
        "learner": layout.learner,
        "trials": len(table),
        "points": points,
        "tabulated": points[:_MOST_TABULATED],
        "varied": varied,
        "fixed": name_point(points[0], fixed),
        "x": arranged.x,
        "least": ranked[0],
        "most": ranked[-1],
        "risks": _range_of_risks(table, varied),
        "certified": int(table["certified"].sum()) if "certified" in known else None,
        "hidden_curves": max(len(arranged.curves) - MOST_CURVES, 0),
        "titles": {name: HEADINGS[name][0] for name in known},
        "show": show_estimate,
        "pictures": {name: picture(3.0, draw_curves, arranged, name) for name in known},
        "run_with": sorted(set(map(str, table.get("version", [])))),
    }
    return Part("Sweep", "sweep.html", values, "not recorded" if seed is None else seed)


def _range_of_risks(table: "DataFrame", varied: list[str]) -> tuple[float, float] | None:
    """The least and the greatest of the points' mean risks, if every trial has a known one."""
    if "risk" not in table or table["risk"].isna().any():
        return None
    means = table.groupby(varied or "learner", dropna=False)["risk"].mean()
    return float(means.min()), float(means.max())
