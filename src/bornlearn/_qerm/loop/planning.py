"""The bill, before any copy is spent."""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bornlearn._arrays import Integers
from bornlearn._checks import check_count, check_fraction
from bornlearn._physics.blas import one_blas_thread
from bornlearn._physics.stabilizer.generators import check_width
from bornlearn._qerm.candidates.base import Candidates, EveryMeasurement
from bornlearn._qerm.design.copies.strategy import DEFAULT_COPIES_WITH_ERROR
from bornlearn._qerm.design.strategy import DEFAULT_COPIES
from bornlearn._qerm.labels import check_loss, encode_labels
from bornlearn._qerm.limits import Limits
from bornlearn._qerm.measurements import Measurements, check_candidates
from bornlearn._qerm.preparations import Preparations
from bornlearn._qerm.settings import MatrixSetting
from bornlearn._qerm.strategies.base import Cost, Problem
from bornlearn._qerm.strategies.queue import planner_for

MIN_EPSILON = 1e-6
MIN_DELTA = 1e-100

# Synthesis is slow, and gives general matrices of one size about the same depth.
_MATRICES_SYNTHESISED = 4


class Plan:
    """What a strategy may cost.

    Attributes
    ----------
    strategy : str
        The strategy that would run, never ``"auto"``.
    copies, rounds : int
        Ceilings, with any copies for the risk interval. Adaptive strategies usually stop far
        below them.
    settings : int
        The circuits that it takes to see the whole class. A race adapts them as it goes.
    refusal : str or None
        Why a run on hardware would not start on these terms, and what to change. It never sends
        2,000 circuits or more unless ``max_settings`` is given.
    """

    def __init__(self, strategy: str, cost: Cost, refusal: str | None) -> None:
        self.strategy, self._cost, self.refusal = strategy, cost, refusal
        self.copies, self.rounds, self.settings = cost.copies, cost.rounds, cost.n_settings

    @cached_property
    def groups(self) -> list[Integers]:
        """Index arrays of the candidates that share copies; empty if the class is not listed."""
        return self._cost.groups()

    @cached_property
    def two_qubit_depth(self) -> int:
        """The most layers of two-qubit gates in the settings that are known beforehand.

        A race designs more as it goes, and a fitted POVM's own circuit is not known yet. Of dense
        matrices, only the first four are synthesised.
        """
        settings = list(self._cost.settings())
        dense = (setting for setting in settings if isinstance(setting, MatrixSetting))
        others = [setting for setting in settings if not isinstance(setting, MatrixSetting)]
        measured = [*others, *islice(dense, _MATRICES_SYNTHESISED)]
        return max((setting.two_qubit_depth for setting in measured), default=0)

    def __repr__(self) -> str:
        refused = f"; a run would be refused: {self.refusal}" if self.refusal else ""
        return (
            f"<Plan {self.strategy}: at most {self.copies:,} copies "
            f"(rounds: {self.rounds}, settings: {self.settings:,}){refused}>"
        )


def pose_problem(
    candidates: Measurements | None,
    labels: Any,
    *,
    epsilon: float,
    delta: float,
    loss: ArrayLike | None,
    max_copies: int | None,
    qubit_wise: bool,
    noisy: bool,
    limits: Limits | None = None,
    n_qubits: int | None = None,
    depth: int | None = None,
    error: float | None = None,
    together: int = 1,
) -> Problem:
    """Check the arguments that `plan`, `learn` and `Experiment` share."""
    members = _members(candidates, n_qubits)
    if candidates is None and max_copies is None:
        max_copies = DEFAULT_COPIES if error is None else DEFAULT_COPIES_WITH_ERROR
    _check_test_copies(candidates, depth, error, together)
    ordered = encode_labels(members.usual_labels() if labels is None else labels)[0]
    for name, value, least in ("epsilon", epsilon, MIN_EPSILON), ("delta", delta, MIN_DELTA):
        if check_fraction(name, value) < least:
            raise ValueError(f"{name} must be at least {least:g}, got {value!r}")
    return Problem(
        members.for_labels(ordered),
        ordered,
        check_loss(loss, len(ordered)),
        float(epsilon),
        float(delta),
        bool(qubit_wise),
        bool(noisy),
        np.inf if max_copies is None else check_count("max_copies", max_copies),
        limits=Limits() if limits is None else limits.checked(),
        depth=None if depth is None else check_count("depth", depth, minimum=0),
        error=None if error is None else float(error),
        together=int(together),
    )


