"""The risk of a circuit if the models were true, and the slope of a smoothed form of it."""

import numpy as np

from bornlearn._arrays import Complex64, Floats, Floats32
from bornlearn._physics.tomography import chains
from bornlearn._physics.tomography.brickwork import Brickwork, Spans
from bornlearn._physics.tomography.models import StateModels

_SHOTS_FOR_SLOPE = 192
_SHOTS_FOR_RISK = 512
_ROUNDS_FOR_RISK = 6


def marginal_costs(posteriors: Floats32, loss: Floats32, sharpness: float) -> Floats32:
    """How the smoothed risk grows with each joint probability of (label, outcome).

    An outcome of probability m whose predictions would cost c each adds m · softmin(c) to the
    smoothed risk, where softmin(c) = −log Σ exp(−sharpness · c) / sharpness.
    """
    costs = loss.T @ posteriors
    least = costs.min(axis=0)
    choices = np.exp(sharpness * (least - costs))
    total = choices.sum(axis=0)
    choices /= total
    softmin = least - np.log(total) / sharpness
    return loss @ choices + (softmin - (choices * costs).sum(axis=0))


class _Risk:
    def __init__(self, models: StateModels, priors: Floats, loss: Floats) -> None:
        self._models = models
        self._priors = priors.astype(np.float32)[:, None]
        self._loss = loss
        # A constant in a row changes no decision. Without it, one sharpness suits every loss.
        regrets = loss - loss.min(axis=1, keepdims=True)
        self._regrets = (regrets / max(regrets.max(), 1e-300)).astype(np.float32)


class DenseRisk(_Risk):
    """By a sum over all outcomes, for a circuit of any depth on few qubits."""

    def __init__(self, models: StateModels, priors: Floats, loss: Floats) -> None:
        super().__init__(models, priors, loss)
        self._columns = models.vectors()[0]

    def risk(self, circuit: Brickwork) -> float:
        """The risk of the best rule."""
        joint = self._priors * self._models.probabilities(circuit.apply(self._columns)[0])
        return float((self._loss.T @ joint).min(axis=0).sum())

    def slope(self, circuit: Brickwork, sharpness: float) -> Complex64:
        """The derivative of the smoothed risk by the circuit's matrices."""
        amplitudes, _ = circuit.apply(self._columns)
        joint = self._priors * self._models.probabilities(amplitudes)
        costs = marginal_costs(joint / joint.sum(axis=0), self._regrets, sharpness)
        pulls = costs.T[:, :, None] * (self._priors * self._models.weights[:, :-1])
        return circuit.slope(amplitudes, pulls.reshape(amplitudes.shape) * amplitudes.conj())


class EstimatedRisk(_Risk):
    """From shots of the models, for a shallow circuit on any number of qubits."""

    def __init__(
        self, models: StateModels, priors: Floats, loss: Floats, rng: np.random.Generator
    ) -> None:
        super().__init__(models, priors, loss)
        self._rng = rng
        self._blocks: dict[Spans, list[Complex64]] = {}

    def risk(self, circuit: Brickwork) -> float:
        """An unbiased estimate of `DenseRisk.risk`."""
        blocks, total = self._turned(circuit), 0.0
        for _ in range(_ROUNDS_FOR_RISK):
            bras, masses = self._draw(blocks, _SHOTS_FOR_RISK)
            posteriors, _ = self._posteriors(chains.log_probabilities(blocks, bras)[0])
            total += float((self._loss.T @ posteriors).min(axis=0) @ masses)
        return total / _ROUNDS_FOR_RISK

    def slope(self, circuit: Brickwork, sharpness: float) -> Complex64:
        """An unbiased estimate of `DenseRisk.slope`, along the unitaries."""
        blocks = self._turned(circuit)
        bras, masses = self._draw(blocks, _SHOTS_FOR_SLOPE)
        logs, to_blocks = chains.log_probabilities(blocks, bras)
        posteriors, shares = self._posteriors(logs)
        costs = marginal_costs(posteriors, self._regrets, sharpness)
        # Gates conserve each label's probability, so its mean cost would add nothing but noise.
        weights = posteriors * masses
        costs -= (costs * weights).sum(axis=1, keepdims=True) / np.maximum(self._priors, 1e-9)
        by_blocks = to_blocks((costs * weights)[:, None] * shares[:, :-1])
        by_matrices = np.zeros_like(circuit.matrices)
        for matrix, by_block, block in zip(
            by_matrices, by_blocks, self._blocks[circuit.spans], strict=True
        ):
            size = block.shape[3]
            matrix[:size, :size] = np.tensordot(by_block, block, ((0, 1, 2, 4),) * 2)
        return by_matrices

    def _turned(self, circuit: Brickwork) -> list[Complex64]:
        if circuit.spans not in self._blocks:
            self._blocks[circuit.spans] = self._models.blocks(circuit.spans)[0]
        blocks = self._blocks[circuit.spans]
        return [gate @ block for gate, block in zip(circuit.gates, blocks, strict=True)]

    def _draw(self, blocks: list[Complex64], shots: int) -> tuple[list[Complex64], Floats32]:
        """Equally many shots of each part of each model, and the chance that each stands for."""
        masses = self._priors * self._models.weights
        each = -(-shots // masses.size)
        bras = []
        for block, pure in zip(blocks, chains.sample(blocks, each, self._rng), strict=True):
            size = block.shape[3]
            noise = self._rng.integers(size, size=(len(pure), 1, each))
            shown = np.concatenate([pure, noise], axis=1).ravel()
            bras.append((np.arange(size)[None, :, None] == shown).astype(np.complex64))
        return bras, np.repeat(masses.ravel() / each, each)

    def _posteriors(self, logs: Floats32) -> tuple[Floats32, Floats32]:
        by_label, shares = self._models.mix(logs)
        joint = self._priors * np.exp(np.maximum(by_label - by_label.max(axis=0), -30))
        return joint / joint.sum(axis=0), shares
