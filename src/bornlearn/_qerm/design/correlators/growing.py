"""Growing a regression on correlators, for as long as the evidence pays their prices."""

from typing import NamedTuple

import numpy as np

from bornlearn._arrays import Floats, Mask
from bornlearn._qerm.design.correlators import regression
from bornlearn._qerm.design.correlators.dictionary import Dictionary
from bornlearn._qerm.design.correlators.forecast import Forecast
from bornlearn._qerm.design.correlators.regression import Posterior
from bornlearn._qerm.design.correlators.sums import Channels, Columns, Correlator
from bornlearn._qerm.records.meter import Meter

_MOST_PASSES, _MOST_SWAPS = 16, 4
_SHORTLIST = 40
_FAMILY_PRICE = 2.5
# In nats, for having any correlator at all: among so many, noise alone often pays for one.
# On few shots a weak hint is kept all the same, as it says where to measure next.
_FIRST_PRICE, _SHOTS_TO_BE_STRICT = 1.5, 200
_MOST_COLUMNS = 800
# Multiplications in one curvature matrix, which caps the columns where rows are many.
_CURVATURE_WORK = 3e9
# A group that the data set less than this, in columns, is dropped.
_LEAST_FREEDOM = 0.2


class Group(NamedTuple):
    """Correlators that share one prior, with their centred values."""

    correlators: list[Correlator]
    columns: Columns
    precision: float
    price: float


class Model(NamedTuple):
    """A fit, with a correlator for each column but the first, and a price for each group."""

    posterior: Posterior
    correlators: list[Correlator]
    prices: Floats

    @property
    def merit(self) -> float:
        return self.posterior.log_evidence - self.prices.sum()

    def extended(self, new: list[Group]) -> "Model":
        """Refitted with more groups, and without those that they make idle."""
        old = self.posterior
        sizes = [len(group.columns) for group in new]
        groups = np.append(old.groups, len(old.precisions) + np.repeat(range(len(new)), sizes))
        posterior = regression.fit(
            old.table,
            np.concatenate([old.columns, *(group.columns for group in new)]),
            groups,
            np.append(old.precisions, [group.precision for group in new]),
            np.pad(old.weights, [(0, 0), (0, sum(sizes))]),
        )
        correlators = self.correlators + [each for group in new for each in group.correlators]
        model = Model(posterior, correlators, np.append(self.prices, [g.price for g in new]))
        useful = np.bincount(groups, posterior.freedom) > _LEAST_FREEDOM
        useful[0] = True
        return model if useful.all() else model.reduced(useful)

    def reduced(self, groups: Mask) -> "Model":
        """Refitted with only some of its groups."""
        old, kept = self.posterior, groups[self.posterior.groups]
        posterior = regression.fit(
            old.table,
            old.columns[kept],
            (np.cumsum(groups) - 1)[old.groups[kept]],
            old.precisions[groups],
            old.weights[:, kept],
        )
        correlators = [self.correlators[k] for k in np.flatnonzero(kept[1:])]
        return Model(posterior, correlators, self.prices[groups])


def grow_model(channels: Channels, n_sites: int, table: Floats, meter: Meter) -> Model:
    """The best model found for counts of shape (labels, rows)."""
    dictionary = Dictionary(channels, n_sites, table.sum(axis=0))
    start = regression.contrasts(len(table)) @ np.log(table.sum(axis=1) + 0.5)
    precisions = np.array([regression.INTERCEPT_PRECISION])
    ones, group = np.ones((1, table.shape[1])), np.zeros(1, np.int64)
    flat = Model(regression.fit(table, ones, group, precisions, start[:, None]), [], np.zeros(1))
    model = _polished(_grown(flat, dictionary, meter), dictionary)
    price = _FIRST_PRICE if table.sum() >= _SHOTS_TO_BE_STRICT else 0
    return model if model.merit > flat.merit + price else flat


def _grown(model: Model, dictionary: Dictionary, meter: Meter) -> Model:
    """Add what is forecast to pay, twice as much each time that it does."""
    most_columns = min(_MOST_COLUMNS, int(np.sqrt(_CURVATURE_WORK / len(dictionary.shots))))
    families, pace = list(dictionary.families), 1
    slack = regression.slack(len(model.posterior.table))
    for _ in meter.steps(range(_MOST_PASSES)):
        room = most_columns - len(model.correlators)
        forecast = Forecast(model.posterior)
        new, gain = _best_columns(model, forecast, dictionary, min(pace, room))
        taken = None
        # Sums go first: they explain in one column what a family would spread over many.
        for place, (terms, values) in enumerate(families if pace > 2 or not new else []):
            if len(terms) > room:
                continue
            columns = dictionary.centred(values.astype(np.float32))
            shared, precision = forecast.family(columns, gain + _FAMILY_PRICE)
            if shared > gain + _FAMILY_PRICE:
                correlators = [Correlator.single(term) for term in terms]
                new = [Group(correlators, columns, precision, _FAMILY_PRICE)]
                gain, taken = shared - _FAMILY_PRICE, place
        if not new:
            break
        if taken is not None:
            del families[taken]
        grown = model.extended(new)
        if grown.merit > model.merit + slack:
            model, pace = grown, min(2 * pace, 64)
        elif len(new) > 1:
            pace = 1
        elif taken is None:
            break
    return model


def _best_columns(
    model: Model, forecast: Forecast, dictionary: Dictionary, count: int
) -> tuple[list[Group], float]:
    """Up to ``count`` sums and single products that should pay their prices, and their gain."""
    singles = dictionary.search(forecast.residuals, model.correlators, _SHORTLIST + 2 * count)
    values = np.array([single.values(dictionary.channels) for single in singles], np.float32)
    n_sums, n_rows = dictionary.columns.shape
    columns = np.concatenate([dictionary.columns, dictionary.centred(values.reshape(-1, n_rows))])
    prices = np.append(dictionary.prices, [dictionary.price(each.terms.size) for each in singles])
    groups, total = [], 0.0
    for place, precision, gain in forecast.best(columns, prices, count):
        correlator = dictionary.correlator(place) if place < n_sums else singles[place - n_sums]
        groups.append(Group([correlator], columns[place : place + 1], precision, prices[place]))
        total += gain
    return groups, total


def _polished(model: Model, dictionary: Dictionary) -> Model:
    """Swap early choices for plainer or better sums. The first was made with the least insight."""
    for _ in range(_MOST_SWAPS):
        swap = Forecast(model.posterior).swap(dictionary.columns, dictionary.prices, model.prices)
        if swap is None:
            break
        group, place, precision = swap
        columns, price = dictionary.columns[place : place + 1], dictionary.prices[place]
        new = Group([dictionary.correlator(place)], columns, precision, price)
        swapped = model.reduced(np.arange(len(model.prices)) != group).extended([new])
        if swapped.merit <= model.merit + 0.1:
            break
        model = swapped
    return model
