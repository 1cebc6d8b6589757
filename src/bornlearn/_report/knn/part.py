"""What fills the kNN template."""

from collections import Counter
from typing import Any

import numpy as np

from bornlearn._knn.bill import printing as bill_text
from bornlearn._knn.bill.prices import MEMORIES, brief
from bornlearn._knn.bill.query_cost import STEPS
from bornlearn._report.knn import plots
from bornlearn._report.knn.comparison import Comparison
from bornlearn._report.page import Part, picture


def knn_part(
    comparison: Comparison, *, table_rows: int | None = None, predictions: np.ndarray | None = None
) -> Part:
    """A comparison's sections.

    Parameters
    ----------
    table_rows : int, optional
        The size of the whole table, if the comparison is of a sample.
    predictions : ndarray, optional
        Labels given to new rows, with None for a row that could not be labelled.
    """
    validation, fitted = comparison.validation, comparison.fitted
    confusion, (points, _) = plots.confusion_of(comparison), comparison.projection
    pictures = {
        "accuracy": picture(2.3, plots.draw_accuracy, comparison),
        "metric": picture(3.5, plots.draw_metric, comparison),
        "calls": picture(3.0, plots.draw_calls, comparison),
    }
    values = {
        "comparison": comparison,
        "model": fitted,
        "covariance": fitted.covariance if isinstance(fitted.covariance, str) else "given",
        "overrides": {
            name: size
            for name in ("phase_bits", "amplitude_bits", "repeats")
            if (size := getattr(fitted, name)) is not None
        },
        "rows": len(validation.labels),
        "table_rows": table_rows or len(validation.labels),
        "compared": len(comparison.compared),
        "commonest": np.bincount(comparison.codes).max() / len(validation.labels),
        "calls": comparison.calls[-1],
        "confusion": confusion,
        "cells": [[plots.shade(share) for share in row] for row in confusion.shares],
        "worst": _commonest_error(confusion),
        "sampled": len(points),
        "far": int(np.sum(~plots.in_view(points))),
        "flat": points.shape[1] == 1,
        "labelled": None if predictions is None else _tally(predictions),
        "pictures": pictures,
    }
    values |= _bill(comparison)
    return Part("Quantum kNN", "knn.html", values, comparison.random_state)


def _commonest_error(confusion: plots.Confusion) -> tuple[str, str, int] | None:
    named = len(confusion.names) - bool(confusion.pooled)
    errors = confusion.counts[:named, :named] * (1 - np.eye(named, dtype=np.int64))
    true, said = np.unravel_index(errors.argmax(), errors.shape)
    return (confusion.names[true], confusion.names[said], errors.max()) if errors.any() else None


def _tally(predictions: np.ndarray) -> dict[str, Any]:
    counts = Counter(label for label in predictions if label is not None)
    return {"rows": counts.total(), "skipped": len(predictions) - counts.total(), "counts": counts}


def _bill(comparison: Comparison) -> dict[str, Any]:
    bill = comparison.fitted.resources().to_dict()
    return {
        "bill": bill,
        "verdict": bill_text.verdict(bill),
        "physical": bill_text.physical_cells,
        "columns": bill_text.COLUMNS,
        "memories": MEMORIES,
        "steps": STEPS,
        "brief": brief,
    }
