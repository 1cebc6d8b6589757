"""Classes of dense POVMs."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bornlearn._arrays import Complex, Floats, Integers, Mask
from bornlearn._checks import check_limit
from bornlearn._physics.blas import one_blas_thread
from bornlearn._physics.dense import commuting
from bornlearn._physics.pauli.covering import commuting_subset
from bornlearn._physics.pauli.grouping import MAX_EXACT, cheapest_partition, group_graph
from bornlearn._physics.pauli.strings import Paulis
from bornlearn._physics.walsh import pauli_traces, paulis_by_number
from bornlearn._qerm.candidates.listed import Listed, Partition
from bornlearn._qerm.candidates.readouts import TableReadout
from bornlearn._qerm.settings import MatrixSetting, Setting, pauli_setting

if TYPE_CHECKING:
    from bornlearn._qerm.sources.ensemble import Ensemble

MAX_POVMS = 20_000
MAX_POVM_ENTRIES = 2**26

# Effects this close to a POVM are repaired: single precision, or four typed digits.
_INPUT_TOLERANCE = 1e-3
_LARGEST_ROUNDING = 3e-4
# A group is measured jointly if that moves no risk by more than this, which is charged to epsilon.
LARGEST_RESIDUAL = 1e-4
_ROUNDING = 1e-10


class PovmClass(Listed):
    """POVMs of shape (candidates, labels, d, d)."""

    def __init__(self, effects: Complex) -> None:
        self.effects = effects
        self.n_labels = effects.shape[1]
        self.n_qubits = effects.shape[2].bit_length() - 1

    def __len__(self) -> int:
        return len(self.effects)

    def name_of(self, index: int) -> str:
        return f"povm {index}"

    def _split(self, qubit_wise: bool, epsilon: float, delta: float) -> Partition:
        if qubit_wise:
            conflicts = self._product_conflicts()
        else:
            conflicts = commuting.conflict_matrix(self.effects)
        if len(self) <= MAX_EXACT:
            proposed = cheapest_partition(conflicts, 1, epsilon, delta)
        else:
            proposed = group_graph(conflicts)
        groups, slack = [], 0.0
        for group in proposed:
            error = self._basis(group)[1] if len(group) > 1 else 0.0
            if error > LARGEST_RESIDUAL:
                groups += list(group[:, None])
            else:
                groups.append(group)
                slack = max(slack, error if error > _ROUNDING else 0.0)
        return Partition(self, groups, qubit_wise, slack)

    def _product_conflicts(self) -> Mask:
        """Conflicts when only sharp candidates in one product basis may share a circuit."""
        alone = np.abs(self.effects @ self.effects - self.effects).max(axis=(1, 2, 3)) > 1e-9
        if self.n_qubits == 1:
            conflicts = commuting.conflict_matrix(self.effects)
        else:
            letters = np.zeros((3, len(self)), np.uint16)
            for index, effects in enumerate(self.effects):
                _, x, z, _ = strings_in(effects)
                parts = np.array([x & ~z, x & z, z & ~x])[:, :, 0]
                letters[:, index] = np.bitwise_or.reduce(parts, axis=1)
            conflicts = np.zeros((len(self), len(self)), np.bool_)
            for letter, other in zip(letters, np.roll(letters, 1, axis=0), strict=True):
                conflicts |= (letter[:, None] & other) != 0
            alone |= conflicts.diagonal()
        return np.asarray(conflicts | conflicts.T | alone | alone[:, None])

    def _basis(self, members: Integers) -> tuple[Setting, float]:
        return self.cached(members.tobytes(), lambda: _shared_basis(self.effects[members]))

    def joint_setting(self, members: Integers, qubit_wise: bool) -> Setting:
        setting, error = self._basis(members)
        if len(members) > 1:
            return setting
        # A deployed circuit must decide by itself, so an unsharp candidate gets ancillas.
        if error > _ROUNDING or (qubit_wise and self.readout(setting, members).rule(0) is None):
            return MatrixSetting(commuting.dilation(self.effects[members[0]]))
        return setting

    def readout(self, setting: Setting, members: Integers | None) -> TableReadout:
        assert members is not None
        if setting.n_bits > self.n_qubits:
            ancillas = (np.arange(2**setting.n_bits) >> self.n_qubits).clip(max=self.n_labels - 1)
            return TableReadout(members, np.tile(ancillas, (len(members), 1)), self.n_labels)
        unitary = setting.isometry()
        chances = np.einsum("mlod,od->mol", unitary @ self.effects[members], unitary.conj())
        return TableReadout(members, chances.real.clip(0, 1), self.n_labels)

    def risks(self, ensemble: "Ensemble", loss: Floats) -> Floats:
        costs = np.einsum("yl,yij->lji", loss, ensemble.densities())
        return np.asarray((self.effects.reshape(len(self), -1) @ costs.ravel()).real)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {"kind": np.array("povms"), "effects": self.effects}


def strings_in(operators: Complex) -> Paulis:
    """The Pauli strings that appear in any of some Hermitian operators."""
    dimension = operators.shape[-1]
    sizes = np.abs(pauli_traces(operators)).reshape(-1, dimension**2).max(axis=0) / dimension
    numbers = np.flatnonzero(sizes > commuting.COMMUTATOR_TOLERANCE)
    return paulis_by_number(numbers, dimension.bit_length() - 1)


def _possible_bases(effects: Complex) -> Iterator[Setting]:
    # The last effect is the identity less the others, so it adds no constraint.
    operators = effects[:, :-1].reshape(-1, *effects.shape[2:])
    strings = strings_in(operators)
    everything = np.arange(len(strings.x))
    if 0 < len(everything) <= effects.shape[2] and np.array_equal(
        commuting_subset(strings.x, strings.z, everything), everything
    ):
        yield pauli_setting(strings)
    yield MatrixSetting(commuting.common_eigenbasis(operators))


def _shared_basis(effects: Complex) -> tuple[Setting, float]:
    """The basis, a Clifford one if that serves, in which POVMs are diagonal, and its residual."""
    tried = []
    for setting in _possible_bases(effects):
        tried.append((setting, commuting.residual(effects, setting.isometry())))
        if tried[-1][1] <= _ROUNDING:
            break
    return min(tried, key=lambda pair: pair[1])


@one_blas_thread()
def check_povms(effects: ArrayLike) -> Complex:
    """A private copy of ``effects`` in which each candidate is exactly a POVM."""
    try:
        given = np.asarray(effects)
        numeric = given.dtype.kind in "biufc"
    except ValueError:
        raise ValueError("effects must all have the same shape") from None
    shape = given.shape
    if not numeric or len(shape) != 4 or shape[2] != shape[3] or not shape[0] or shape[1] < 2:
        raise ValueError(
            "effects must be numbers of shape (candidates, labels, d, d), with at least one "
            f"candidate and two labels, got {given.dtype} of shape {shape}"
        )
    if shape[2] < 2 or shape[2] & (shape[2] - 1):
        raise ValueError(f"effects must act on qubits, so d must be a power of two, got {shape[2]}")
    check_limit("the number of POVMs", shape[0], MAX_POVMS, "split the class")
    check_limit("the number of entries in effects", given.size, MAX_POVM_ENTRIES, "use fewer")
    if not np.isfinite(given).all():
        raise ValueError("effects must be finite, got NaN or infinity")
    matrices = given.astype(np.complex128)
    for index, povm in enumerate(matrices):
        matrices[index] = _repaired(povm, f"effects[{index}]")
    matrices.flags.writeable = False
    return matrices


def _repaired(povm: Complex, name: str) -> Complex:
    adjoint, identity = povm.conj().swapaxes(1, 2), np.eye(povm.shape[1])
    if (skew := np.abs(povm - adjoint).max()) > _INPUT_TOLERANCE:
        raise ValueError(f"{name} must be Hermitian, but differs from its adjoint by {skew:.2g}")
    povm = (povm + adjoint) / 2
    if (excess := np.abs(povm.sum(axis=0) - identity).max()) > _INPUT_TOLERANCE:
        raise ValueError(f"{name} must sum to the identity, but is off by {excess:.2g}")
    if max(skew, excess) < 1e-13 and _is_positive(povm + 1e-13 * identity):
        return povm
    values, vectors = np.linalg.eigh(povm)
    if values.min() < -_INPUT_TOLERANCE:
        raise ValueError(f"{name} must be positive, but has the eigenvalue {values.min():.2g}")
    # A projector that lost digits is restored to a projector.
    defect = max(skew, excess, -values.min(), 1e-7)
    sharp = np.abs(values - values.round()).max() < min(10 * defect, _LARGEST_ROUNDING)
    values = values.round() if sharp else values.clip(0)
    povm = vectors * values[:, None] @ vectors.conj().swapaxes(1, 2)
    totals, axes = np.linalg.eigh(povm.sum(axis=0))
    scale = axes / np.sqrt(totals) @ axes.conj().T
    return np.asarray(scale @ povm @ scale)


def _is_positive(matrices: Complex) -> bool:
    try:
        np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        return False
    return True
