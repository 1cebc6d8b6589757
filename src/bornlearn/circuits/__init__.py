"""Plain Qiskit circuits, and everything else that needs Qiskit."""
