"""``bornlearn knn``."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bornlearn._cli.console import JsonOption, SeedOption, note, progress, say, say_json, say_table
from bornlearn._cli.outputs import ReportOption, check_outputs, reporting
from bornlearn._cli.table_options import DropOption, KeepOption, LabelOption, reads_tables
from bornlearn._files.tables.options import DEFAULT_OPTIONS, TableOptions

if TYPE_CHECKING:
    from bornlearn._knn.validation import Validation

# Beyond this many classes, a confusion matrix is mostly zeros and too large to print.
_CONFUSION_CLASSES = 1_000


@reads_tables
def knn(
    table: Annotated[Path, typer.Argument(help="Labelled rows: CSV, TSV, text or xlsx.")],
    label: LabelOption = None,
    predict: Annotated[
        Path | None, typer.Option(help="Label this table's rows instead of cross-validating.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option(help="Write each row's prediction to this CSV file.")
    ] = None,
    report: ReportOption = None,
    neighbors: Annotated[
        str, typer.Option(help="How many neighbours vote, or auto to choose in each fold.")
    ] = "5",
    weights: Annotated[str, typer.Option(help="Of the votes: uniform or distance.")] = "uniform",
    oracle: Annotated[str, typer.Option(help="phase, amplitude or arithmetic.")] = "phase",
    covariance: Annotated[str, typer.Option(help="within, total or paper.")] = "within",
    folds: Annotated[int, typer.Option(min=2, help="Folds of the cross-validation.")] = 5,
    groups: Annotated[
        str | None, typer.Option(help="A column, such as the patient, whose rows share a fold.")
    ] = None,
    drop: DropOption = None,
    keep: KeepOption = None,
    jobs: Annotated[int, typer.Option(help="Threads to use; -1 is one a core.")] = -1,
    options: TableOptions = DEFAULT_OPTIONS,
    seed: SeedOption = None,
    as_json: JsonOption = False,
) -> None:
    """Cross-validate quantum nearest neighbours on a table, or label new rows.

    With --predict, the output has a row for each new row, left empty where a cell is missing.
    Otherwise it has each used row's label, held-out prediction and fold.
    """
    from bornlearn._files.output import write_csv
    from bornlearn._files.tables.features import read_labelled, read_unlabelled

    k = _neighbors(neighbors)
    check_outputs([table, predict], output, report)
    with progress("Reading the table"):
        data = read_labelled(
            table, label=label, groups=groups, drop=drop, keep=keep, options=options
        )
        new = None if predict is None else read_unlabelled(predict, data, options=options)

    # Only now, so that a bad file is refused before the slow imports.
    from bornlearn._checks import shown_seed
    from bornlearn._knn.classifier import QKNeighborsClassifier
    from bornlearn._knn.validation import cross_validate, predict_complete_rows

    # Compiling sets off full collections, which would walk all of those libraries each time.
    gc.freeze()
    seed = shown_seed(seed)
    model = QKNeighborsClassifier(
        k, weights=weights, oracle=oracle, covariance=covariance, n_jobs=jobs, random_state=seed
    )
    summary: dict[str, Any] = {
        "rows": len(data.X),
        "features": data.X.shape[1],
        "feature_names": data.feature_names,
        "label": data.label_name,
        "neighbors": k,
        "weights": weights,
        "oracle": oracle,
        "covariance": covariance,
    }
    if new is None:
        with progress("Cross-validating") as update:
            result = cross_validate(
                model,
                data.X,
                data.y,
                folds=folds,
                groups=data.groups,
                random_state=seed,
                progress=update,
            )
        summary |= _scores(result)
        note(*data.notes)
        _note_folds(summary, result.copies)
        if output is not None:
            rows = zip(result.labels, result.predictions, result.folds + 1, strict=True)
            write_csv(output, ["label", "predicted", "fold"], rows)
        if not as_json:
            _print_scores(summary)
    else:
        with progress("Predicting") as update:
            model.fit(data.X, data.y, groups=data.groups)
            labels, calls = predict_complete_rows(model, new.X, progress=update)
        mean_calls = float(calls[calls > 0].mean()) if calls.any() else None
        summary |= {"predictions": labels.tolist(), "oracle_calls": mean_calls}
        summary["neighbors"] = model.n_neighbors_
        note(*data.notes, *(f"{predict}: {text}" for text in new.notes))
        if output is not None or not as_json:
            write_csv(output, [data.label_name], zip(labels))
    if as_json:
        say_json(summary)
    if report is not None:
        facts = {"Data": table, "Label": data.label_name, "New rows": predict}
        with reporting(report, facts, data.notes) as save:
            from bornlearn._report.knn.comparison import Comparison, compare_sample
            from bornlearn._report.knn.part import knn_part

            if new is None:
                save(knn_part(Comparison(model, data.X, result, seed, data.groups)))
            else:
                sample = compare_sample(model, data.X, data.y, folds, data.groups, seed)
                save(knn_part(sample, table_rows=len(data.X), predictions=labels))


def _neighbors(text: str) -> int | str:
    if text == "auto":
        return text
    if not text.isdecimal() or not int(text):
        raise ValueError(f"--neighbors must be auto or a whole number from 1, got {text!r}")
    return int(text)


def _scores(result: "Validation") -> dict[str, Any]:
    import numpy as np

    classes, codes, counts = np.unique(result.labels, return_inverse=True, return_counts=True)
    return {
        "accuracy": result.accuracy,
        "fold_accuracies": result.fold_accuracies.tolist(),
        "fold_neighbors": result.fold_neighbors.tolist(),
        "oracle_calls": float(result.oracle_calls.mean()),
        "classes": classes.tolist(),
        "class_rows": counts.tolist(),
        "recall": (np.bincount(codes, result.predictions == result.labels) / counts).tolist(),
        "confusion": result.confusion.tolist() if len(classes) <= _CONFUSION_CLASSES else None,
    }


def _note_folds(summary: dict[str, Any], copies: int) -> None:
    from bornlearn._files.tables.cells import some

    sizes = zip(summary["classes"], summary["class_rows"], strict=True)
    if alone := [name for name, rows in sizes if rows == 1]:
        note(f"A class of one row is never predicted when held out: {some(alone, 10)}.")
    if copies:
        note(f"Rows that copy an earlier one, and are held out with it: {copies:,}.")


def _print_scores(summary: dict[str, Any]) -> None:
    rows, folds = summary["rows"], summary["fold_accuracies"]
    baseline = max(summary["class_rows"]) / rows
    say(f"Rows: {rows:,}. Features: {summary['features']:,}. Label: {summary['label']}.")
    say(
        f"Accuracy: {summary['accuracy']:.3f} ({len(folds)} folds, from {min(folds):.3f} to "
        f"{max(folds):.3f}). The commonest class alone gives {baseline:.3f}."
    )
    if summary["neighbors"] == "auto":
        say(f"Neighbours, chosen in each fold: {', '.join(map(str, summary['fold_neighbors']))}.")
    say(
        f"Oracle calls a query: {summary['oracle_calls']:,.0f} ({summary['oracle']} oracle). "
        f"Classical search reads {rows - rows / len(folds):,.0f} rows.\n"
    )
    classes = zip(summary["classes"], summary["class_rows"], summary["recall"], strict=True)
    say_table(
        ["Class", "Rows", "Recall"],
        ([name, f"{count:,}", f"{recall:.3f}"] for name, count, recall in classes),
    )
