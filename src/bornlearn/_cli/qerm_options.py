"""Options and output that the QERM commands share."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from bornlearn._qerm.selection import Selection

CandidatesOption = Annotated[
    str | None,
    typer.Option(
        "--candidates",
        help="paulis:WEIGHT, rules, rules:XXZZ,ZZXX, povms, or a file of Pauli strings or POVMs.",
    ),
]
RivalsOption = Annotated[
    str | None,
    typer.Option(help="Design, and stop once none of these (as for --candidates) is ε better."),
]
DepthOption = Annotated[
    int | None, typer.Option(min=0, help="The most layers of two-qubit gates in a design.")
]
ErrorOption = Annotated[
    float | None,
    typer.Option(help="Design a stopping rule: as few copies of a test state as keep this risk."),
]
TogetherOption = Annotated[
    int,
    typer.Option(min=1, max=2, help="With 2, a design measures two copies of one state jointly."),
]
ModelArgument = Annotated[Path, typer.Argument(help="A selection saved by learn --output.")]
ClassesOption = Annotated[
    str | None, typer.Option("--classes", help="Keep only these labels, as A,B.")
]
EpsilonOption = Annotated[
    float, typer.Option("--epsilon", help="How far the risk may be from the class's best.")
]
DeltaOption = Annotated[
    float, typer.Option("--delta", help="The chance that the certificate is wrong.")
]
StrategyOption = Annotated[
    str,
    typer.Option("--strategy", help="auto, design, race, pairs, shadow, fixed, paper or naive."),
]
MaxCopiesOption = Annotated[int | None, typer.Option("--max-copies", help="A hard cap on copies.")]
MaxRoundsOption = Annotated[
    int | None, typer.Option("--max-rounds", help="A hard limit on rounds, the last included.")
]
MaxSettingsOption = Annotated[
    int | None, typer.Option("--max-settings", help="A hard limit on distinct settings.")
]
MinShotsOption = Annotated[
    int | None, typer.Option("--min-shots", help="The fewest shots of each circuit that runs.")
]
PriorsOption = Annotated[
    str | None,
    typer.Option(help="Each label's probability: A=0.3,B=0.7, or 0.3,0.7 in the labels' order."),
]
SaveOption = Annotated[
    Path | None, typer.Option("--output", "--save", help="Save the selection to this JSON file.")
]


def settle_method(
    candidates: str | None, rivals: str | None, strategy: str
) -> tuple[str | None, str]:
    """The class and the strategy that the options ask for. A design's class is its rivals."""
    from bornlearn._qerm.defaults import designs

    if rivals is not None and (candidates is not None or not designs(strategy)):
        raise ValueError(
            "--rivals is for a designed measurement; leave out --candidates and --strategy"
        )
    if candidates is None and designs(strategy):
        return rivals, "design"
    return candidates, strategy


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
