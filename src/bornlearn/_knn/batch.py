"""A batch of simulated searches: equal queries are worked out once, and jobs share the rest."""

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from bornlearn._knn.oracles.base import Oracle
from bornlearn._knn.search.minimum import Neighbors
from bornlearn._knn.search.schedule import Schedule
from bornlearn._physics.blas import one_blas_thread

# Below this many (query, row) pairs, starting threads costs more than it saves.
_PARALLEL_PAIRS = 1_000_000


def search_batch(
    oracle: Oracle, queries: np.ndarray, schedule: Schedule, streams: np.ndarray, n_jobs: int | None
) -> Neighbors:
    """Search for each query with its own stream. The result does not depend on ``n_jobs``."""
    if len(queries) == 1:
        return oracle.search(queries, schedule, streams)
    distinct, places = _distinct(queries, streams)
    jobs = 1 if len(distinct) * schedule.n_rows < _PARALLEL_PAIRS else effective_n_jobs(n_jobs)
    if jobs == 1:
        found = oracle.search(queries[distinct], schedule, streams[distinct])
    else:
        shares = np.array_split(distinct, min(jobs, len(distinct)))
        tasks = [delayed(_search_share)(oracle, queries[i], schedule, streams[i]) for i in shares]
        with one_blas_thread():
            found = Neighbors.join(Parallel(len(shares), prefer="threads")(tasks))
    return Neighbors(*(field[places] for field in found))


def _distinct(queries: np.ndarray, streams: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the distinct queries, and each query's place among them."""
    # Equal queries have one stream, and so one answer.
    _, first, same_stream = np.unique(streams[:, 0], return_index=True, return_inverse=True)
    twins = first[same_stream]
    equal = (queries == queries[twins]).all(axis=1)
    return np.unique(np.where(equal, twins, np.arange(len(queries))), return_inverse=True)


def _search_share(
    oracle: Oracle, queries: np.ndarray, schedule: Schedule, streams: np.ndarray
) -> Neighbors:
    # A search advances its streams, and a worker process may be handed them read-only.
    return oracle.search(queries, schedule, streams.copy())
