"""Each speed target beside its peer: ``python -m benchmarks.speed [DATA]``.

Ratios are of CPU time on one thread after warm-up. Each row runs in its own process, whose peak
memory is read once our side has run; it includes the libraries imported. DATA/paulis holds
ch4-8483.txt, a methane Hamiltonian from github.com/teaguetomesh/vqe-term-grouping.
"""

import argparse
import os
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import bornlearn as bl
from benchmarks import grouping
from benchmarks.width import ONE_THREAD


def peak(who=resource.RUSAGE_SELF):
    return resource.getrusage(who).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def group(source, *peers):
    paulis = grouping.read_paulis(source) if isinstance(source, Path) else source
    warm_up = grouping.random_strings(50, 4)
    grouping.ours(warm_up, False)()
    (count, seconds), memory = grouping.timed(grouping.ours(paulis, False)), peak()
    grouping.check(paulis, grouping.ours(paulis, False)())
    if not peers:
        return f"{count:,} groups in {seconds:.2f} s", memory
    for peer in peers:
        peer(warm_up, False)()
    counts, times = zip(*(grouping.timed(peer(paulis, False)) for peer in peers), strict=True)
    return f"{min(times) / seconds:.0f}×; {count} groups against {min(counts)}", memory


def plan_a_round():
    rng = np.random.default_rng(0)
    classes = [
        bl.Measurements.local_paulis(23, 3),
        bl.Measurements.from_paulis(map("".join, rng.choice(list("IXYZ"), (50_000, 30)))),
    ]
    bl.learn(bl.Measurements.local_paulis(4, 2), bl.datasets.ising(4))
    jobs = [lambda c=c: bl.Experiment(c, noisy=False).ask() for c in classes]
    seconds, memory = max(grouping.timed(job)[1] for job in jobs), peak()
    peer = grouping.timed(grouping.qiskit(grouping.random_strings(3_000, 12), False))[1]
    return f"{peer / seconds:.1f}×", memory


def simulate_shots(n_qubits):
    from benchmarks import shots

    rng = np.random.default_rng(0)
    circuits = [shots.layered(n_qubits, rng) for _ in range(8)]
    shots.check(circuits, rng)
    ours, aer = shots.time_shots(circuits, 1000, 200, rng)
    return f"{aer / ours:.0f}×", peak()


def predict(oracle, rows, features):
    from benchmarks import knn_speed

    case = knn_speed.Case(rows, features)
    X, y, queries = knn_speed.table(case)
    model = bl.QKNeighborsClassifier(oracle=oracle, random_state=0).fit(X, y)
    own, memory = knn_speed.milliseconds(model.predict, queries, case.batch), peak()
    direct, whitened, to_kth = knn_speed.peer_times(case, X, y, queries, model.precision_)
    knn_speed.agreement(model, X, queries, to_kth)
    return f"{(direct if oracle == 'phase' else whitened) / own:.1f}×", memory


def start_up():
    def seconds(*arguments):
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        return time.perf_counter() - start

    ours = min(seconds("-m", "bornlearn", "--help") for _ in range(5))
    memory = peak(resource.RUSAGE_CHILDREN)
    return f"{min(seconds('-c', 'import sklearn') for _ in range(5)) / ours:.1f}×", memory


def rows(data):
    """Work, peer, target, and the job that measures it."""
    if data:
        job = group, data / "paulis" / "ch4-8483.txt", grouping.qiskit
        yield "Group methane's 8,484 strings", "Qiskit", "100×, at most 190 groups", job
    both = grouping.qiskit, grouping.pennylane
    for name, paulis in [
        ("3,000 random strings", grouping.random_strings(3_000, 12)),
        ("3,675 strings of weight ≤ 3", grouping.local_strings(10, 3)),
    ]:
        yield f"Group {name}", "Qiskit, PennyLane", "50×, no more groups", (group, paulis, *both)
    yield "Group 100,000 strings", "–", "500 MB", (group, grouping.random_strings(100_000, 30))
    yield "Plan a round, 100,000 candidates", "Qiskit, grouping 3,000", "1×", (plan_a_round,)
    for n_qubits, target in (8, "50×"), (14, "20×"):
        yield f"Simulate shots, {n_qubits} qubits", "Aer", target, (simulate_shots, n_qubits)
    shapes = (100_000, 16), (1_000_000, 16), (100_000, 64)
    for oracle, peer, target, count in [
        ("phase", "scikit-learn, Mahalanobis", "10×", 2),
        ("arithmetic", "FAISS, scikit-learn, whitened", "2×", 3),
    ]:
        for m, n in shapes[:count]:
            yield f"kNN `{oracle}`, {m:,} × {n}", peer, target, (predict, oracle, m, n)
    yield "`bornlearn --help`", "`import sklearn`", "3×", (start_up,)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    os.environ.update(ONE_THREAD)
    print("| Work | Faster of | Target | Measured | Peak memory |\n|---|---|---|---|---|")
    for work, peer, target, job in rows(parser.parse_args().data):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            measured, memory = fresh.submit(*job).result()
        print(f"| {work} | {peer} | {target} | {measured} | {memory:.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
