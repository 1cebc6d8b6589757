"""The sweep itself: check the grid, skip what is saved, run the rest."""

from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack, closing
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

from joblib import cpu_count
from numpy.typing import ArrayLike

from bornlearn._checks import Seed, import_extra, make_rng
from bornlearn._qerm.loop.learning import design
from bornlearn._qerm.measurements import Measurements
from bornlearn._reading import FilePath
from bornlearn._sweep.executors import Job, Rows, run_here, run_on_cores
from bornlearn._sweep.results import open_results
from bornlearn._sweep.schema import Row
from bornlearn._sweep.study import Study
from bornlearn._sweep.trials import check_seeds, grid_points, name_trial

if TYPE_CHECKING:
    from pandas import DataFrame

    from bornlearn._knn.classifier import QKNeighborsClassifier


def sweep(
    model: "Measurements | Callable[..., Any] | QKNeighborsClassifier",
    data: Any,
    *,
    grid: Mapping[str, Any] | None = None,
    seeds: int | Collection[int] = 10,
    loss: ArrayLike | None = None,
    path: FilePath | None = None,
    n_jobs: int | None = None,
    client: Any = None,
    random_state: Seed = None,
    progress: Callable[[int, int], object] | None = None,
) -> "DataFrame":
    """Run a learner at every point of a grid, once for each seed.

    Parameters
    ----------
    model, data : Measurements or `design`, and Ensemble; or QKNeighborsClassifier and (X, y)
        A trial is one call of `learn` or `design`, or one stratified cross-validation. With
        Measurements, the strategy ``"design"`` takes them as its rivals. With `design`,
        ``qubit_wise`` means depth 0, and ``excess`` is over the Helstrom limit.
    grid : mapping, optional
        A value or a list of values for each parameter that is to change. QERM has ``strategy``,
        ``epsilon``, ``delta``, ``max_copies`` and ``qubit_wise``. kNN has ``folds`` and the
        classifier's parameters, other than ``sampler``, ``n_jobs`` and ``random_state``.
    seeds : int or collection of int
        How many trials to run at each point, or their numbers.
    loss : array of shape (labels, labels), optional
        As for `learn`.
    path : str or Path, optional
        A CSV file that receives each trial as it finishes. Trials already in it are not run again.
    n_jobs : int, optional
        Local processes. The default, like -1, is one a core. 1 is quickest for a short sweep.
    client : distributed.Client, optional
        Run on this Dask cluster instead, which needs no shared disk. Each worker holds the data
        until the sweep ends or, if the client is killed, until the scheduler restarts.
    random_state : int or Generator, optional
        With a trial's parameters and seed number, it fixes that trial. The default is the
        classifier's, then the one stored at ``path``, then a fresh one.
    progress : callable, optional
        Called with the trials finished and their total.

    Returns
    -------
    DataFrame
        One row a trial, sorted by parameters and seed, and the same however it was run.
        ``attrs["random_state"]`` repeats it.

    Examples
    --------
    >>> import bornlearn as bl
    >>> candidates, source = bl.Measurements.all_paulis(1), bl.datasets.octant()
    >>> grid = {"epsilon": [0.1, 0.2]}
    >>> table = bl.sweep(candidates, source, grid=grid, seeds=2, n_jobs=1, random_state=0)
    >>> table.epsilon.tolist(), table.seed.tolist()
    ([0.1, 0.1, 0.2, 0.2], [0, 1, 0, 1])
    """
    study, numbers = _study(model, data, loss), check_seeds(seeds)
    layout, run = study.layout, _executor(n_jobs, client)
    points = grid_points(layout, study.defaults, {} if grid is None else grid, len(numbers))
    for point in points:
        _check_point(study, point)
    if random_state is None:
        random_state = getattr(model, "random_state", None)
    seed = _as_integer(random_state)
    # Seed by seed, so that an unfinished sweep already covers the whole grid.
    trials = [point | {"seed": number} for number in numbers for point in points]
    with ExitStack() as stack:
        file, rows = None, {}
        if path is not None:
            file = stack.enter_context(open_results(path, layout))
            if random_state is None and file.random_state is not None:
                seed = file.random_state
            file.claim(study.fingerprints() | {"random_state": str(seed)})
            rows = file.rows
        left = [trial for trial in trials if layout.key(trial) not in rows]
        report, saved = progress or (lambda _done, _total: None), len(trials) - len(left)
        report(saved, len(trials))
        arrivals = stack.enter_context(closing(run(partial(study.run, seed), left)))
        for done, row in enumerate(arrivals, saved + 1):
            if file is not None:
                file.append(row)
            rows[layout.key(row)] = row
            report(done, len(trials))
    return layout.table((rows[layout.key(trial)] for trial in trials), seed)


def _study(model: object, data: object, loss: ArrayLike | None) -> Study:
    if isinstance(model, Measurements) or model is design:
        from bornlearn._sweep.qerm import QermStudy

        return QermStudy(model if isinstance(model, Measurements) else None, data, loss)
    from bornlearn._knn.classifier import QKNeighborsClassifier
    from bornlearn._sweep.knn import KnnStudy

    if not isinstance(model, QKNeighborsClassifier):
        raise ValueError(
            "model must be Measurements, the function design or a QKNeighborsClassifier, "
            f"got {type(model).__name__}"
        )
    if loss is not None:
        raise ValueError("loss must be None for kNN, whose trials count the rows predicted rightly")
    return KnnStudy(model, data)


def _check_point(study: Study, point: Row) -> None:
    try:
        study.check(point)
    except ValueError as error:
        changed = {name: value for name, value in point.items() if value != study.defaults[name]}
        place = f" (in the grid at {name_trial(changed)})" if changed else ""
        raise ValueError(f"{error}{place}") from None


def _as_integer(random_state: Seed) -> int:
    # Short enough to type, and for a spreadsheet to show in full.
    drawn = make_rng(random_state).integers(10**11)
    return int(random_state if isinstance(random_state, Integral) else drawn)


def _executor(n_jobs: int | None, client: Any) -> Callable[[Job, list[Row]], Rows]:
    if client is not None:
        if not isinstance(client, import_extra("distributed", "dask").Client):
            raise ValueError(f"client must be a distributed.Client, got {type(client).__name__}")
        if n_jobs is not None:
            raise ValueError("the number of jobs is for local cores; leave it out with a cluster")
    wanted = -1 if n_jobs is None else n_jobs
    if isinstance(wanted, bool) or not isinstance(wanted, int | Integral) or not wanted:
        raise ValueError(f"n_jobs must be None or a nonzero integer, got {n_jobs!r}")
    cores = int(wanted if wanted > 0 else cpu_count() + 1 + wanted)

    def run(job: Job, trials: list[Row]) -> Rows:
        if client is not None and trials:
            from bornlearn._sweep.cluster import run_on_cluster

            return run_on_cluster(job, trials, client)
        workers = min(cores, len(trials))
        return run_on_cores(job, trials, workers) if workers > 1 else run_here(job, trials)

    return run
