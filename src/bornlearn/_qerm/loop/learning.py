"""Running the loop against a source."""

from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from typing import Any

from numpy.typing import ArrayLike

from bornlearn._checks import Seed, check_choice, check_count, make_rng
from bornlearn._physics.blas import one_blas_thread
from bornlearn._qerm.design.copies.recorded import stopping_from_records
from bornlearn._qerm.design.recorded import design_from_records
from bornlearn._qerm.limits import Limits
from bornlearn._qerm.loop.loop import Loop
from bornlearn._qerm.loop.planning import pose_problem
from bornlearn._qerm.loop.runner import run
from bornlearn._qerm.measurements import Measurements, check_candidates
from bornlearn._qerm.records.choosing import choose_from_records
from bornlearn._qerm.records.meter import Meter
from bornlearn._qerm.records.records import Records
from bornlearn._qerm.selection import Selection
from bornlearn._qerm.sources.base import Source
from bornlearn._qerm.sources.single_use import StateBatch, States
from bornlearn._qerm.strategies.base import Problem


@one_blas_thread()
def learn(
    candidates: Measurements,
    source: Source | Records | tuple[States, ArrayLike],
    *,
    epsilon: float = 0.05,
    delta: float = 0.05,
    strategy: str = "auto",
    loss: ArrayLike | None = None,
    max_copies: int | None = None,
    max_rounds: int | None = None,
    max_settings: int | None = None,
    min_shots: int | None = None,
    qubit_wise: bool | None = None,
    folder: str | PathLike[str] | None = None,
    random_state: Seed = None,
    progress: Callable[[int, int], object] | None = None,
) -> Selection:
    """Pick the candidate that best predicts a source's labels, and certify it.

    Parameters
    ----------
    candidates : Measurements
    source : Ensemble, Device, Apparatus, Records, or the pair (States, y)
    epsilon, delta : float
        With probability 1 − delta, the choice is within epsilon of the best risk in the class.
    strategy : {"auto", "race", "pairs", "shadow", "fixed", "paper", "naive", "design"}
        With ``"design"`` the candidates are the rivals of `design`. ``"auto"`` races, but runs
        ``"fixed"`` in one round, or where an unlisted class's worst case is small. It never picks
        ``"pairs"``, whose cost grows as 1/ε⁴ if no string is correlated with the label.
    loss : array of shape (labels, labels), optional
        Entry [true, predicted], between 0 and 1. The default counts errors.
    max_copies : int, optional
        A hard cap. A run that meets it reports the epsilon that it did reach. Lost shots count
        towards it. A batch of `States` is a cap too.
    max_rounds, max_settings, min_shots : int, optional
        Hard limits for a queue: on rounds, on distinct settings, and on the shots of each circuit
        that runs. They cost copies and keep the guarantee. On hardware they have defaults, and
        a circuit's shots are a multiple of ``min_shots``, so that a round fits in few jobs.
        Lost shots are asked for again only within the limits that you state.
    qubit_wise : bool, optional
        Use product bases only. That is the default on hardware and for matrix product states.
        A candidate that is itself entangled still needs its gates.
    folder : path, optional
        Keeps every count as it comes in. The same call again resumes, and pays for nothing twice.
        Labels must be text, numbers or tuples of them. A batch of `States` cannot be resumed.
    random_state : int or Generator, optional
    progress : callable, optional
        Called with the copies spent and their ceiling, as counts come in. For `Records`, it gets
        how much of the work is done, as a share of their copies.

    Examples
    --------
    >>> import bornlearn as bl
    >>> chain, candidates = bl.datasets.ising(4), bl.Measurements.local_paulis(4, weight=2)
    >>> found = bl.learn(candidates, chain, random_state=0)
    >>> found.certified, found.predictor.name == candidates.names[found.index]
    (True, True)
    >>> bool(chain.risk(found.predictor) <= chain.risk(candidates).min() + found.epsilon)
    True
    """
    check_candidates(candidates)
    return _run(
        candidates,
        source,
        strategy,
        folder,
        random_state,
        progress,
        epsilon=epsilon,
        delta=delta,
        loss=loss,
        max_copies=max_copies,
        limits=Limits(max_rounds, max_settings, min_shots),
        qubit_wise=qubit_wise,
    )


