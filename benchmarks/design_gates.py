"""Learned rotations and layers: ``python -m benchmarks.design_gates [--states DATA] [TASK …]``.

Medians over seeds, each with its own random gates or split of the states. DATA holds the folders
vqe4, vqe12 and vqe20 of circuits by Nakayama and others (arXiv:2302.09751). The peers are those of
`benchmarks.design`, on the first seed's source.
"""

import argparse
import os
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from qiskit.quantum_info import Statevector
from scipy.stats import unitary_group

import bornlearn as bl
from benchmarks.design import peer_risks, row
from benchmarks.width import IMPORTS, ONE_THREAD
from bornlearn._qerm.design.circuits.settings import as_brickwork

SINGLES = [[qubit] for qubit in range(12)]
BRICKS = [[qubit, qubit + 1] for first in range(2) for qubit in range(first, 11, 2)]

SPEED_JOB = """
import pandas as pd, bornlearn as bl
table = pd.read_csv({folder!r} + "/labels.csv")
source = bl.Ensemble.from_circuits([{folder!r} + "/" + name for name in table.file], table.label)
bl.design(source, max_copies=40_000, random_state=0)
"""


def scrambled(places, seed):
    """The Ising chain of 12 qubits, after the same random gate at each place for every state."""
    chain, rng = bl.datasets.ising(12), np.random.default_rng(seed)
    states = [Statevector(vector) for vector in chain.bank.components.vectors]
    for qubits in places:
        gate = unitary_group.rvs(2 ** len(qubits), random_state=rng)
        states = [state.evolve(gate, qubits) for state in states]
    return bl.Ensemble.from_vectors(states, chain.label_of), None


@cache
def circuits_in(folder):
    table = pd.read_csv(folder / "labels.csv")
    return bl.Ensemble.from_circuits([folder / name for name in table.file], table.label)


def split(source, seed):
    """70% of each label's states, and the rest."""
    labels = pd.Series(source.label_of)
    chosen = labels.index.isin(labels.groupby(labels).sample(frac=0.7, random_state=seed).index)
    vectors = source.bank.components.vectors
    return [bl.Ensemble.from_vectors(vectors[part], labels[part]) for part in (chosen, ~chosen)]


def tasks(data):
    """Each task's (source, unseen states) by seed, budget, target, and bases for the peers."""
    made = {
        "rotated": (lambda seed: scrambled(SINGLES, seed), 5000, "0.125", "XYZ"),
        "bricks": (lambda seed: scrambled(BRICKS, seed), 15_000, "0.135", "XYZ"),
    }
    if data is None:
        return made
    return made | {
        "vqe4": (lambda _: (circuits_in(data / "vqe4"), None), 12_000, "0.11", "XYZ"),
        "vqe12": (
            lambda seed: split(circuits_in(data / "vqe12"), seed),
            40_000,
            "0.21, 0.24",
            "XZ",
        ),
        "vqe20": (lambda _: (circuits_in(data / "vqe20"), None), 20_000, "0.14", "X"),
    }


def run(sources, budget, seed):
    (source, unseen), start = sources(seed), time.process_time()
    found = bl.design(source, max_copies=budget, random_state=seed)
    seconds, risk = time.process_time() - start, float(source.risk(found.predictor))
    return {
        "risk": risk,
        "unseen": np.nan if unseen is None else unseen.risk(found.predictor),
        "missed": not found.risk_interval[0] <= risk <= found.risk_interval[1],
        "depth": as_brickwork(found.predictor.setting).depth,
        "seconds": seconds,
    }


def usage(code):
    """The CPU seconds and peak megabytes of a fresh process."""
    child = subprocess.Popen([sys.executable, "-c", code], env=os.environ | ONE_THREAD)
    _, status, used = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise RuntimeError(f"this failed:\n{code}")
    return used.ru_utime + used.ru_stime, used.ru_maxrss // 1024


def speed(data):
    """Whole processes, so the design's time includes its imports and reading the circuits."""
    imports = np.median([usage(IMPORTS)[0] for _ in range(3)])
    seconds, megabytes = usage(SPEED_JOB.format(folder=str(data / "vqe12")))
    row("vqe12, 40,000 copies: s", "Imports, s", "Ratio (target 15)", "MB (target 1,000)")
    row(seconds, imports, seconds / imports, megabytes)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", help="of rotated, bricks, vqe4, vqe12, vqe20, speed")
    parser.add_argument("--states", type=Path, help="the folder DATA")
    parser.add_argument("--seeds", type=int, default=20)
    given = parser.parse_args(arguments)
    # First, since a child's peak memory starts from its parent's.
    if given.states and "speed" in (given.tasks or ["speed"]):
        speed(given.states)
    head = "Risk", "On unseen states", "Target", "Worst", "Missed", "Depth", "CPU s"
    row("Task", "Budget", *head, "Logistic", "Boosting")
    for name, (sources, budget, target, letters) in tasks(given.states).items():
        if name in (given.tasks or [name]):
            runs = pd.DataFrame([run(sources, budget, seed) for seed in range(given.seeds)])
            risk, unseen, _, depth, seconds = runs.median()
            unseen = "–" if np.isnan(unseen) else unseen
            ours = risk, unseen, target, runs.risk.max(), runs.missed.sum(), f"{depth:g}", seconds
            row(name, budget, *ours, *peer_risks(sources(0)[0], budget, letters))


if __name__ == "__main__":
    main()
