"""A predictor's labels for some states, as the command prints them and the page shows them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bornlearn._arrays import Integers
from bornlearn._checks import Seed, check_count, make_rng
from bornlearn._qerm.predictors.combining import Readings
from bornlearn._qerm.predictors.phases import PhaseScan, scan_records, scan_states
from bornlearn._qerm.predictors.predictor import Predictor
from bornlearn._qerm.records.records import Records
from bornlearn._qerm.records.scans import Scan, scan_of
from bornlearn._qerm.selection import Selection, as_predictor
from bornlearn._qerm.sources.ensemble import Ensemble
from bornlearn._qerm.states.bank import Bank
from bornlearn._qerm.states.inputs import as_bank

SCAN_COPIES = 400
"""Of each simulated state, for a phase diagram."""


class Prediction(NamedTuple):
    """``given`` has each state's own label, None where it is not known."""

    predictor: Predictor
    names: Sequence[Any]
    given: Sequence[Any]
    readings: Readings
    scan: PhaseScan | None = None
    depends_on_seed: bool = True

    @classmethod
    def of(
        cls, predictor: object, states: object, copies: int | None, rng: np.random.Generator
    ) -> "Prediction":
        """Label records, or the states of an ensemble."""
        predictor, source = as_predictor(predictor), _check_states(states, copies)
        if isinstance(source, Records):
            return cls.of_records(predictor, source, rng)
        names = source.names or range(len(source))
        labels = [source.labels[label] for label in source.label_of.tolist()]
        found = cls(predictor, names, labels, predictor.read(source.bank, copies, rng))
        return found if source.names is None else found.with_scan(source.bank, copies, rng)

    @classmethod
    def of_records(
        cls, predictor: Predictor, records: Records, rng: np.random.Generator
    ) -> "Prediction":
        """Label recorded states."""
        readings = predictor.read(records, None, rng)
        given = [(*records.labels, None)[label] for label in records.state_labels.tolist()]
        numbers = _along_a_parameter(records.given_names) if records.named else None
        scan = None if numbers is None else scan_records(predictor, records, numbers)
        return cls(predictor, records.states, given, readings, scan, predictor.stopping is not None)

    def with_scan(self, bank: Bank, copies: int | None, rng: np.random.Generator) -> "Prediction":
        """Add the phase diagram of simulated states, if they have one. It takes further shots."""
        numbers = _along_a_parameter(self.names)
        if numbers is None:
            return self
        copies = max(copies or 0, SCAN_COPIES)
        return self._replace(scan=scan_states(self.predictor, bank, numbers, copies, rng))

    @property
    def predicted(self) -> list[Any]:
        """Each state's label."""
        return [self.predictor.labels[place] for place in self.readings.decisions.tolist()]

    @property
    def confusion(self) -> Integers:
        """States by true label and prediction, of those whose label the predictor knows."""
        table = np.zeros(self.predictor.loss.shape, np.int64)
        places = self.predictor.places_of(self.given)
        for label, place, decision in zip(self.given, places, self.readings.decisions, strict=True):
            if label is not None and place is not None:
                table[place, decision] += 1
        return table


def scan_phases(
    predictor: Predictor | Selection,
    states: Records | Ensemble | Mapping[Any, Any],
    *,
    copies: int | None = None,
    random_state: Seed = None,
) -> PhaseScan:
    """Follow a predictor along states that are named by a number, as in ``0.52`` or ``g=0.52``.

    Parameters
    ----------
    states : Records, an Ensemble with names, or a mapping from names to states
        Labels play no part. A mapping's states are vectors, density matrices or circuits.
    copies : int, optional
        Of each simulated state; 400 by default.

    Examples
    --------
    >>> import bornlearn as bl
    >>> ones = bl.Predictor.from_function(lambda bits: bits[:, 0], basis="Z", labels=[0, 1])
    >>> names = ["g=1", "g=1", "g=2", "g=2"]
    >>> shots = bl.Records(None, ["Z"] * 4, ["0", "1"] * 2, [800, 200, 200, 800], states=names)
    >>> round(bl.plots.scan_phases(ones, shots).crossings[0].value, 3)
    1.5
    """
    predictor = as_predictor(predictor)
    if isinstance(states, Mapping):
        numbers, bank = _numbers_in(list(states)), as_bank(list(states.values()))
    else:
        source = _check_states(states, copies)
        if isinstance(source, Records):
            numbers = _numbers_in(source.given_names if source.named else None)
            return scan_records(predictor, source, numbers)
        numbers, bank = _numbers_in(source.names), source.bank
    if bank.n_qubits != predictor.n_qubits:
        raise ValueError(f"states must be on {predictor.n_qubits} qubits, got {bank.n_qubits}")
    copies = SCAN_COPIES if copies is None else check_count("copies", copies)
    return scan_states(predictor, bank, numbers, copies, make_rng(random_state))


def _along_a_parameter(names: Sequence[Any]) -> Scan | None:
    """The scan that gets a phase diagram unasked. Jobs and seeds have numbers, but no phases."""
    numbers = scan_of(names)
    is_count = numbers is not None and numbers.parameter and not numbers.is_physical
    return None if is_count else numbers


def _numbers_in(names: Sequence[Any] | None) -> Scan:
    numbers = scan_of(names) if names else None
    if numbers is None:
        raise ValueError("states must be named by numbers that differ, as in 0.52 or g=0.52")
    return numbers


def _check_states(states: object, copies: int | None) -> Records | Ensemble:
    if not isinstance(states, Records | Ensemble):
        raise ValueError(f"states must be Records or an Ensemble, got {type(states).__name__}")
    if isinstance(states, Records) and copies is not None:
        raise ValueError("copies must be left out for records, whose shots are all there")
    return states
