"""Slow, literal twins of the fast paths. Nothing here imports bornlearn."""
