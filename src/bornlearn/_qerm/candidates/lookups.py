"""Classes of circuits with decision tables. Classical functions are the case with no gates."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bornlearn._arrays import Complex, Floats, Integers
from bornlearn._checks import check_limit
from bornlearn._qerm.candidates.listed import Listed, Partition, places_by_key, theorem_2_total
from bornlearn._qerm.candidates.povms import MAX_POVMS, PovmClass
from bornlearn._qerm.candidates.readouts import TableReadout
from bornlearn._qerm.settings import ProductSetting, Setting, setting_from_circuit

if TYPE_CHECKING:
    from bornlearn._qerm.sources.ensemble import Ensemble

MAX_TABLE_ENTRIES = 2**26

# Different circuits are searched for common bases only while their matrices stay this small.
_MAX_COMPARED_ENTRIES = 2**23


class TableClass(Listed):
    """Candidate k runs ``settings[setting_of[k]]`` and gives ``outputs[tables[k, outcome]]``."""

    def __init__(
        self,
        settings: Sequence[Setting],
        setting_of: Integers,
        tables: NDArray[np.int32],
        outputs: Sequence[Any],
    ) -> None:
        self.settings, self._setting_of = settings, setting_of
        self.tables, self._outputs = tables, tuple(outputs)
        self.n_qubits, self.n_labels = settings[0].n_qubits, max(2, len(outputs))

    def __len__(self) -> int:
        return len(self.tables)

    def name_of(self, index: int) -> str:
        return f"{'function' if self.settings[0].basis else 'circuit'} {index}"

    def usual_labels(self) -> Sequence[Any]:
        if all(isinstance(output, int) and output >= 0 for output in self._outputs):
            return range(max(2, max(self._outputs) + 1))
        return self._outputs

    def for_labels(self, labels: Sequence[Any]) -> "TableClass":
        if tuple(labels) == self._outputs:
            return self
        if all(output in labels for output in self._outputs):
            places = [list(labels).index(output) for output in self._outputs]
        elif all(output in range(len(labels)) for output in self._outputs):
            places = list(self._outputs)
        else:
            raise ValueError(
                f"candidates must give the labels {list(labels)!r} or their positions from 0, "
                f"got {list(self._outputs)!r}"
            )

        def build() -> TableClass:
            tables = np.array(places, np.int32)[self.tables]
            return TableClass(self.settings, self._setting_of, tables, labels)

        return self.cached(("labels", *labels), build)

    @cached_property
    def _dense(self) -> PovmClass | None:
        """The same candidates as matrices, if there are several circuits and they are small."""
        entries = len(self) * self.n_labels * self.tables.shape[1] ** 2
        if len(self.settings) == 1 or entries > _MAX_COMPARED_ENTRIES or len(self) > MAX_POVMS:
            return None
        return self.as_povms()

    def as_povms(self) -> PovmClass:
        isometries = [setting.isometry() for setting in self.settings]
        effects = [
            effects_of(isometries[place], table[: len(isometries[place])], self.n_labels)
            for place, table in zip(self._setting_of, self.tables, strict=True)
        ]
        return PovmClass(np.array(effects))

    def by_circuit(self) -> list[Integers]:
        return places_by_key(self._setting_of)

    def _split(self, qubit_wise: bool, epsilon: float, delta: float) -> Partition:
        groups = self.by_circuit()
        if not qubit_wise and self._dense is not None:
            merged = self._dense.partition(False, epsilon, delta)
            costs = [theorem_2_total(option, epsilon, delta) for option in (merged.groups, groups)]
            if costs[0] < costs[1]:
                return Partition(self, merged.groups, qubit_wise, merged.slack)
        return Partition(self, groups, qubit_wise)

    def _own_setting(self, members: Integers) -> Setting | None:
        places = np.unique(self._setting_of[members])
        return self.settings[places[0]] if len(places) == 1 else None

    def joint_setting(self, members: Integers, qubit_wise: bool) -> Setting:
        own = self._own_setting(members)
        if own is not None:
            return own
        assert self._dense is not None
        return self._dense.joint_setting(members, qubit_wise)

    def readout(self, setting: Setting, members: Integers | None) -> TableReadout:
        assert members is not None
        if setting == self._own_setting(members):
            return TableReadout(members, self.tables[members, : 2**setting.n_bits], self.n_labels)
        assert self._dense is not None
        return self._dense.readout(setting, members)

    def risks(self, ensemble: "Ensemble", loss: Floats) -> Floats:
        risks = np.zeros(len(self))
        for setting, members in zip(self.settings, self.by_circuit(), strict=True):
            costs = ensemble.probabilities(setting).T @ loss
            outcomes = np.arange(len(costs))
            risks[members] = [costs[outcomes, self.tables[k, outcomes]].sum() for k in members]
        return risks

    def arrays(self) -> dict[str, NDArray[Any]]:
        settings = [setting.to_json() for setting in self.settings]
        return {
            "kind": np.array("tables"),
            "settings": np.array(json.dumps(settings)),
            "setting_of": self._setting_of,
            "tables": self.tables,
            "n_labels": np.array(self.n_labels),
        }


def effects_of(isometry: Complex, table: NDArray[Any], n_labels: int) -> Complex:
    """The POVM (labels, d, d) of an isometry whose outcomes a table sends to labels."""
    parts = (isometry[table == label] for label in range(n_labels))
    return np.array([part.conj().T @ part for part in parts])


def _check_entries(size: int, n_bits: int) -> None:
    what = "the number of (candidate, outcome) entries"
    check_limit(what, size << n_bits, MAX_TABLE_ENTRIES, "use Pauli strings or all_rules")


def _encode(table: Any, name: str) -> tuple[list[Any], NDArray[np.int32]]:
    """The distinct outputs in a two-dimensional table, and the table as indices into them."""
    try:
        values = np.asarray(table)
        outputs, inverse = np.unique(values, return_inverse=True)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be rows of equal length, of labels of one kind") from None
    if values.ndim != 2 or not values.size:
        raise ValueError(f"{name} must have shape (candidates, inputs), got {values.shape}")
    if (outputs != outputs).any():
        raise ValueError(f"{name} must not hold NaN")
    return outputs.tolist(), inverse.reshape(values.shape).astype(np.int32)


def function_class(table: ArrayLike) -> TableClass:
    """See `Measurements.from_functions`."""
    outputs, tables = _encode(table, "table")
    n_qubits = max(1, (tables.shape[1] - 1).bit_length())
    _check_entries(len(tables), n_qubits)
    # Basis states past the last input stand for no input, so any prediction will do there.
    tables = np.pad(tables, ((0, 0), (0, 2**n_qubits - tables.shape[1])))
    setting_of = np.zeros(len(tables), np.int64)
    return TableClass([ProductSetting("Z" * n_qubits)], setting_of, tables, outputs)


def circuit_class(
    circuits: Iterable[Any], rules: Iterable[Any], n_qubits: int | None
) -> TableClass:
    """See `Measurements.from_circuits`."""
    for name, given in (("circuits", circuits), ("rules", rules)):
        if isinstance(given, str | PathLike | Mapping) or not isinstance(given, Iterable):
            raise ValueError(f"{name} must be a list, got {type(given).__name__}")
    own = [setting_from_circuit(circuit, n_qubits=n_qubits) for circuit in circuits]
    rules = list(rules)
    if not own or len(own) != len(rules):
        raise ValueError(
            f"circuits and rules must pair up and not be empty, got {len(own)} and {len(rules)}"
        )
    if len(widths := {setting.n_qubits for setting in own}) > 1:
        raise ValueError(f"circuits must have one width, or n_qubits given, got {sorted(widths)}")
    n_bits = max(setting.n_bits for setting in own)
    _check_entries(len(own), n_bits)
    rows = [
        _tabulate(rule, setting.n_bits, f"rules[{index}]") * 2 ** (n_bits - setting.n_bits)
        for index, (rule, setting) in enumerate(zip(rules, own, strict=True))
    ]
    outputs, tables = _encode(rows, "rules")
    places = {setting: place for place, setting in enumerate(dict.fromkeys(own))}
    return TableClass(list(places), np.array([places[s] for s in own]), tables, outputs)


def _tabulate(rule: Any, n_bits: int, name: str) -> list[Any]:
    outcomes = (format(outcome, f"0{n_bits}b") for outcome in range(2**n_bits))
    if callable(rule):
        return [rule(bits) for bits in outcomes]
    if isinstance(rule, Mapping):
        try:
            return [rule[bits] for bits in outcomes]
        except KeyError as error:
            raise ValueError(f"{name} must give a label for the outcome {error}") from None
    row = list(rule) if isinstance(rule, Iterable) and not isinstance(rule, str) else []
    if len(row) != 2**n_bits:
        raise ValueError(f"{name} must be a function, a mapping or {2**n_bits} labels")
    return row
