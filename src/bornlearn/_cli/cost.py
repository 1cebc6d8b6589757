"""``bornlearn cost``."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from bornlearn._cli.console import JsonOption, note, progress, say, say_json
from bornlearn._cli.table_options import DropOption, KeepOption, LabelOption, reads_tables
from bornlearn._files.tables.options import DEFAULT_OPTIONS, TableOptions


@reads_tables
def cost(
    table: Annotated[
        Path | None, typer.Argument(help="Labelled rows; or give --rows and --features.")
    ] = None,
    label: LabelOption = None,
    covariance: Annotated[
        str | None, typer.Option(help="For a table: within (the default), total or paper.")
    ] = None,
    rows: Annotated[int | None, typer.Option(min=1, help="M, in place of a table.")] = None,
    features: Annotated[int | None, typer.Option(min=1, help="N, in place of a table.")] = None,
    condition: Annotated[
        float | None,
        typer.Option(help="The covariance's condition number, in place of a table; 10 if unset."),
    ] = None,
    neighbors: Annotated[int, typer.Option(min=1, help="How many neighbours vote.")] = 5,
    tolerance: Annotated[
        float, typer.Option(help="The slack, as a share of the K-th distance.")
    ] = 0.01,
    delta: Annotated[float, typer.Option(help="The chance of missing the tolerance.")] = 0.01,
    drop: DropOption = None,
    keep: KeepOption = None,
    options: TableOptions = DEFAULT_OPTIONS,
    as_json: JsonOption = False,
) -> None:
    """Count the qubits and gates of a quantum kNN query, beside classical search."""
    with progress("Counting gates"):
        if table is None:
            if rows is None or features is None:
                raise ValueError("give a table, or both --rows and --features")
            columns = {"label": label, "covariance": covariance, "drop": drop, "keep": keep}
            _refuse(columns | asdict(options), "without")
            from bornlearn._knn.bill.resources import shape_bill
            from bornlearn._knn.oracles.registers import Settings

            settings = Settings(tolerance=tolerance, delta=delta)
            condition = 10.0 if condition is None else condition
            bill = shape_bill(rows, features, neighbors, condition, settings)
        else:
            _refuse({"rows": rows, "features": features, "condition": condition}, "with")
            from bornlearn._files.tables.features import read_labelled

            data = read_labelled(table, label=label, drop=drop, keep=keep, options=options)

            # Only now, so that a bad file is refused before the slow imports.
            from bornlearn._knn.classifier import QKNeighborsClassifier

            model = QKNeighborsClassifier(
                neighbors, covariance=covariance or "within", tolerance=tolerance, delta=delta
            )
            bill = model.fit(data.X, data.y).resources()
            note(*data.notes)
        # Break-even points and physical costs are worked out only here.
        result = bill.to_dict() if as_json else str(bill)
    if isinstance(result, dict):
        say_json(result)
    else:
        say(result)


def _refuse(options: dict[str, object], relation: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise ValueError(f"--{name} cannot be used {relation} a table")
