"""States that can be measured once, and the source that spends a labelled batch of them."""

import secrets
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from bornlearn._arrays import Integers, Mask, Words
from bornlearn._qerm.counts import Counts
from bornlearn._qerm.loop.requests import Request
from bornlearn._qerm.preparations import Quota
from bornlearn._qerm.settings import Setting
from bornlearn._qerm.sources.base import Identity, InstantSource, Job, label_each
from bornlearn._qerm.states.bank import Bank


class States:
    """An opaque batch of quantum states, each of which can be measured once.

    Batches come from `Ensemble.draw`. Indexing gives a view of the same states, so a state spent
    through one view is spent in all. Copying or pickling a batch would clone it, and raises.

    Examples
    --------
    >>> import bornlearn as bl
    >>> states, y = bl.datasets.ising(4).draw(100, random_state=0)
    >>> mine = bl.Predictor.from_function(lambda bits: bits[:, 0], basis="XXXX", labels=[0, 1])
    >>> mine.predict(states[:10]).shape, states.n_qubits
    ((10,), 4)
    >>> mine.predict(states[:10])
    Traceback (most recent call last):
    ValueError: a state can be measured only once, but 10 of these 10 are already spent ...
    """

    def __init__(
        self, bank: Bank, recipes: Integers, view: tuple[Mask, Integers] | None = None
    ) -> None:
        # Views share the recipes and what is spent, and see the entries at their own slots.
        self._bank, self._recipes = bank, recipes
        self._spent: Mask = view[0] if view else np.zeros(len(recipes), bool)
        self._slots: Integers = view[1] if view else np.arange(len(recipes))

    @property
    def n_qubits(self) -> int:
        """The width of each state."""
        return self._bank.n_qubits

    @property
    def shallow_only(self) -> bool:
        """Whether the simulator may refuse circuits that entangle distant qubits."""
        return self._bank.components.shallow_only

    @property
    def clifford_only(self) -> bool:
        """Whether the simulator may refuse circuits that are not Clifford."""
        return self._bank.components.clifford_only

    @property
    def shape(self) -> tuple[int]:
        """``(len(self),)``, so that scikit-learn splits a batch by indexing it."""
        return (len(self),)

    def __len__(self) -> int:
        return len(self._slots)

    def __getitem__(self, rows: Any) -> "States":
        slots = np.atleast_1d(self._slots[rows])
        if slots.ndim != 1:
            raise ValueError(f"an index of States must have one dimension, got {slots.ndim}")
        return States(self._bank, self._recipes, (self._spent, slots))

    def __repr__(self) -> str:
        spent = int(self._spent[self._slots].sum())
        return f"<States: {len(self):,} on {self.n_qubits} qubits, {spent:,} spent>"

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise ValueError(
            "States cannot be copied, pickled or read as an array, since unknown quantum states "
            "cannot be cloned; draw another batch, or pass vectors or circuits"
        )

    __copy__ = __deepcopy__ = __reduce__ = __reduce_ex__ = __array__ = _refuse

    def check_unspent(self, rows: Any = slice(None)) -> None:
        """Refuse states that were measured before."""
        slots = self._slots[rows]
        # Sorting finds repeats far sooner than `np.unique`.
        used = int(self._spent[slots].sum() + (np.diff(np.sort(slots)) == 0).sum())
        if used:
            raise ValueError(
                f"a state can be measured only once, but {used:,} of these {len(slots):,} are "
                "already spent or listed twice; draw fresh states"
            )

    def measure(self, setting: Setting, rows: ArrayLike, rng: np.random.Generator) -> Words:
        """Spend ``rows``, or none if that fails. Two rows in turn make a two-copy shot."""
        rows = np.asarray(rows, np.int64).ravel()
        self.check_unspent(rows)
        slots = self._slots[rows]
        outcomes = self._bank.measure(setting, self._recipes[slots], rng)
        self._spent[slots] = True
        return outcomes


class StateBatch(InstantSource):
    """A source that hands out labelled `States` in a random order, each at most once."""

    def __init__(self, states: States, y: Any) -> None:
        self.labels, self.label_of = label_each(y, len(states), "states", name="y")
        states.check_unspent()
        self.n_qubits, self.shallow_only = states.n_qubits, states.shallow_only
        self.clifford_only = states.clifford_only
        self._states, self._left = states, np.arange(len(states))

    @property
    def capacity(self) -> int:
        """How many states are left."""
        return len(self._left)

    def identity(self) -> Identity:
        # Nothing can show that another batch holds no clones of the states already spent.
        return Identity.of(secrets.token_hex())

    def schedule(self, requests: Sequence[Request], rng: np.random.Generator) -> list[Job]:
        needed = sum(request.copies * request.shots for request in requests)
        if needed > self.capacity:
            raise ValueError(f"{needed:,} states are needed, but only {self.capacity:,} are left")
        self._left = rng.permutation(self._left)
        return super().schedule(requests, rng)

    def measure(self, setting: Setting, quota: Quota, rng: np.random.Generator) -> Counts:
        rows = self._left[: setting.copies * quota.total]
        outcomes = self._states.measure(setting, rows, rng)
        self._left = self._left[len(rows) :]
        labels = self.label_of[rows]
        if setting.copies == 2:
            labels = labels[::2] * len(self.labels) + labels[1::2]
        return Counts(labels, outcomes, np.ones(quota.total, np.int64))
