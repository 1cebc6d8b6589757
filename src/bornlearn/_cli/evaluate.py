"""``bornlearn evaluate``."""

from dataclasses import asdict
from math import isnan
from pathlib import Path
from typing import Annotated

import typer

from bornlearn._cli.console import JsonOption, SeedOption, note, progress, say, say_json
from bornlearn._cli.data import read_data
from bornlearn._cli.qerm_options import ClassesOption, MaxCopiesOption, ModelArgument, PriorsOption
from bornlearn._cli.table_options import BasisOption, reads_tables
from bornlearn._files.tables.options import DEFAULT_OPTIONS, TableOptions


@reads_tables
def evaluate(
    model: ModelArgument,
    data: Annotated[
        Path, typer.Argument(help="Labelled counts or snapshots that were held out, or states.")
    ],
    copies: Annotated[
        int | None,
        typer.Option(
            min=1, help="Copies of a state for each prediction; by default, as certified."
        ),
    ] = None,
    max_copies: MaxCopiesOption = None,
    delta: Annotated[float, typer.Option(help="The chance that the interval is wrong.")] = 0.05,
    classes: ClassesOption = None,
    priors: PriorsOption = None,
    basis: BasisOption = None,
    options: TableOptions = DEFAULT_OPTIONS,
    seed: SeedOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score a saved predictor on held-out shots, or on fresh copies of simulated states.

    The keys of --json are the attributes of an Evaluation, such as risk and risk_interval.
    """
    from bornlearn._checks import errors_at
    from bornlearn._qerm.evaluation import evaluating
    from bornlearn._qerm.selection import Selection

    predictor = Selection.load(model).predictor
    read = read_data(data, "evaluate", options, classes=classes, basis=basis, priors=priors)
    source = read.source()
    with progress("Measuring") as update, errors_at(data):
        found = evaluating.evaluate(
            predictor,
            source,
            copies=copies,
            max_copies=max_copies,
            delta=delta,
            random_state=seed,
            progress=update,
        )
    note(*read.notes)
    if not as_json:
        say(found)
        return
    plain = {
        "risk": None if isnan(found.risk) else found.risk,
        "confusion": found.confusion.tolist(),
    }
    say_json({"predictor": predictor.name} | asdict(found) | plain)
