"""From a strategy's name and a class to the code that runs."""

from typing import NamedTuple

from bornlearn._checks import check_choice
from bornlearn._qerm.candidates.base import EveryMeasurement
from bornlearn._qerm.candidates.listed import Listed
from bornlearn._qerm.candidates.paulis import PauliClass
from bornlearn._qerm.candidates.snapshots import snapshot_losses, snapshots_fit
from bornlearn._qerm.design.copies.strategy import SeveralCopies
from bornlearn._qerm.design.rivals import DesignAgainstRivals, DesignAgainstSharedRivals
from bornlearn._qerm.design.strategy import Design, listed_rivals
from bornlearn._qerm.strategies.base import Problem, Strategy, partition_of
from bornlearn._qerm.strategies.pairs import Pairs
from bornlearn._qerm.strategies.race import PooledRace, Race
from bornlearn._qerm.strategies.shadow import DenseShadow, PauliShadow
from bornlearn._qerm.strategies.shared_race import SharedRace
from bornlearn._qerm.strategies.single_round import Fixed, Naive, Paper
from bornlearn._qerm.strategies.staged import FixedFit, StagedFit

STRATEGIES = ("naive", "paper", "fixed", "shadow", "race", "pairs", "design", "auto")


class Method(NamedTuple):
    """What a folder calls its strategy.

    Planning may change freely. A change to what stored counts mean needs a new version, and the
    old one stays in the table.
    """

    name: str
    version: int


METHODS: dict[Method, type[Strategy]] = {
    Method("Naive", 1): Naive,
    Method("Paper", 1): Paper,
    Method("Fixed", 1): Fixed,
    Method("PauliShadow", 1): PauliShadow,
    Method("DenseShadow", 1): DenseShadow,
    Method("Race", 1): PooledRace,
    Method("Race", 2): Race,
    Method("SharedRace", 1): SharedRace,
    Method("Pairs", 1): Pairs,
    Method("FixedFit", 1): FixedFit,
    Method("StagedFit", 1): StagedFit,
    Method("Design", 1): Design,
    Method("DesignAgainstRivals", 1): DesignAgainstRivals,
    Method("DesignAgainstSharedRivals", 1): DesignAgainstSharedRivals,
    Method("SeveralCopies", 1): SeveralCopies,
}


def method_of(strategy: Strategy) -> Method:
    """The entry of a strategy in `METHODS`."""
    return next(method for method, kind in METHODS.items() if kind is type(strategy))


def strategy_of(method: Method, problem: Problem) -> Strategy:
    """The strategy that an experiment began with, whatever ``auto`` would choose by now."""
    if method not in METHODS:
        raise ValueError(
            f"the experiment's strategy, {method.name} version {method.version}, is unknown; "
            "upgrade bornlearn"
        )
    return METHODS[method](problem)


def choose_strategy(name: str, problem: Problem) -> Strategy:
    """The strategy called ``name``, chosen from the class alone."""
    name, candidates = check_choice("strategy", name, STRATEGIES), problem.candidates
    if isinstance(candidates, EveryMeasurement):
        if name not in ("auto", "design"):
            raise ValueError(f"strategy {name!r} picks from a class; give candidates, or design")
        one_copy = problem.error is None and problem.together == 1
        return Design(problem) if one_copy else SeveralCopies(problem)
    if name == "design":
        # A design's batches grow to fill ``min_shots``, but a shared race's must stay as drawn.
        limits, padded = problem.limits, problem.circuits.min_shots > 1
        unlimited = limits.max_rounds is None and limits.max_settings is None and not padded
        sharing = unlimited and _sharing_pays(problem, listed_rivals(problem))
        return (DesignAgainstSharedRivals if sharing else DesignAgainstRivals)(problem)
    if problem.depth is not None:
        raise ValueError(f"depth limits a designed circuit, but the strategy is {name!r}")
    if not isinstance(candidates, Listed):
        if name not in ("auto", "race", "fixed"):
            raise ValueError(f"strategy {name!r} needs a listed class; use 'race' or 'fixed'")
        staged, fixed = StagedFit(problem), FixedFit(problem)
        # Where one test of a fit costs as much as the worst case itself, staging cannot pay.
        pays = fixed.cost().copies > 2 * staged.largest_test
        pays = pays and _fits(staged)
        return staged if name == "race" or (name == "auto" and pays) else fixed
    if name == "shadow":
        return (PauliShadow if isinstance(candidates, PauliClass) else DenseShadow)(problem)
    if name in ("auto", "race"):
        shared = SharedRace(problem) if _sharing_pays(problem, candidates) else None
        race = shared if shared is not None and _fits(shared) else Race(problem)
        # In one round nothing can adapt, and a fixed sample is then the cheaper.
        return Fixed(problem) if name == "auto" and race.rounds_allowed(2) == 1 else race
    return {"naive": Naive, "paper": Paper, "fixed": Fixed, "pairs": Pairs}[name](problem)


def _fits(strategy: Strategy) -> bool:
    return strategy.cost().all_settings <= strategy.settings_allowed(float("inf"))


def _sharing_pays(problem: Problem, candidates: Listed) -> bool:
    """Compare variances: 1/4 for each group, against the estimator's with a margin."""
    if problem.noisy or not snapshots_fit(candidates, problem.qubit_wise):
        return False
    n_groups = len(partition_of(problem).groups)
    # No frame measures a qubit with less than three times the variance, so skip building one.
    if n_groups <= 4:
        return False
    return (
        n_groups / 4 > 1.5 * snapshot_losses(candidates, problem.loss, problem.qubit_wise).variance
    )
