"""Reversible integer arithmetic. Comparisons ripple a carry, after Cuccaro et al."""

from qiskit import QuantumCircuit
from qiskit.circuit import Qubit

from bornlearn.circuits.knn._blocks import Wires, flip_if


def increment(circuit: QuantumCircuit, register: Wires, control: Qubit) -> None:
    """Add ``control`` to ``register``, wrapping around."""
    for place in reversed(range(len(register))):
        flip_if(circuit, [control, *register[:place]], -1, register[place])


def negate(circuit: QuantumCircuit, register: Wires, control: Qubit) -> None:
    """Replace ``register`` by its two's complement if ``control`` is set."""
    circuit.cx(control, register)
    increment(circuit, register, control)


def order_pair(
    circuit: QuantumCircuit, low: Wires, high: Wires, swapped: Qubit, zero: Qubit
) -> None:
    """Swap two registers if ``low`` holds more, and record that in ``swapped``."""
    # low + ~high carries exactly when low > high. The carry ripples up into the top of `low`.
    circuit.x(high)
    stages = list(zip([zero, *low], high, low, strict=False))
    for carry, into, own in stages:
        circuit.cx(own, into)
        circuit.cx(own, carry)
        circuit.ccx(carry, into, own)
    circuit.cx(low[-1], swapped)
    for carry, into, own in reversed(stages):
        circuit.ccx(carry, into, own)
        circuit.cx(own, carry)
        circuit.cx(own, into)
    circuit.x(high)
    for one, other in zip(low, high, strict=True):
        circuit.cswap(swapped, one, other)
