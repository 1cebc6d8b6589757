"""A predictor along a scan of states: each label's probability, and where the lead changes."""

from dataclasses import dataclass
from itertools import pairwise
from math import floor, log10
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import softmax

from bornlearn._arrays import Floats, Integers
from bornlearn._checks import check_limit
from bornlearn._qerm.counts import Counts
from bornlearn._qerm.predictors.combining import own_counts, refuse_other_bases
from bornlearn._qerm.predictors.predictor import Predictor
from bornlearn._qerm.records.records import Records
from bornlearn._qerm.records.scans import Scan
from bornlearn._qerm.records.strata import means_by_state

if TYPE_CHECKING:
    from bornlearn._qerm.states.bank import Bank

MAX_SCAN_SHOTS = 10**7

_RESAMPLES = 400
# In standard errors of one point: what a change of label must gain, so that noise makes none.
_PRICE_OF_A_CHANGE = 4.0


class Crossing(NamedTuple):
    """Where ``before`` gives way to ``after``. The 95% interval allows for shot noise and gaps."""

    value: float
    low: float
    high: float
    before: Any
    after: Any


@dataclass(frozen=True, eq=False)
class PhaseScan:
    """The states of a scan, by rising value of its parameter.

    Attributes
    ----------
    parameter : str
        Its name in the states' names; empty if they are bare numbers.
    values : array of shape (states,)
    probabilities, errors : arrays of shape (states, labels)
        Each label's probability given one shot, at equal priors, averaged over the state's shots;
        and its standard error.
    crossings : tuple of Crossing
        Where a monotone fit to two labels' difference passes zero, as ``value``, ``low``, ``high``
        and the labels ``before`` and ``after``. The 95% interval resamples the shot noise, and
        spans any gap where the curve jumps. It is not certified: other training states move it.

    Examples
    --------
    >>> import bornlearn as bl
    >>> ones = bl.Predictor.from_function(lambda bits: bits[:, 0], basis="Z", labels=[0, 1])
    >>> scan = bl.plots.scan_phases(ones, {"g=1": [1, 0], "g=2": [0, 1]})
    >>> scan.parameter, scan.probabilities.tolist()
    ('g', [[1.0, 0.0], [0.0, 1.0]])
    >>> scan.where(scan.crossings[0]).startswith("g = 1.5")
    True
    """

    parameter: str
    labels: tuple[Any, ...]
    values: Floats
    probabilities: Floats
    errors: Floats
    crossings: tuple[Crossing, ...]

    def where(self, crossing: Crossing) -> str:
        """As in ``g = 0.497 (0.492 to 0.503)``, with the digits that its interval calls for."""
        width = crossing.high - crossing.low or abs(crossing.value) / 100 or 1.0
        digits = min(max(1 - floor(log10(width)), 0), 12)
        value, low, high = (f"{number:.{digits}f}" for number in crossing[:3])
        name = f"{self.parameter} = " if self.parameter else ""
        return f"{name}{value} ({low} to {high})"


def scan_records(predictor: Predictor, records: Records, scan: Scan) -> PhaseScan:
    """The scan of the recorded states, without any that lack shots in the predictor's basis."""
    counts = own_counts(predictor, records)
    if not counts.shots:
        raise refuse_other_bases(predictor, records, 0)
    return _scan(predictor, counts, scan)


