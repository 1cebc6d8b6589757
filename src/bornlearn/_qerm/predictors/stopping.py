"""When to stop measuring copies of one state."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from bornlearn._arrays import Floats, Integers, Mask
from bornlearn._qerm.predictors.walks import consecutive_runs


class Runs(NamedTuple):
    """Each reads one state: the labels' scores, the shots read, and whether those sufficed."""

    scores: Floats
    shots: Integers
    finished: Mask


@dataclass(frozen=True, eq=False)
class StoppingRule:
    """Add each shot's evidence to the labels' scores, until one leads by ``margin``.

    Attributes
    ----------
    start, offsets : arrays of shape (labels,)
        The scores before any shot, and what every shot adds besides its evidence. Offsets move
        the boundary to between the labels' hardest states.
    most_shots : int
        The run ends here whatever the lead.
    usual_shots : float
        About what a run took in training. It only helps to plan.
    """

    start: Floats
    offsets: Floats
    margin: float
    most_shots: int
    usual_shots: float = 1.0

    @classmethod
    def after(cls, shots: int, start: Floats) -> Self:
        """The rule that always reads so many shots."""
        return cls(start, np.zeros(len(start)), np.inf, shots, shots)

    def runs(self, evidence: Floats, sizes: Integers, wanted: Integers) -> Runs:
        """``wanted[s]`` runs, one after another, from the ``sizes[s]`` shots of each state s."""
        rule = (self.start, self.offsets, float(self.margin), int(self.most_shots))
        edges = np.append(0, np.cumsum(sizes))
        return Runs(*consecutive_runs(np.ascontiguousarray(evidence), edges, wanted, rule))

    def run(self, evidence: Floats) -> Runs:
        """One run on the shots of one state."""
        return self.runs(evidence, np.array([len(evidence)]), np.ones(1, np.int64))

    def to_json(self) -> dict[str, Any]:
        return {
            "start": self.start.tolist(),
            "offsets": self.offsets.tolist(),
            "margin": self.margin,
            "most_shots": self.most_shots,
            "usual_shots": self.usual_shots,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any], n_labels: int) -> Self:
        numbers = np.array([data["start"], data["offsets"]], np.float64).reshape(2, n_labels)
        margin, most_shots = float(data["margin"]), int(data["most_shots"])
        usual = float(data["usual_shots"])
        if not (np.isfinite(numbers).all() and margin >= 0 and 1 <= usual <= most_shots <= 10**6):
            raise ValueError("its stopping rule has numbers that are not usable")
        return cls(numbers[0], numbers[1], margin, most_shots, usual)
