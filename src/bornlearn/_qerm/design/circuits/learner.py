"""State models kept up to date with a run's counts, and the circuits that they recommend."""

from math import sqrt

import numpy as np

from bornlearn._physics.pauli.strings import unpack_bits
from bornlearn._physics.tomography.brickwork import Brickwork
from bornlearn._physics.tomography.circuit_search import Search
from bornlearn._physics.tomography.fitting import Likelihood, Shots
from bornlearn._physics.tomography.models import StateModels
from bornlearn._qerm.design.circuits.settings import as_brickwork, as_setting
from bornlearn._qerm.design.training import Training
from bornlearn._qerm.settings import CircuitSetting, Setting

# Several layers need dense vectors: so many qubits, or labels × components × 2**qubits amplitudes.
_MOST_DEEP_QUBITS, _MOST_DEEP_AMPLITUDES = 14, 2**20
# Where the depth is left open, each layer needs so many shots a qubit. And amplitudes × layers,
# which is the time of a search, keeps in step with the copies so that a small job stays quick.
_SHOTS_FOR_A_LAYER, _WORK_A_COPY, _MOST_WORK = 150, 24, 2**20
# Shots for each qubit and label that support larger models.
_AMPLE = 250
_FIRST_STEPS, _LATER_STEPS, _SHORT_STEPS = 350, 200, 100
_MOST_FINALISTS = 3
# Times √(angles / shots): how much lower the models put a risk than it is. Found by trial.
_FLATTERY = 0.1


class Learner:
    """Models of the labels' states. They choose what to measure, so they affect no guarantee."""

    def __init__(self, training: Training, copies: int) -> None:
        """Fit the counts so far, with models of a size that ``copies`` in all will support."""
        self._training, self._copies = training, copies
        n_qubits, n_labels = training.n_qubits, len(training.loss)
        self._ample = copies >= _AMPLE * n_qubits * n_labels
        components, bond = (4, 6) if self._ample else (3, 4)
        bond = min(bond, 1 << n_qubits // 2)
        self._size = n_qubits, n_labels, components, bond
        self.models = StateModels.random(*self._size, training.rng)
        self.refit(_FIRST_STEPS)

    def refit(self, steps: int = _LATER_STEPS) -> None:
        """Take in the latest counts."""
        training = self._training
        data, totals = [], np.zeros(len(training.loss))
        for setting, counts in training.observations.items():
            bits = unpack_bits(counts.outcomes, setting.n_bits)
            data.append(Shots(as_brickwork(setting), counts.labels, bits, counts.counts))
            totals += np.bincount(counts.labels, counts.counts, len(totals))
        self._likelihood, self._shots = Likelihood(data, len(totals)), totals.sum()
        self.models = self._likelihood.fit(self.models, steps, training.rng)
        priors = totals / self._shots if training.priors is None else training.priors
        self._search = Search(self.models, priors, training.loss, training.rng)

    def final_models(self) -> StateModels:
        """Take in the last counts, and pool several fits, whose errors partly cancel.

        Fits from new starts differ most, which matters where shots are scarce. With ample shots,
        short fits that each go on from the last do as well.
        """
        self.refit(_SHORT_STEPS if self._ample else _LATER_STEPS)
        fits, rng = [self.models], self._training.rng
        for _ in range(2 if self._ample else 3):
            if self._ample:
                fits.append(self._likelihood.fit(fits[-1], _SHORT_STEPS, rng))
            else:
                start = StateModels.random(*self._size, rng)
                fits.append(self._likelihood.fit(start, _FIRST_STEPS, rng))
        return StateModels.pooled(fits)

    def forecast(self, setting: Setting) -> float:
        """The models' risk in a setting, with an allowance for how much they flatter it."""
        circuit = as_brickwork(setting)
        tuned = isinstance(setting, CircuitSetting)
        return self._forecast(circuit) if tuned else self._search.risk(circuit)

    def _forecast(self, circuit: Brickwork) -> float:
        # Gates are tuned to the models' errors too, so the allowance grows with their number.
        angles = 2 * circuit.n_qubits + 9 * sum(len(span) == 2 for span in circuit.spans)
        allowance = _FLATTERY * self._training.scale * sqrt(angles / self._shots)
        return self._search.risk(circuit) + allowance + self._training.indifference

    def finalists(self, known: list[Setting], champion: Setting) -> list[Setting]:
        """Circuits of rising depth, each forecast to beat ``champion`` and the one before it."""
        kept, bar = [], self.forecast(champion)
        for circuit in self._ladder([as_brickwork(setting) for setting in known]):
            forecast = self._forecast(circuit)
            if forecast < bar - self._training.indifference / 4:
                kept.append(circuit)
                bar = forecast
        # The shallowest stays, in case the depth of the others is all flattery.
        kept = kept[:1] + kept[1:][1 - _MOST_FINALISTS :]
        return [as_setting(circuit) for circuit in kept]

    def _ladder(self, known: list[Brickwork]) -> list[Brickwork]:
        """The best circuit found at each depth that is worth trying."""
        search, deepest = self._search, self._deepest()
        ladder = [search.rotations([circuit for circuit in known if circuit.depth == 0])]
        if deepest >= 1:
            layers = [circuit for circuit in known if circuit.depth == 1]
            ladder.append(search.one_layer(ladder[0], layers))
        depth = 1
        while depth < deepest:
            added = min(depth, deepest - depth)
            depth += added
            # The second layer is mostly a start for the next two.
            steps = 20 if depth == 2 and deepest > 2 else 45
            ladder.append(search.deeper(ladder[-1], added, steps))
            # A second layer often adds little where four add much.
            if depth >= 4 and self._forecast(ladder[-1]) > self._forecast(ladder[-2]):
                break
        return ladder

    def _deepest(self) -> int:
        training, amplitudes = self._training, self.models.n_amplitudes
        depth = training.depth
        if depth is None:
            supported = self._copies // (_SHOTS_FOR_A_LAYER * training.n_qubits)
            affordable = min(_WORK_A_COPY * self._copies, _MOST_WORK) // amplitudes
            most = min(supported, affordable, 2 * training.n_qubits)
            depth = 1 << max(most.bit_length() - 1, 0)
        too_wide = training.n_qubits > _MOST_DEEP_QUBITS and amplitudes > _MOST_DEEP_AMPLITUDES
        if too_wide or training.n_qubits <= 2:
            return min(depth, training.n_qubits - 1, 1)
        return depth

    def improved(self, setting: Setting) -> Setting:
        """The same circuit, tuned to the latest models."""
        return as_setting(self._search.improved(as_brickwork(setting)))
