"""Rows in rough order of a non-negative float, by one counting sort.

A float's leading bits are a logarithmic scale that costs nothing to compute.
"""

import math
from typing import NamedTuple

import numpy as np

from bornlearn._kernels import step

_MOST_BUCKETS = 4_096
_ONE = int(np.float64(1.0).view(np.int64))


class Buckets(NamedTuple):
    """Bucket b is ``order[starts[b]:starts[b + 1]]``, and row i is in bucket ``homes[i]``.

    ``scale`` holds the shift and the origin that turn a float's bits into its bucket.
    """

    homes: np.ndarray
    order: np.ndarray
    starts: np.ndarray
    scale: np.ndarray


def empty_buckets(n_rows: int) -> Buckets:
    """Room for `fill_buckets` to sort that many rows."""
    starts = np.empty(min(n_rows + 4, _MOST_BUCKETS) + 2, np.uint32)
    scale = np.empty(2, np.int64)
    return Buckets(np.empty(n_rows, np.uint16), np.empty(n_rows, np.uint32), starts, scale)


@step
def _word(value: float) -> int:
    """The bits of a positive float, or 0. This compiles far sooner than a view of it."""
    mantissa, exponent = math.frexp(value)
    return ((exponent + 1021) << 52) + int(mantissa * 2.0**53) if value > 1e-300 else 0


@step
def bucket_of(buckets: Buckets, value: float) -> int:
    """The bucket in which a row with this value would be."""
    bucket = (_word(value) >> buckets.scale[0]) - buckets.scale[1]
    return min(max(bucket, 0), len(buckets.starts) - 3)


@step
def count_before(buckets: Buckets, rows: np.ndarray, bucket: int) -> int:
    """How many of ``rows`` lie in the buckets before that one."""
    count = 0
    for slot in range(len(rows)):
        count += buckets.homes[np.uint64(rows[slot])] < bucket
    return count


@step
def fill_buckets(buckets: Buckets, words: np.ndarray, negligible: float) -> None:
    """Sort floats, viewed as int64 ``words``, over the range that exceeds ``negligible``."""
    homes, order, starts, scale = buckets
    least = _word(max(negligible, 1e-290))
    low, high, top = _ONE, least, len(starts) - 3
    for row in range(len(homes)):
        low = min(low, words[row] if words[row] > least else _ONE)
        high = max(high, words[row])
    shift = 0
    # The first and last buckets stay free for whatever lies beyond the values.
    while (high >> shift) - (low >> shift) > top - 2:
        shift += 1
    origin = (low >> shift) - 1
    scale[0], scale[1] = shift, origin
    for row in range(len(homes)):
        homes[row] = min(max((words[row] >> shift) - origin, 0), top)
    for bucket in range(len(starts)):
        starts[bucket] = 0
    for row in range(len(homes)):
        starts[np.uint32(homes[row] + 2)] += 1
    for bucket in range(1, len(starts)):
        starts[bucket] += starts[bucket - 1]
    # Filling moves each bucket's cursor to the start of the next.
    for row in range(len(homes)):
        cursor = np.uint32(homes[row] + 1)
        place = starts[cursor]
        starts[cursor], order[place] = place + 1, row
