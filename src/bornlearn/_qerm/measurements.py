"""The public face of every class of candidates."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from bornlearn._arrays import Floats, Integers
from bornlearn._qerm.candidates.base import Candidates
from bornlearn._qerm.candidates.listed import Listed
from bornlearn._qerm.candidates.lookups import circuit_class, function_class
from bornlearn._qerm.candidates.paulis import listed_paulis, local_paulis
from bornlearn._qerm.candidates.povms import PovmClass, check_povms
from bornlearn._qerm.candidates.unlisted import AllPovms, all_rules

if TYPE_CHECKING:
    from bornlearn._qerm.sources.ensemble import Ensemble

_UNLISTED = "this class is too large to list"


class Measurements:
    """An immutable class of candidate predictors. Build one with a constructor below.

    A listed class has a length, ``names`` and a `partition`. `all_rules` and `all_povms` are too
    large to list. Qubit 0 is rightmost in every string, and labels are taken in sorted order.

    Examples
    --------
    >>> import bornlearn as bl
    >>> candidates = bl.Measurements.from_paulis(["XX", "ZZ", "ZI"], both_signs=False)
    >>> len(candidates), candidates.n_qubits, list(candidates.names)
    (3, 2, ['XX', 'ZZ', 'ZI'])
    >>> len(candidates.partition())
    2
    >>> len(bl.Measurements.local_paulis(8, weight=2)), len(bl.Measurements.all_paulis(2))
    (554, 32)
    """

    def __init__(self, candidates: Candidates) -> None:
        self.candidates = candidates

    @staticmethod
    def from_paulis(strings: Any, *, both_signs: bool = True) -> "Measurements":
        """Pauli strings, each predicting the first label on eigenvalue +1.

        Parameters
        ----------
        strings : iterable
            Text such as ``"-IZZI"`` or ``"X0 Y3"``, or Qiskit, Stim or PennyLane objects.
        both_signs : bool
            Follow each string with its negative, so that string i is candidate 2i.
        """
        return Measurements(listed_paulis(strings, both_signs))

    @staticmethod
    def local_paulis(n_qubits: int, weight: int) -> "Measurements":
        """Every string on at most ``weight`` qubits, with both signs and the two constants."""
        return Measurements(local_paulis(n_qubits, weight))

    @staticmethod
    def all_paulis(n_qubits: int) -> "Measurements":
        """Every string, with both signs and the two constants."""
        return Measurements.local_paulis(n_qubits, n_qubits)

    @staticmethod
    def from_povms(effects: ArrayLike) -> "Measurements":
        """POVMs, sharp or not, of shape (candidates, labels, d, d), with d a power of two.

        Examples
        --------
        >>> import bornlearn as bl
        >>> blurred = [[[0.9, 0], [0, 0.1]], [[0.1, 0], [0, 0.9]]]
        >>> bits = bl.Ensemble.from_vectors([[1, 0], [0, 1]], [0, 1])
        >>> bits.risk(bl.Measurements.from_povms([blurred])).round(3).tolist()
        [0.1]
        """
        return Measurements(PovmClass(check_povms(effects)))

    @staticmethod
    def from_circuits(
        circuits: Iterable[Any], rules: Iterable[Any], *, n_qubits: int | None = None
    ) -> "Measurements":
        """Circuits that are followed by measuring every qubit, each with a decision rule.

        Parameters
        ----------
        circuits : iterable
            Qiskit or Stim circuits, OpenQASM text or paths.
        rules : iterable
            For each circuit: a function of the bit string, a mapping from every bit string, or
            a sequence indexed by outcome. Each gives labels, or positions in the sorted labels.
        n_qubits : int, optional
            The width of the states, if the circuits end in ancillas.

        Examples
        --------
        >>> import bornlearn as bl
        >>> hadamard = "OPENQASM 3; qubit q; h q;"
        >>> candidates = bl.Measurements.from_circuits([hadamard], [{"0": "+", "1": "-"}])
        >>> signs = bl.Ensemble.from_vectors([[0.8, 0.6], [0.8, -0.6]], ["+", "-"])
        >>> signs.risk(candidates).round(3).tolist()
        [0.02]
        """
        return Measurements(circuit_class(circuits, rules, n_qubits))

    @staticmethod
    def from_functions(table: ArrayLike) -> "Measurements":
        """Classical functions of shape (candidates, inputs), where input x is the basis state x.

        Entries are labels, or positions in the sorted labels.

        Examples
        --------
        >>> import bornlearn as bl
        >>> bits = bl.Ensemble.from_vectors([[1, 0], [0, 1]], ["no", "yes"])
        >>> table = [["no", "yes"], ["yes", "yes"]]
        >>> bits.risk(bl.Measurements.from_functions(table)).round(3).tolist()
        [0.0, 0.5]
        """
        return Measurements(function_class(table))

    @staticmethod
    def all_rules(bases: Any) -> "Measurements":
        """Every map from outcome to label, in any of ``bases``: ``"XXZZ"`` or circuits.

        Counts are smoothed, so a rule generalises even when outcomes outnumber copies. Given
        several copies of a state, its predictor spreads them over all the bases.

        Examples
        --------
        >>> import bornlearn as bl
        >>> candidates = bl.Measurements.all_rules(["ZZZZ", "YYYY"])
        >>> bl.learn(candidates, bl.datasets.ising(4), random_state=0).predictor.basis
        'ZZZZ'
        """
        return Measurements(all_rules(bases))

    @staticmethod
    def all_povms(n_qubits: int) -> "Measurements":
        """Every measurement on ``n_qubits``.

        Examples
        --------
        >>> import bornlearn as bl
        >>> source, candidates = bl.datasets.octant(), bl.Measurements.all_povms(1)
        >>> found = bl.learn(candidates, source, random_state=0)
        >>> source.risk(found.predictor) < source.best_risk() + 0.05
        True
        """
        return Measurements(AllPovms(n_qubits))

    @property
    def n_qubits(self) -> int:
        """The width of the states."""
        return self.candidates.n_qubits

    @property
    def names(self) -> list[str]:
        """Each candidate's name."""
        return self._listed("names").names

    def __len__(self) -> int:
        if not isinstance(self.candidates, Listed):
            raise TypeError(f"{_UNLISTED}, so it has no length")
        return len(self.candidates)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<Measurements: {self.candidates} on {self.n_qubits} qubits>"

    def __deepcopy__(self, memo: object) -> "Measurements":
        # Sharing is safe, and lets scikit-learn's clones share the cached partitions.
        return self

    def partition(self, *, qubit_wise: bool = False) -> list[Integers]:
        """Index arrays of candidates that can be measured on the same copy.

        With ``qubit_wise``, only candidates that share a product basis or a circuit are grouped.
        Up to 16 strings or POVMs, the groups minimise the sum in Theorem 2; more are grouped by
        colouring a graph.
        """
        return self._listed("partition").partition(qubit_wise, 0.05, 0.05).copy_groups()

    def risk_on(self, ensemble: "Ensemble", loss: ArrayLike | None) -> Floats:
        """What `Ensemble.risk` returns for this class."""
        if not isinstance(self.candidates, Listed):
            raise ValueError(f"{_UNLISTED}; ask for the risk of a predictor, or for best_risk()")
        return self.candidates.risk_on(ensemble, loss)

    def _listed(self, wanted: str) -> Listed:
        if not isinstance(self.candidates, Listed):
            raise ValueError(f"{_UNLISTED}, so it has no {wanted}")
        return self.candidates


def check_candidates(given: object) -> Candidates:
    """The class inside ``given``, which must be `Measurements`."""
    if not isinstance(given, Measurements):
        raise ValueError(
            "candidates must be Measurements, such as Measurements.local_paulis(4, 2), "
            f"got {type(given).__name__}"
        )
    return given.candidates
