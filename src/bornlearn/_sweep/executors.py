"""Running trials here, or on another library's executor, and collecting rows as they finish."""

import os
import time
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from threading import Thread
from typing import Any

from bornlearn._sweep.schema import Row
from bornlearn._sweep.trials import name_trial

Job = Callable[[Row], Row]
Rows = Generator[Row, None, None]
Task = list[Row]

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_QUEUED_FOR_EACH_WORKER = 8
# Sending a task costs as much as a quick trial, so such trials share one. It returns after this
# long, which bounds the finished work that an interruption can lose.
_TASK_SECONDS, _MOST_TRIALS_A_TASK = 0.1, 16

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

    # Workers exit when this pipe closes, so that none outlives a sweep that fails or is killed.
    lifeline, held = Pipe(duplex=False)
    pool = ProcessPoolExecutor(
        workers, initializer=_start_worker, initargs=(job, lifeline), env=_ONE_THREAD
    )
    with lifeline, pool, held:
        window = _QUEUED_FOR_EACH_WORKER * workers
        yield from collect(lambda task: pool.submit(_run_kept_job, task), trials, window)


def collect(submit: Callable[[Task], "Future[Any]"], trials: list[Row], window: int) -> Rows:
    """Keep ``window`` tasks submitted. The trials that one did not reach then go one to a task."""
    size = min(max(len(trials) // window, 1), _MOST_TRIALS_A_TASK)
    waiting = deque(_tasks(trials, size))
    running: dict[Future[Any], Task] = {}
    while waiting or running:
        while waiting and len(running) < window:
            task = waiting.popleft()
            with _naming(task[0]):
                running[submit(task)] = task
        # Failures come last, so that the trials that finished beside them are kept.
        for future in sorted(wait(running, return_when=FIRST_COMPLETED).done, key=_failed):
            task = running.pop(future)
            with _naming(task[0]):
                rows = future.result()
            waiting.extend([trial] for trial in task[len(rows) :])
            yield from rows


def run_task(job: Job, task: Task) -> list[Row]:
    """The rows of a task's first trial, and of as many more as there is time for."""
    deadline = time.monotonic() + _TASK_SECONDS
    rows = [job(task[0])]
    # A later trial that fails is sent again alone, and its error is reported then.
    with suppress(Exception):
        while len(rows) < len(task) and time.monotonic() < deadline:
            rows.append(job(task[len(rows)]))
    return rows


def _tasks(trials: list[Row], size: int) -> list[Task]:
    """Trials share a task only if they differ in nothing but the seed, and so take as long."""
    latest: dict[tuple[Any, ...], Task] = defaultdict(list)
    tasks = []
    for trial in trials:
        point = tuple(value for name, value in trial.items() if name != "seed")
        if not latest[point]:
            tasks.append(latest[point])
        latest[point].append(trial)
        if len(latest[point]) == size:
            del latest[point]
    return tasks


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
    except CancelledError as error:
        raise ValueError("the cluster cancelled the trials, or its scheduler was lost") from error
    except Exception as error:
        cause = error if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
        raise ValueError(f"the trial with {name_trial(trial)} failed: {cause}") from error


def _start_worker(job: Job, lifeline: Connection) -> None:
    global _worker_job
    _worker_job = job
    Thread(target=_exit_on_close, args=(lifeline,), daemon=True).start()


def _exit_on_close(lifeline: Connection) -> None:
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    os._exit(0)


def _run_kept_job(task: Task) -> list[Row]:
    return run_task(_worker_job, task)
