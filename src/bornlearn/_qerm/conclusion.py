"""From a verdict and its cost to a `Selection`. Every result is built here."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from bornlearn._arrays import Floats
from bornlearn._qerm.predictors.predictor import Predictor
from bornlearn._qerm.proofs.bounds import Interval
from bornlearn._qerm.proofs.new_states import NEW_STATES, NewStates
from bornlearn._qerm.selection import Leader, Progress, Selection
from bornlearn._text import list_labels

if TYPE_CHECKING:
    from bornlearn._qerm.strategies.base import Problem


class Verdict(NamedTuple):
    """A choice, and what is known of it. `Selection` describes the fields that it shares.

    A strategy's ``interval`` holds the risk of the predictor's own circuit, with probability
    1 − δ/2 if the strategy allows a check and 1 − δ if not. It is None where the counts say nothing
    of that. The loop fills in ``scope``, ``priors`` and ``new_states``.
    """

    predictor: Predictor
    winner: int | None
    epsilon: float
    interval: Interval | None
    leaders: tuple[Leader, ...] = ()
    against: Literal["class", "rivals", "every measurement"] = "class"
    assumptions: tuple[str, ...] = ()
    withheld: tuple[str, ...] = ()
    uncovered: tuple[int, ...] = ()
    scope: str = ""
    priors: Floats | None = None
    new_states: NewStates | None = None
    test_copies: float = 1.0
    delivered: float = 1.0

    def withholding(self, reason: str) -> "Verdict":
        """The same without its comparison. Only what follows from the interval is left."""
        return self._replace(withheld=(*self.withheld, reason))

    def widened(self, slack: float) -> "Verdict":
        """The same for risks that may each be ``slack`` away from those that were measured."""

        def wider(low: float, high: float) -> Interval:
            return max(low - slack, 0.0), min(high + slack, 1.0)

        leaders = []
        for leader in self.leaders:
            lower, upper = wider(leader.lower, leader.upper)
            leaders.append(leader._replace(lower=lower, upper=upper))
        new_states = self.new_states
        return self._replace(
            epsilon=self.epsilon + 2 * slack,
            interval=self.interval and wider(*self.interval),
            leaders=tuple(leaders),
            new_states=new_states and new_states._replace(interval=wider(*new_states.interval)),
        )


class Spent(NamedTuple):
    """What a result cost."""

    copies: int
    rounds: int
    settings: int
    history: tuple[Progress, ...]


def conclude(problem: "Problem", strategy: str, verdict: Verdict, spent: Spent) -> Selection:
    """The result of a run, or of records."""
    if problem.preparations is not None and problem.preparations.truncation:
        # Truncation moves no risk by more than its size.
        verdict = verdict.widened(problem.preparations.truncation)
    assert verdict.interval is not None
    assert verdict.priors is not None
    low, high = map(float, verdict.interval)
    # No risk is negative, so the upper end bounds the excess over any measurement.
    by_interval = verdict.withheld or verdict.against == "every measurement"
    epsilon = high if by_interval else min(float(verdict.epsilon), 1.0)
    new_states, wanted = verdict.new_states, problem.error or problem.epsilon
    return Selection(
        predictor=verdict.predictor,
        index=verdict.winner,
        copies=spent.copies,
        epsilon=epsilon,
        delta=problem.delta,
        certified=epsilon <= wanted and not verdict.withheld,
        risk_interval=(low, high),
        strategy=strategy,
        rounds=spent.rounds,
        settings=spent.settings,
        requested_epsilon=wanted,
        assumptions=(*verdict.assumptions, NEW_STATES) if new_states else verdict.assumptions,
        leaders=verdict.leaders,
        history=spent.history,
        uncovered=verdict.uncovered,
        against=verdict.against,
        scope=verdict.scope,
        baseline=float((verdict.priors @ problem.loss).min()),
        new_state_risk=new_states.risk if new_states else None,
        new_state_interval=new_states.interval if new_states else None,
        test_copies=verdict.test_copies,
        delivered=verdict.delivered,
        withheld=verdict.withheld,
    )


def shares_in_words(labels: Sequence[Any], shares: Floats) -> str:
    """As in ``a: 0.4, b: 0.6``."""
    pairs = zip(labels, shares.tolist(), strict=True)
    return list_labels([f"{label}: {share:.4g}" for label, share in pairs])
