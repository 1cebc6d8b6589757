"""Running trials here, or on another library's executor, and collecting rows as they finish."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager
from itertools import islice
from typing import Any

from bornlearn._sweep.grid import name_trial
from bornlearn._sweep.layout import Row

Job = Callable[[Row], Row]
Rows = Generator[Row, None, None]

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Workers that a killed sweep leaves behind exit once they have been idle for this long.
_IDLE_SECONDS = 20
_QUEUED_FOR_EACH_WORKER = 8

_worker_job: Job


def run_here(job: Job, trials: list[Row]) -> Rows:
    """Run the trials in this process, in order."""
    for trial in trials:
        with _naming(trial):
            row = job(trial)
        yield row


def run_on_cores(job: Job, trials: list[Row], workers: int) -> Rows:
    """Run the trials in worker processes, each of which receives ``job`` once."""
    from joblib.externals.loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(
        workers, initializer=_keep_job, initargs=(job,), env=_ONE_THREAD, timeout=_IDLE_SECONDS
    )
    try:
        window = _QUEUED_FOR_EACH_WORKER * workers
        yield from collect(lambda trial: pool.submit(_run_kept_job, trial), trials, window)
    finally:
        pool.shutdown(kill_workers=True)


def collect(submit: Callable[[Row], "Future[Any]"], trials: list[Row], window: int) -> Rows:
    """Keep ``window`` trials submitted. Each is a task of its own, so none waits to be saved."""
    waiting = iter(trials)
    running: dict[Future[Any], Row] = {}
    while True:
        for trial in islice(waiting, window - len(running)):
            with _naming(trial):
                running[submit(trial)] = trial
        if not running:
            return
        # Failures come last, so that the trials that finished beside them are kept.
        for future in sorted(wait(running, return_when=FIRST_COMPLETED).done, key=_failed):
            with _naming(running.pop(future)):
                row = future.result()
            yield row


def _failed(future: "Future[Any]") -> bool:
    return future.cancelled() or future.exception() is not None


@contextmanager
def _naming(trial: Row) -> Iterator[None]:
    try:
        yield
    except BrokenExecutor as error:
        # Every waiting trial gets this error, so the one at hand need not be to blame.
        raise ValueError(
            "a worker process died, perhaps for lack of memory; try fewer jobs"
        ) from error
    except Exception as error:
        cause = error if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
        raise ValueError(f"the trial with {name_trial(trial)} failed: {cause}") from error


def _keep_job(job: Job) -> None:
    global _worker_job
    _worker_job = job


def _run_kept_job(trial: Row) -> Row:
    return _worker_job(trial)
