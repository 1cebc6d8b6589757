"""Shots that were taken earlier."""

from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from bornlearn._arrays import Bits, Floats, Integers
from bornlearn._physics.pauli.strings import LETTERS, Paulis, pack_bits
from bornlearn._physics.stabilizer.generators import check_width
from bornlearn._qerm.counts import Counts
from bornlearn._qerm.labels import check_priors
from bornlearn._qerm.outcomes import outcome_bits
from bornlearn._qerm.records import columns
from bornlearn._qerm.records.columns import UNLABELLED, Column

Priors: TypeAlias = Mapping[Any, float] | ArrayLike | None

_RECIPE_CODES = np.array([LETTERS.index(letter) for letter in "XYZ"], np.uint8)


class Records:
    """Shots taken earlier: a source for `learn`, `design` and `evaluate`, or states to label.

    The bases, and the shots of each state in each, must have been chosen without looking at
    outcomes. They need not be even.

    Parameters
    ----------
    labels, bases, outcomes : sequences of one length
        A basis is a string of X, Y and Z, and an outcome one of 0 and 1, or hexadecimal. Qubit 0
        is rightmost in both, and 0 is the eigenvalue +1. Shots that are only to be labelled may
        have the label None, and ``bases=None`` says that they are of the predictor's own circuit.
    counts : sequence of int, optional
        By default each row is one shot. Repeated rows add up.
    states : sequence, optional
        Each row's preparation or job. A label's states weigh equally, whatever their shots.
        Without names, each label counts as one state.
    priors : mapping, or sequence in sorted-label order, optional
        Each label's probability where the predictor will be used. The default is its share of
        all the shots.

    Attributes
    ----------
    n_qubits, copies : int
    labels : tuple
        The distinct labels, sorted.
    states : tuple
        The states' names, in order of first appearance. A name that several labels use stands
        for a state of each, as in ``"cold/run 1"``.
    priors : array of shape (labels,)

    Examples
    --------
    >>> import bornlearn as bl
    >>> outcomes, names = ["00", "01", "0x3"], ["h=0.2", "h=0.4", "h=1.8"]
    >>> records = bl.Records(["a", "a", "b"], ["ZZ"] * 3, outcomes, [70, 30, 100], states=names)
    >>> records.states, records.copies
    (('h=0.2', 'h=0.4', 'h=1.8'), 200)
    """

    #: In the recorded order. ``rows.states`` indexes `states`.
    rows: Counts
    #: The distinct bases, and each row's position among them. An unknown basis has no letters.
    bases: Paulis
    row_bases: Integers
    #: For each state, its label's position, and its name as it was given.
    state_labels: Integers
    given_names: tuple[Any, ...]

    def __init__(
        self,
        labels: Any,
        bases: Iterable[str] | None,
        outcomes: Iterable[str],
        counts: ArrayLike | None = None,
        *,
        states: Any = None,
        priors: Priors = None,
    ) -> None:
        keys = columns.check_texts("outcomes", outcomes)
        if bases is None:
            basis_rows = _unknown_basis(_widest(keys), len(keys))
        else:
            basis_rows = columns.basis_column("bases", bases)
        bits = outcome_bits(keys, basis_rows[0].n_qubits, place="outcomes[{}]".format)
        named = columns.state_column(states)
        self._keep(columns.label_column(labels), named, *basis_rows, bits, counts, priors)

    @classmethod
    def from_counts(
        cls, counts: Mapping[Any, Mapping[str, Mapping[str, int]]], *, priors: Priors = None
    ) -> "Records":
        """Records from ``{label: {basis: {bits: count}}}``.

        Examples
        --------
        >>> import bornlearn as bl
        >>> bl.Records.from_counts({"a": {"Z": {"0": 9, "1": 1}}, "b": {"X": {"1": 5}}})
        <Records: 15 shots in 2 bases on 1 qubits, labels ('a', 'b')>
        """
        try:
            rows = [
                (label, basis, bits, count)
                for label, by_basis in counts.items()
                for basis, table in by_basis.items()
                for bits, count in table.items()
            ]
            labels, bases, outcomes, numbers = zip(*rows, strict=True)
        except (AttributeError, ValueError):
            raise ValueError(
                "counts must be {label: {basis: {bits: count}}} and not empty, "
                "as in {'cold': {'ZZ': {'00': 90, '01': 10}}}"
            ) from None
        return cls(labels, bases, outcomes, numbers, priors=priors)

    @classmethod
    def from_snapshots(
        cls,
        bits: ArrayLike,
        labels: Any = None,
        *,
        basis: str | Iterable[str] | None = "Z",
        states: Any = None,
        counts: ArrayLike | None = None,
        priors: Priors = None,
    ) -> "Records":
        """Records from arrays with a row for each shot.

        Parameters
        ----------
        bits : array of shape (shots, qubits), or a list of them, one for each state
            0 and 1, or the eigenvalues +1 and −1. Column q is qubit q. Flatten each image of a
            lattice into one row. Arrays that could be such images need ``states``.
        labels, states : sequences, optional
            One for each shot, or for each array of a list.
        basis : str, a sequence of one for each shot or array, or None
            One letter for all qubits, or one for each with qubit 0 rightmost. None says that the
            shots are of the predictor's own circuit.

        Examples
        --------
        >>> import bornlearn as bl
        >>> bl.Records.from_snapshots([[1, 1, 1], [1, -1, 1]], ["ferro", "para"], basis="Z")
        <Records: 2 shots in 1 basis on 3 qubits, labels ('ferro', 'para')>
        """
        rows, sizes = columns.stacked("bits", bits)
        if sizes is not None and states is None:
            columns.refuse_images(sizes, rows.shape[1])
        if basis is None:
            bases, row_bases = _unknown_basis(rows.shape[1], len(rows))
        elif isinstance(basis, str):
            bases = columns.basis_column("basis", [basis], rows.shape[1])[0]
            row_bases = np.zeros(len(rows), np.int64)
        else:
            bases, row_bases = columns.basis_column("basis", basis, rows.shape[1])
            if sizes is not None and len(row_bases) == len(sizes):
                row_bases = np.repeat(row_bases, sizes)
        named = _by_array(labels, states, sizes)
        shots = columns.bits_of_snapshots(rows)
        return cls._of(*named, bases, row_bases, shots, counts, priors)

    @classmethod
    def from_shadows(
        cls,
        bits: ArrayLike,
        recipes: ArrayLike,
        labels: Any = None,
        *,
        states: Any = None,
        priors: Priors = None,
    ) -> "Records":
        """Records from the arrays of PennyLane's ``classical_shadow``.

        Parameters
        ----------
        bits, recipes : arrays of shape (shots, qubits), or lists of them, one for each state
            Recipes 0, 1 and 2 are X, Y and Z. Column i is qubit i, so wire 0 becomes the rightmost
            letter of a Pauli string.
        labels, states : sequences, optional
            One for each shot, or for each array of a list, whose states are 0, 1, … by default.

        Examples
        --------
        >>> import bornlearn as bl
        >>> bl.Records.from_shadows([[0, 1], [1, 1]], [[0, 2], [1, 2]], ["a", "b"])
        <Records: 2 shots in 2 bases on 2 qubits, labels ('a', 'b')>
        """
        all_bits, sizes = columns.stacked("bits", bits)
        all_recipes, recipe_sizes = columns.stacked("recipes", recipes)
        if (all_bits.shape, sizes) != (all_recipes.shape, recipe_sizes):
            raise ValueError(
                f"bits and recipes must be alike, got {all_bits.shape} and {all_recipes.shape}"
            )
        shots = columns.digits("bits", all_bits, 2)
        bases = Paulis.from_codes(_RECIPE_CODES[columns.digits("recipes", all_recipes, 3)])
        named = _by_array(labels, states, sizes)
        return cls._of(*named, bases, np.arange(len(shots)), shots, None, priors)

    @classmethod
    def _of(cls, *checked_columns: Any) -> "Records":
        records = cls.__new__(cls)
        cls._keep(records, *checked_columns)
        return records

    def _keep(
        self,
        labels: Column | None,
        states: Column | None,
        bases: Paulis,
        row_bases: Integers,
        bits: Bits,
        counts: ArrayLike | None,
        priors: Priors,
    ) -> None:
        numbers = np.ones(len(bits), np.int64) if counts is None else columns.count_column(counts)
        labels = labels or Column((), np.full(len(bits), UNLABELLED))
        lengths = {"labels": len(labels.rows), "bases": len(row_bases), "outcomes": len(bits)}
        if counts is not None:
            lengths["counts"] = len(numbers)
        if states is not None:
            lengths["states"] = len(states.rows)
        if len(set(lengths.values())) > 1:
            raise ValueError(f"the columns must have one length, got {lengths}")
        self.labels, self.n_qubits, self.copies = labels.values, bits.shape[1], int(numbers.sum())
        check_width("records", self.n_qubits)
        row_states = self._name_states(labels, states)
        shots = np.bincount(row_states, numbers)
        if not shots.all():
            what = "state" if self.named else "label"
            raise ValueError(
                f"each {what} must have a shot, but {self.states[shots.argmin()]!r} has none"
            )
        self.priors_stated = priors is not None
        by_label = np.bincount(self.state_labels + 1, shots)[1:]
        shares = by_label / max(by_label.sum(), 1)
        self.priors: Floats = shares if priors is None else check_priors(priors, self.labels)
        rows = Counts(labels.rows, pack_bits(bits), numbers, row_states)
        self.rows, self.bases, self.row_bases = _with_shots(rows, *_merged(bases, row_bases))

    def _name_states(self, labels: Column, states: Column | None) -> Integers:
        """Number the distinct (name, label) pairs, and return each row's number."""
        self.named = states is not None
        if states is None:
            states = Column((*labels.values, None), labels.rows % (len(labels.values) + 1))
        pairs = states.rows * (len(labels.values) + 1) + labels.rows + 1
        _, first, inverse = np.unique(pairs, return_index=True, return_inverse=True)
        names, self.state_labels = states.rows[first], labels.rows[first]
        self.given_names = tuple(states.values[name] for name in names.tolist())
        shown = list(self.given_names)
        for state in np.flatnonzero(np.bincount(names)[names] > 1).tolist():
            if self.state_labels[state] == UNLABELLED:
                raise ValueError(f"the state {shown[state]!r} has a label in only some of its rows")
            shown[state] = f"{labels.values[self.state_labels[state]]}/{shown[state]}"
        self.states = tuple(shown)
        return inverse

    def __repr__(self) -> str:
        n_bases = len(self.bases.x)
        states = f" of {len(self.states):,} states" if self.named else ""
        bases = "1 basis" if n_bases == 1 else f"{n_bases:,} bases"
        return (
            f"<Records: {self.copies:,} shots{states} in {bases} "
            f"on {self.n_qubits} qubits, labels {self.labels}>"
        )

    @property
    def row_states(self) -> Integers:
        """Each row's position in `states`."""
        assert self.rows.states is not None
        return self.rows.states

    @property
    def row_blocks(self) -> Integers:
        """A number for each row's pair of a state and a basis, which sorts by state."""
        return self.row_states * len(self.bases.x) + self.row_bases

    @property
    def bases_known(self) -> bool:
        """False if the shots are only said to be of the predictor's own circuit."""
        return bool(self.bases.x.any() or self.bases.z.any())

    @property
    def states_by_label(self) -> Integers:
        """How many states each label has."""
        return np.bincount(self.state_labels + 1, minlength=len(self.labels) + 1)[1:]

    @property
    def weight_of_a_state(self) -> Floats:
        """For each label: its states share its prior equally."""
        return self.priors / self.states_by_label

    @property
    def is_sample(self) -> bool:
        """Whether the states stand for more. One state for each label is the task itself."""
        return bool((self.states_by_label > 1).any())

    def check_labelled(self) -> None:
        """Refuse records with a state whose label is not known."""
        if not self.labels:
            raise ValueError("records must have labels, except for prediction")
        if self.state_labels.min() == UNLABELLED:
            row = np.argmax(self.rows.labels == UNLABELLED)
            which = f"the state {self.states[self.row_states[row]]!r}" if self.named else "a row"
            raise ValueError(f"records must have labels, except for prediction; {which} has none")

    def check_learnable(self) -> None:
        """Refuse records that can only be labelled or scored."""
        self.check_labelled()
        if len(self.labels) < 2:
            raise ValueError(
                f"labels must hold at least two different labels, got only {self.labels[0]!r}"
            )
        if not self.bases_known:
            raise ValueError("records must say their bases to be learned from")

    def with_counts(self, counts: Integers) -> "Records":
        """Some of each row's shots. Labels, states and priors stay, even if they have no shot."""
        part, rows = copy(self), self.rows._replace(counts=counts)
        part.rows, part.bases, part.row_bases = _with_shots(rows, self.bases, self.row_bases)
        part.copies = rows.shots
        return part


