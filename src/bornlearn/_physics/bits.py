"""Bit tricks for compiled kernels."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from bornlearn._kernels import step


@intrinsic
def popcount(_context: Any, word: Any) -> Any:
    """The number of set bits in a 64-bit word, as the processor's own instruction."""

    def emit(_target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), emit


@step
def lowest_bit(word: np.uint64) -> int:
    """The position of the lowest bit that is set."""
    return popcount(~word & (word - np.uint64(1)))
