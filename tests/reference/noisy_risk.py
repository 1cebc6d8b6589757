"""The risk of measured circuits on a back end's noise model, by density matrix."""

import numpy as np
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel


def noisy_risk(backend, circuits, labels, decide):
    """The chance that ``decide(bits)`` is wrong, for equally likely circuits."""
    noise = NoiseModel.from_backend(backend, readout_error=False)
    simulator = AerSimulator(method="density_matrix", noise_model=noise)
    readouts = {
        error["gate_qubits"][0][0]: np.array(error["probabilities"])
        for error in NoiseModel.from_backend(backend).to_dict()["errors"]
        if error["type"] == "roerror"
    }
    risk = 0.0
    for circuit, label in zip(circuits, labels, strict=True):
        bare, qubit_of = circuit.copy_empty_like(), {}
        for each in circuit.data:
            if each.name == "measure":
                bit = circuit.find_bit(each.clbits[0]).index
                qubit_of[bit] = circuit.find_bit(each.qubits[0]).index
            else:
                bare.append(each)
        qubits = [qubit_of[bit] for bit in sorted(qubit_of)]
        bare.save_probabilities(qubits)
        chances = simulator.run(bare).result().data()["probabilities"]
        misreading = np.ones((1, 1))
        for qubit in qubits:
            misreading = np.kron(readouts[qubit], misreading)
        for outcome, chance in enumerate(chances @ misreading):
            risk += chance * (decide(format(outcome, f"0{len(qubits)}b")) != label)
    return risk / len(circuits)
