"""Finding the circuits of least risk on the models, from rotations up to many layers."""

from functools import cached_property

import numpy as np

from bornlearn._arrays import Floats
from bornlearn._physics.tomography.brickwork import Brickwork, Spans, pairs, singles
from bornlearn._physics.tomography.isometries import Ascent, gaussian, nearest_isometry
from bornlearn._physics.tomography.models import StateModels
from bornlearn._physics.tomography.risks import DenseRisk, EstimatedRisk

# Amplitudes in all components, from which sampling is the quicker way to judge a shallow circuit.
_DENSE_AMPLITUDES = 2**17
# The rate, and the sharpness at the start and at the end. A soft risk has fewer local minima.
_ROUGH, _FINE = (0.3, 3.0, 6.0), (0.15, 6.0, 12.0)
_NUDGE, _SCRAMBLE = 0.05, 3.0


class Search:
    """Descents on one set of models. Risks are the models' own, and so they flatter."""

    def __init__(
        self, models: StateModels, priors: Floats, loss: Floats, rng: np.random.Generator
    ) -> None:
        self._terms, self._rng = (models, priors, loss), rng
        self._n_qubits = models.n_qubits
        self._small = models.n_amplitudes < _DENSE_AMPLITUDES
        self._sampled = EstimatedRisk(models, priors, loss, rng)

    def risk(self, circuit: Brickwork) -> float:
        """The circuit's risk under its best rule."""
        return self._judge(circuit).risk(circuit)

    def rotations(self, known: list[Brickwork]) -> Brickwork:
        """The best one-qubit rotations found from ``known`` ones and from random ones."""
        starts = [self._shaken(circuit, _NUDGE) for circuit in known]
        starts += [self._random(singles(self._n_qubits)) for _ in range(2)]
        return self._best(starts, 20)

    def one_layer(self, rotations: Brickwork, known: list[Brickwork]) -> Brickwork:
        """The best single layer found, at either offset."""
        starts = [self._shaken(circuit, _NUDGE) for circuit in known]
        for offset in range(min(2, self._n_qubits - 1)):
            spans = pairs(self._n_qubits, offset)
            starts += [self._shaken(rotations.regrouped(spans), _NUDGE), self._random(spans)]
        return self._best(starts, 25)

    def deeper(self, circuit: Brickwork, layers: int, steps: int) -> Brickwork:
        """The best circuit found with ``layers`` more than ``circuit``, which must have one."""
        grown = circuit.deepened(layers)
        starts = [self._shaken(grown, _NUDGE), self._random(grown.spans)]
        return self._best(starts, steps)

    def improved(self, circuit: Brickwork, steps: int = 45) -> Brickwork:
        """A better circuit of the same shape, close by."""
        return self._descend(circuit, steps, *_FINE)

    def _best(self, starts: list[Brickwork], steps: int) -> Brickwork:
        """Descend briefly from each start, and then further from the best."""
        ends = [self._descend(start, steps, *_ROUGH) for start in starts]
        return self.improved(min(ends, key=self.risk), steps)

    def _descend(
        self, start: Brickwork, steps: int, rate: float, softest: float, sharpest: float
    ) -> Brickwork:
        judge, ascent = self._judge(start), Ascent(start.matrices)
        for step, sharpness in enumerate(np.geomspace(softest, sharpest, steps).tolist()):
            slope = judge.slope(Brickwork(start.spans, ascent.point), sharpness)
            ascent.step(-slope, rate * min(1.0, 2.5 * (1 - step / steps)))
        return Brickwork(start.spans, ascent.point)

    def _judge(self, circuit: Brickwork) -> DenseRisk | EstimatedRisk:
        return self._sampled if circuit.is_shallow and not self._small else self._dense

    @cached_property
    def _dense(self) -> DenseRisk:
        return DenseRisk(*self._terms)

    def _random(self, spans: Spans) -> Brickwork:
        return self._shaken(Brickwork.identity(spans), _SCRAMBLE)

    def _shaken(self, circuit: Brickwork, size: float) -> Brickwork:
        """Symmetric gates are often saddle points, which a descent would never leave."""
        shaken = Brickwork(circuit.spans, circuit.matrices.copy())
        for gate in shaken.gates:
            gate[:] = nearest_isometry(gate + size * gaussian(gate.shape, self._rng))
        return shaken
