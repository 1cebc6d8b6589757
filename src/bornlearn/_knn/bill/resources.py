"""The bill: what a query costs with each oracle and kind of memory, beside classical search."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from bornlearn._checks import check_choice, check_count, check_limit
from bornlearn._knn.bill.physical import MACHINE, Physical, has_estimator, physical_cost
from bornlearn._knn.bill.prices import MEMORIES, SYNTHESES, T_PER_TOFFOLI, Cost
from bornlearn._knn.bill.printing import bill_text
from bornlearn._knn.bill.query_cost import (
    MAX_ROWS,
    BreakEven,
    Classical,
    classical_search,
    first_break_even,
    mean_calls,
    mean_effort,
    step_costs,
)
from bornlearn._knn.index import Index
from bornlearn._knn.metric.distances import lengths
from bornlearn._knn.metric.mahalanobis import MAX_FEATURES
from bornlearn._knn.oracles.choice import TABLE_ORACLES
from bornlearn._knn.oracles.registers import ORACLES, Registers, Settings, typical_registers
from bornlearn._knn.search.schedule import Schedule, certified_schedule, check_neighbors

_WIDTHS = ("phase_bits", "amplitude_bits", "word_bits")


@dataclass(frozen=True, eq=False)
class Estimate:
    """One query's cost with one oracle and one kind of memory.

    Attributes
    ----------
    memory : {"qram", "unary", "select-swap"}
    steps : dict
        The `Cost` of "A1" (loading), "A2" (distances) and "A3" (search).
    """

    memory: str
    registers: Registers = field(repr=False)
    settings: Settings = field(repr=False)
    condition: float = field(repr=False)

    def __repr__(self) -> str:
        return f"<Estimate: {self.settings.oracle} oracle, {self.memory} memory, {self.total}>"

    @property
    def oracle(self) -> str:
        """The oracle's name."""
        return self.registers.oracle

    @property
    def overridden(self) -> bool:
        """Whether a register was set by hand, so that the tolerance is not promised."""
        by_phase = self.oracle == "phase" and self.settings.phase_bits is not None
        return by_phase or (self.oracle != "arithmetic" and self.settings.median)

    @cached_property
    def steps(self) -> dict[str, Cost]:
        return step_costs(self.registers, self.memory, self.settings.delta)

    @property
    def total(self) -> Cost:
        """The sum of the steps."""
        return sum(self.steps.values(), Cost())

    @property
    def work(self) -> int:
        """The gates and any classical checks, with four T gates counted as one multiply-add."""
        schedule, classical = self.registers.schedule, classical_search(self.registers)
        checks = schedule.n_neighbors + round(mean_effort(schedule).rounds)
        checking = checks * classical.multiply_adds // schedule.n_rows
        return self.total.t_gates // T_PER_TOFFOLI + (checking if self.registers.checked else 0)

    @property
    def physical(self) -> Physical | None:
        """Physical ``qubits`` and ``seconds``, or None past the range of the ``qdk`` extra.

        Microsoft's estimator runs locally, with its telemetry off unless you have set
        ``QDK_PYTHON_TELEMETRY``. It takes a surface code with 50 ns gates, 100 ns measurements and
        an error rate of 0.001, one T gate at a time, and logical errors of ``delta`` / 10 in all.
        An ideal QRAM and the time of the measurements that erase ANDs are left out.

        >>> from bornlearn import QKNeighborsClassifier
        >>> from sklearn.datasets import load_wine
        >>> bill = QKNeighborsClassifier().fit(*load_wine(return_X_y=True)).resources()
        >>> bill["arithmetic", "qram"].physical.seconds < 10
        True
        """
        return physical_cost(self.total.qubits, self.total.t_gates, self.settings.delta)

    @cached_property
    def break_even(self) -> BreakEven:
        """Where the `work` falls to the multiply-adds of classical search.

        Only powers of two are tried. Other numbers of rows take more rotations, so the advantage
        may be steady only from twice as many. Registers grow as they would for a Gaussian table.
        """
        rows = first_break_even(self._ratio, self.registers.schedule.n_neighbors)
        # √M calls cost at least M if each takes √M gates. Look-ups built from gates do. So does
        # amplitude estimation in one or two dimensions, where rows are 1/√M apart or closer.
        estimated = self.oracle in ("phase", "amplitude") and self.settings.amplitude_bits is None
        hopeless = self.memory != "qram" or (estimated and self.registers.n_features <= 2)
        return BreakEven(rows, never=rows is None and hopeless)

    def _ratio(self, n_rows: int) -> float:
        try:
            grown = replace(self, registers=self._grown(n_rows))
        except ValueError:
            # The registers would pass their limits.
            return math.inf
        return grown.work / classical_search(grown.registers).multiply_adds

    def _grown(self, n_rows: int) -> Registers:
        """These registers for another number of rows, each moved as for a Gaussian table."""
        own = self.registers
        schedule = certified_schedule(n_rows, own.schedule.n_neighbors, self.settings.delta)
        grown = replace(own, schedule=schedule)
        if own.amplitude_bits:
            grown = grown.estimated(self.settings)
        if self.oracle == "fidelity":
            return grown
        before, after = (
            typical_registers(each, own.n_features, self.condition, self.settings)
            for each in (own.schedule, schedule)
        )
        moved: dict[str, Any] = {
            name: max(getattr(own, name) + getattr(after, name) - getattr(before, name), 1)
            for name in _WIDTHS
            if getattr(own, name)
        }
        moved["fraction_bits"] = own.fraction_bits + after.fraction_bits - before.fraction_bits
        return replace(grown, **moved)

    def to_dict(self) -> dict[str, Any]:
        """This estimate as plain data."""
        physical = self.physical if has_estimator() else None
        return {
            "oracle": self.oracle,
            "memory": self.memory,
            "registers": {
                name: getattr(self.registers, name) for name in (*_WIDTHS, "repeats", "window")
            },
            "overridden": self.overridden,
            "steps": {name: _plain(cost) for name, cost in self.steps.items()},
            "total": _plain(self.total),
            "work": self.work,
            "physical": None if physical is None else physical._asdict(),
            "break_even": _plain_break_even(self.break_even),
        }


