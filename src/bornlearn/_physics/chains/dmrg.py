"""The ground states of `diagonalising` as matrix product states, found by TeNPy."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from bornlearn._arrays import Complex
from bornlearn._checks import import_extra
from bornlearn._physics.blas import one_blas_thread
from bornlearn._physics.mps.libraries import library_tensors

MAX_BOND = 128
MAX_SWEEPS = 40
SMALLEST_SCHMIDT_COEFFICIENT = 1e-5

_HADAMARD = np.array([[1, 1], [1, -1]]) / np.sqrt(2)

_Term: TypeAlias = tuple[float, dict[int, str]]
"""A strength, and TeNPy's name of the operator on each site."""


def ising(n: int, field: float) -> list[Complex]:
    """Solved with X and Z exchanged, so that flipping every spin is a parity to conserve."""
    terms = [(-1.0, {i: "Sigmax", i + 1: "Sigmax"}) for i in range(n - 1)]
    return _in_a_field(n, terms, field, ["up"] * n, ring=False)


def cluster(n: int, field: float) -> list[Complex]:
    """Solved as `ising` is. On a ring of odd length, the cluster phase has odd parity."""
    terms = [(-1.0, {(i - 1) % n: "Sigmax", i: "Sigmaz", (i + 1) % n: "Sigmax"}) for i in range(n)]
    first = "down" if n % 2 and field < 1 else "up"
    return _in_a_field(n, terms, field, [first] + ["up"] * (n - 1), ring=True)


def heisenberg(n: int, coupling: float) -> list[Complex]:
    """Solved from singlets on the stronger bonds, and between any spins left at the ends."""
    tenpy = import_extra("tenpy", "dmrg")
    site = tenpy.SpinHalfSite(conserve="Sz")
    terms = [
        (share * (coupling if i % 2 else 1), {i: first, i + 1: second})
        for i in range(n - 1)
        for share, first, second in ((1, "Sz", "Sz"), (0.5, "Sp", "Sm"), (0.5, "Sm", "Sp"))
    ]
    pairs = [(i, (i + 1) % n) for i in range(int(coupling > 1), n, 2)]
    start = tenpy.MPS.from_singlets(site, n, pairs, unit_cell_width=n)
    return _flip_symmetric(_solve(start, terms, ring=False), (-1) ** (n // 2))


def _in_a_field(
    n: int, terms: list[_Term], field: float, spins: list[str], *, ring: bool
) -> list[Complex]:
    tenpy = import_extra("tenpy", "dmrg")
    sites = [tenpy.SpinHalfSite(conserve="parity")] * n
    start = tenpy.MPS.from_product_state(sites, spins, unit_cell_width=n)
    terms = terms + [(-field, {i: "Sigmaz"}) for i in range(n)]
    return [_HADAMARD @ tensor for tensor in _solve(start, terms, ring=ring)]


def _solve(state: Any, terms: Iterable[_Term], *, ring: bool) -> list[Complex]:
    tenpy = import_extra("tenpy", "dmrg")
    lattice = tenpy.Chain(state.L, state.sites[0], bc="open", bc_MPS="finite")
    couplings = tenpy.CouplingModel(lattice)
    for strength, operators in terms:
        couplings.add_local_term(strength, [(name, (i, 0)) for i, name in operators.items()])
    options = {
        "trunc_params": {"chi_max": MAX_BOND, "svd_min": SMALLEST_SCHMIDT_COEFFICIENT},
        "max_sweeps": MAX_SWEEPS,
        "max_S_err": 1e-3,
        # Unlike a full diagonalisation, this keeps the symmetries of the state that it starts from.
        "diag_method": "lanczos",
    }
    if ring:
        # Updates of two neighbours cannot by themselves entangle the two ends. What a weak mixer
        # leaves out of that entanglement takes many further sweeps to grow.
        mixing = {"amplitude": 1e-2, "decay": 10, "disable_after": 2}
        options |= {"mixer": True, "mixer_params": mixing}
    model = tenpy.MPOModel(lattice, couplings.calc_H_MPO())
    engine = tenpy.TwoSiteDMRGEngine(state, model, options)
    with one_blas_thread():
        engine.run()
    if not engine.is_converged():
        raise ValueError(
            f"DMRG did not converge in {MAX_SWEEPS} sweeps; use a shorter chain, or a value "
            "further from the transition at 1"
        )
    return library_tensors(state)


def _flip_symmetric(tensors: Sequence[Complex], sign: int) -> list[Complex]:
    """The part of a unit state that has this sign under flipping every spin.

    Where the end spins are all but free, no energy keeps a triplet from mixing into the singlet.
    """
    overlap: Complex = np.ones((1, 1), np.complex128)
    for tensor in tensors:
        overlap = np.tensordot(
            tensor.conj(), np.tensordot(overlap, tensor[:, ::-1], 1), ((0, 1), (0, 1))
        )
    if abs(overlap.item() - sign) < 1e-6:
        return list(tensors)
    both = []
    for tensor in tensors:
        empty = np.zeros_like(tensor)
        rows = (
            np.concatenate([tensor, empty], axis=2),
            np.concatenate([empty, tensor[:, ::-1]], axis=2),
        )
        both.append(np.concatenate(rows))
    both[0] = both[0][:1] + sign * both[0][1:]
    both[-1] = both[-1].sum(axis=2, keepdims=True)
    return both
