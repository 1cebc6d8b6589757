"""Quantum empirical risk minimisation: one ask/tell loop and its parts."""
