"""What a strategy asks for, and how a round is cut to a budget."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from bornlearn._arrays import Integers
from bornlearn._qerm.counts import Counts
from bornlearn._qerm.preparations import Quota
from bornlearn._qerm.settings import Setting

MAX_REQUESTS = 200_000
"""Distinct settings in one round."""


class Batch(NamedTuple):
    """Shots of one setting.

    ``members`` are the candidates that they inform; None means all that the setting measures.
    ``purpose`` tells a strategy's phases apart, so that its state follows from its batches alone.
    The loop draws the ``quota`` from the priors, unless the strategy has given one: in proportion,
    or else at random for each shot. Only ``all_states`` lets it draw states that are held out.
    """

    setting: Setting
    shots: int
    members: Integers | None = None
    purpose: str = "select"
    quota: Quota | None = None
    in_proportion: bool = True
    all_states: bool = False


Results: TypeAlias = Sequence[tuple[Batch, Counts]]


def total_copies(batches: Iterable[Batch]) -> int:
    """The bill for some batches."""
    return sum(batch.shots * batch.setting.copies for batch in batches)


def share_out(shots: Sequence[int], budget: float) -> list[int]:
    """Scale ``shots`` down, if need be, to add up to ``budget``."""
    total, budget = sum(shots), max(budget, 0)
    if total <= budget:
        return list(shots)
    parts = [divmod(count * int(budget), total) for count in shots]
    shares = [whole for whole, _ in parts]
    by_remainder = sorted(range(len(parts)), key=lambda place: -parts[place][1])
    for place in by_remainder[: int(budget) - sum(shares)]:
        shares[place] += 1
    return shares


def within(batches: Sequence[Batch], budget: float) -> list[Batch]:
    """Single-copy batches, cut in proportion to fit ``budget``, without the empty ones."""
    shares = share_out([batch.shots for batch in batches], budget)
    return [b._replace(shots=share) for b, share in zip(batches, shares, strict=True) if share]


def drawn_uniformly(
    settings: Sequence[Setting], shots: int, rng: np.random.Generator
) -> list[Batch]:
    """Shots that each pick one of ``settings`` at random."""
    drawn = rng.multinomial(shots, np.full(len(settings), 1 / len(settings)))
    return [Batch(setting, n) for setting, n in zip(settings, drawn.tolist(), strict=True) if n]