def _by_array(
    labels: Any, states: Any, sizes: list[int] | None
) -> tuple[Column | None, Column | None]:
    """The labels and states of each row, where they may be given for each array of a list."""
    labelled, named = columns.label_column(labels), columns.state_column(states)
    if sizes is None:
        return labelled, named
    if named is None and (labelled is None or len(labelled.rows) == len(sizes)):
        named = columns.state_column(range(len(sizes)))
    return labelled and labelled.repeated(sizes), named and named.repeated(sizes)


def _unknown_basis(n_qubits: int, n_rows: int) -> tuple[Paulis, Integers]:
    return Paulis.from_codes(np.zeros((1, n_qubits), np.uint8)), np.zeros(n_rows, np.int64)


def _widest(keys: list[Any]) -> int:
    """With no basis to give the width, some outcome must be written out in full."""
    plain = (key.replace(" ", "") for key in keys if isinstance(key, str))
    width = max((len(key) for key in plain if not key.strip("01")), default=0)
    if not width:
        raise ValueError(f"without bases, outcomes must be strings of 0 and 1, got {keys[0]!r:.60}")
    return width


def _merged(bases: Paulis, row_bases: Integers) -> tuple[Paulis, Integers]:
    """The same without repeats, in an order that does not depend on that of the rows."""
    keys = np.hstack([bases.x, bases.z])
    order = np.lexsort(keys.T)
    fresh = np.append(True, (keys[order[1:]] != keys[order[:-1]]).any(axis=1))
    places = np.empty(len(order), np.int64)
    places[order] = np.cumsum(fresh) - 1
    return bases.take(order[fresh]), places[row_bases]


def _with_shots(
    rows: Counts, bases: Paulis, row_bases: Integers
) -> tuple[Counts, Paulis, Integers]:
    """The same without the rows and the bases that have no shot."""
    kept = rows.counts > 0
    if kept.all():
        return rows, bases, row_bases
    used, places = np.unique(row_bases[kept], return_inverse=True)
    return rows.take(kept), bases.take(used), places
