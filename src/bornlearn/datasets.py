"""Example ensembles: ground states of spin chains in two phases, and a one-qubit example."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bornlearn._arrays import Complex, Floats
from bornlearn._checks import check_count, check_limit, errors_at
from bornlearn._physics.chains import diagonalising, dmrg
from bornlearn._physics.dense.statevector import MAX_AMPLITUDES
from bornlearn._qerm.labels import encode_labels
from bornlearn._qerm.sources.ensemble import Ensemble
from bornlearn._qerm.states.inputs import as_bank

if TYPE_CHECKING:
    from bornlearn._qerm.measurements import Measurements

__all__ = ["cluster", "heisenberg", "ising", "octant", "octant_axes"]

MAX_EXACT_QUBITS = 20
MAX_CHAIN_QUBITS = 200


def ising(n_qubits: int = 8, *, fields: Mapping[Any, ArrayLike] | None = None) -> Ensemble:
    """Ground states of H = −Σ Z_i Z_{i+1} − h Σ X_i on an open chain.

    Each state is even under flipping every spin, so that a ferromagnet has no net magnetisation.

    Parameters
    ----------
    n_qubits : int
        Up to 200. Past 20 the states are matrix product states, and need ``bornlearn[dmrg]``.
        TeNPy keeps up to 128 Schmidt coefficients above 1e-5 at each cut, and risks and
        certificates are about the states that it finds.
    fields : mapping, optional
        Each label's values of h. Every value gives one state, named after it, and all states are
        equally likely. By default four evenly spaced values from 0.2 to 0.8 are "ferromagnet", and
        four from 1.2 to 2 "paramagnet".

    Examples
    --------
    >>> import bornlearn as bl
    >>> source = bl.datasets.ising(6, fields={"ordered": [0.5, 0.9], "disordered": [1.1]})
    >>> source.names
    ('h=0.5', 'h=0.9', 'h=1.1')
    """
    n = _check_length(n_qubits, 2)
    if fields is None:
        fields = {"ferromagnet": np.linspace(0.2, 0.8, 4), "paramagnet": np.linspace(1.2, 2, 4)}
    return _ground_states(n, fields, "h", diagonalising.ising, dmrg.ising)


def cluster(n_qubits: int = 8, *, fields: Mapping[Any, ArrayLike] | None = None) -> Ensemble:
    """Ground states of H = −Σ Z_{i−1} X_i Z_{i+1} − h Σ X_i on a ring; see `ising`.

    By default four evenly spaced fields h from 0.1 to 0.7 are labelled "cluster", and four from 1.3
    to 2 "paramagnet".

    Examples
    --------
    >>> import bornlearn as bl
    >>> bl.datasets.cluster(6)
    <Ensemble: 8 states on 6 qubits, labels cluster, paramagnet>
    """
    n = _check_length(n_qubits, 3)
    if fields is None:
        fields = {"cluster": np.linspace(0.1, 0.7, 4), "paramagnet": np.linspace(1.3, 2, 4)}
    return _ground_states(n, fields, "h", diagonalising.cluster, dmrg.cluster)


def heisenberg(n_qubits: int = 8, *, fields: Mapping[Any, ArrayLike] | None = None) -> Ensemble:
    """Ground states of H = Σ J_i (XX + YY + ZZ)_{i,i+1} on an open chain; see `ising`.

    J_i is 1 for even i and J for odd i, and the length is even. ``fields`` gives values of J. By
    default four evenly spaced J from 0.2 to 0.8 are labelled "trivial": singlets form on qubits
    (0, 1), (2, 3) and so on. Four from 1.2 to 2 are "topological": they form on (1, 2), (3, 4) and
    so on, which leaves a spin at each end. Each state is a singlet as a whole.

    Examples
    --------
    >>> import bornlearn as bl
    >>> bl.datasets.heisenberg(6, fields={"weak": [0.5], "strong": [1.5]}).names
    ('J=0.5', 'J=1.5')
    """
    n = _check_length(n_qubits, 4)
    if n % 2:
        raise ValueError(f"n_qubits must be even for the ground state to be unique, got {n}")
    if fields is None:
        fields = {"trivial": np.linspace(0.2, 0.8, 4), "topological": np.linspace(1.2, 2, 4)}
    return _ground_states(n, fields, "J", diagonalising.heisenberg, dmrg.heisenberg)


def octant() -> Ensemble:
    """Example 1 of Heidari, Padakandla and Szpankowski, repaired so that it can be run.

    Each of 400 indices (i, j), both from 0 to 19, names the qubit with polar angle iπ/20 and
    azimuth 2πj/20. The 36 in the open octant 1 ≤ i ≤ 9, 1 ≤ j ≤ 4 are "blue" and the rest "red".
    The two labels are equally likely.

    Examples
    --------
    >>> import bornlearn as bl
    >>> round(bl.datasets.octant().best_risk(), 4)
    0.2647
    """
    i, j = np.divmod(np.arange(400), 20)
    blue = (i >= 1) & (i <= 9) & (j >= 1) & (j <= 4)
    weights = np.where(blue, 1 / blue.sum(), 1 / (~blue).sum())
    return Ensemble.from_vectors(_grid(), np.where(blue, "blue", "red"), weights)


def octant_axes() -> "Measurements":
    """Spin measurements along the 381 distinct states of `octant`. Spin up predicts "blue".

    Examples
    --------
    >>> import bornlearn as bl
    >>> round(float(bl.datasets.octant().risk(bl.datasets.octant_axes()).min()), 4)
    0.2662
    """
    from bornlearn._qerm.measurements import Measurements

    axes = _grid()[19:]  # The first twenty indices all name the north pole.
    up = axes[:, :, None] * axes[:, None, :].conj()
    return Measurements.from_povms(np.stack([up, np.eye(2) - up], axis=1))


def _grid() -> Complex:
    i, j = np.divmod(np.arange(400), 20)
    half = np.pi * i / 40
    return np.stack([np.cos(half), np.exp(2j * np.pi * j / 20) * np.sin(half)], axis=1)


def _check_length(n_qubits: int, minimum: int) -> int:
    n = check_count("n_qubits", n_qubits, minimum=minimum)
    check_limit("n_qubits", n, MAX_CHAIN_QUBITS, "use a shorter chain")
    return n


def _ground_states(
    n: int,
    fields: Mapping[Any, ArrayLike],
    symbol: str,
    as_vectors: Callable[[int, Sequence[float]], Floats],
    as_tensors: Callable[[int, float], list[Complex]],
) -> Ensemble:
    labels, values = _read_fields(fields)
    names = [f"{symbol}={value:.12g}" for value in values]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"fields must list each value once, got {twice} twice")
    if n <= MAX_EXACT_QUBITS:
        check_limit("the number of fields", len(values), MAX_AMPLITUDES >> n, "use fewer")
        return Ensemble(as_bank(as_vectors(n, values), kind="vectors"), labels, names=names)
    states = []
    for name, value in zip(names, values, strict=True):
        with errors_at(name):
            states.append(as_tensors(n, value))
    return Ensemble(as_bank(states, kind="mps"), labels, names=names)


def _read_fields(fields: Mapping[Any, ArrayLike]) -> tuple[list[Any], list[float]]:
    """Each state's label and value, checked before any state is solved for."""
    if not isinstance(fields, Mapping) or len(fields) < 2:
        raise ValueError(f"fields must map at least two labels to their values, got {fields!r}")
    labels, values = [], []
    for label, given in fields.items():
        array = np.atleast_1d(given)
        numbers = array.ndim == 1 and array.size and array.dtype.kind in "iuf"
        if not numbers or not np.all(np.isfinite(array) & (array >= 0)):
            raise ValueError(
                f"fields[{label!r}] must be finite numbers of at least 0, got {given!r}"
            )
        labels += [label] * len(array)
        values += array.astype(float).tolist()
    encode_labels(labels, name="the keys of fields")
    return labels, values
