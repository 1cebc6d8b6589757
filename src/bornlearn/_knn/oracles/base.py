"""What every oracle offers, and what its circuits are built from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bornlearn._knn.oracles.registers import Registers
from bornlearn._knn.search.minimum import Neighbors
from bornlearn._knn.search.schedule import Schedule
from bornlearn._knn.search.windowed import Precision


@dataclass(frozen=True)
class Design:
    """Everything that one query's circuits are built from, and the classical side of its search.

    Attributes
    ----------
    registers : Registers
        Its ``oracle`` is "phase", "amplitude", "arithmetic" or "fidelity".
    rows : ndarray of shape (rows, features)
        As stored: standardised (phase), whitened (amplitude), whole numbers (arithmetic) or
        unit vectors (fidelity).
    query : ndarray of shape (features,)
        In the same coordinates.
    unit : float
        Reading y means the distance unit·sin(πy/2**amplitude_bits), or unit·√y for arithmetic.
    check : callable
        The exact distances of an array of rows, by their numbers.
    covariance : ndarray of shape (features, features) or None
        Scaled so that its largest eigenvalue is 1 (phase).
    floor : float
        The clipping floor λ₀, the least eigenvalue of ``covariance`` (phase).
    precision : Precision or None
        Sets a windowed estimate's bits for each threshold. ``registers`` has a typical one's.
    finer : callable or None
        Given the farthest neighbour's distance, the design of another search, if one is needed.
    """

    registers: Registers
    rows: np.ndarray
    query: np.ndarray
    unit: float
    check: Callable[[np.ndarray], np.ndarray]
    covariance: np.ndarray | None = None
    floor: float = 1.0
    precision: Precision | None = None
    finer: "Callable[[float], Design | None] | None" = None


class Oracle(Protocol):
    """Stored rows, and a way to read their distances from queries in the same coordinates."""

    def design(self, query: np.ndarray, schedule: Schedule) -> Design:
        """What the circuits for one query are built from."""

    def search(self, queries: np.ndarray, schedule: Schedule, streams: np.ndarray) -> Neighbors:
        """Run the search for each query."""

    def read(self, query: np.ndarray, schedule: Schedule, stream: np.ndarray) -> np.ndarray:
        """Run the oracle once on every row, giving distances of shape (rows,)."""
