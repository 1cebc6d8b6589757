"""The density matrix of a Qiskit circuit, by following every outcome of every measurement."""

import numpy as np
from qiskit.circuit import Clbit
from qiskit.quantum_info import Operator, Statevector

KEEP = [np.diag([1, 0]), np.diag([0, 1])]
LOWER = [np.diag([1, 0]), np.array([[0, 1], [0, 0]])]


def final_state(circuit):
    """Every measurement dephases its qubit, the final ones too."""
    start = Statevector.from_int(0, 2**circuit.num_qubits), dict.fromkeys(circuit.clbits, 0)
    branches = _run(circuit, circuit, [start])
    return sum(np.outer(vector.data, vector.data.conj()) for vector, _ in branches)


def _run(whole, block, branches):
    for step in block.data:
        branches = [
            after
            for branch in branches
            for after in _apply(whole, step, *branch)
            if np.linalg.norm(after[0].data) > 1e-12
        ]
    return branches


def _apply(whole, step, vector, bits):
    qubits = [whole.find_bit(qubit).index for qubit in step.qubits]
    if step.name == "barrier":
        return [(vector, bits)]
    if step.name == "reset":
        return [(vector.evolve(Operator(kraus), qubits), bits) for kraus in LOWER]
    if step.name == "measure":
        return [
            (vector.evolve(Operator(kraus), qubits), {**bits, step.clbits[0]: outcome})
            for outcome, kraus in enumerate(KEEP)
        ]
    if step.name == "if_else":
        target, wanted = step.operation.condition
        tested = [target] if isinstance(target, Clbit) else target
        value = sum(bits[bit] << place for place, bit in enumerate(tested))
        blocks = [*step.operation.blocks, whole.copy_empty_like()]
        return _run(whole, blocks[0 if value == wanted else 1], [(vector, bits)])
    return [(vector.evolve(step.operation, qubits), bits)]
