"""Which states a NumPy file holds, with their labels and weights."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bornlearn._checks import check_limit
from bornlearn._files.states.arrays import check_kind, check_memory, label_texts
from bornlearn._files.states.listing import Listing, kept_rows
from bornlearn._files.tables.cells import some

MAX_STATES = 5_000_000

# Compared in lower case, without underscores and a final s.
_NAMES = {
    "states": {"state", "vector", "statevector", "ket", "psi", "x", "data"}
    | {"matrice", "matrix", "densitymatrice", "densitymatrix", "rho"},
    "labels": {"label", "y", "target"},
    "weights": {"weight", "sampleweight", "probability", "probabilitie"},
}


def list_arrays(
    path: Path, arrays: dict[str, np.ndarray], classes: Sequence[str] | None, labelled: bool
) -> Listing:
    chosen = _choose(path, arrays, labelled)
    places = {role: f"{path}, array {name!r}" for role, name in chosen.items()}
    guessed = [(name, role) for role, name in chosen.items() if name != role and len(arrays) > 1]
    notes = [f"Took array {name!r} to be the {role}." for name, role in guessed]
    if others := [name for name in arrays if name not in chosen.values()]:
        notes.append(f"Left out the arrays {some(others)}.")
    states = _states(places["states"], arrays[chosen.pop("states")])
    if "labels" not in chosen:
        # A density matrix's squared entries add up to at most 1, and those of d unit rows to d.
        with np.errstate(all="ignore"):
            if states.shape == (len(states), len(states)) and np.linalg.norm(states) < 1.2:
                states = states[None]
        names = [f"{path.name}[{row}]" for row in range(len(states))]
        return Listing(states, names if len(names) > 1 else [path.name], None, None, [path], notes)
    for role, name in chosen.items():
        array = check_kind(places[role], arrays[name], "biufSU" if role == "labels" else "biuf")
        extra = array.ndim > 2 or (role == "weights" and array.size != len(states))
        if array.shape[:1] != (len(states),) or extra or not array.size:
            raise ValueError(f"{path}: {role} must have shape ({len(states)},), got {array.shape}")
    labels = label_texts(path, arrays[chosen["labels"]])
    weights = arrays[chosen["weights"]].ravel().astype(float) if "weights" in chosen else None
    if weights is not None and (wrong := ~np.isfinite(weights) | (weights < 0)).any():
        row = int(wrong.argmax())
        raise ValueError(f"{path}: weights must be finite and at least 0, unlike that in row {row}")
    rows = kept_rows(labels, classes, path)
    if classes is not None:
        states, labels = states[rows], [labels[row] for row in rows]
        weights = None if weights is None else weights[rows]
    return Listing(states, [f"{path.name}[{row}]" for row in rows], labels, weights, [path], notes)


def _choose(path: Path, arrays: dict[str, np.ndarray], labelled: bool) -> dict[str, str]:
    """The name of the array for each role: by name or, failing that, by the only fitting shape."""
    keys = {name: name.lower().replace("_", "").removesuffix("s") for name in arrays}
    free = [name for name in arrays if not any(keys[name] in each for each in _NAMES.values())]
    fitting = {
        "states": [n for n in free if math.prod(arrays[n].shape[1:]) > 1 or len(arrays) == 1],
        "labels": [name for name in free if name in ("arr_0", "arr_1", "classes")],
    }
    chosen: dict[str, str] = {}
    for role, words in _NAMES.items():
        found = [name for name in arrays if keys[name] in words]
        found = found or [name for name in fitting.get(role, ()) if name not in chosen.values()]
        if role in found or len(found) == 1:
            chosen[role] = role if role in found else found[0]
        elif found or role == "states" or (role == "labels" and labelled):
            raise ValueError(
                f"{path}: expected one array of {role}, got {some(list(arrays), 12) or 'none'}; "
                "save it with np.savez(path, states=..., labels=...)"
            )
    return chosen


def _states(place: str, array: np.ndarray) -> np.ndarray:
    """Shape (rows, d) or (rows, d, d), from one vector or from column vectors too."""
    check_kind(place, array)
    states = np.atleast_2d(array[..., 0] if array.shape[-1:] == (1,) else array)
    d = states.shape[-1]
    if d < 2 or d.bit_count() != 1 or states.shape[1:] not in ((d,), (d, d)) or not len(states):
        raise ValueError(
            f"{place}: states must have shape (rows, 2**qubits) or (rows, 2**qubits, 2**qubits), "
            f"with at least one row, got {array.shape}"
        )
    check_limit(f"{place}: the number of states", len(states), MAX_STATES, "take a sample")
    check_memory(f"{place}: its size as complex numbers", 16 * states.size)
    return states
