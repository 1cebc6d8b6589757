"""Telling shots in the order of measurement from shots that were sorted or made from counts."""

import numpy as np
from scipy.special import gammaln

from bornlearn._arrays import Bits, Integers, Mask
from bornlearn._qerm.proofs.assumptions import log_orders


def chance_of_order(bits: Bits) -> float:
    """A bound on the chance that independent shots, one a row, come as tidily ordered as these.

    All their distinct orders are equally likely, so it counts those that are as tidy. Sorted
    jobs that were joined end to end are tidy too, unless each has only a few shots.
    """
    leftwards, rightwards = _ranks(bits[:, ::-1]), _ranks(bits)
    repeats = np.bincount(leftwards)
    tidy = [_log_orders_in_blocks(repeats, _pieces(np.diff(leftwards) != 0))]
    for steps in (np.diff(leftwards), np.diff(rightwards)):
        for turns in (steps < 0, steps > 0):
            tidy.append(_log_orders_in_stretches(repeats, _pieces(turns)))
    return float(np.exp(min(0.0, np.log(len(tidy)) + min(tidy) - log_orders(repeats))))


def _ranks(bits: Bits) -> Integers:
    """Each row's place among the distinct rows, when the first column counts most."""
    octets = np.ascontiguousarray(np.packbits(bits, axis=1))
    return np.unique(octets.view(f"S{octets.shape[1]}")[:, 0], return_inverse=True)[1]


def _pieces(cuts: Mask) -> int:
    return 1 + int(cuts.sum())


def _log_orders_in_blocks(repeats: Integers, blocks: int) -> float:
    """At most so many orders are made of ``blocks`` blocks, each of one outcome.

    Cut the sorted shots into blocks, and then arrange those.
    """
    shots, distinct = repeats.sum(), len(repeats)
    return _log_choose(shots - distinct, blocks - distinct) + float(gammaln(blocks + 1))


def _log_orders_in_stretches(repeats: Integers, stretches: int) -> float:
    """At most so many are made of sorted stretches. Share each outcome's shots among them."""
    return _log_choose(repeats + stretches - 1, stretches - 1)


def _log_choose(n: Integers, k: int) -> float:
    """Summed over ``n``."""
    return float(np.sum(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)))