def _plain(cost: Cost) -> dict[str, int]:
    return {"qubits": cost.qubits} | asdict(cost)


def _plain_break_even(point: BreakEven) -> dict[str, Any]:
    return point._asdict() | {"text": str(point)}


@dataclass(frozen=True, eq=False, repr=False)
class Bill:
    """What one query costs. Print it, or take one `Estimate` as ``bill[oracle, memory]``.

    The parts of the circuits are counted, and priced by the published syntheses that `to_dict`
    lists. Rotations are exact enough for their errors to add up to a quarter of ``delta``. Clifford
    gates, preparing the phase-gradient state and the qubit that a Toffoli borrows are left out.
    Select-swap is priced, but not built.

    Attributes
    ----------
    estimates : tuple of Estimate
        One for each oracle and each of the memories "qram", "unary" and "select-swap".
    refused : dict
        For each oracle whose registers would pass their limits, the reason.
    """

    estimates: tuple[Estimate, ...]
    refused: dict[str, str]

    def __getitem__(self, key: tuple[str, str]) -> Estimate:
        if not isinstance(key, tuple) or len(key) != 2:
            raise ValueError(f"a bill takes [oracle, memory], got {key!r}")
        by_key = {(each.oracle, each.memory): each for each in self.estimates}
        check_choice("oracle", key[0], dict.fromkeys(oracle for oracle, _ in by_key))
        check_choice("memory", key[1], MEMORIES)
        return by_key[key]

    @property
    def oracle_calls(self) -> int:
        """The mean for one search, which is the same for every oracle."""
        return self.estimates[0].total.oracle_calls

    @property
    def classical(self) -> Classical:
        """The ``distances``, ``multiply_adds`` and ``setup`` of exact classical search."""
        return classical_search(self.estimates[0].registers)

    @cached_property
    def calls_break_even(self) -> BreakEven:
        """Where the oracle calls fall to the number of rows."""
        first = self.estimates[0]
        k, delta = first.registers.schedule.n_neighbors, first.settings.delta
        return BreakEven(
            first_break_even(lambda m: mean_calls(certified_schedule(m, k, delta)) / m, k)
        )

    def to_dict(self) -> dict[str, Any]:
        """The whole bill as numbers, text, lists and dictionaries, ready for JSON or a page.

        ``features`` leaves out dropped columns, and ``condition`` is that after shrinkage. Each of
        ``estimates`` has the attributes of an `Estimate`. Without the ``qdk`` extra, their
        ``physical`` and the ``machine`` that it assumes are None.
        """
        first = self.estimates[0]
        return {
            "rows": first.registers.schedule.n_rows,
            "features": first.registers.n_features,
            "neighbors": first.registers.schedule.n_neighbors,
            "condition": None if first.oracle == "fidelity" else first.condition,
            "tolerance": float(first.settings.tolerance),
            "delta": float(first.settings.delta),
            "oracle_calls": self.oracle_calls,
            "calls_break_even": _plain_break_even(self.calls_break_even),
            "classical": self.classical._asdict(),
            "estimates": [each.to_dict() for each in self.estimates],
            "machine": MACHINE if has_estimator() else None,
            "refused": dict(self.refused),
            "syntheses": dict(SYNTHESES),
        }

    def __repr__(self) -> str:
        return bill_text(self.to_dict())


