"""Running the loop against a source."""

from collections.abc import Callable

from numpy.typing import ArrayLike

from bornlearn._checks import Seed, check_count
from bornlearn._qerm.experiment import Experiment
from bornlearn._qerm.measurements.base import Measurements, check_candidates
from bornlearn._qerm.selection import Selection
from bornlearn._qerm.sources.base import Source
from bornlearn._qerm.sources.states import StateBatch, States


def learn(
    candidates: Measurements,
    source: Source | tuple[States, ArrayLike],
    *,
    epsilon: float = 0.05,
    delta: float = 0.05,
    strategy: str = "auto",
    loss: ArrayLike | None = None,
    max_copies: int | None = None,
    qubit_wise: bool | None = None,
    random_state: Seed = None,
    progress: Callable[[int, int], object] | None = None,
) -> Selection:
    """Pick the candidate that best predicts a source's labels, and certify it.

    Parameters
    ----------
    candidates : Measurements
    source : Ensemble, Device, Records, or the pair (States, y)
    epsilon, delta : float
        With probability 1 − delta, the choice is within epsilon of the best risk in the class.
    strategy : {"auto", "race", "pairs", "shadow", "fixed", "paper", "naive"}
    loss : array of shape (labels, labels), optional
        Entry [true, predicted], between 0 and 1. The default counts errors.
    max_copies : int, optional
        A hard cap. A run that meets it reports the epsilon that it did reach.
    qubit_wise : bool, optional
        Use product bases only. That is the default on hardware, and only there.
    random_state : int or Generator, optional
    progress : callable, optional
        Called with the copies spent and their ceiling, as counts come in.
    """
    source = _as_source(source)
    if check_candidates(candidates).n_qubits != source.n_qubits:
        raise ValueError(
            f"candidates must be on the source's {source.n_qubits} qubits, "
            f"got {candidates.n_qubits}"
        )
    caps = [check_count("max_copies", c) for c in (max_copies, source.capacity) if c is not None]
    experiment = Experiment(
        candidates,
        labels=source.labels,
        epsilon=epsilon,
        delta=delta,
        strategy=strategy,
        loss=loss,
        max_copies=min(caps, default=None),
        noisy=source.noisy,
        qubit_wise=qubit_wise,
        random_state=random_state,
    )
    while requests := experiment.ask():
        asked = [(request._setting, request.shots) for request in requests]
        for place, counts in source.run(asked, experiment._source_rng()):
            experiment._accept(requests[place].id, counts)
            if progress is not None:
                progress(experiment.copies, experiment._ceiling)
    return experiment.selection


def _as_source(source: Source | tuple[States, ArrayLike]) -> Source:
    if isinstance(source, tuple) and len(source) == 2 and isinstance(source[0], States):
        return StateBatch(*source)
    if isinstance(source, tuple) or not hasattr(source, "capacity"):
        raise ValueError(
            "source must be an Ensemble, a Device, Records or the pair (States, y), "
            f"got {type(source).__name__}"
        )
    return source
