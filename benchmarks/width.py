"""Time and peak memory of whole jobs, small to large: ``python -m benchmarks.width [DATA]``.

Each job is a fresh process, imports included. Run it twice on a new installation, so that only the
rows that say "cold" compile. DATA holds the public sets that docs/performance.md names.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from threading import Timer

IMPORTS = "import numba, pandas, sklearn.base, sklearn.model_selection"
# Through the environment, so that it reaches every library that a fresh process loads.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
SETUP = "from benchmarks.width_inputs import *; M = bl.Measurements; "
LONGEST_SECONDS = 300

SHOTS, STATES, SITES = (2_000, 20_000, 200_000), (40, 400, 4_000), (20, 50, 200)
ROWS, BASES, LABELS = (2_000, 20_000, 200_000), (200, 2_000, 20_000), (3, 10, 30)

COMMANDS = [
    "demo",
    "knn iris.csv",
    "knn 1000-rows.csv",
    "knn 100000-rows.csv --predict 1000-rows.csv",
    "knn 100000-rows.csv --predict 1000-rows.csv --neighbors auto",
    "plan --qubits 8 --candidates paulis:2",
    "plan --qubits 30 --candidates paulis:3",
    "cost --rows 1000000 --features 16",
    "sweep ising:6 --grid strategy=fixed,race --seeds 10",
    "lab start lab --labels a,b --qubits 8",
    "lab ask lab",
]
ON_DATA = [
    "knn {}/tables/letter-recognition.data",
    "knn {}/tables/Dry_Bean_Dataset.xlsx",
    "learn {}/states/vqe4 --candidates povms --output model.json",
    "predict model.json {}/states/vqe4 --copies 20",
    "learn {}/states/vqe12 --candidates rules",
    "learn {}/states/vqe12 --classes tfim,heisenberg --candidates paulis:3",
    "learn {}/states/vqe20 --candidates rules --max-copies 1000000",
    "learn {}/states/vqe20 --classes tfim,heisenberg --candidates paulis:2",
    "learn {}/records/two-devices.csv --candidates paulis:4",
    "learn {}/states/vqe4",
    "learn {}/states/vqe12",
    "learn {}/states/vqe20",
    "learn {}/records/ising-150-sites.csv",
    "group {}/paulis/heisenberg-370-qubits.txt",
    "group {}/paulis/nacl-42599.txt",
]
PYTHON = {
    "`learn`, Ising, 8 qubits, weight ≤ 2": "bl.learn(M.local_paulis(8, 2), bl.datasets.ising(8))",
    "The same at ε = 0.002": "bl.learn(M.local_paulis(8, 2), bl.datasets.ising(8), epsilon=0.002)",
    "`learn`, weight ≤ 2 on 100 stabilizer qubits": "bl.learn(M.local_paulis(100, 2), ghz(100))",
    "`learn`, weight ≤ 3 on 50 stabilizer qubits": "bl.learn(M.local_paulis(50, 3), ghz(50))",
    "`learn`, weight 1 on 24 dense qubits": "bl.learn(M.local_paulis(24, 1), "
    "bl.Ensemble.from_vectors(np.eye(2, 2**24), [0, 1]))",
    "`learn`, 100 dense POVMs on 6 qubits": "bl.learn(povms(100), bl.datasets.ising(6))",
    "`learn`, 1,000 dense POVMs on 6 qubits": "bl.learn(povms(1000), bl.datasets.ising(6))",
    "`learn`, all POVMs on 5 qubits": "bl.learn(M.all_povms(5), bl.datasets.ising(5))",
    "`pairs`, all Paulis on 11 qubits": "bl.learn(M.all_paulis(11), hidden(11), strategy='pairs')",
    "`QERMClassifier`, 1,000,000 `States`": "s = bl.datasets.ising(8); "
    "bl.QERMClassifier().fit(*s.draw(10**6)).score(*s.draw(10**6))",
    "`Records`, 100,000 shadows of 20 qubits": "bl.learn(M.local_paulis(20, 2), bl.Records"
    ".from_shadows(*(rng.integers(k, size=(10**5, 20)) for k in (2, 3)), np.arange(10**5) % 2))",
    "kNN `fit`, 100,000 × 16": "knn(10**5)",
    "kNN `fit`, 1,000,000 × 16": "knn(10**6)",
    "kNN `fit` and `resources`, 100,000 × 16": "knn(10**5).resources()",
    "`estimate_distances`, 1,000,000 × 16": "X = rng.normal(size=(10**6, 16)); "
    "bl.estimate_distances(X, X[0])",
    "`find_smallest`, 10 of 10,000,000": "bl.find_smallest(rng.random(10**7), 10)",
}

# Jobs in three sizes: what is varied, its values, and the job with {} for one of them.
GROWING_COMMANDS = [
    ("shots of 100 sites", SHOTS, "learn shots-{0}.csv --output shots-{0}.json"),
    ("shots", SHOTS, "predict shots-{0}.json new-{0}.csv --report page.html"),
    ("shots", SHOTS, "evaluate shots-{0}.json new-{0}.csv --copies 5"),
    ("states of 12 qubits", STATES, "learn states-{0}.npz --output states-{0}.json"),
    ("states", STATES, "evaluate states-{0}.json states-{0}.npz --copies 20"),
    ("sites", SITES, "learn chains-{0} --rivals paulis:2"),
    ("rows, four of them distinct", ROWS, "knn copies-{0}.csv"),
    ("seeds", (2, 20, 200), "sweep ising:8 --design --grid max_copies=1000 --seeds {0}"),
]
GROWING_PYTHON = [
    ("`design`, Ising 12", "copies", SHOTS, "design(bl.datasets.ising(12), max_copies={})"),
    ("`design`, 12 qubits", "labels", LABELS, "design(tilted(300, {}))"),
    ("`design`, matrix product states", "sites", SITES, "design(chains({}))"),
    ("`design`, 200 sites", "labels", LABELS, "design(chains(200, {}))"),
    ("`design`, 200 sites", "copies", SHOTS, "design(chains(200), max_copies={})"),
    ("`design(error=0.01)`, 12 qubits", "states", STATES, "design(tilted({}), error=0.01)"),
    ("`design(together=2)`, 12 qubits", "labels", LABELS, "design(tilted(300, {}), together=2)"),
    ("`design`, an `Apparatus`", "preparations", STATES, "design(apparatus({}), max_settings=20)"),
    ("`design`, `Records` of 100 sites", "shots", SHOTS, "design(records({}))"),
    (
        "`design`, shadows of 20 qubits, rivals of weight ≤ 3",
        "bases",
        BASES,
        "design(shadows({}), rivals=M.local_paulis(20, 3))",
    ),
    ("`learn`, the same", "bases", BASES, "learn(M.local_paulis(20, 3), shadows({}))"),
    (
        "`classify`, 100 sites",
        "shots",
        (10**4, 10**5, 10**6),
        "Selection.load('shots-20000.json').predictor.classify(snapshots({})[0])",
    ),
]


def run(arguments, folder, **environment):
    """A process's wall time, CPU time and peak megabytes."""
    paths = [str(Path(__file__).resolve().parents[1]), *sys.path]
    environment = os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(paths)} | environment
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        job = subprocess.Popen(
            [sys.executable, *arguments], cwd=folder, env=environment, stdout=log, stderr=log
        )
        watch = Timer(LONGEST_SECONDS, job.kill)
        watch.start()
        try:
            _, status, usage = os.wait4(job.pid, 0)
        finally:
            watch.cancel()
        wall = time.perf_counter() - start
        if status:
            log.seek(0)
            raise SystemExit(f"{' '.join(arguments)} failed or timed out:\n{log.read()[-2000:]}")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return wall, usage.ru_utime + usage.ru_stime, megabytes


