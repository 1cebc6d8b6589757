"""``bornlearn predict``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bornlearn._cli.console import JsonOption, SeedOption, note, progress, say_json
from bornlearn._cli.data import read_data
from bornlearn._cli.outputs import ReportOption, check_outputs, reporting
from bornlearn._cli.qerm_options import ClassesOption, ModelArgument
from bornlearn._cli.table_options import BasisOption, reads_tables
from bornlearn._files.tables.options import DEFAULT_OPTIONS, TableOptions

if TYPE_CHECKING:
    from bornlearn._report.prediction.labelling import Prediction


@reads_tables
def predict(
    model: ModelArgument,
    data: Annotated[
        Path,
        typer.Argument(help="Counts or snapshots; or states: a folder, a circuit, .npz or .npy."),
    ],
    copies: Annotated[
        int | None,
        typer.Option(min=1, help="Copies to simulate of each state; by default, as certified."),
    ] = None,
    classes: ClassesOption = None,
    basis: BasisOption = None,
    output: Annotated[Path | None, typer.Option(help="Write the labels to this CSV file.")] = None,
    report: ReportOption = None,
    options: TableOptions = DEFAULT_OPTIONS,
    seed: SeedOption = None,
    as_json: JsonOption = False,
) -> None:
    """Label states with a saved predictor, from their shots or by simulated measurement.

    The table has the columns state and predicted. Shots add P(label) for each label, copies,
    settled for a stopping rule, and any known label. The keys of --json include states,
    predictions, probabilities, copies_by_state, accuracy, confusion and, for shots, crossings.
    """
    from bornlearn._checks import errors_at, make_rng, shown_seed
    from bornlearn._files.output import write_csv
    from bornlearn._qerm.selection import Selection
    from bornlearn._report.prediction.labelling import Prediction

    predictor = Selection.load(model).predictor
    records, states, paths, notes = read_data(
        data, "predict", options, classes=classes, basis=basis
    )
    if records is not None and copies is not None:
        raise ValueError("--copies is for simulated states; recorded shots are all there")
    check_outputs([model, *paths], output, report)
    seed = shown_seed(seed)
    rng = make_rng(seed)
    with progress("Predicting"), errors_at(data):
        if states is not None:
            given: list[Any] = states.labels or [None] * len(states.names)
            readings = predictor.read(states.bank, copies, rng)
            found = Prediction(predictor, states.names, given, readings)
            columns = {"state": found.names, "predicted": found.predicted}
        else:
            assert records is not None
            found = Prediction.of_records(predictor, records, rng)
            columns = _columns(found)
    note(*notes)
    _summarise(found)
    if output is not None or not as_json:
        write_csv(output, list(columns), zip(*columns.values(), strict=True))
    if as_json:
        say_json(_as_json(found))
    if report is not None:
        with reporting(report, {"Model": model, "Data": data}, notes) as save:
            from bornlearn._report.prediction.part import prediction_part

            if states is not None:
                found = found.with_scan(states.bank, copies, rng)
                _note_crossings(found)
            save(prediction_part(found, seed=seed))


def _summarise(found: "Prediction") -> None:
    from bornlearn._qerm.evaluation.result import confusion_text

    confusion, unsettled = found.confusion, int((~found.readings.settled).sum())
    if confusion.any():
        accuracy, known = confusion.trace() / confusion.sum(), confusion.sum()
        note(f"Accuracy: {accuracy:.3f}, on the {known:,} states with a label that it knows.")
        note(confusion_text(found.predictor.labels, confusion))
    if found.predictor.stopping is not None and unsettled:
        note(f"The shots of {unsettled:,} states ran out before the stopping rule came to its end.")
    _note_crossings(found)


def _note_crossings(found: "Prediction") -> None:
    if found.scan is not None:
        for crossing in found.scan.crossings:
            note(f"From {crossing.before} to {crossing.after} at {found.scan.where(crossing)}.")


def _columns(found: "Prediction") -> dict[str, Any]:
    columns: dict[str, Any] = {"state": found.names, "predicted": found.predicted}
    for label, chances in zip(found.predictor.labels, found.readings.probabilities.T, strict=True):
        columns[f"P({label})"] = [f"{chance:.6g}" for chance in chances.tolist()]
    columns["copies"] = found.readings.copies.tolist()
    if found.predictor.stopping is not None:
        columns["settled"] = found.readings.settled.tolist()
    if any(label is not None for label in found.given):
        columns["label"] = found.given
    return columns


def _as_json(found: "Prediction") -> dict[str, Any]:
    readings, confusion = found.readings, found.confusion
    return {
        "predictor": found.predictor.name,
        "labels": found.predictor.labels,
        "copies": int(readings.copies.sum()),
        "states": found.names,
        "predictions": found.predicted,
        "probabilities": readings.probabilities.tolist(),
        "copies_by_state": readings.copies.tolist(),
        "settled": readings.settled.tolist(),
        "accuracy": confusion.trace() / confusion.sum() if confusion.any() else None,
        "confusion": confusion.tolist() if confusion.any() else None,
        "crossings": found.scan and [each._asdict() for each in found.scan.crossings],
    }