def shape_bill(
    n_rows: int, n_features: int, n_neighbors: int, condition: float, settings: Settings
) -> Bill:
    """The bill for a Gaussian table known by its shape and its covariance's condition number."""
    for name, count, limit in (("rows", n_rows, MAX_ROWS), ("features", n_features, MAX_FEATURES)):
        check_limit(f"the number of {name}", check_count(name, count), limit, "ask for fewer")
    k = check_neighbors("neighbors", n_neighbors, n_rows)
    if not 1 <= condition < math.inf:
        raise ValueError(f"condition must be a finite number of at least 1, got {condition!r}")
    schedule = certified_schedule(n_rows, k, settings.delta)
    registers_for = partial(typical_registers, schedule, n_features, condition)
    return _bill(registers_for, settings, float(condition))


def index_bill(index: Index, schedule: Schedule) -> Bill:
    """The bill for fitted rows, and a query at the row of median Mahalanobis length."""
    rows, metric = index.rows, index.metric
    if metric is None:
        registers = index.oracle.design(rows[0], schedule).registers
        return Bill(tuple(Estimate(name, registers, index.settings, 1.0) for name in MEMORIES), {})
    spectrum = metric.spectrum
    query = rows[np.argsort(lengths(rows @ spectrum.whitener))[len(rows) // 2]]

    def registers_for(own: Settings) -> Registers:
        oracle = TABLE_ORACLES[own.oracle](rows, spectrum, index.spacing, own)
        return oracle.design(query, schedule).registers

    return _bill(registers_for, index.settings, float(spectrum.values[-1] / spectrum.values[0]))


def _bill(
    registers_for: Callable[[Settings], Registers], settings: Settings, condition: float
) -> Bill:
    estimates, refused = [], {}
    for oracle in ORACLES:
        own = replace(settings, oracle=oracle)
        try:
            registers = registers_for(own)
        except ValueError as error:
            refused[oracle] = str(error)
        else:
            estimates += [Estimate(memory, registers, own, condition) for memory in MEMORIES]
    if not estimates:
        raise ValueError(refused[settings.oracle])
    return Bill(tuple(estimates), refused)
