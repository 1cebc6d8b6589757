"""What the stages of a design share: the counts so far, their fits, and what is left to spend."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar

import numpy as np

from bornlearn._arrays import Floats
from bornlearn._qerm.counts import Counts, join_counts
from bornlearn._qerm.design.fitting import Fit, fit_rule
from bornlearn._qerm.loop.batches import Batch, Results, within
from bornlearn._qerm.settings import Setting

TRAIN = "train"

T = TypeVar("T")
Stage: TypeAlias = Generator[list[Batch], Results, T]
"""Yields each round's batches, is sent their counts, and returns what it learned."""


@dataclass
class Training:
    """The copies that choose a predictor. Nothing here can affect a guarantee, only its price.

    Attributes
    ----------
    priors : array or None
        The labels' chances, if they are known.
    depth : int or None
        The most layers of two-qubit gates; None leaves it to the data.
    indifference : float
        A gap in risk between two settings that is not worth copies to settle.
    tolerance : float
        A gain in risk that is not worth doubling the copies for.
    learns_gates : bool
        Whether to look beyond the menu.
    explored : set
        Settings that were measured only to teach the state models, and so need no rule.
    """

    n_qubits: int
    loss: Floats
    priors: Floats | None
    depth: int | None
    indifference: float
    tolerance: float
    copies_left: int
    rounds_left: int
    settings_left: int
    learns_gates: bool = True
    observations: dict[Setting, Counts] = field(default_factory=dict)
    explored: set[Setting] = field(default_factory=set)
    # A resumed run replays its stages, so their draws must be the same every time.
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    _fits: dict[Setting, Fit] = field(default_factory=dict)

    @property
    def scale(self) -> float:
        """The span of the losses."""
        return max(float(np.ptp(self.loss)), 1e-9)

    @property
    def contestants(self) -> list[Setting]:
        """The settings that were measured for their own sake."""
        return [setting for setting in self.observations if setting not in self.explored]

    def affordable(self, settings: Sequence[Setting]) -> list[Setting]:
        """Those that were measured already, and the first of the rest that the limit allows."""
        new = [each for each in settings if each not in self.observations]
        too_many = new[max(self.settings_left, 0) :]
        return [each for each in settings if each not in too_many]

    def measure(self, wanted: Sequence[tuple[Setting, int]]) -> Stage[Results]:
        """One round, cut to the copies that are left; nothing if none are."""
        batches = [Batch(setting, shots, purpose=TRAIN) for setting, shots in wanted]
        batches = within(batches, self.copies_left)
        if not batches or self.rounds_left < 1:
            return []
        results = yield batches
        self.rounds_left -= 1
        for batch, counts in results:
            earlier = self.observations.get(batch.setting)
            self.observations[batch.setting] = (
                counts if earlier is None else join_counts([earlier, counts])
            )
            self.copies_left -= counts.shots
            self.settings_left -= earlier is None
            self._fits.pop(batch.setting, None)
        return results

    def fit(self, setting: Setting) -> Fit:
        """The correlator rule on all of one setting's counts."""
        if setting not in self._fits:
            counts = self.observations.get(setting, Counts.empty(setting.n_bits))
            self._fits[setting] = fit_rule(counts, setting, self.loss, self.priors)
        return self._fits[setting]

    def flawless(self, fit: Fit) -> bool:
        """Whether a fit errs so rarely that no setting or rule could do better by enough."""
        return fit.risk + self.scale / (fit.shots + 1) < self.indifference
