"""The shots of one state, in the forms that toolkits give them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from bornlearn._arrays import Integers, Words
from bornlearn._physics.pauli.strings import pack_bits
from bornlearn._qerm.outcomes import outcome_bits
from bornlearn._qerm.records.columns import count_column, digits
from bornlearn._qerm.settings import Setting


def are_counts(shots: Any) -> bool:
    """Whether this is a mapping from outcomes to counts, or a pandas series that is one."""
    if isinstance(shots, Mapping):
        return True
    series = hasattr(shots, "items") and getattr(shots, "ndim", 0) == 1
    return series and all(isinstance(key, str) for key in shots.index)


def _width(setting: Setting) -> int:
    if setting.random_bases:
        raise ValueError(
            "this predictor reads shots in random bases, so it needs each shot's basis too; "
            "give it Records, as from Records.from_shadows(bits, recipes)"
        )
    return setting.n_bits


def read_counts(shots: Any, setting: Setting) -> tuple[Words, Integers]:
    """Outcomes and their counts."""
    keys = [key for key, _ in shots.items()]
    bits = outcome_bits(keys, _width(setting), place=lambda _: "shots")
    return pack_bits(bits), count_column([count for _, count in shots.items()])


def read_shots(name: str, shots: Any, setting: Setting) -> Words:
    """Outcomes in order, from bit strings, an array of bits or Qiskit's ``BitArray``."""
    n_bits = _width(setting)
    if hasattr(shots, "get_bitstrings"):
        shots = shots.get_bitstrings()
    if not isinstance(shots, Iterable):
        raise ValueError(f"{name} must be bit strings or an array of bits, got {shots!r:.60}")
    rows: Any = [shots] if isinstance(shots, str) else shots
    rows = np.asarray(rows) if hasattr(rows, "__array__") else list(rows)
    if not len(rows) or isinstance(rows[0], str):
        return pack_bits(outcome_bits(list(rows), n_bits, place=lambda row: f"{name}[{row}]"))
    try:
        array = np.asarray(rows)
    except ValueError:
        raise ValueError(f"{name} must have {n_bits} bits in every row") from None
    if array.ndim == 1 and n_bits in (1, len(array)):
        array = array.reshape(-1, n_bits)
    if array.ndim != 2 or array.shape[1] != n_bits or array.dtype.kind not in "biuf":
        raise ValueError(
            f"{name} must be bit strings, or bits of shape (shots, {n_bits}), got an array of "
            f"shape {array.shape}"
        )
    if (array < 0).any():
        # A fully polarised state's shots would all be 1, and could not be told from bits.
        raise ValueError(f"{name} must be bits; for eigenvalues ±1, pass {name} < 0")
    return pack_bits(digits(name, array, 2))
