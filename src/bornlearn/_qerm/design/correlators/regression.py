"""Softmax regression with a Gaussian prior on each group of weights, sized by the evidence.

L labels have L − 1 free scores, held along orthonormal contrasts. The posterior is Laplace's
approximation, with one curvature matrix for all contrasts, which is exact for two labels.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.linalg import helmert
from scipy.linalg.lapack import dpotrf, dpotri

from bornlearn._arrays import Floats, Integers

INTERCEPT_PRECISION = 0.05

_MOST_STEPS = 25
_MOST_CONJUGATE_STEPS = 10
# Past this many multiplications a conjugate step is taken in single precision, as it only aims.
_LARGE_STEP = 3e7
# In nats: far below what one shot can tell.
_SETTLED = 0.05
_FEW_LABELS, _SLACK_A_LABEL = 6, 0.05
_PRECISION_RANGE = 1e-3, 1e20


@cache
def contrasts(n_labels: int) -> Floats:
    """Orthonormal rows that each add up to zero, shape (labels − 1, labels)."""
    return np.asarray(helmert(n_labels))


def slack(n_labels: int) -> float:
    """Nats of evidence that are not worth another step. With many labels the last come slowly."""
    return _SLACK_A_LABEL * max(n_labels - _FEW_LABELS, 0)


def log_softmax(scores: Floats) -> Floats:
    """Log-probabilities from scores of shape (labels, rows)."""
    shifted = scores - scores.max(axis=0)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=0)))


@dataclass(frozen=True)
class Posterior:
    """A fit to a table of counts of shape (labels, rows).

    Row 0 of ``columns`` is all ones, and is group 0. Each group has one precision in its prior.
    """

    table: Floats
    columns: Floats
    groups: Integers
    precisions: Floats
    weights: Floats
    log_chances: Floats
    covariance: Floats
    log_evidence: float

    @property
    def freedom(self) -> Floats:
        """How far the data rather than the prior set each column's weights, from 0 to 1."""
        return 1 - self.precisions[self.groups] * np.diag(self.covariance)

    def left_out(self) -> tuple[Integers, Integers, Floats]:
        """Each (label, row) that was seen, and its log-chances had one such shot not been.

        They come from one Newton step away from the fit.
        """
        labels, rows = np.nonzero(self.table)
        chances = np.exp(self.log_chances)
        variances = (self.covariance @ self.columns * self.columns).sum(axis=0)
        reach = variances / np.maximum(1 - variances * curvature(chances), 0.05)
        residuals = np.eye(len(chances))[:, labels] - chances[:, rows]
        return labels, rows, log_softmax(self.log_chances[:, rows] - reach[rows] * residuals)


def curvature(chances: Floats) -> Floats:
    """The log-loss's second derivative in each row, averaged over contrasts."""
    return np.asarray((1 - (chances**2).sum(axis=0)).clip(0) / (len(chances) - 1))


def fit(
    table: Floats, columns: Floats, groups: Integers, precisions: Floats, weights: Floats
) -> Posterior:
    """Newton's steps from ``weights``, each followed by MacKay's update of the precisions."""
    basis, shots = contrasts(len(table)), table.sum(axis=0)
    log_chances = log_softmax(basis.T @ (weights @ columns))
    settled = _SETTLED + slack(len(table))
    for remaining in reversed(range(_MOST_STEPS)):
        prior, chances = precisions[groups], np.exp(log_chances)
        scaled = columns * np.sqrt(shots * curvature(chances))
        covariance, log_determinant = _invert(scaled @ scaled.T + np.diag(prior))
        value = np.vdot(table, log_chances) - (weights**2).sum(axis=0) @ prior / 2
        gradient = basis @ (table - shots * chances) @ columns.T - prior * weights
        step = _newton_step(gradient, covariance, columns, shots, chances, prior)

        freedom = np.bincount(groups, 1 - prior * np.diag(covariance)).clip(1e-9) * len(basis)
        sizes = np.bincount(groups, (weights**2).sum(axis=0)).clip(1e-30)
        # The evidence gains about this much from the precisions that these weights call for.
        retuning = (freedom * np.log(freedom / (sizes * precisions)) ** 2)[1:] / 4
        if not remaining or max(np.vdot(gradient, step) / 2, retuning.sum() / 4) < settled:
            break
        for _ in range(12):
            moved = weights + step
            log_chances = log_softmax(basis.T @ (moved @ columns))
            if np.vdot(table, log_chances) - (moved**2).sum(axis=0) @ prior / 2 >= value:
                break
            step /= 2
        weights = moved
        sizes = np.bincount(groups, (weights**2).sum(axis=0)).clip(1e-30)
        precisions = (freedom / sizes).clip(*_PRECISION_RANGE)
        precisions[0] = INTERCEPT_PRECISION
    log_evidence = value + len(basis) * (np.log(prior).sum() - log_determinant) / 2
    return Posterior(
        table, columns, groups, precisions, weights, log_chances, covariance, float(log_evidence)
    )


def _invert(matrix: Floats) -> tuple[Floats, float]:
    """A positive definite matrix's inverse, and the logarithm of its determinant."""
    # Equal columns with millions of shots would otherwise round to a singular matrix.
    factor = dpotrf(matrix + np.diag(1e-11 * np.diag(matrix)), lower=True)[0]
    lower = dpotri(factor, lower=True)[0]
    return lower + lower.T - np.diag(np.diag(lower)), 2 * np.log(np.diag(factor)).sum()


def _newton_step(
    gradient: Floats,
    covariance: Floats,
    columns: Floats,
    shots: Floats,
    chances: Floats,
    prior: Floats,
) -> Floats:
    """Solve for the true curvature by conjugate gradients, preconditioned by the shared one."""
    direction = gradient @ covariance
    if len(chances) == 2:
        return direction
    basis, expected = contrasts(len(chances)), shots * chances
    kind: type = np.float32 if columns.size * len(chances) > _LARGE_STEP else np.float64
    columns, chances, expected = (np.asarray(each, kind) for each in (columns, chances, expected))
    step, residual = np.zeros_like(gradient), gradient
    size = first_size = np.vdot(residual, direction)
    for _ in range(_MOST_CONJUGATE_STEPS):
        if size <= 0.01 * first_size:
            break
        moves: Floats = (basis.T @ direction).astype(kind) @ columns
        moves -= np.einsum("lr,lr->r", chances, moves)
        moves *= expected
        bent = basis @ (moves @ columns.T) + prior * direction
        length = size / np.vdot(direction, bent)
        step, residual = step + length * direction, residual - length * bent
        size, last_size = np.vdot(residual, residual @ covariance), size
        direction = residual @ covariance + size / last_size * direction
    return step
