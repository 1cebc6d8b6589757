"""Seeded random sources and candidates that several test files use."""

import numpy as np

import bornlearn as bl
from tests.reference.simulation import outer, random_vectors


def random_source(n_qubits, n_labels=2, seed=0):
    rng = np.random.default_rng(seed)
    vectors, labels = random_vectors(6, n_qubits, rng), np.arange(6) % n_labels
    weights = rng.dirichlet(np.ones(6))
    source = bl.Ensemble.from_vectors(vectors, labels, weights=weights)
    return source, (outer(vectors), labels, weights)


def random_povms(size, n_labels, dimension, seed=0):
    roots = np.random.default_rng(seed).normal(size=(size, n_labels, dimension, dimension, 2))
    roots = roots @ [1, 1j]
    effects = roots @ roots.conj().mT
    values, vectors = np.linalg.eigh(effects.sum(axis=1, keepdims=True))
    scale = vectors / np.sqrt(values)[..., None, :] @ vectors.conj().mT
    return scale @ effects @ scale
