"""What `evaluate` returns."""

from dataclasses import dataclass
from textwrap import indent
from typing import Any

from bornlearn._arrays import Integers
from bornlearn._text import confidence, outwards, printable

_MOST_LABELS_TABULATED = 12


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """A predictor's score.

    Attributes
    ----------
    risk : float
        The mean loss, by default the share of wrong labels. NaN if too few runs came to an end.
    risk_interval : (float, float)
        Holds the true risk with probability 1 − ``delta``.
    confusion : array of shape (labels, labels)
        How often each true label, by row, got each prediction, in the order of ``labels``.
    copies, test_copies
        All the copies that were spent or recorded, and the mean that one prediction used.
    scope, baseline, new_state_risk, new_state_interval, withheld, assumptions
        As in `Selection`. Only records speak of new states.
    """

    risk: float
    risk_interval: tuple[float, float]
    confusion: Integers
    labels: tuple[Any, ...]
    copies: int
    test_copies: float
    delta: float
    scope: str
    baseline: float
    assumptions: tuple[str, ...]
    withheld: tuple[str, ...] = ()
    new_state_risk: float | None = None
    new_state_interval: tuple[float, float] | None = None

    def __repr__(self) -> str:
        useless = "" if self.risk_interval[1] < self.baseline else ", not shown to beat a constant"
        return f"<Evaluation: risk {self.risk:.4f} ({outwards(self.risk_interval)}){useless}>"

    def __str__(self) -> str:
        sure = f"with probability {confidence(self.delta)}"
        risk = f"{self.risk:.4f}; {outwards(self.risk_interval)}, {sure}"
        lines = {"risk": f"{risk}\non {printable(self.scope)}"}
        if self.new_state_interval is not None:
            lines["new states"] = f"risk {outwards(self.new_state_interval)}, {sure}"
        if self.withheld:
            lines["but"] = printable("\n".join(self.withheld))
        beaten = self.risk_interval[1] < self.baseline
        useless = "" if beaten else "; the predictor is not shown to beat that"
        lines["baseline"] = f"{self.baseline:.4f}, by always giving one answer{useless}"
        lines["copies"] = f"{self.copies:,}, and {self.test_copies:.4g} for each prediction"
        lines["confusion"] = confusion_text(self.labels, self.confusion)
        lines["assumes"] = printable("\n".join(self.assumptions))
        return "\n".join(
            f"{name:<12}{indent(text, ' ' * 12).lstrip()}" for name, text in lines.items()
        )

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(str(self))


def confusion_text(labels: tuple[Any, ...], confusion: Integers) -> str:
    """A table with a row for each true label; of many labels, just the share that was right."""
    if len(labels) > _MOST_LABELS_TABULATED:
        return f"{confusion.trace():,} of {confusion.sum():,} were right"
    names = [printable(label).replace("\n", "\\n") for label in labels]
    rows = [["true \\ predicted", *names]]
    rows += [[name, *(f"{n:,}" for n in row)] for name, row in zip(names, confusion, strict=True)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([first.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        for first, *cells in rows
    )
