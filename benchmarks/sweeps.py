"""A sweep's overhead for each trial, and its speed-up on two local or Dask workers.

Run it on an idle machine: ``python benchmarks/sweeps.py [SEEDS]``.
"""

import sys
import tempfile
import time
from pathlib import Path

from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal

import bornlearn as bl


def main(seeds):
    source, candidates = bl.datasets.ising(4), bl.Measurements.local_paulis(4, 2)
    grid = {"strategy": "fixed", "epsilon": 0.05}

    def timed(name, **options):
        with tempfile.TemporaryDirectory() as folder:
            options |= {"path": Path(folder, "results.csv"), "random_state": 0}
            start, cpu = time.perf_counter(), time.process_time()
            table = bl.sweep(candidates, source, grid=grid, seeds=seeds, **options)
            wall, cpu = time.perf_counter() - start, time.process_time() - cpu
        print(f"{name:<18}{wall:7.2f} s, {1e3 * cpu / seeds:6.2f} ms of this process a trial")
        return table, wall

    bl.sweep(candidates, source, grid=grid, seeds=3, n_jobs=1)
    start = time.process_time()
    for seed in range(seeds):
        bl.learn(candidates, source, **grid, random_state=seed)
    print(f"learn in a loop: {1e3 * (time.process_time() - start) / seeds:.2f} ms a trial")
    serial, alone = timed("serial", n_jobs=1)
    runs = {"two local workers": timed("two local workers", n_jobs=2)}
    quiet = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **quiet)
    with cluster, Client(cluster) as client:
        runs["two Dask workers"] = timed("two Dask workers", client=client)
    for name, (table, wall) in runs.items():
        assert_frame_equal(table, serial, check_exact=True)
        print(f"{name}: {alone / wall:.2f} times as fast, with the same table")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 3_000)
