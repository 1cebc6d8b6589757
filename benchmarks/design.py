"""Designed measurements beside their peers: ``python -m benchmarks.design [TABLE …]``.

Medians of 20 seeds at epsilon = delta = 0.05. Every copy of a design counts, those for its
interval too. The scikit-learn peers fit raw bits, train on all their copies, and are given the
best uniform basis for free.
"""

import argparse
import time

import numpy as np
import pandas as pd
import stim
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import bornlearn as bl
from benchmarks.design_tasks import TUNED, UNTUNED
from bornlearn._physics.pauli.strings import unpack_bits
from bornlearn._qerm.settings import ProductSetting
from tests.design import hard
from tests.qerm.drawing import draw

SEEDS, PEER_SEEDS = range(20), range(5)
PEERS = LogisticRegression, HistGradientBoostingClassifier
# Shots that score a rule where outcomes are too many to list.
TEST_SHOTS = 20_000


def row(*cells):
    texts = (f"{cell:.4f}" if isinstance(cell, float) else f"{cell}" for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def shots_of(source, basis, shots, rng):
    counts = draw(source, ProductSetting(basis), shots, rng)
    bits = unpack_bits(counts.outcomes, source.n_qubits)
    return np.repeat(bits, counts.counts, axis=0), np.repeat(counts.labels, counts.counts)


def peer_risks(source, copies, letters="XYZ"):
    """Each peer's median risk, in whichever uniform basis suits it best."""
    n, risks = source.n_qubits, []
    for letter in letters:
        if n <= 16:
            law = source.probabilities(ProductSetting(letter * n))
            test = unpack_bits(np.arange(2**n, dtype=np.uint64)[:, None], n)
        else:
            test, labels = shots_of(source, letter * n, TEST_SHOTS, np.random.default_rng(99))
            law = np.eye(len(source.labels))[:, labels] / TEST_SHOTS
        for seed in PEER_SEEDS:
            data = shots_of(source, letter * n, copies, np.random.default_rng(seed))
            guesses = (peer(random_state=seed).fit(*data).predict(test) for peer in PEERS)
            risks.append([1 - law[each, np.arange(len(test))].sum() for each in guesses])
    return np.median(np.reshape(risks, (len(letters), -1, len(PEERS))), axis=1).min(axis=0)


def designed(source, **options):
    """The median copies and risk, and how many runs made a false statement."""
    runs = [bl.design(source, random_state=seed, **options) for seed in SEEDS]
    risks = np.array([source.risk(run.predictor) for run in runs])
    low, high = np.transpose([run.risk_interval for run in runs])
    wrong = (risks < low) | (risks > high)
    if "rivals" in options:
        best = source.risk(options["rivals"]).min()
        wrong |= (risks > best + 0.05) | [not run.certified for run in runs]
    return int(np.median([run.copies for run in runs])), float(np.median(risks)), wrong.sum()


def variational_risk(source, seed, steps=150, shots=40):
    """A PennyLane classifier of two entangling layers that reads Z0, trained by SPSA on shots."""
    import pennylane as qml

    n, rng = source.n_qubits, np.random.default_rng(seed)
    vectors, signs = source.bank.components.vectors, 1 - 2 * source.label_of

    @qml.qnode(qml.device("default.qubit", wires=n, seed=seed))
    def circuit(angles):
        qml.StatePrep(vectors, wires=range(n))
        qml.BasicEntanglerLayers(angles, wires=range(n), rotation=qml.RY)
        return qml.expval(qml.Z(0))

    sampled = qml.set_shots(circuit, shots=shots)
    optimiser = qml.SPSAOptimizer(maxiter=steps, a=3.0)
    np.random.seed(seed)  # noqa: NPY002  SPSA draws from NumPy's global generator.
    angles = qml.numpy.array(rng.normal(0, 0.5, (2, n)))
    for _ in range(steps):
        angles = optimiser.step(lambda each: -np.mean(signs * sampled(each)), angles)
    risk = (1 - abs(np.mean(signs * circuit(angles)))) / 2
    return float(risk), 2 * steps * shots * len(vectors)


def rivals(_):
    row("Task", "Theorem 2", "Copies", "Target", "Risk", "Target", "Wrong", "Logistic", "Boosting")
    tasks = (
        (bl.datasets.ising, 8, 2, 1000, 0.18),
        (bl.datasets.ising, 10, 3, 1800, 0.15),
        (bl.datasets.cluster, 8, 3, 2000, 0.18),
    )
    for chain, n, weight, most_copies, most_risk in tasks:
        source, paulis = chain(n), bl.Measurements.local_paulis(n, weight)
        copies, risk, wrong = designed(source, rivals=paulis)
        name, paper = f"{chain.__name__} {n}, weight ≤ {weight}", bl.plan(paulis, strategy="paper")
        peers = peer_risks(source, copies)
        row(name, paper.copies, copies, most_copies, risk, most_risk, wrong, *peers)


def variational(_):
    row("Task", "PennyLane's risk, median of 3", "Its copies")
    for chain in bl.datasets.ising, bl.datasets.cluster:
        risks, copies = zip(*(variational_risk(chain(8), seed) for seed in range(3)), strict=True)
        row(f"{chain.__name__} 8", float(np.median(risks)), copies[0])


def ghz(n_qubits):
    text = "H 0\n" + "\n".join(f"CX 0 {qubit}" for qubit in range(1, n_qubits))
    return bl.Ensemble.from_circuits([stim.Circuit(text), stim.Circuit(text + "\nZ 0")], [0, 1])


def budget_rows(tasks):
    head = "Logistic", "Boosting", "The better, on 3 times the copies"
    row("Task", "Helstrom", "Budget", "Copies", "Risk", "Target", "Wrong", *head)
    for name, source, budget, target, letters in tasks:
        copies, risk, wrong = designed(source, max_copies=budget)
        peers, tripled = (peer_risks(source, times * budget, letters) for times in (1, 3))
        row(name, source.best_risk(), budget, copies, risk, target, wrong, *peers, tripled.min())


def budgets(_):
    chains = (
        (bl.datasets.ising, 0.11),
        (bl.datasets.cluster, 0.105),
        (bl.datasets.heisenberg, 0.145),
    )
    tasks = [(f"{chain.__name__} 12", chain(12), 2000, target, "XZ") for chain, target in chains]
    budget_rows(tasks + [(f"GHZ± {n}", ghz(n), 1000, 0.01, "X") for n in (5, 20, 50)])


def untuned(_):
    budget_rows((name, build(), 2000, "–", "XYZ") for name, build in UNTUNED.items())


def tuned(_):
    budget_rows((name, build(), 2000, "–", "XYZ") for name, build in TUNED.items())


def critical_chain():
    fields = {"ferromagnet": np.linspace(0.85, 0.95, 4), "paramagnet": np.linspace(1.05, 1.15, 4)}
    return bl.datasets.ising(50, fields=fields)


def wide(_):
    budget_rows([("ising 50, near its transition", critical_chain(), 2000, 0.155, "XZ")])


def shadow_of(source, shots, rng):
    """Bits, recipes and labels, with a new random basis for each shot."""
    recipes = rng.integers(3, size=(shots, source.n_qubits))
    bases = ("".join("XYZ"[letter] for letter in each[::-1]) for each in recipes)
    bits, labels = zip(*(shots_of(source, basis, 1, rng) for basis in bases), strict=True)
    return np.concatenate(bits), recipes, np.concatenate(labels)


def shadows(_):
    """Each seed trains on 4,000 shots of one pool, and is scored on the rest."""
    bits, recipes, labels = shadow_of(bl.datasets.ising(50), 24_000, np.random.default_rng(0))
    errors = []
    for seed in SEEDS:
        train, test = np.split(np.random.default_rng(seed).permutation(len(bits)), [4000])
        records = bl.Records.from_shadows(bits[train], recipes[train], labels[train])
        new = bl.Records.from_shadows(bits[test], recipes[test], None, states=range(len(test)))
        predicted = bl.design(records, random_state=seed).predictor.predict(new)
        errors.append((predicted != labels[test]).mean())
    row("Task", "Error on one new random-basis shot", "Target")
    row("ising 50, 4,000 random-basis shots", f"{np.median(errors):.4f}", 0.065)


def bits_of(table):
    return np.array([list(outcome[::-1]) for outcome in table.outcome], np.uint8)


def recorded(path):
    """The 150-site snapshots of the TetrisCNN project, trained on alternate states."""
    if path is None:
        return
    table = pd.read_csv(path, dtype=str)
    table = table.loc[table.index.repeat(table["count"].astype(int))]
    row("Training states", "Error", "Target", "Interval's width", "Target", "Logistic", "Boosting")
    for first, name in enumerate(["first, third, …", "second, fourth, …"]):
        chosen = table.state.isin(sorted(set(table.state))[first::2])
        train, test = table[chosen], table[~chosen]
        records = bl.Records(train.label, train.basis, train.outcome, states=train.state)
        errors, widths = [], []
        for seed in SEEDS:
            found = bl.design(records, random_state=seed)
            same = test[test.basis == found.predictor.basis]
            errors.append((found.predictor.decide(list(same.outcome)) != same.label).mean())
            widths.append(np.ptp(found.risk_interval))
        train, test = (part[part.basis.str[0] == "Z"] for part in (train, test))
        models = (peer().fit(bits_of(train), train.label) for peer in PEERS)
        peers = (f"{1 - model.score(bits_of(test), test.label):.4f}" for model in models)
        row(name, f"{np.median(errors):.4f}", 0.01, float(np.median(widths)), 0.04, *peers)


def cpu_time(function, *arguments):
    """The least of three runs, the first of which warms up. An idle second thread would spin."""
    times = []
    with threadpool_limits(1):
        for _ in range(3):
            start = time.process_time()
            function(*arguments)
            times.append(time.process_time() - start)
    return min(times)


def speed(_):
    """Snapshots of classical chains, whose labels differ in how often neighbours do."""
    row("Qubits", "Shots", "Labels", "design, s", "Boosting's fit, s", "Ratio (target 1)")
    rng = np.random.default_rng(0)
    sizes = (
        (8, 500, 2),
        (12, 2000, 2),
        (20, 20_000, 6),
        (50, 100_000, 2),
        (150, 2250, 2),
        (400, 5000, 2),
    )
    for n, shots, n_labels in sizes:
        labels = rng.integers(n_labels, size=shots)
        walls = rng.random((shots, n)) < 0.15 + 0.5 * labels[:, None] / np.sqrt(n * n_labels)
        walls[:, 0] = rng.random(shots) < 0.5
        bits = (walls.cumsum(axis=1) % 2).astype(np.uint8)
        records = bl.Records.from_snapshots(bits, labels, basis="Z")
        ours = cpu_time(lambda each: bl.design(each, random_state=0), records)
        theirs = cpu_time(HistGradientBoostingClassifier(random_state=0).fit, bits, labels)
        row(n, shots, n_labels, ours, theirs, ours / theirs)


def calibration(_):
    row(f"1,000 seeds at δ = {hard.DELTA}", "False", "Missed", "Certified", "Median copies")
    for name, instance in hard.instances().items():
        false, missed, runs = hard.failures(instance, range(1000))
        copies = int(np.median([run.copies for run in runs]))
        row(name, false, missed, sum(run.certified for run in runs), copies)


USUAL = rivals, variational, budgets, untuned, tuned, recorded, speed
SLOW = wide, shadows, calibration


def main(arguments=None):
    tables = {table.__name__: table for table in (*USUAL, *SLOW)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"of {', '.join(tables)}; the last 3 are slow")
    parser.add_argument("--snapshots", help="the table of 150-site Ising snapshots")
    given = parser.parse_args(arguments)
    for table in [tables[name] for name in given.tables] or USUAL:
        table(given.snapshots)
        print()


if __name__ == "__main__":
    main()
