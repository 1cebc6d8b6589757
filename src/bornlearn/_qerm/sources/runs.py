"""Runs of single preparations, for the sources that make one state at a time."""

from collections.abc import Sequence

import numpy as np

from bornlearn._arrays import Bits
from bornlearn._checks import check_limit
from bornlearn._physics.pauli.strings import pack_bits
from bornlearn._qerm.counts import Counts, merged
from bornlearn._qerm.loop.requests import Request
from bornlearn._qerm.preparations import Preparations
from bornlearn._qerm.sources.base import Run

MAX_ROUND_SHOTS = 10**9

# Against drift, a preparation's shots in a setting are spread over the round in a few runs.
_SHORTEST_RUN, _MOST_RUNS = 512, 4


def shuffled_runs(
    requests: Sequence[Request],
    preparations: Preparations,
    rng: np.random.Generator,
    *,
    spread: bool,
) -> list[Run]:
    """A round's runs in a random order. With ``spread``, long ones are cut into a few."""
    total = sum(request.shots for request in requests)
    check_limit("the number of shots in a round", total, MAX_ROUND_SHOTS, "raise epsilon")
    runs = [
        run._replace(shots=size)
        for request in requests
        for run in _runs_of(request, preparations, rng)
        for size in (_spread(run.shots, request.min_shots) if spread else [run.shots])
    ]
    return [runs[place] for place in rng.permutation(len(runs))]


def counts_of(run: Run, bits: Bits, preparations: Preparations) -> Counts:
    """A run's shots, of shape (shots, bits), as counts under its label and its state."""
    copies = len(run.preparations)
    state = np.ravel_multi_index(run.preparations, (len(preparations),) * copies)
    states = np.full(len(bits), state)
    labels = preparations.label_keys(states, copies)
    return merged(Counts(labels, pack_bits(bits), np.ones(len(bits), np.int64), states))


def _runs_of(request: Request, preparations: Preparations, rng: np.random.Generator) -> list[Run]:
    """A request as runs of single preparations, for a source that cannot draw states itself."""
    quota = request.quota
    # Only a folder of format version 1 leaves the states of such a source open.
    if quota.by != "state":
        quota = preparations.draw(request.shots, request.copies, rng, named=True)
    return [
        Run(request.id, (key,) if request.copies == 1 else divmod(key, len(preparations)), shots)
        for key, shots in quota.shots.items()
    ]


def _spread(shots: int, min_shots: int) -> list[int]:
    n_runs = min(max(shots // max(_SHORTEST_RUN, min_shots), 1), _MOST_RUNS)
    size = shots // n_runs // min_shots * min_shots
    return [size] * (n_runs - 1) + [shots - size * (n_runs - 1)]
