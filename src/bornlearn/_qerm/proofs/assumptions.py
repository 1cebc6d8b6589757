"""Tests of what the bounds assume. Each has a false-alarm rate that holds under any planning."""

from collections import defaultdict
from collections.abc import Iterable
from math import log
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, xlogy

from bornlearn._arrays import Floats, Integers, Words
from bornlearn._qerm.proofs.bounds import lower_at_any_time, upper_at_any_time

ALARM_SHARE = 1 / 40
"""Of delta, for each test. A run makes at most four, so false alarms stay under delta / 10."""

# Looking at fewer stretches never adds an alarm, and keeps a long series quick.
_MOST_CUTS = 17
_SMALLEST_CHANGE = 0.02


class Change(NamedTuple):
    """One feature's mean in an earlier stretch and in a later one."""

    feature: int
    before: float
    after: float


def find_change(sizes: Floats, totals: Floats, alarm: float) -> Change | None:
    """Two stretches of blocks that cannot share a mean, if there are any.

    Block b has ``sizes[b]`` draws from [0, 1] of each feature, which add up to ``totals[b]``.
    """
    n_blocks, n_features = totals.shape
    if n_blocks < 2:
        return None
    cuts = np.unique(np.linspace(0, n_blocks, _MOST_CUTS).round().astype(np.int64))
    starts, ends = (cuts[places] for places in np.triu_indices(len(cuts), 1))
    running = np.vstack([np.zeros(n_features + 1), np.column_stack([sizes, totals]).cumsum(axis=0)])
    stretches = running[ends] - running[starts]
    n, sums = np.broadcast_arrays(stretches[:, :1], stretches[:, 1:])
    sums = sums.clip(0, n)
    # The bounds that start at block b have the share 1 / b(b + 1), whatever blocks follow.
    confidence = log(2 * n_features * n_blocks * (n_blocks + 1) / alarm)
    arguments = n.ravel(), sums.ravel(), confidence, _SMALLEST_CHANGE
    lower = lower_at_any_time(*arguments).reshape(n.shape)
    upper = upper_at_any_time(*arguments).reshape(n.shape)
    gaps = lower.max(axis=0) - upper.min(axis=0)
    feature = int(gaps.argmax())
    if gaps[feature] <= 0:
        return None
    pair = sorted([lower[:, feature].argmax(), upper[:, feature].argmin()])
    before, after = (sums[pair, feature] / n[pair, feature]).tolist()
    return Change(feature, before, after)


def log_orders(counts: Integers) -> float:
    """The logarithm of the number of distinct orders of shots with these counts."""
    return float(gammaln(counts.sum() + 1) - gammaln(counts + 1).sum())


def repeats_itself(blocks: Iterable[tuple[Words, Integers]], alarm: float) -> bool:
    """Whether blocks, each of sorted distinct outcomes and their counts, recur more than by chance.

    Half of a stake is spread over the earlier blocks of the same size. It pays at the odds that
    their own frequencies give, which no source beats, so the stake is a supermartingale.
    """
    earlier: dict[int, set[bytes]] = defaultdict(set)
    log_stake = 0.0
    for outcomes, counts in blocks:
        size, content = int(counts.sum()), outcomes.tobytes() + counts.tobytes()
        alike = earlier[size]
        if content in alike:
            log_chance = log_orders(counts) + xlogy(counts, counts / size).sum()
            log_stake += np.logaddexp(0, -log_chance - log(len(alike))) - log(2)
        elif alike:
            log_stake -= log(2)
        if log_stake > -log(alarm):
            return True
        alike.add(content)
    return False


def shares_differ(table: Floats, alarm: float) -> bool:
    """Whether the rows of a table of counts cannot all be draws from one distribution.

    Each row is predicted either from the rows before it or afresh. That prediction is a
    probability, so it beats the true one by a factor 1 / alarm with chance at most ``alarm``; and
    the best single distribution does no worse than the true one.
    """
    earlier = table.cumsum(axis=0) - table
    doubt = 1 / np.arange(2, len(table) + 2)
    predicted = np.logaddexp(
        np.log1p(-doubt) + _log_dirichlet(table, earlier + 0.5),
        np.log(doubt) + _log_dirichlet(table, np.full_like(table, 0.5)),
    )
    pooled = table.sum(axis=0)
    return bool(predicted.sum() - xlogy(pooled, pooled / pooled.sum()).sum() > -log(alarm))


def _log_dirichlet(table: Floats, prior: Floats) -> Floats:
    """The log probability of each row's draws, in order, under its Dirichlet prior."""
    cells = (gammaln(prior + table) - gammaln(prior)).sum(axis=1)
    rows = gammaln(prior.sum(axis=1)) - gammaln((prior + table).sum(axis=1))
    return np.asarray(cells + rows)
