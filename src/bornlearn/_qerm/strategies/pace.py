"""How fast adaptive strategies spend. These numbers affect the bill, never a guarantee."""

FIRST_SHOTS = 24
"""Observations of each candidate before anything is known."""

MIXTURE_COST = 1.5
"""About how much confidence a mixture of bets loses against the best single bet."""

# Rounds in which the sample may grow from FIRST_SHOTS to its worst-case size.
_GROWING_ROUNDS = 7


def growth_limit(rounds: float, worst_case: float) -> float:
    """The most that one round may multiply a sample by. Needs judged from few copies are rough."""
    steady = max(2.0, (worst_case / FIRST_SHOTS) ** (1 / _GROWING_ROUNDS))
    return float(steady * 2 ** max(0.0, rounds - _GROWING_ROUNDS))


def overshoot(rounds: float) -> float:
    """The multiple of an estimated need to aim at: short of it early, past it as rounds run out."""
    return float(0.85 * 1.3 ** max(0.0, rounds - _GROWING_ROUNDS - 1))
