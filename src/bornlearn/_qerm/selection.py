"""The result of learning: a predictor, its certificate and its bill."""

import json
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from textwrap import indent
from typing import Any, NamedTuple

from bornlearn._atomic import replace_text
from bornlearn._qerm.predictors.predictor import Predictor
from bornlearn._text import (
    confidence,
    list_labels,
    outwards,
    printable,
    round_up,
    rounded_up,
)

FORMAT = "bornlearn selection"
VERSION = 2
LEADERS_KEPT = 10

_PLAIN_FIELDS: dict[str, type] = {
    **dict.fromkeys(("copies", "rounds", "settings"), int),
    **dict.fromkeys(("epsilon", "delta", "requested_epsilon"), float),
}


def _interval(bounds: Any) -> tuple[float, float]:
    low, high = map(float, bounds)
    return low, high


_OPTIONAL_FIELDS: dict[str, Any] = {
    "baseline": float,
    "new_state_risk": float,
    "new_state_interval": _interval,
}
_THE_BEST = {
    "class": "the best in its class",
    "rivals": "the best rival",
    "every measurement": "the best measurement",
}


class Leader(NamedTuple):
    """A leading candidate's estimated risk. All leaders' bounds hold at once, but for δ/2."""

    name: str
    estimate: float
    lower: float
    upper: float


