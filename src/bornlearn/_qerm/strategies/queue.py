"""From a request to the planner that runs: the defaults on hardware, and what cannot be met."""

from dataclasses import replace

from bornlearn._qerm.limits import Limits
from bornlearn._qerm.strategies.base import Problem
from bornlearn._qerm.strategies.choice import choose_strategy
from bornlearn._qerm.strategies.planner import Planner

MOST_CIRCUITS_UNASKED = 1999
"""On hardware, in a whole run, unless ``max_settings`` is given."""
HARDWARE_MIN_SHOTS = 32

# An adaptive strategy that is cut to fewer rounds spends close to its ceiling.
_FEWEST_ROUNDS = 3


def planner_for(name: str, problem: Problem) -> tuple[Planner, str | None]:
    """The strategy called ``name``, with the defaults in its limits; and why not to start it."""
    planner, refusal = Planner(choose_strategy(name, problem)), None
    planner.check_limits()
    if problem.noisy:
        limits = _usual_limits(planner)
        if problem.limits.max_settings is None:
            limits, refusal = _with_few_circuits(planner, limits)
        planner = Planner(choose_strategy(name, replace(problem, limits=limits)))
        planner.check_limits()
    return planner, refusal


def _usual_limits(planner: Planner) -> Limits:
    """The user's limits, and for the rest those that suit a queue and are sure to be met."""
    problem, usual = planner.strategy.problem, planner.strategy.on_hardware
    given, cost = problem.limits, planner.own_cost
    circuits = cost.circuits_a_round(problem.circuits)
    if planner.strategy.tests_itself:
        # Training has a small share, and tuning and the trial must fill their circuits too.
        circuits = max(2 * circuits, 4 * problem.together * problem.circuits.a_setting)
    # Under a cap, filling the circuits of a round may take a quarter of it.
    min_shots = max(min(HARDWARE_MIN_SHOTS, problem.max_copies / (4 * circuits)), 1)
    return Limits(
        given.max_rounds or usual.max_rounds,
        given.max_settings or usual.max_settings,
        given.min_shots or int(min_shots),
    )


def _with_few_circuits(planner: Planner, limits: Limits) -> tuple[Limits, str | None]:
    """Fewer rounds and settings, so that every setting in every round is still a small bill."""
    problem, cost, last = planner.strategy.problem, planner.own_cost, planner.last_rounds
    if problem.max_copies / (limits.min_shots or 1) <= MOST_CIRCUITS_UNASKED:
        return limits, None
    a_setting = problem.circuits.a_setting
    settings = (cost.fewest_settings or cost.n_settings) + cost.later_settings
    a_round = cost.bell_circuits or settings * a_setting
    allowed = MOST_CIRCUITS_UNASKED - last * a_setting
    wanted = min(cost.rounds, (limits.max_rounds or cost.rounds + last) - last)
    rounds = min(wanted, allowed // a_round)
    if rounds < min(wanted, _FEWEST_ROUNDS):
        most = cost.all_settings + (cost.rounds if cost.bell_circuits else last)
        return limits, (
            f"{planner.strategy.name} may send {a_round * wanted:,} circuits ({a_round:,} a round, "
            "one for each preparation in each setting), and thousands are never sent unasked; "
            f"give max_settings={most} or more (--max-settings) to accept that, or use fewer "
            "candidates or preparations"
        )
    if rounds < wanted:
        limits = limits._replace(max_rounds=rounds + last)
    if not cost.bell_circuits:
        most = allowed // (rounds * a_setting) + last
        limits = limits._replace(max_settings=min(most, limits.max_settings or most))
    return limits, None
