"""Penalised maximum likelihood for state models, from shots in any number of circuits."""

from collections import defaultdict
from collections.abc import Sequence
from math import cos, pi
from typing import NamedTuple

import numpy as np

from bornlearn._arrays import Bits, Complex64, Floats32, Integers
from bornlearn._physics.tomography import chains
from bornlearn._physics.tomography.brickwork import Brickwork, Spans, singles
from bornlearn._physics.tomography.isometries import Ascent
from bornlearn._physics.tomography.models import StateModels

# Shots of each label in a step, times the bond. Noisy steps cost more accuracy than few steps.
_BATCH_WORK = 1024
_RATE, _WEIGHT_RATE = 0.22, 0.2
_LEAST_WEIGHT, _MOST_EARLY_NOISE = 1e-4, 0.1
_PRICE, _FEW_SHOTS = 4.0, 2.0
# The penalty's slope costs as much as a batch's, and changes slowly.
_PENALTY_EVERY = 3


class Shots(NamedTuple):
    """What one circuit gave, as rows of (label, bits, count)."""

    circuit: Brickwork
    labels: Integers
    bits: Bits
    counts: Integers


class _Shallow:
    """Shots of shallow circuits with the same spans. A step sees a random batch of each label's."""

    def __init__(self, members: Sequence[Shots], n_labels: int) -> None:
        self._spans = members[0].circuit.spans
        labels = np.concatenate([shots.labels for shots in members])
        counts = np.concatenate([shots.counts for shots in members])
        self.totals = np.bincount(labels, counts, n_labels)
        order = np.argsort(labels, kind="stable")
        self._ends = np.cumsum(counts[order])
        # For each gate, the rows of its matrix in every circuit, and which of them each shot saw.
        rows = np.concatenate([shots.circuit.matrices for shots in members], axis=1)
        self._bras = np.ascontiguousarray(rows.mT)
        seen = [
            (4 * place + shots.circuit.read(shots.bits)).astype(np.int32)
            for place, shots in enumerate(members)
        ]
        self._seen = np.concatenate(seen, axis=1)[:, order]

    def slope(self, models: StateModels, rng: np.random.Generator) -> tuple[Complex64, Floats32]:
        """The derivative of each label's mean log-likelihood, and its parts' mean shares."""
        batch = _BATCH_WORK // max(models.sites.shape[-1], 4)
        evenly = (np.arange(batch) + rng.random((len(self.totals), batch))) / batch
        drawn = self.totals.cumsum()[:, None] - evenly * self.totals[:, None]
        seen = self._seen[:, np.searchsorted(self._ends, drawn)]
        bras = [
            np.ascontiguousarray(table[: 1 << len(span)].take(rows, axis=1).swapaxes(0, 1))
            for span, table, rows in zip(self._spans, self._bras, seen, strict=True)
        ]
        blocks, to_sites = models.blocks(self._spans)
        logs, to_blocks = chains.log_probabilities(blocks, bras)
        _, shares = models.mix(logs)
        return to_sites(to_blocks(shares[:, :-1] / np.float32(batch))), shares.mean(axis=2)


class _Deep:
    """Shots of one circuit of several layers. A step sees them all, through dense vectors."""

    def __init__(self, shots: Shots, n_labels: int) -> None:
        self._circuit = shots.circuit
        n_qubits = shots.bits.shape[1]
        table = np.zeros((n_labels, 1 << n_qubits))
        np.add.at(table, (shots.labels, shots.bits @ (1 << np.arange(n_qubits))), shots.counts)
        self.totals = table.sum(axis=1)
        self._frequencies = (table / np.maximum(self.totals, 1)[:, None]).astype(np.float32)

    def slope(self, models: StateModels, rng: np.random.Generator) -> tuple[Complex64, Floats32]:
        """As `_Shallow.slope`."""
        columns, to_sites = models.vectors()
        amplitudes, to_columns = self._circuit.apply(columns)
        ratios = self._frequencies / models.probabilities(amplitudes)
        pulls = (ratios.T[:, :, None] * models.weights[:, :-1]).reshape(amplitudes.shape)
        pure = np.einsum("xv,xv->v", pulls, chains.squared(amplitudes)).reshape(len(ratios), -1)
        shares = np.column_stack([pure, models.weights[:, -1] * ratios.mean(axis=1)])
        return to_sites(to_columns(pulls * amplitudes.conj())), shares


class Likelihood:
    """The shots of all circuits, and fits to them.

    Plain maximum likelihood spends every value of every bond on noise. So a fit pays
    `_PRICE` · log(`_FEW_SHOTS` + m) nats for each value of a bond but the first, m being the
    number of shots that pass through it. Values that the shots do not support then empty.
    """

    def __init__(self, data: Sequence[Shots], n_labels: int) -> None:
        by_spans: dict[Spans, list[Shots]] = defaultdict(list)
        self._groups: list[_Shallow | _Deep] = []
        for shots in data:
            if shots.circuit.is_shallow:
                by_spans[shots.circuit.spans].append(shots)
            else:
                self._groups.append(_Deep(shots, n_labels))
        self._groups += [_Shallow(members, n_labels) for members in by_spans.values()]
        totals = np.array([group.totals for group in self._groups], np.float32)
        self._totals = totals.sum(axis=0)
        self._turns = totals.sum(axis=1) / totals.sum()
        # A label may have more or less than its usual share of a group's shots.
        self._importance = totals / np.maximum(self._totals, 1) / self._turns[:, None]

    def fit(self, start: StateModels, steps: int, rng: np.random.Generator) -> StateModels:
        """Climb from ``start``, one group a step: the states by Adam, the weights by online EM."""
        ascent, weights = Ascent(start.sites), start.weights
        owed = np.zeros(len(self._groups))
        for step in range(steps):
            owed += self._turns
            turn = owed.argmax()
            owed[turn] -= 1
            models, importance = StateModels(ascent.point, weights), self._importance[turn, :, None]
            slope, shares = self._groups[turn].slope(models, rng)
            pace = cos(pi / 2 * step / steps) ** 2
            if step % _PENALTY_EVERY == 0:
                penalty = self._penalty(models)
            ascent.step(slope * importance[:, :, None, None] - penalty, _RATE * pace)
            weights = weights + np.minimum(_WEIGHT_RATE * pace * importance, 1) * (shares - weights)
            if pace > 0.2:
                # Large steps make the states look poor, and noise would take their weight for good.
                weights[:, -1] = np.minimum(weights[:, -1], _MOST_EARLY_NOISE)
            weights = np.maximum(weights, _LEAST_WEIGHT)
            weights /= weights.sum(axis=1, keepdims=True)
        return StateModels(ascent.point, weights)

    def _penalty(self, models: StateModels) -> Complex64:
        """The derivative of each label's penalty, divided by its number of shots."""
        blocks, to_sites = models.blocks(singles(models.n_qubits))
        bonds, to_blocks = chains.bond_weights(blocks)
        shares, totals = models.weights[:, :-1, None], self._totals[:, None, None]
        slopes = [_PRICE * shares / (_FEW_SHOTS + totals * shares * bond.clip(0)) for bond in bonds]
        for slope in slopes:
            slope[:, :, 0] = 0
        return to_sites(to_blocks(slopes))
