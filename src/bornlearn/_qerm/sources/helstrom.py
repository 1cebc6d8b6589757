"""The Helstrom limit as a yardstick, for which no result should have to wait long."""

from contextlib import suppress

from bornlearn._arrays import Floats
from bornlearn._qerm.sources.ensemble import Ensemble

# In multiplications: a second or two.
_QUICK_WORK = 10**9
_STEPS = 40


def limit_if_quick(source: Ensemble, loss: Floats, patience: float = 1) -> float | None:
    """The least risk on one copy; None if that would take over ``patience`` seconds or two."""
    states, n_labels = len(source.bank.owners), len(source.labels)
    span = min(states, 1 << source.n_qubits)
    # Two labels take one diagonalisation. More take many steps, each with a matrix for each.
    work = span**3 * (1 if n_labels == 2 else _STEPS * n_labels)
    work += states * span * source.bank.components.overlap_work()
    if work <= patience * _QUICK_WORK:
        with suppress(ValueError):
            return source.best_risk(loss)
    return None