def scan_states(
    predictor: Predictor, bank: "Bank", scan: Scan, copies: int, rng: np.random.Generator
) -> PhaseScan:
    """The scan of simulated states, from so many copies of each."""
    together = predictor.setting.copies
    shots = max(copies // together, 1)
    check_limit(
        "the number of shots in the scan", shots * len(bank), MAX_SCAN_SHOTS, "lower copies"
    )
    states = np.repeat(np.arange(len(bank)), shots)
    outcomes = bank.measure(predictor.setting, np.repeat(states, together), rng)
    return _scan(predictor, Counts(states, outcomes, np.ones_like(states), states), scan)


def _scan(predictor: Predictor, counts: Counts, scan: Scan) -> PhaseScan:
    evidence = predictor.evidence(predictor.setting, counts.outcomes)
    chances = evidence if predictor.votes else softmax(evidence, axis=1)
    seen, moments = means_by_state(counts, np.hstack([chances, chances**2]))
    order = np.argsort(scan.values[seen], kind="stable")
    seen, (means, squares) = seen[order], np.split(moments[order], 2, axis=1)
    shots = np.bincount(counts.origins, counts.counts)[seen, None]
    # One more shot of the widest spread is allowed for, so that few equal shots claim no certainty.
    variances = (squares - means**2).clip(0) + 0.25 / shots
    errors, values = np.sqrt(variances / shots), scan.values[seen]
    crossings = _crossings(predictor.labels, values, means, errors)
    return PhaseScan(scan.parameter, predictor.labels, values, means, errors, crossings)


def _crossings(
    labels: tuple[Any, ...], values: Floats, means: Floats, errors: Floats
) -> tuple[Crossing, ...]:
    leaders = _leaders(means, _PRICE_OF_A_CHANGE * float(np.sqrt((errors**2).mean())))
    edges = [0, *(np.flatnonzero(np.diff(leaders)) + 1), len(values)]
    rng, found = np.random.default_rng(0), []
    for (start, change), (_, end) in pairwise(pairwise(edges)):
        before, after = leaders[change - 1], leaders[change]
        # The far half of a phase between two others belongs to its other boundary.
        first = start if start == 0 else (start + change) // 2
        last = end if end == len(values) else (change + end + 1) // 2
        part = slice(first, last)
        leads = means[part, after] - means[part, before]
        noise = errors[part, after] + errors[part, before]
        again = leads + noise * rng.standard_normal((_RESAMPLES, len(leads)))
        value = zeros_of(values[part], leads[None]).item()
        low, high = np.quantile(zeros_of(values[part], again), [0.025, 0.975]).tolist()
        # Where the curve jumps from one state to the next, the crossing may be anywhere between.
        jumps = np.diff(isotonic_regression(leads).x)
        if jumps.max() > jumps.sum() / 2:
            ends = values[part][jumps.argmax() :][:2].tolist()
            low, high = min(low, ends[0]), max(high, ends[1])
        found.append(
            Crossing(value, min(low, value), max(high, value), labels[before], labels[after])
        )
    return tuple(found)


def _leaders(means: Floats, price: float) -> Integers:
    """A label for each state: the most probability in all, less a price for each change."""
    totals, came_from = np.zeros(means.shape[1]), []
    for row in means:
        changes = totals < totals.max() - price
        came_from.append(np.where(changes, totals.argmax(), np.arange(len(row))))
        totals = row + np.maximum(totals, totals.max() - price)
    path = [int(totals.argmax())]
    for earlier in came_from[:0:-1]:
        path.append(int(earlier[path[-1]]))
    return np.array(path[::-1])


def zeros_of(values: Floats, leads: Floats) -> Floats:
    """For each row, where the nearest rising curve passes zero, or the end that comes closest.

    That curve is the slope of the convex hull under the running sums. So it passes zero at their
    lowest point, and the hull's two edges there give its heights on either side.
    """
    sums = np.pad(leads.cumsum(axis=1), [(0, 0), (1, 0)])
    lowest = sums.argmin(axis=1)
    steps = np.arange(len(values) + 1) - lowest[:, None]
    slopes = (sums - sums.min(axis=1, keepdims=True)) / np.where(steps, steps, 1)
    # At an end, `before` and `after` are one state, and any finite height will do.
    below = np.where(lowest > 0, slopes.max(axis=1, where=steps < 0, initial=-np.inf), -1)
    above = slopes.min(axis=1, where=steps > 0, initial=np.inf)
    before, after = values[(lowest - 1).clip(0)], values[lowest.clip(max=len(values) - 1)]
    return np.asarray(before + (after - before) * below / (below - above))
