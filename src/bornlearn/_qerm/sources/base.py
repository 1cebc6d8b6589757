"""What every source of labelled states offers to the loop."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from bornlearn._qerm.counts import Counts
from bornlearn._qerm.settings import Setting


class Source(Protocol):
    """Answers (setting, shots) with counts. Each shot is an independent draw of (state, label)."""

    @property
    def n_qubits(self) -> int:
        """The width of one copy."""

    @property
    def labels(self) -> tuple[Any, ...]:
        """The distinct labels, sorted."""

    @property
    def noisy(self) -> bool:
        """Whether two circuits for the same ideal measurement may behave differently."""

    @property
    def capacity(self) -> int | None:
        """How many copies are left, or None if there is no end to them."""

    def run(
        self, asked: Sequence[tuple[Setting, int]], rng: np.random.Generator
    ) -> Iterator[tuple[int, Counts]]:
        """Yield each position in ``asked`` once, with its counts."""
