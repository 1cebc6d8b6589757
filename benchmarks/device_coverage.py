"""How often the interval holds the deployed circuit's noisy risk, on a fake IBM back end.

Run from the repository's root: python -m benchmarks.device_coverage [SECONDS]

It runs as many trials as fit in that time, 240 seconds by default.
"""

import sys
import time
from statistics import median

from qiskit import QuantumCircuit
from qiskit.transpiler import generate_preset_pass_manager
from qiskit_ibm_runtime import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from scipy.stats import binomtest

import bornlearn as bl
from tests.reference.noisy_risk import noisy_risk

EPSILON, DELTA = 0.1, 0.2


class CountingSampler(SamplerV2):
    jobs = 0

    def run(self, pubs, *, shots=None):
        self.jobs += 1
        return super().run(pubs, shots=shots)


def ghz(sign: int) -> QuantumCircuit:
    circuit = QuantumCircuit(3)
    circuit.h(0)
    circuit.cx(0, [1, 2])
    circuit.rz(3.0 * sign, 2)
    return circuit


def main() -> None:
    end = time.monotonic() + (float(sys.argv[1]) if len(sys.argv) > 1 else 240)
    backend, circuits, labels = FakeManilaV2(), [ghz(0), ghz(1)], ["plus", "minus"]
    manager = generate_preset_pass_manager(1, backend, initial_layout=[4, 0, 2], seed_transpiler=0)
    sampler = CountingSampler(backend)
    device = bl.Device(circuits, labels, sampler=sampler, pass_manager=manager)
    ideal = bl.Ensemble.from_circuits(circuits, labels)
    candidates = bl.Measurements.from_paulis(["XXX", "XYY", "ZZI", "IXX"])
    runs, risks, held, held_ideal = [], {}, 0, 0
    while not runs or time.monotonic() < end:
        found = bl.learn(candidates, device, epsilon=EPSILON, delta=DELTA, random_state=len(runs))
        runs.append(found)
        predictor, (low, high) = found.predictor, found.risk_interval
        if predictor.name not in risks:
            deployed = device.circuits(predictor)
            risks[predictor.name] = noisy_risk(backend, deployed, labels, predictor.decide)
        held += low <= risks[predictor.name] <= high
        held_ideal += low <= ideal.risk(predictor) <= high
        print(f"{held} of {len(runs)}: {predictor.name}, {low:.3f} to {high:.3f}", flush=True)
    trials, least = len(runs), binomtest(held, len(runs)).proportion_ci().low
    print("noisy risks:", ", ".join(f"{name} {risk:.4f}" for name, risk in risks.items()))
    print(f"of {trials} intervals, {held} hold the noisy risk and {held_ideal} the noiseless one")
    print(f"rate {held / trials:.3f}, its 95% interval from {least:.3f}; promised {1 - DELTA:g}")
    print(f"median width {median(r.risk_interval[1] - r.risk_interval[0] for r in runs):.3f}")
    print(f"median copies {median(r.copies for r in runs):,.0f}")
    print(f"jobs a round {sampler.jobs / sum(r.rounds for r in runs):.2f}")


if __name__ == "__main__":
    main()
