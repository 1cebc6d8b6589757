"""Quantum nearest neighbours: metric, oracle, search, vote."""
