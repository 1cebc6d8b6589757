"""What a source can be asked to prepare, and how a request's shots are shared among those."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from bornlearn._arrays import Floats, Integers, Mask

# With fewer, a held-out state costs the predictor more than it tells about new states.
FEWEST_TO_HOLD_OUT = 8
HELD_OUT_SHARE = 0.25


class Quota(NamedTuple):
    """Shots by ``"label"`` or by ``"state"``; or by ``"any"``, one total under the key 0.

    A key is a position among the labels or the preparations. For two copies a shot it is
    first * size + second, so two copies of the one state i have the key i * (size + 1).
    """

    by: Literal["any", "label", "state"]
    shots: dict[int, int]

    @property
    def total(self) -> int:
        """All the shots."""
        return sum(self.shots.values())


@dataclass(frozen=True, eq=False)
class Preparations:
    """The states that a source prepares on demand. A learner sees no more of them than this.

    Attributes
    ----------
    labels, weights : arrays of shape (states,)
        Each state's position among the sorted labels, and its probability.
    scope : str
        What a risk on them is about, in words.
    names : tuple of str, optional
    pooled : bool
        Whether the source may be asked for a label, and then draws the state itself.
    distinct : array of shape (states,), optional
        Only where the states are a sample of a larger population. Repeats share a number.
    held_out : array of shape (states,), optional
        The states of a sample that a fit must not see.
    truncation : float
        A bound on the trace distance of each simulated state from the one that it stands for.
    """

    labels: Integers
    weights: Floats
    scope: str
    names: tuple[str, ...] | None = None
    pooled: bool = False
    distinct: Integers | None = None
    held_out: Mask | None = None
    truncation: float = 0.0

    @classmethod
    def by_label(cls, priors: Floats) -> "Preparations":
        """One preparation for each label, which whoever answers knows how to make."""
        return cls(np.arange(len(priors)), priors, "the states that were prepared", pooled=True)

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def priors(self) -> Floats:
        """Each label's probability."""
        return np.asarray(np.bincount(self.labels, self.weights), np.float64)

    def draw(
        self,
        shots: int,
        copies: int,
        rng: np.random.Generator,
        *,
        named: bool = False,
        in_proportion: bool = True,
    ) -> Quota:
        """Share out shots of ``copies`` independent states. ``named`` insists on states."""
        share = stratified if in_proportion else _at_random
        if self.pooled and not named:
            chances = self.priors if copies == 1 else np.outer(self.priors, self.priors).ravel()
            return Quota("label", _nonzero(share(shots, chances, rng)))
        # Neighbours in this order share a label, which keeps each label within a shot of its due.
        order = np.argsort(self.labels, kind="stable")
        first = np.zeros(len(self), np.int64)
        first[order] = share(shots, self.weights[order], rng)
        if copies == 1:
            return Quota("state", _nonzero(first))
        pairs = {
            state * len(self) + second: times
            for state, count in _nonzero(first).items()
            for second, times in _nonzero(rng.multinomial(count, self.weights)).items()
        }
        return Quota("state", pairs)

    def label_keys(self, states: Integers, copies: int) -> Integers:
        """The keys by label that belong to keys by state."""
        if copies == 1:
            return self.labels[states]
        first, second = np.divmod(states, len(self))
        return np.asarray(self.labels[first] * len(self.priors) + self.labels[second])

    def holding_out(self, rng: np.random.Generator) -> "Preparations":
        """The same, with a random quarter of each label's states held out if they are many."""
        if self.distinct is None:
            return self
        by_label = self.distinct_by_label(self.weights > 0)
        if min(len(states) for states in by_label.values()) < FEWEST_TO_HOLD_OUT:
            return self
        chosen = [
            rng.choice(states, int(HELD_OUT_SHARE * len(states)), replace=False)
            for states in by_label.values()
        ]
        held_out = np.isin(self.distinct, self.distinct[np.concatenate(chosen)])
        # A state that stands under two labels could take one label's last training state along.
        left = np.bincount(self.labels, self.weights * ~held_out)
        return replace(self, held_out=held_out) if left[self.priors > 0].all() else self

    def distinct_by_label(self, among: Mask) -> dict[int, Integers]:
        """For each label that can occur, one row for each of its distinct states in ``among``."""
        assert self.distinct is not None
        found = {}
        for label in np.flatnonzero(self.priors).tolist():
            rows = np.flatnonzero(among & (self.labels == label))
            found[label] = rows[np.unique(self.distinct[rows], return_index=True)[1]]
        return found

    @cached_property
    def training(self) -> "Preparations":
        """The states that are not held out, at the same priors."""
        if self.held_out is None:
            return self
        kept = self.weights * ~self.held_out
        totals = np.bincount(self.labels, kept).clip(1e-300)
        return replace(self, weights=kept * (self.priors / totals)[self.labels], pooled=False)

    def matches(self, other: "Preparations") -> bool:
        """Whether both have the same labels and, but for rounding, the same weights."""
        same_labels = np.array_equal(self.labels, other.labels)
        return same_labels and np.allclose(self.weights, other.weights, rtol=1e-6, atol=1e-12)

    def to_json(self) -> dict[str, Any]:
        """Plain data that `from_json` reads back."""
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        lists = {name: None if each is None else each.tolist() for name, each in arrays.items()}
        return lists | {name: getattr(self, name) for name in _PLAIN}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Preparations":
        """The inverse of `to_json`."""
        arrays: Any = {name: np.array(data[name]) for name in _ARRAYS if data[name] is not None}
        plain = {name: data[name] for name in _PLAIN}
        plain["names"] = None if data["names"] is None else tuple(data["names"])
        return cls(**plain, **arrays)


_ARRAYS = ("labels", "weights", "distinct", "held_out")
_PLAIN = ("scope", "names", "pooled", "truncation")


def stratified(shots: int, chances: Floats, rng: np.random.Generator) -> Integers:
    """Shots for each chance, as near to proportional as whole numbers allow.

    Shot i takes a uniform point of the i-th of ``shots`` equal parts of the cumulative chances.
    The shots are thus independent, which docs/appendix/guarantees.md relies on.
    """
    edges = np.cumsum(chances)
    fractions, parts = np.modf(edges / edges[-1] * shots)
    # Edges that fall in one part must be compared with the same point.
    points = rng.random(len(edges))[np.searchsorted(parts, parts)]
    below = parts.astype(np.int64) + (points < fractions)
    below[1:] -= below[:-1].copy()
    return below


def _at_random(shots: int, chances: Floats, rng: np.random.Generator) -> Integers:
    return rng.multinomial(shots, chances / chances.sum())


def _nonzero(counts: Integers) -> dict[int, int]:
    return {key: count for key, count in enumerate(counts.tolist()) if count}
