"""OpenQASM 2."""

from qiskit import QuantumCircuit, qasm2

from bornlearn.circuits.qasm._source import Source


def load(source: Source) -> QuantumCircuit:
    import re

    own = set(re.findall(r"\b(?:gate|qreg|creg)\s+(\w+)", source.text))
    known = [gate for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS if gate.name not in own]
    try:
        return qasm2.loads(source.text, include_path=(), custom_instructions=known)
    except qasm2.QASM2ParseError as error:
        raise ValueError(f"{source.name}: {error.message}") from None
