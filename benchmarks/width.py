"""Wall time and peak memory of whole jobs, small to large: ``python -m benchmarks.width [DATA]``.

Each job is a fresh process with the kernels already compiled, imports included, unless it says
"cold". DATA holds the public sets that docs/performance.md names.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from sklearn.datasets import load_iris, make_classification

SETUP = """
import numpy as np, stim, bornlearn as bl
M, rng = bl.Measurements, np.random.default_rng(0)
def ghz(n):
    text = "H 0\\n" + "".join(f"CX 0 {q}\\n" for q in range(1, n))
    circuits = [stim.Circuit(text + f"X_ERROR({p}) 3") for p in (0.2, 0.8)]
    return bl.Ensemble.from_circuits(circuits, [0, 1])
def povms(count):
    from scipy.stats import unitary_group
    half = unitary_group.rvs(64, count, random_state=0)[:, :, :32]
    return M.from_povms(np.stack([p := half @ half.conj().mT, np.eye(64) - p], 1))
def hidden(n):
    from qiskit.quantum_info import random_statevector, Pauli
    vector = random_statevector(2**n, seed=0).data
    turned = Pauli(("XYZ" * n)[:n]).to_matrix(sparse=True) @ vector
    pair = np.array([vector + turned, vector - turned])
    return bl.Ensemble.from_vectors(pair / np.linalg.norm(pair, axis=1, keepdims=True), [0, 1])
def knn(m, n, **options):
    X = rng.normal(size=(m, n))
    return bl.QKNeighborsClassifier(**options).fit(X, X[:, 0] > 0), X[:100] + 0.1
"""

IMPORTS = "import numba, pandas, sklearn.base, sklearn.model_selection"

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
    "kNN `fit`, 100,000 × 16": "knn(10**5, 16)",
    "kNN `fit`, 1,000,000 × 16": "knn(10**6, 16)",
    "kNN `fit` and `resources`, 100,000 × 16": "knn(10**5, 16)[0].resources()",
    "`estimate_distances`, 1,000,000 × 16": "X = rng.normal(size=(10**6, 16)); "
    "bl.estimate_distances(X, X[0])",
    "`find_smallest`, 10 of 10,000,000": "bl.find_smallest(rng.random(10**7), 10)",
}

COMMANDS = [
    "demo",
    "knn iris.csv",
    "knn 100000-rows.csv --predict 1000-rows.csv",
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
    "learn {}/states/vqe4 --output model.json",
    "predict model.json {}/states/vqe4 --copies 20",
    "learn {}/states/vqe12",
    "learn {}/states/vqe12 --classes tfim,heisenberg",
    "learn {}/states/vqe20",
    "learn {}/states/vqe20 --classes tfim,heisenberg",
    "learn {}/records/two-devices.csv --candidates paulis:4",
    "group {}/paulis/heisenberg-370-qubits.txt",
    "group {}/paulis/nacl-42599.txt",
]


def measure(name, arguments, folder, **environment):
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    job = subprocess.Popen(
        [sys.executable, *arguments], cwd=folder, env=os.environ | environment, **quiet
    )
    _, status, usage = os.wait4(job.pid, 0)
    if status:
        raise SystemExit(f"{name} failed")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"| {name} | {time.perf_counter() - start:.1f} s | {megabytes:.0f} MB |", flush=True)


def write_tables(folder):
    load_iris(as_frame=True).frame.to_csv(folder / "iris.csv", index=False)
    X, y = make_classification(101_000, 16, random_state=0)
    table = pd.DataFrame(X).add_prefix("x").assign(label=y)
    table[1000:].to_csv(folder / "100000-rows.csv", index=False)
    table[:1000].to_csv(folder / "1000-rows.csv", index=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    data = parser.parse_args().data
    print("| Job | Time | Peak memory |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_tables(folder)
        measure("Importing NumPy, Numba, pandas and scikit-learn", ["-c", IMPORTS], folder)
        for command in COMMANDS[:2]:
            cache = tempfile.mkdtemp(dir=folder)
            words = ["-m", "bornlearn", *command.split()]
            measure(f"`{command}`, cold", words, folder, NUMBA_CACHE_DIR=cache)
        for command in COMMANDS + (ON_DATA if data else []):
            words = [word.format(data and data.resolve()) for word in command.split()]
            measure(f"`{command.replace('{}/', '')}`", ["-m", "bornlearn", *words], folder)
        for title, code in PYTHON.items():
            measure(title, ["-c", SETUP + code], folder)


if __name__ == "__main__":
    main()
