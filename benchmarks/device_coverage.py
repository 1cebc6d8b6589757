"""How often the interval holds the deployed circuit's noisy risk, on fake IBM back ends.

Run from the repository's root: python -m benchmarks.device_coverage [SEEDS]

It runs `learn` on 3 qubits of 5 and `design` on 8 of 16, each on 20 seeds by default.
"""

import sys
from collections.abc import Callable
from functools import partial
from statistics import median

from qiskit import QuantumCircuit
from qiskit.transpiler import generate_preset_pass_manager
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_ibm_runtime import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeGuadalupeV2, FakeManilaV2
from scipy.stats import binomtest

import bornlearn as bl
from tests.reference.noisy_risk import noisy_risk

EPSILON, DELTA = 0.1, 0.2
LABELS = ["plus", "minus"]


def ghz(n_qubits: int, sign: int) -> QuantumCircuit:
    circuit = QuantumCircuit(n_qubits)
    circuit.h(0)
    for qubit in range(1, n_qubits):
        circuit.cx(qubit - 1, qubit)
    circuit.rz(3.0 * sign, n_qubits - 1)
    return circuit


def trials(train: Callable, backend, sampler, layout: list[int], seeds: int) -> None:
    circuits = [ghz(len(layout), sign) for sign in (0, 1)]
    manager = generate_preset_pass_manager(1, backend, initial_layout=layout, seed_transpiler=0)
    device = bl.Device(circuits, LABELS, sampler=sampler, pass_manager=manager)
    ideal = bl.Ensemble.from_circuits(circuits, LABELS)
    runs, risks, held, held_ideal = [], [], 0, 0
    for seed in range(seeds):
        runs.append(train(device, delta=DELTA, random_state=seed))
        predictor, (low, high) = runs[-1].predictor, runs[-1].risk_interval
        risks.append(noisy_risk(backend, device.circuits(predictor), LABELS, predictor.decide))
        held += low <= risks[-1] <= high
        held_ideal += low <= ideal.risk(predictor) <= high
        print(f"{held} of {len(runs)}: {risks[-1]:.3f} in {low:.3f} to {high:.3f}", flush=True)
    count, least = len(runs), binomtest(held, len(runs)).proportion_ci().low
    print(f"of {count} intervals, {held} hold the noisy risk and {held_ideal} the noiseless one")
    print(f"rate {held / count:.3f}, its 95% interval from {least:.3f}; promised {1 - DELTA:g}")
    print(f"median noisy risk {median(risks):.3f}")
    print(f"median width {median(r.risk_interval[1] - r.risk_interval[0] for r in runs):.3f}")
    print(f"median copies {median(r.copies for r in runs):,.0f}")
    print(f"most rounds {max(r.rounds for r in runs)}")


def main() -> None:
    seeds = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    print("learn, 3 qubits of 5")
    candidates, small = bl.Measurements.from_paulis(["XXX", "XYY", "ZZI", "IXX"]), FakeManilaV2()
    learn = partial(bl.learn, candidates, epsilon=EPSILON)
    trials(learn, small, SamplerV2(small), [4, 0, 2], seeds)
    print("design, 8 qubits of 16")
    large, design = FakeGuadalupeV2(), partial(bl.design, max_copies=2000)
    trials(design, large, AerSampler.from_backend(large), [0, 1, 2, 3, 5, 8, 11, 14], seeds)


if __name__ == "__main__":
    main()
