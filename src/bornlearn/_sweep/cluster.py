"""Running trials on Dask. Only this module needs the ``dask`` extra."""

from contextlib import suppress
from uuid import uuid4

from distributed import Client, WorkerPlugin, get_worker

from bornlearn._sweep.executors import Job, Rows, Task, collect, run_task
from bornlearn._sweep.schema import Row

# A cluster may grow in mid-sweep, so queue more than its present workers need.
_FEWEST_QUEUED, _QUEUED_FOR_EACH_THREAD = 256, 4


class _Delivery(WorkerPlugin):
    """The scheduler hands a plugin once to each worker, also to one that joins later.

    Scattered data would instead be lost with the workers that hold it.
    """

    def __init__(self, job: Job) -> None:
        self.job = job


def run_on_cluster(job: Job, trials: list[Row], client: Client) -> Rows:
    """Run the trials as Dask tasks. The scheduler reruns those of a worker that dies."""
    name = f"bornlearn-sweep-{uuid4().hex}"
    pool = client.get_executor(pure=False)
    window = max(_FEWEST_QUEUED, _QUEUED_FOR_EACH_THREAD * sum(client.nthreads().values()))
    try:
        client.register_plugin(_Delivery(job), name=name)
        yield from collect(lambda task: pool.submit(_run_delivered, name, task), trials, window)
    finally:
        # A lost connection must not hide the error, or the results, that came before it.
        with suppress(Exception):
            pool.shutdown(wait=False)
        with suppress(Exception):
            client.unregister_worker_plugin(name)


def _run_delivered(name: str, task: Task) -> list[Row]:
    delivery = get_worker().plugins[name]
    assert isinstance(delivery, _Delivery)
    return run_task(delivery.job, task)
