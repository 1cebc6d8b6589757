"""Inputs of any size for `benchmarks.width`. No constant of the library was tuned on them."""

from pathlib import Path

import numpy as np

import bornlearn as bl

rng = np.random.default_rng(0)


def ghz(n_qubits):
    import stim

    text = "H 0\n" + "".join(f"CX 0 {q}\n" for q in range(1, n_qubits))
    circuits = [stim.Circuit(text + f"X_ERROR({p}) 3") for p in (0.2, 0.8)]
    return bl.Ensemble.from_circuits(circuits, [0, 1])


def povms(count):
    from scipy.stats import unitary_group

    half = unitary_group.rvs(64, count, random_state=0)[:, :, :32]
    projectors = half @ half.conj().mT
    return bl.Measurements.from_povms(np.stack([projectors, np.eye(64) - projectors], 1))


def hidden(n_qubits):
    """The two halves of a random state that one long Pauli string splits."""
    from qiskit.quantum_info import Pauli, random_statevector

    vector = random_statevector(2**n_qubits, seed=0).data
    turned = Pauli(("XYZ" * n_qubits)[:n_qubits]).to_matrix(sparse=True) @ vector
    pair = np.array([vector + turned, vector - turned])
    return bl.Ensemble.from_vectors(pair / np.linalg.norm(pair, axis=1, keepdims=True), [0, 1])


def tilted_vectors(count, n_labels=2):
    """Product states of 12 qubits, scattered around a centre for each label."""
    labels = np.arange(count) % n_labels
    angles = rng.uniform(0, np.pi / 2, (n_labels, 12))[labels] + rng.normal(0, 0.25, (count, 12))
    vectors = np.ones((count, 1))
    for column in angles.T[:, :, None]:
        vectors = np.hstack([np.cos(column) * vectors, np.sin(column) * vectors])
    return vectors, labels


def tilted(count, n_labels=2):
    return bl.Ensemble.from_vectors(*tilted_vectors(count, n_labels)).as_sample()


def chain_tensors(n_sites, n_labels=2):
    """Uniform matrix product states of bond 8: four around a random tensor for each label."""
    labels = np.arange(4 * n_labels) % n_labels
    sites = rng.normal(size=(n_labels, 8, 2, 8))[labels]
    sites += rng.normal(0, 0.5, sites.shape)
    return [[site[:1], *[site] * (n_sites - 2), site[..., :1]] for site in sites], labels


def chains(n_sites, n_labels=2):
    return bl.Ensemble.from_mps(*chain_tensors(n_sites, n_labels))


def snapshots(shots, n_sites=100):
    """Bits, labels and states. A state has 100 shots, and its label sets the density of walls."""
    states = np.arange(shots) // 100
    labels = states % 2
    walls = rng.random((shots, n_sites), np.float32) < np.where(labels, 0.2, 0.1)[:, None]
    return np.logical_xor.accumulate(walls, axis=1), labels, states


def records(shots):
    bits, labels, states = snapshots(shots)
    return bl.Records.from_snapshots(bits, labels, basis="Z", states=states)


def shadows(shots):
    """Such states on 20 qubits, each shot in a random basis."""
    bits, labels, _ = snapshots(shots, 20)
    bases, coins = (rng.integers(k, size=bits.shape) for k in (3, 2))
    return bl.Records.from_shadows(np.where(bases == 2, bits, coins), bases, labels)


def apparatus(count):
    def measure(angle, setting, shots):
        ones = np.abs(setting.rotations[:, 1] @ [np.cos(angle), np.sin(angle)]) ** 2
        return rng.random((shots, 20)) < ones

    labels = np.arange(count) % 2
    angles = rng.normal(0.15 * labels, 0.05)
    return bl.Apparatus(angles, labels, measure=measure, n_qubits=20)


def knn(rows, **options):
    X = rng.normal(size=(rows, 16))
    return bl.QKNeighborsClassifier(**options).fit(X, X[:, 0] > 0)


def duplicates(rows):
    """A table of four distinct rows, with labels that do not follow them."""
    return rng.normal(size=(4, 4))[rng.integers(4, size=rows)], rng.integers(2, size=rows)


def write_files(shots, states, sites, rows):
    """Put what the commands read in the working directory, in each of the given sizes."""
    import pandas as pd
    from sklearn.datasets import load_iris, make_classification

    load_iris(as_frame=True).frame.to_csv("iris.csv", index=False)
    X, y = make_classification(101_000, 16, random_state=0)
    table = pd.DataFrame(X).add_prefix("x").assign(label=y)
    table[1000:].to_csv("100000-rows.csv", index=False)
    table[:1000].to_csv("1000-rows.csv", index=False)
    for size in rows:
        X, y = duplicates(size)
        pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv(f"copies-{size}.csv", index=False)
    for size in shots:
        for name in "shots", "new":
            bits, labels, owners = snapshots(size)
            outcomes = (bits.astype(np.uint8) + ord("0")).view("S100")[:, 0].astype(str)
            columns = {"state": owners / 1000, "label": labels, "basis": "Z" * 100}
            table = pd.DataFrame(columns | {"outcome": outcomes})
            table.to_csv(f"{name}-{size}.csv", index=False)
    for size in states:
        vectors, labels = tilted_vectors(size)
        np.savez(f"states-{size}.npz", states=vectors, labels=labels)
    for size in sites:
        folder, (tensors, labels) = Path(f"chains-{size}"), chain_tensors(size)
        folder.mkdir()
        names = [f"{number}.npz" for number in range(len(labels))]
        for name, each in zip(names, tensors, strict=True):
            np.savez(folder / name, *each)
        pd.DataFrame({"file": names, "label": labels}).to_csv(folder / "labels.csv", index=False)
