"""A known distribution of labelled states: a simulated source, and the truth to judge by."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bornlearn._arrays import Complex, Floats, Integers, Words
from bornlearn._checks import Seed, check_count, check_limit, make_rng
from bornlearn._physics.dense.discrimination import best_povm
from bornlearn._physics.dense.shots import bell_probabilities
from bornlearn._physics.dense.statevector import MAX_AMPLITUDES, check_dense, compress
from bornlearn._physics.pauli.strings import Paulis
from bornlearn._qerm.counts import Counts
from bornlearn._qerm.labels import check_loss, check_weights, label_array
from bornlearn._qerm.preparations import Preparations, Quota
from bornlearn._qerm.settings import Setting
from bornlearn._qerm.sources.base import Identity, InstantSource, label_each
from bornlearn._qerm.sources.drawing import ShotDrawer
from bornlearn._qerm.sources.sampled_risk import sample_risk
from bornlearn._qerm.sources.single_use import States
from bornlearn._qerm.states.bank import Bank
from bornlearn._qerm.states.base import Components
from bornlearn._qerm.states.inputs import as_bank
from bornlearn._text import list_labels

MAX_DRAWN_STATES = 50_000_000
MAX_ITERATED_SPAN = 512
"""The dimension in which the best measurement for more than two labels is sought."""

_POOLED_QUBITS = 8
_RISK_ENTROPY = 2**100 + 1
"""Unlike any seed that a learner is likely to have had."""


class Ensemble(InstantSource):
    """A known distribution of labelled quantum states.

    Build one with `from_vectors`, `from_density_matrices`, `from_circuits` or `from_mps`. As a
    source it never runs out, and every copy is an independent draw of a state with its label.

    Attributes
    ----------
    n_qubits : int
    labels : tuple
        The distinct labels, sorted.
    priors : array of shape (labels,)
        The probability of each label.
    names : tuple of str or None
        A name for each state, if they were given any.
    truncation : float
        A bound on each state's trace distance from the one given, and so on the error of any risk.
        It is 0 unless the states are matrix product states, and never over 1e-6.

    Examples
    --------
    >>> import bornlearn as bl
    >>> source = bl.Ensemble.from_vectors([[1, 0], [0.7071, 0.7071]], ["zero", "plus"])
    >>> source.labels, round(source.best_risk(), 3)
    (('plus', 'zero'), 0.146)
    >>> source.risk(bl.Measurements.from_paulis(["X", "Z"])).round(2).tolist()
    [0.25, 0.75, 0.75, 0.25]
    >>> states, y = source.draw(100, random_state=0)
    >>> len(states), y.shape
    (100, (100,))
    """

    preparations: Preparations

    def __init__(
        self,
        bank: Bank,
        labels: Any,
        weights: ArrayLike | None = None,
        *,
        names: Sequence[str] | None = None,
    ) -> None:
        if not isinstance(bank, Bank):
            raise ValueError(
                "build an Ensemble with from_vectors, from_density_matrices, from_circuits or "
                "from_mps"
            )
        self.labels, self.label_of = label_each(labels, len(bank), "states")
        self.bank, self.weights = bank, check_weights(weights, len(bank))
        self.n_qubits, self.truncation = bank.n_qubits, bank.components.truncation
        self.shallow_only = bank.components.shallow_only
        self.clifford_only = bank.components.clifford_only
        self.names = None if names is None else tuple(map(str, names))
        if self.names is not None and len(self.names) != len(bank):
            raise ValueError(
                f"names must have one entry for each of the {len(bank)} states, "
                f"got {len(self.names)}"
            )
        scope = f"these {len(bank):,} states"
        self.preparations = Preparations(
            self.label_of, self.weights, scope, self.names, pooled=True, truncation=self.truncation
        )
        self.priors = self.preparations.priors
        self.priors.flags.writeable = False

    @classmethod
    def from_vectors(
        cls, vectors: Any, labels: Any, weights: ArrayLike | None = None
    ) -> "Ensemble":
        """An ensemble of pure states.

        Parameters
        ----------
        vectors : array of shape (states, 2**qubits) or (states, 2**qubits, 1)
            Or a list of Qiskit or QuTiP states. Qubit 0 is the lowest bit of an array's index, and
            the first subsystem of a QuTiP state. Norms within 1% of 1 are corrected.
        labels : sequence of length states
            Any sortable values, or one-hot rows.
        weights : array of shape (states,), optional
            How likely each state is, up to a factor. Equal by default.
        """
        return cls(as_bank(vectors, name="vectors", kind="vectors"), labels, weights)

    @classmethod
    def from_density_matrices(
        cls, matrices: Any, labels: Any, weights: ArrayLike | None = None
    ) -> "Ensemble":
        """As `from_vectors`, for ``matrices`` of shape (states, 2**qubits, 2**qubits).

        They may also be Qiskit or QuTiP objects. A trace within 1% of 1 is corrected, as is a
        matrix within 0.001 of being Hermitian and positive.

        Examples
        --------
        >>> import bornlearn as bl
        >>> pure, mixed = [[1, 0], [0, 0]], [[0.5, 0], [0, 0.5]]
        >>> round(bl.Ensemble.from_density_matrices([pure, mixed], [0, 1]).best_risk(), 3)
        0.25
        """
        return cls(as_bank(matrices, name="matrices", kind="matrices"), labels, weights)

    @classmethod
    def from_circuits(
        cls, circuits: Any, labels: Any, weights: ArrayLike | None = None
    ) -> "Ensemble":
        """As `from_vectors`, for Qiskit or Stim circuits, OpenQASM text, or paths to either.

        A Qiskit ``StabilizerState`` or a ``stim.Tableau`` serves as a circuit.

        Final measurements are dropped. Resets, other measurements and noise give mixed states.
        An ``if`` may compare a bit or a register with a number. A transpiler's layout is undone.

        Clifford circuits with at most Pauli noise may have thousands of qubits; a gate is judged by
        its matrix, so ``ry(pi/2)`` counts. Others that are too wide for vectors become matrix
        product states, if they are shallow enough and free of noise, resets and early measurements.

        Examples
        --------
        >>> import stim
        >>> import bornlearn as bl
        >>> plus = stim.Circuit("H 0")
        >>> for qubit in range(1, 100):
        ...     plus.append("CX", [0, qubit])
        >>> source = bl.Ensemble.from_circuits([plus, plus + stim.Circuit("S 0")], ["+", "+i"])
        >>> source.n_qubits, round(source.best_risk(), 3)
        (100, 0.146)
        """
        return cls(as_bank(circuits, name="circuits"), labels, weights)

    @classmethod
    def from_mps(cls, states: Any, labels: Any, weights: ArrayLike | None = None) -> "Ensemble":
        """As `from_vectors`, for matrix product states with open ends.

        Each state is a list of arrays (left, physical, right) with qubit 0 first, or a TeNPy or
        quimb MPS. It may be in any gauge, and is normalised. TeNPy's spin up is the state 0.

        Examples
        --------
        >>> import numpy as np
        >>> import bornlearn as bl
        >>> def tilted(angle):
        ...     return [np.reshape([np.cos(angle), np.sin(angle)], (1, 2, 1))] * 100
        >>> source = bl.Ensemble.from_mps([tilted(0), tilted(0.1)], ["up", "tilted"])
        >>> source.n_qubits, round(source.best_risk(), 4)
        (100, 0.1023)
        """
        return cls(as_bank(states, kind="mps"), labels, weights)

    def __len__(self) -> int:
        return len(self.bank)

    def __repr__(self) -> str:
        labels = list_labels(self.labels)
        return f"<Ensemble: {len(self):,} states on {self.n_qubits} qubits, labels {labels}>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_drawer"}

    def as_sample(self) -> "Ensemble":
        """The same states, taken as a sample of many more. Results then speak of new states too.

        Examples
        --------
        >>> import bornlearn as bl
        >>> sample = bl.datasets.octant().as_sample()
        >>> found = bl.learn(bl.Measurements.all_paulis(1), sample, random_state=0)
        >>> low, high = found.new_state_interval
        >>> low < sample.risk(found.predictor) < high
        True
        """
        sample = copy(self)
        sample.preparations = replace(self.preparations, distinct=self.bank.distinct())
        return sample

    def draw(self, n: int, *, random_state: Seed = None) -> tuple[States, NDArray[Any]]:
        """``n`` independent single-use states, and their labels as an array of shape (n,)."""
        check_limit("n", check_count("n", n), MAX_DRAWN_STATES, "learn from the ensemble itself")
        rows = make_rng(random_state).choice(len(self), size=n, p=self.weights)
        return States(self.bank, rows), label_array(self.labels)[self.label_of[rows]]

    def risk(self, target: Any, *, loss: ArrayLike | None = None) -> Any:
        """The risk of a predictor, or an array of those of a class's candidates.

        ``loss`` has a row for each true label and a column for each prediction. The default is the
        probability of error. The risk is exact for Pauli strings, and wherever the outcomes are few
        enough to list. Otherwise it is sampled, and is a float whose ``error`` is its standard
        error, about 0.001 or less.
        """
        if not hasattr(target, "risk_on"):
            raise ValueError(
                f"target must be a predictor or a Measurements, got {type(target).__name__}"
            )
        return target.risk_on(self, loss)

    def risk_of_rule(
        self, setting: Setting, decide: Callable[[Words], Integers], loss: Floats
    ) -> float:
        """The risk of deciding from one shot of a setting: exact, or else a `SampledRisk`."""
        if setting.copies == 1 and self._can_list_outcomes(setting):
            decided = decide(np.arange(1 << setting.n_bits, dtype=np.uint64)[:, None])
            return float((self.probabilities(setting) * loss[:, decided]).sum())
        # Every copy of a shot is of one state. A fixed stream gives the same figure each time.
        rng = np.random.default_rng(_RISK_ENTROPY)

        def draw_losses(shots: int) -> Floats:
            rows = rng.choice(len(self), shots, p=self.weights)
            outcomes = self.bank.measure(setting, np.repeat(rows, setting.copies), rng)
            return loss[self.label_of[rows], decide(outcomes)]

        return sample_risk(draw_losses)

    def _can_list_outcomes(self, setting: Setting) -> bool:
        fits = len(self.labels) << setting.n_bits <= MAX_AMPLITUDES
        return fits and self.bank.components.knows_probabilities(setting)

    def best_risk(self, loss: ArrayLike | None = None) -> float:
        """The least risk that any measurement of one copy can have: the Helstrom limit.

        It is exact for two labels. For more, it is the risk of a measurement that a dual bound
        proves to be within 1e-5 of the best.
        """
        matrix = check_loss(loss, len(self.labels))
        components, labels, weights = self.pooled
        members = np.flatnonzero(weights)
        rows, which = components.spanning(members)
        if len(matrix) > 2:
            check_limit(
                "the dimension that the states of more than two labels span",
                rows.shape[1],
                MAX_ITERATED_SPAN,
                "take a sample of fewer states",
            )
        check_dense("the labels' matrices", 0, len(matrix) * rows.shape[1] ** 2)
        prices = (weights[:, None] * matrix[labels])[members[which]]
        _, value, lower = best_povm(np.array([rows.T * price @ rows.conj() for price in prices.T]))
        if value - lower > 1e-5:
            raise ValueError(
                f"the best risk is between {lower:.6f} and {value:.6f}, but could not be narrowed"
            )
        return max(value, 0.0)

    def identity(self) -> Identity:
        owners = self.bank.owners
        weights = self.weights[owners] * self.bank.shares
        return Identity.of(*self.bank.components.identity(self.label_of[owners], weights))

    def measure(self, setting: Setting, quota: Quota, rng: np.random.Generator) -> Counts:
        return self._drawer.measure(setting, quota, rng)

    @cached_property
    def _drawer(self) -> ShotDrawer:
        return ShotDrawer(self)

    @cached_property
    def pooled(self) -> tuple[Components, Integers, Floats]:
        """Components with their labels and weights; no more for a label than its dimension."""
        components, owners = self.bank.components, self.bank.owners
        labels, weights = self.label_of[owners], self.weights[owners] * self.bank.shares
        if self.n_qubits > _POOLED_QUBITS or np.bincount(labels).max() <= 1 << self.n_qubits:
            return components, labels, weights
        present = np.flatnonzero(self.priors)
        groups = [np.flatnonzero((labels == label) & (weights > 0)) for label in present]
        bank = Bank.of_mixtures([compress(components.dense(k, weights[k])) for k in groups])
        labels = present[bank.owners]
        return bank.components, labels, self.priors[labels] * bank.shares

    def by_label(self) -> Iterator[tuple[Integers, Floats]]:
        """Each label's members among the `pooled` components, and their weights."""
        _, labels, weights = self.pooled
        for label in range(len(self.labels)):
            members = np.flatnonzero(labels == label)
            yield members, weights[members]

    def pauli_means(self, paulis: Paulis) -> Floats:
        """Prior times mean, shape (labels, strings), each string's sign included."""
        if paulis.n_qubits != self.n_qubits:
            raise ValueError(f"paulis must be on {self.n_qubits} qubits, got {paulis.n_qubits}")
        return np.array([self.pooled[0].means(paulis, *part) for part in self.by_label()])

    def probabilities(self, setting: Setting) -> Floats:
        """The joint law of label and outcome, shape (labels**copies, 2**n_bits)."""
        self.bank.check(setting)
        check_dense("a table of outcomes", setting.n_bits, len(self.labels) ** setting.copies)
        if setting.copies == 2:
            return bell_probabilities(self.densities())
        components, labels, weights = self.pooled
        table = weights * (labels == np.arange(len(self.labels))[:, None])
        return components.probabilities(setting, np.arange(len(labels)), table)

    def densities(self) -> Complex:
        """Prior times mean state, shape (labels, d, d)."""
        check_dense(
            "the labels' density matrices", self.n_qubits, len(self.labels) << self.n_qubits
        )
        mixtures = (self.pooled[0].dense(*part) for part in self.by_label())
        return np.array([rows.T @ rows.conj() for rows in mixtures])