class Progress(NamedTuple):
    """Where a run stood after one of its rounds. ``risk`` is a rough estimate, from `design`."""

    copies: int
    epsilon: float
    in_doubt: int | None
    risk: float | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """What `design` and `learn` return: a predictor, its certificate and its bill.

    Attributes
    ----------
    predictor : Predictor
    index : int or None
        The predictor's place in a listed class.
    copies : int
        Every copy spent.
    epsilon, delta : float
        With probability 1 − delta, the predictor's risk is within epsilon of the best.
    against : {"class", "rivals", "every measurement"}
        What "the best" is the best of.
    certified : bool
        Whether ``epsilon`` is at most ``requested_epsilon``, and nothing is ``withheld``. If
        `design` was given an ``error``, that is the one requested.
    withheld : tuple of str
        Why the counts do not support a certificate, such as drift or lost shots.
    risk_interval : (float, float)
        Holds the predictor's risk with probability 1 − delta, as a separate statement.
    scope : str
        What the risk and ``epsilon`` are about, such as "these 120 states".
    baseline : float
        The risk of the best constant answer. None in a selection that version 0.1 saved.
    new_state_risk, new_state_interval : float, (float, float)
        The risk on states that training never saw, where the data are a sample of states; else
        None. The interval holds with probability 1 − delta. Too few states give no estimate.
    test_copies : float
        The mean copies of a test state that the predictor uses.
    delivered : float
        The share of the shots that gave an outcome.
    strategy : str
        The strategy that ran, never ``"auto"``.
    rounds, settings : int
        Rounds of requests, and distinct circuits.
    assumptions : tuple of str
        What the two statements rest on.
    leaders, history : tuple
        The best few candidates, and the progress round by round.
    uncovered : tuple of int
        Candidates that earlier records say nothing about; ``epsilon`` leaves them out.

    Examples
    --------
    >>> import bornlearn as bl
    >>> found = bl.design(bl.datasets.ising(6), max_copies=1000, random_state=0)
    >>> found.against, found.baseline, found.beats_baseline
    ('every measurement', 0.5, True)
    >>> found.save("ising.json")
    >>> bl.Selection.load("ising.json").risk_interval == found.risk_interval
    True
    >>> bl.Selection.from_json(found.to_json()).copies
    1000
    """

    predictor: Predictor
    index: int | None
    copies: int
    epsilon: float
    delta: float
    certified: bool
    risk_interval: tuple[float, float]
    strategy: str
    rounds: int
    settings: int
    requested_epsilon: float
    assumptions: tuple[str, ...]
    leaders: tuple[Leader, ...] = ()
    history: tuple[Progress, ...] = ()
    uncovered: tuple[int, ...] = ()
    against: str = "class"
    scope: str = "the source that it was learned on"
    baseline: float | None = None
    new_state_risk: float | None = None
    new_state_interval: tuple[float, float] | None = None
    test_copies: float = 1.0
    delivered: float = 1.0
    withheld: tuple[str, ...] = ()

    @property
    def beats_baseline(self) -> bool:
        """Whether the risk is shown to be below that of the best constant answer."""
        return self.baseline is None or self.risk_interval[1] < self.baseline

    def __repr__(self) -> str:
        useless = "" if self.beats_baseline else ", not shown to beat a constant"
        interval = self.new_state_interval
        new = "" if interval is None else f"risk on new states {outwards(interval)}, "
        withheld = " (withheld)" if self.withheld else ""
        return (
            f"<Selection {self.predictor.name}: {new}epsilon={self.epsilon:.3g}, "
            f"certified={self.certified}{withheld}, copies={self.copies:,}{useless}>"
        )

    def __str__(self) -> str:
        sure = f"with probability {confidence(self.delta)}"
        lines = {"predictor": f"{self.predictor.name}, for {list_labels(self.predictor.labels)}"}
        if self.new_state_interval is not None:
            lines["new states"] = self._on_new_states(self.new_state_interval, sure)
        lines["risk"] = f"{outwards(self.risk_interval)}, {sure}\non {printable(self.scope)}"
        if self.baseline is not None:
            useless = "" if self.beats_baseline else "; the predictor is not shown to beat that"
            lines["baseline"] = f"{self.baseline:.4f}, by always giving one answer{useless}"
        lines["certified"] = self._certificate(sure)
        lines["copies"] = f"{self.copies:,}"
        if self.test_copies != 1 or self.predictor.stopping is not None:
            lines["to predict"] = f"{self.test_copies:.3g} copies of a state, on average"
        if self.delivered < 1:
            lines["delivered"] = f"{self.delivered:.2%} of the shots"
        lines["strategy"] = f"{self.strategy} (rounds: {self.rounds}, settings: {self.settings:,})"
        if self.uncovered:
            lines["left out"] = f"{len(self.uncovered):,} candidates that the counts do not cover"
        lines["assumes"] = printable("\n".join(self.assumptions))
        return "\n".join(
            f"{name:<12}{indent(text, ' ' * 12).lstrip()}" for name, text in lines.items()
        )

    def _on_new_states(self, interval: tuple[float, float], sure: str) -> str:
        bounds = f"risk {outwards(interval)}, {sure}"
        if self.new_state_risk is None:
            reason = "see why below" if self.withheld else "there are too few states to tell"
            return f"{bounds}: {reason}"
        chance = self.baseline is not None and interval[1] >= self.baseline
        useless = "; not shown to beat the baseline" if chance else ""
        return f"{bounds} (about {self.new_state_risk:.3f}){useless}"

    def _certificate(self, sure: str) -> str:
        if self.withheld:
            return "no: " + printable("\n".join(self.withheld))
        if self.predictor.stopping is not None:
            return self._against_the_error(sure)
        if self.against == "every measurement" and not self.certified:
            return f"no: without rivals, that takes a risk under {self.requested_epsilon:g}"
        verdict = "yes" if self.certified else f"no ({self.requested_epsilon:g} was asked for)"
        best = "the best covered candidate" if self.uncovered else _THE_BEST[self.against]
        return f"{verdict}: within {round_up(self.epsilon):g} of {best}, {sure}"

    def _against_the_error(self, sure: str) -> str:
        wanted, reached = f"{self.requested_epsilon:g}", rounded_up(self.epsilon)
        if self.certified:
            return f"yes: the risk with the stopping rule is under {wanted}, {sure}"
        short = self.risk_interval[0] < self.requested_epsilon
        why = "more copies may show it" if short else "no stopping rule was found that reaches it"
        return f"no: {wanted} was asked for, and {why}.\nWhat is reached is {reached}, {sure}"

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(str(self))

    def to_json(self) -> str:
        """Versioned JSON that `from_json` reads back."""
        data = {field.name: getattr(self, field.name) for field in fields(self)}
        data["predictor"] = self.predictor.to_json()
        try:
            return json.dumps({"format": FORMAT, "version": VERSION, **data})
        except TypeError as error:
            raise ValueError(f"labels must be text or numbers to be saved: {error}") from None

    @classmethod
    def from_json(cls, text: str | bytes, *, name: str = "text") -> "Selection":
        """The inverse of `to_json`. ``name`` is what errors call the text."""
        try:
            data = json.loads(text)
            if not isinstance(data, dict) or data.pop("format", None) != FORMAT:
                raise ValueError("it is not marked as one")
            version = data.pop("version")
            # Version 1 lacks only fields that have defaults.
            if version not in (1, VERSION):
                raise ValueError(f"its format version is {version!r}; upgrade bornlearn")
            data |= {name: kind(data[name]) for name, kind in _PLAIN_FIELDS.items()}
            data |= {
                name: float(data[name]) for name in ("test_copies", "delivered") if name in data
            }
            if data.get("against", "class") not in _THE_BEST:
                raise ValueError(f"it is against the unknown {data['against']!r}")
            data |= {
                name: kind(data[name])
                for name, kind in _OPTIONAL_FIELDS.items()
                if data.get(name) is not None
            }
            data |= {
                "predictor": Predictor.from_json(data["predictor"]),
                "risk_interval": _interval(data["risk_interval"]),
                "withheld": tuple(map(str, data.get("withheld", ()))),
                "assumptions": tuple(map(str, data["assumptions"])),
                "leaders": tuple(Leader(*row) for row in data["leaders"]),
                "history": tuple(Progress(*row) for row in data["history"]),
                "uncovered": tuple(data["uncovered"]),
            }
            return cls(**data)
        except KeyError as error:
            raise ValueError(f"{name} is not a saved selection: it lacks {error}") from None
        except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            raise ValueError(f"{name} is not a saved selection: {error}") from None

    def save(self, path: str | PathLike[str]) -> None:
        """Write `to_json` to a file, atomically."""
        replace_text(Path(path), self.to_json() + "\n")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Selection":
        """Read a file that `save` wrote."""
        return cls.from_json(Path(path).read_bytes(), name=str(path))


def as_predictor(given: object) -> Predictor:
    """What a user gave as a predictor, checked. A selection stands for its own."""
    predictor = given.predictor if isinstance(given, Selection) else given
    if not isinstance(predictor, Predictor):
        raise ValueError(
            f"predictor must be a Predictor, got {type(given).__name__}; "
            "Predictor.from_function makes one of a function"
        )
    return predictor