def _check_test_copies(
    candidates: Measurements | None, depth: int | None, error: float | None, together: int
) -> None:
    if error is not None and check_fraction("error", error) < MIN_EPSILON:
        raise ValueError(f"error must be at least {MIN_EPSILON:g}, got {error!r}")
    if check_count("together", together) > 2:
        raise ValueError(f"together must be 1 or 2, got {together!r}")
    if candidates is not None and (error is not None or together == 2):
        raise ValueError(
            "error and together are for a design without rivals, since candidates read one copy"
        )
    if together == 2 and depth == 0:
        raise ValueError("together=2 takes one layer of gates between the copies, but depth is 0")


def _members(candidates: Measurements | None, n_qubits: int | None) -> Candidates:
    """The class; or with none, what a design is measured against."""
    if candidates is None:
        if n_qubits is None:
            raise ValueError("give candidates, or n_qubits to design a measurement without rivals")
        check_width("a design", check_count("n_qubits", n_qubits))
        return EveryMeasurement(int(n_qubits))
    members = check_candidates(candidates)
    if n_qubits is not None:
        members.check_width(n_qubits)
    return members


@one_blas_thread()
def plan(
    candidates: Measurements | None = None,
    *,
    epsilon: float = 0.05,
    delta: float = 0.05,
    strategy: str = "auto",
    labels: Sequence[Any] | None = None,
    loss: ArrayLike | None = None,
    qubit_wise: bool = False,
    noisy: bool | None = None,
    n_qubits: int | None = None,
    depth: int | None = None,
    error: float | None = None,
    together: int = 1,
    max_rounds: int | None = None,
    max_settings: int | None = None,
    min_shots: int | None = None,
    n_states: int | None = None,
) -> Plan:
    """What learning would cost, for any source.

    Parameters
    ----------
    candidates, epsilon, delta, strategy, loss
        As for `learn`.
    labels : sequence, optional
        Needed only if a class too large to list is to predict more than two.
    qubit_wise : bool
        Use product bases only, as a `Device` or an `Experiment` does by default.
    noisy : bool, optional
        Include the copies that certify the interval on hardware. Follows ``qubit_wise``.
    n_qubits, depth : int, optional
        For ``strategy="design"``, whose rivals are ``candidates``. With none, give ``n_qubits``.
    error, together
        As for `design`.
    max_rounds, max_settings, min_shots
        As for `learn`. Limits that cannot be met raise a ValueError that names the least that can.
    n_states : int, optional
        How many equally likely preparations a setting runs on, for ``min_shots`` and the defaults
        on hardware. One for each label by default.

    Examples
    --------
    >>> import bornlearn as bl
    >>> bl.plan(bl.Measurements.local_paulis(8, weight=2), strategy="paper").copies
    759121
    >>> bl.plan(n_qubits=8).copies
    20000
    """
    problem = pose_problem(
        candidates,
        labels,
        epsilon=epsilon,
        delta=delta,
        loss=loss,
        max_copies=None,
        limits=Limits(max_rounds, max_settings, min_shots),
        qubit_wise=qubit_wise,
        noisy=qubit_wise if noisy is None else noisy,
        n_qubits=n_qubits,
        depth=depth,
        error=error,
        together=together,
    )
    n_labels = len(problem.labels)
    n_states = n_labels if n_states is None else check_count("n_states", n_states, minimum=n_labels)
    states = Preparations(np.arange(n_states) % n_labels, np.full(n_states, 1 / n_states), "")
    planner, refusal = planner_for(strategy, problem.of(states))
    return Plan(planner.strategy.name, planner.cost()._replace(copies=planner.ceiling()), refusal)