def command(text, data=None):
    return ["-m", "bornlearn", *(word.format(data) for word in text.split())]


def single_jobs(folder, data):
    def show(title, arguments, **environment):
        wall, cpu, megabytes = run(arguments, folder, **environment)
        print(f"| {title} | {wall:.1f} s | {cpu:.1f} s | {megabytes:,.0f} MB |", flush=True)

    print("| Job | Time | CPU | Peak memory |\n|---|---|---|---|")
    show("Importing NumPy, Numba, pandas and scikit-learn", ["-c", IMPORTS])
    for text in COMMANDS[:3]:
        show(f"`{text}`, cold", command(text), NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder))
    for text in COMMANDS + (ON_DATA if data else []):
        show(f"`{text.replace('{}/', '')}`", command(text, data and data.resolve()))
    for title, code in PYTHON.items():
        show(title, ["-c", SETUP + code])


def growing_jobs(folder):
    def show(title, counted, sizes, jobs):
        results = [run(arguments, folder) for arguments in jobs]
        times = " | ".join(f"{wall:.1f} s" for wall, _, _ in results)
        varied = f"{'; '.join(f'{size:,}' for size in sizes)} {counted}"
        print(f"| {title} | {varied} | {times} | {results[-1][2]:,.0f} MB |", flush=True)

    print("| Job | Sizes | Small | Usual | Large | Its peak memory |\n|---|---|---|---|---|---|")
    for counted, sizes, text in GROWING_COMMANDS:
        show(f"`{text.format('N')}`", counted, sizes, [command(text, size) for size in sizes])
    for title, counted, sizes, code in GROWING_PYTHON:
        show(title, counted, sizes, [["-c", f"{SETUP}bl.{code.format(size)}"] for size in sizes])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--only", choices=["single", "growing"], help="Make just one table.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, because a child's peak memory starts from its parent's.
        run(["-c", f"{SETUP}write_files({SHOTS}, {STATES}, {SITES}, {ROWS})"], folder)
        if arguments.only != "growing":
            single_jobs(folder, arguments.data)
            print()
        if arguments.only != "single":
            growing_jobs(folder)


if __name__ == "__main__":
    main()
