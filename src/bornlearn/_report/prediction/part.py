"""What fills the prediction template."""

import numpy as np

from bornlearn._report.page import Part, picture
from bornlearn._report.prediction.labelling import Prediction
from bornlearn._report.prediction.plots import draw_phases

_MOST_TABULATED = 500
_MOST_LABELS_TABULATED = 12


def prediction_part(found: Prediction, *, seed: int) -> Part:
    """The phase diagram if there is one, the confusion matrix, and each state's label."""
    predictor, readings, scan = found.predictor, found.readings, found.scan
    sureness = readings.probabilities[np.arange(len(found.names)), readings.decisions]
    columns = found.names, found.predicted, sureness, readings.copies, readings.settled, found.given
    tallies = np.bincount(readings.decisions, minlength=len(predictor.labels)).tolist()
    confusion = found.confusion
    values = {
        "predictor": predictor,
        "states": len(found.names),
        "copies": int(readings.copies.sum()),
        "unsettled": int((~readings.settled).sum()) if predictor.stopping else 0,
        "tallies": [pair for pair in zip(predictor.labels, tallies, strict=True) if pair[1]],
        "rows": list(zip(*(column[:_MOST_TABULATED] for column in columns), strict=True)),
        "known": int(confusion.sum()),
        "right": int(confusion.trace()),
        "confusion": confusion.tolist() if len(confusion) <= _MOST_LABELS_TABULATED else None,
        "scan": scan,
        "crossings": [(each, scan.where(each)) for each in scan.crossings] if scan else [],
        "picture": scan and picture(3.2, draw_phases, scan),
    }
    shown = seed if found.depends_on_seed else "none; the records hold every count"
    return Part("Prediction", "prediction.html", values, shown)
