"""The measurement of least expected cost, with a certificate of how near to the best it is."""

import numpy as np

from bornlearn._arrays import Complex
from bornlearn._physics.blas import one_blas_thread

TOLERANCE = 1e-7
"""More than two labels take an iteration, until ``value - lower`` is this share of the costs."""
MAX_STEPS = 2000


@one_blas_thread()
def best_povm(costs: Complex) -> tuple[Complex, float, float]:
    """Minimise Σ_k tr(effects[k] costs[k]) over POVMs.

    The costs, of shape (labels, d, d), are Hermitian and need not be positive.

    Returns
    -------
    effects : array of shape (labels, d, d)
        A valid POVM, however early the iteration stopped.
    value : float
        Its cost.
    lower : float
        A cost that no POVM goes below: tr Y for a matrix Y ≤ costs[k] for every k.
    """
    costs = _hermitian(np.asarray(costs, np.complex128))
    if len(costs) > 2:
        return _iterate(costs)
    values, basis = np.linalg.eigh(costs[0] - costs[-1])
    sides = [basis[:, values <= 0], basis[:, values > 0]][: len(costs)]
    value = float(np.trace(costs[-1]).real + values[values <= 0].sum())
    return np.array([side @ side.conj().T for side in sides]), value, value


def _dagger(matrices: Complex) -> Complex:
    return matrices.conj().swapaxes(-1, -2)


def _hermitian(matrices: Complex) -> Complex:
    return (matrices + _dagger(matrices)) / 2


def _positive_part(matrices: Complex) -> Complex:
    values, basis = np.linalg.eigh(matrices)
    return (basis * np.maximum(values, 0)[..., None, :]) @ _dagger(basis)


def _normalise(roots: Complex) -> Complex:
    """The nearest R_k, side by side in a (d, labels * d) matrix, with Σ R_k R_k† = 1."""
    values, basis = np.linalg.eigh(roots @ _dagger(roots))
    if values[0] > 1e-12 * values[-1]:
        return (basis / np.sqrt(values)) @ _dagger(basis) @ roots
    left, _, right = np.linalg.svd(roots, full_matrices=False)
    return left @ right


def _lower_bound(costs: Complex, effects: Complex) -> float:
    # At the optimum Y = Σ costs[k] effects[k] is feasible. Elsewhere, cut off what exceeds each
    # cost in turn; Y only falls, so the earlier constraints keep holding.
    dual = _hermitian((costs @ effects).sum(axis=0))
    for cost in costs:
        dual = dual - _positive_part(dual - cost)
    rounding = 4 * np.finfo(float).eps * costs[0].size * np.linalg.norm(costs)
    return float(np.trace(dual).real - rounding)


def _iterate(costs: Complex) -> tuple[Complex, float, float]:
    """Iterate R_k ← S^(-1/2) G_k R_k, with momentum, for effects R_k R_k† and gains G_k ≥ 0."""
    m, d, _ = costs.shape
    # Any ceiling above all the costs gives the same optimum; a low one converges sooner.
    ceiling = costs[0]
    for cost in costs[1:]:
        ceiling = ceiling + _positive_part(cost - ceiling)
    gains = ceiling - costs
    scale = float(np.trace(gains.sum(axis=0)).real) / m
    gains = gains + (1e-5 * scale / d or 1) * np.eye(d)

    def split(roots: Complex) -> Complex:
        return roots.reshape(d, m, d).swapaxes(0, 1)

    roots = np.tile(np.eye(d, dtype=np.complex128), m) / np.sqrt(m)
    before, gain_before, streak, lower = np.zeros_like(roots), -np.inf, 0, -np.inf
    for step in range(1, MAX_STEPS + 1):
        pulled = (gains @ split(roots)).swapaxes(0, 1).reshape(d, m * d)
        gain = np.vdot(roots, pulled).real
        streak = streak + 1 if gain >= gain_before else 0
        push = max(streak - 1, 0) / (streak + 2)
        roots = _normalise(pulled + push * (pulled - before))
        before, gain_before = pulled, gain
        if step % 20 == 0 or step == MAX_STEPS:
            parts = split(_normalise(roots))
            effects = _hermitian(parts @ _dagger(parts))
            value = float(np.vdot(effects, costs).real)
            lower = max(lower, _lower_bound(costs, effects))
            if value - lower <= TOLERANCE * scale or not scale:
                break
    return effects, value, lower
