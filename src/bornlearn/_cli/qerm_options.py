"""Options and output that the QERM commands share."""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bornlearn._cli.option_groups import option_group

if TYPE_CHECKING:
    from bornlearn._qerm.selection import Selection

# The fields of a `Method`, by what they bear on.
ACCURACY, DESIGN = ("epsilon", "delta"), ("depth", "error", "together")
LIMITS = ("max_rounds", "max_settings", "min_shots")

CandidatesOption = Annotated[
    str | None,
    typer.Option(
        help="paulis:WEIGHT, rules, rules:XXZZ,ZZXX, povms, or a file of Pauli strings or POVMs."
    ),
]
ModelArgument = Annotated[Path, typer.Argument(help="A selection saved by learn --output.")]
ClassesOption = Annotated[str | None, typer.Option(help="Keep only these labels, as A,B.")]
MaxCopiesOption = Annotated[int | None, typer.Option(help="A hard cap on copies.")]
PriorsOption = Annotated[
    str | None,
    typer.Option(help="Each label's probability: A=0.3,B=0.7, or 0.3,0.7 in the labels' order."),
]
SaveOption = Annotated[
    Path | None, typer.Option("--output", "--save", help="Save the selection to this JSON file.")
]


@dataclass
class Method:
    """How to learn. Once made, a design has the strategy "design" and its rivals as candidates."""

    candidates: CandidatesOption = None
    rivals: Annotated[
        str | None,
        typer.Option(help="Design, and stop once none of these (as for --candidates) is ε better."),
    ] = None
    depth: Annotated[
        int | None, typer.Option(min=0, help="The most layers of two-qubit gates in a design.")
    ] = None
    error: Annotated[
        float | None,
        typer.Option(help="Design a stopping rule: as few copies of a state as keep this risk."),
    ] = None
    together: Annotated[
        int, typer.Option(min=1, max=2, help="With 2, a design measures two copies jointly.")
    ] = 1
    epsilon: Annotated[float, typer.Option(help="How far the risk may be from the best.")] = 0.05
    delta: Annotated[float, typer.Option(help="The chance that the certificate is wrong.")] = 0.05
    strategy: Annotated[
        str, typer.Option(help="auto, design, race, pairs, shadow, fixed, paper or naive.")
    ] = "auto"
    max_rounds: Annotated[
        int | None, typer.Option(help="A hard limit on rounds, the last included.")
    ] = None
    max_settings: Annotated[int | None, typer.Option(help="A hard limit on distinct settings.")] = (
        None
    )
    min_shots: Annotated[
        int | None, typer.Option(help="The fewest shots of each circuit that runs.")
    ] = None

    def __post_init__(self) -> None:
        from bornlearn._qerm.defaults import designs

        if self.candidates is None and designs(self.strategy):
            self.candidates, self.strategy = self.rivals, "design"
        elif self.rivals is not None:
            raise ValueError(
                "--rivals is for a designed measurement; leave out --candidates and --strategy"
            )
        if self.depth is not None and self.strategy != "design":
            raise ValueError("--depth limits a designed measurement; leave out --candidates")
        alone = self.strategy == "design" and self.candidates is None
        if (self.error is not None or self.together > 1) and not alone:
            raise ValueError(
                "--error and --together are for a design, without --candidates or --rivals"
            )

    def arguments(self, *names: str) -> dict[str, Any]:
        """Those of these options that have a value, under the names that the library shares."""
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}


takes_method = option_group("method", Method)


def default_class(
    n_qubits: int, n_labels: int, note: Callable[[str], object], recorded: bool = False
) -> tuple[str, int | None]:
    """The class for a strategy that needs one and was given none, and its cap on copies."""
    from bornlearn._qerm.defaults import default_cap, default_spec

    spec = default_spec(n_qubits, n_labels)
    if recorded and spec == "povms":
        spec = "rules"
    note(f"Learning over {spec}; --candidates chooses another class.")
    return spec, None if recorded else default_cap(spec, n_qubits)


def split_labels(text: str | None) -> list[str] | None:
    """The labels in ``A,B``. One that holds a comma is quoted as in a CSV."""
    if text is None:
        return None
    return [label.strip() for row in csv.reader([text], skipinitialspace=True) for label in row]


def parse_priors(text: str | None, labels: list[str] | None) -> Any:
    """``--priors`` by label, or as a list if the labels are not known yet. 1/3 is allowed."""
    from fractions import Fraction

    parts = split_labels(text)
    if parts is None:
        return None
    try:
        names, _, numbers = zip(*(part.rpartition("=") for part in parts), strict=True)
        keys = [name.strip() for name in names] if any(names) else labels or []
        chances = [float(Fraction(n) if "/" in n else n) for n in numbers]
        if not keys:
            return chances
        priors = dict(zip(keys, chances, strict=True))
        if len(priors) == len(parts):
            return priors
    except (ValueError, ArithmeticError):
        pass
    raise ValueError(f"--priors must give each label a number, as in A=0.3,B=0.7, got {text!r}")


def summarise(found: "Selection") -> dict[str, Any]:
    """A selection as the keys of ``--json``."""
    fields = (
        *("new_state_risk", "new_state_interval", "risk_interval", "scope", "baseline"),
        *("certified", "withheld", "epsilon", "against", "requested_epsilon", "delta"),
        *("index", "copies", "test_copies", "delivered", "strategy", "rounds", "settings"),
        *("assumptions", "uncovered"),
    )
    predictor = found.predictor
    head = {"predictor": predictor.name, "labels": predictor.labels, "rule": predictor.explain()}
    return head | {name: getattr(found, name) for name in fields}