@one_blas_thread()
def design(
    source: Source | Records | tuple[States, ArrayLike],
    *,
    rivals: Measurements | None = None,
    depth: int | None = None,
    together: int = 1,
    error: float | None = None,
    max_copies: int | None = None,
    max_rounds: int | None = None,
    max_settings: int | None = None,
    min_shots: int | None = None,
    epsilon: float = 0.05,
    delta: float = 0.05,
    loss: ArrayLike | None = None,
    folder: str | PathLike[str] | None = None,
    random_state: Seed = None,
    progress: Callable[[int, int], object] | None = None,
) -> Selection:
    """Learn a measurement circuit and a decision rule, and bound their risk on fresh copies.

    Parameters
    ----------
    source : Ensemble, Device, Apparatus, Records, or the pair (States, y)
    rivals : Measurements, optional
        A listed class. The run stops once no rival can be more than ``epsilon`` better. If one
        is, the result is the rival that a race picks.
    depth : int, optional
        The most layers of two-qubit gates between neighbours. The default is 0 on hardware, and
        in simulation the shallowest that does as well as any. A gate takes up to three CX.
    together : {1, 2}
        With 2, each shot measures two copies of one state jointly, which shows purities and
        entanglement. All counts of copies count both.
    error : float, optional
        Give the predictor a stopping rule that reads as few copies of a test state as keep its
        risk under this. ``risk_interval`` and ``certified`` are then about the whole procedure.
    max_copies : int, optional
        The budget, with the copies for the interval: 20,000, or 100,000 with ``error``, or with
        rivals the ceiling that `plan` gives. A run that has nothing left to gain stops short of it.
    max_rounds, max_settings, min_shots, epsilon, delta, loss, folder, random_state, progress
        As for `learn`. Without rivals, ``epsilon`` is the width to aim for in ``risk_interval``.

    Examples
    --------
    >>> import bornlearn as bl
    >>> chain = bl.datasets.ising(8)
    >>> rivals = bl.Measurements.local_paulis(8, 2)
    >>> found = bl.design(chain, rivals=rivals, random_state=0)
    >>> found.certified, found.copies < 2000
    (True, True)
    >>> bool(chain.risk(found.predictor) < chain.risk(rivals).min() - 0.1)
    True
    """
    return _run(
        rivals,
        source,
        "design",
        folder,
        random_state,
        progress,
        epsilon=epsilon,
        delta=delta,
        loss=loss,
        max_copies=max_copies,
        limits=Limits(max_rounds, max_settings, min_shots),
        depth=depth,
        error=error,
        together=together,
    )


def _run(
    candidates: Measurements | None,
    given: object,
    strategy: str,
    folder: str | PathLike[str] | None,
    random_state: Seed,
    progress: Callable[[int, int], object] | None,
    *,
    max_copies: int | None,
    qubit_wise: bool | None = None,
    **options: Any,
) -> Selection:
    source = as_source(given)
    if isinstance(source, Records):
        _check_for_records(source, strategy, max_copies, folder)
        noisy, qubit_wise, max_copies = True, True, None
    else:
        noisy = source.noisy
        # Commuting strings share a circuit that may be deep. A designed circuit is always shallow.
        if qubit_wise is None and source.shallow_only and candidates is not None:
            qubit_wise = True
    problem = pose_problem(
        candidates,
        source.labels,
        max_copies=max_copies,
        qubit_wise=noisy if qubit_wise is None else qubit_wise,
        noisy=noisy,
        n_qubits=source.n_qubits,
        **options,
    )
    if isinstance(source, Records):
        return _from_records(problem, source, strategy, random_state, progress)
    if source.capacity is not None:
        left = check_count("max_copies", source.capacity)
        problem = replace(problem, max_copies=min(problem.max_copies, left))
    problem = replace(problem, clifford_only=source.clifford_only)
    loop = Loop.start(problem.of(source.preparations), strategy, folder, random_state)
    return run(loop, source, progress)


def _from_records(
    problem: Problem,
    records: Records,
    strategy: str,
    random_state: Seed,
    progress: Callable[[int, int], object] | None,
) -> Selection:
    for name, limit in problem.limits._asdict().items():
        if limit is not None:
            raise ValueError(f"{name} must be left out for records, which send nothing to run")
    if problem.together == 2:
        raise ValueError("together must be 1 for records, whose shots are of single copies")
    meter = Meter(progress, records.copies)
    meter.tell(0)
    if problem.error is not None:
        found = stopping_from_records(problem, records, make_rng(random_state), meter)
    elif strategy == "design":
        found = design_from_records(problem, records, make_rng(random_state), meter)
    else:
        found = choose_from_records(problem, records, meter)
    meter.tell(1)
    return found


def _check_for_records(records: Records, strategy: str, max_copies: object, folder: object) -> None:
    """Refuse options that would mean nothing, rather than seem to follow them."""
    records.check_learnable()
    check_choice("strategy for records", strategy, ("auto", "fixed", "shadow", "design"))
    if max_copies is not None and check_count("max_copies", max_copies) < records.copies:
        raise ValueError(
            f"max_copies must be at least the {records.copies:,} recorded copies, all of which are "
            f"used, got {max_copies}"
        )
    if folder is not None:
        raise ValueError("folder must be left out for records, which spend nothing and are kept")


def as_source(source: object) -> Source | Records:
    """What a user gave as a source, checked."""
    if isinstance(source, tuple) and len(source) == 2 and isinstance(source[0], States):
        return StateBatch(*source)
    if not isinstance(source, Source | Records):
        raise ValueError(
            "source must be an Ensemble, a Device, an Apparatus, Records or the pair (States, y), "
            f"got {type(source).__name__}; give measured shots as Records(labels, bases, outcomes) "
            "or Records.from_snapshots(bits, labels)"
        )
    return source
