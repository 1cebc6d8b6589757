"""Pauli strings from text and from the objects of Qiskit, Stim and PennyLane."""

import re
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bornlearn._arrays import Bits, Mask
from bornlearn._checks import check_limit
from bornlearn._physics.pauli.strings import LETTERS, Paulis, n_words, pack_bits

MAX_PAULI_QUBITS = 100_000
MAX_PAULI_LETTERS = 2**31
"""The most strings times qubits."""

Place: TypeAlias = Callable[[int], str]
"""Names the place of a row in an error message."""

_FACTOR = r"[IXYZ](?:_?[0-9]{1,15}+|\([0-9]{1,15}+\))"
PAULI_PATTERN = rf"[+-]?+[ \t]*+(?:{_FACTOR}(?:[ \t*@]*+{_FACTOR})*+|[IXYZ]++)"
"""One string, dense or sparse, in capitals."""

# A small i before capitals is how Qiskit and Stim print an imaginary phase.
_PHASE = r"[+-]?i[IXYZ]"
_STRING = re.compile(rf"(?!{_PHASE})(?ai:{PAULI_PATTERN})")
_CODES = bytes(LETTERS.find(chr(byte).upper()) % 256 if byte < 128 else 255 for byte in range(256))
_DIGITS = bytes(byte if chr(byte) in "0123456789" else ord(" ") for byte in range(256))


def parse_paulis(strings: Any) -> Paulis:
    """Read Pauli strings, as wide as the dense ones or else as the highest index needs.

    They may be dense text (``"-XIZ"``, qubit 0 rightmost), sparse text (``"Z0 X2"``), or objects of
    Qiskit, Stim or PennyLane, whose qubit or wire q becomes qubit q. A sum gives a row for each
    term. Coefficients are dropped, except that a lone term times −1 is a negative string.
    """
    listed = getattr(strings, "paulis", strings)
    if hasattr(listed, "to_labels") and len(listed) > 1:
        phases = np.asarray(listed.phase)
        if not np.any(phases % 2):
            return Paulis(listed.num_qubits, pack_bits(listed.x), pack_bits(listed.z), phases == 2)
    if isinstance(strings, str) or _is_operator(strings) or not isinstance(strings, Iterable):
        strings = [strings]
    items = list(strings)
    if set(map(type, items)) <= {str, np.str_}:
        return parse_texts(items, "strings[{}]".format)
    rows = [(text, i) for i, item in enumerate(items) for text in _texts(item, f"strings[{i}]")]
    texts = [text for text, _ in rows]
    return parse_texts(texts, lambda row: f"strings[{rows[row][1]}]")


def parse_texts(texts: list[str], place: Place, *, n_qubits: int | None = None) -> Paulis:
    """`parse_paulis` for text alone, of any given width. ``place(row)`` names a row in errors."""
    if not texts:
        raise ValueError("strings must hold at least one Pauli string, got none")
    texts = list(map(str.strip, texts))
    raw = ("\n".join(texts) + "\n").encode("ascii", "replace")
    octets = np.frombuffer(raw, np.uint8)
    ends = np.flatnonzero(octets == ord("\n"))
    if len(ends) != len(texts) or not all(map(_STRING.fullmatch, texts)):
        row = next(row for row, text in enumerate(texts) if not _STRING.fullmatch(text))
        raise ValueError(f"{place(row)}: {_fault(texts[row])}")
    negative = octets[np.append(0, ends[:-1] + 1)] == ord("-")
    codes = np.frombuffer(raw.translate(_CODES), np.uint8)
    # A valid string is dense exactly when it ends in a letter.
    dense = codes[ends - 1] < 4
    if dense.all():
        width = _dense_width(_letter_counts(codes, ends), np.arange(len(ends)), n_qubits, place)
        _check_size(len(texts), width, place(0))
        letters = codes[codes < 4].reshape(-1, width)[:, ::-1]
        return Paulis.from_codes(letters)._replace(negative=negative)
    return _sparse(raw, codes, ends, dense, n_qubits, place)._replace(negative=negative)


def _fault(text: str) -> str:
    shown = repr(text if len(text) <= 60 else text[:57] + "...")
    if re.match(_PHASE, text):
        return f"{shown} has a phase of ±i and is not Hermitian; write the identity as a capital I"
    if re.fullmatch(r"[+-]?[IXYZ_]+", text):
        return f"{shown} is Stim's notation, with qubit 0 on the left; reverse it and write I for _"
    return f"expected a Hermitian Pauli string such as '-XIZ' or 'Z0 X2', got {shown}"


def _check_size(rows: int, width: int, where: str) -> None:
    check_limit(f"{where}: the number of qubits", width, MAX_PAULI_QUBITS, "renumber the qubits")
    check_limit(f"{where}: strings times qubits", rows * width, MAX_PAULI_LETTERS, "split the list")


def _letter_counts(codes: Bits, ends: NDArray[np.intp]) -> NDArray[np.intp]:
    others = np.searchsorted(np.flatnonzero(codes > 3), ends)
    return np.diff(ends - others, prepend=0)


def _dense_width(
    counts: NDArray[np.intp], rows: NDArray[np.intp], n_qubits: int | None, place: Place
) -> int:
    width = n_qubits or int(counts[rows[0]])
    wrong = rows[counts[rows] != width]
    if len(wrong):
        reason = "n_qubits is" if n_qubits else "the first has"
        raise ValueError(
            f"{place(wrong[0])}: the string has {counts[wrong[0]]} letters, but {reason} {width}"
        )
    return width


def _sparse(
    raw: bytes,
    codes: Bits,
    ends: NDArray[np.intp],
    dense: Mask,
    n_qubits: int | None,
    place: Place,
) -> Paulis:
    """Sparse strings, perhaps among dense ones. A lone I is the identity of any width."""
    counts = _letter_counts(codes, ends)
    letters, rows = codes[codes < 4], np.repeat(np.arange(len(ends)), counts)
    full = np.flatnonzero(dense & ((counts > 1) | (codes[ends - 1] > 0)))
    if len(full):
        n_qubits = _dense_width(counts, full, n_qubits, place)
    qubits = np.cumsum(counts)[rows] - 1 - np.arange(len(rows))
    qubits[~dense[rows]] = np.fromstring(raw.translate(_DIGITS), np.int64, sep=" ")
    top = int(qubits.argmax())
    width = n_qubits or int(qubits[top]) + 1
    if qubits[top] >= width:
        raise ValueError(f"{place(rows[top])}: qubit {qubits[top]} is not among {width} qubits")
    _check_size(len(ends), width, place(rows[top]))
    x, z, seen = np.zeros((3, len(ends), n_words(width)), np.uint64)
    slots, bits = rows * x.shape[1] + (qubits >> 6), np.uint64(1) << (qubits & 63).astype(np.uint64)
    # Adding is much faster than a bitwise OR here, and a repeated qubit shows up as a carry.
    for words, chosen in ((x, letters & 1), (z, letters >> 1), (seen, np.uint8(1))):
        np.add.at(words.reshape(-1), slots, bits * chosen)
    repeats = np.flatnonzero(np.bitwise_count(seen).sum(axis=1) != counts)
    if len(repeats):
        raise ValueError(f"{place(repeats[0])}: a qubit is named twice")
    return Paulis(width, x.copy(), z.copy(), np.zeros(len(ends), np.bool_))


def _is_operator(item: Any) -> bool:
    marks = ("to_label", "to_labels", "paulis", "pauli_indices", "pauli_rep")
    return any(hasattr(item, mark) for mark in marks)


def _texts(item: Any, where: str) -> list[str]:
    """One item's strings in our own notation."""
    if isinstance(item, str):
        return [item]
    if hasattr(item, "to_label") or hasattr(item, "to_labels"):
        labels = [item.to_label()] if hasattr(item, "to_label") else item.to_labels()
        _check_hermitian(not any("i" in label for label in labels), where)
        return labels
    if hasattr(item, "paulis"):
        return _terms(_texts(item.paulis, where), list(item.coeffs))
    if hasattr(item, "pauli_indices"):
        _check_hermitian(item.sign in (1, -1), where)
        # Naming the last qubit keeps the width of a string that ends in identities.
        factors = {len(item) - 1: "I"} | {q: "IXYZ"[item[q]] for q in item.pauli_indices()}
        return _terms([_sparse_text(factors if len(item) else {}, where)], [item.sign])
    sentence = getattr(item, "pauli_rep", None)
    if sentence is None:
        raise ValueError(f"{where} must be a Pauli string or operator, got {type(item).__name__}")
    return _terms([_sparse_text(word, where) for word in sentence], list(sentence.values()))


def _check_hermitian(hermitian: bool, where: str) -> None:
    if not hermitian:
        raise ValueError(f"{where} must be Hermitian, got a Pauli string with a phase of ±i")


def _terms(texts: list[str], coefficients: list[Any]) -> list[str]:
    if len(texts) == 1 and coefficients[0] == -1:
        return [texts[0][1:] if texts[0].startswith("-") else "-" + texts[0]]
    return texts


def _sparse_text(factors: Mapping[Any, str], where: str) -> str:
    for wire in factors:
        if not isinstance(wire, Integral) or int(wire) < 0:
            raise ValueError(f"{where} must act on wires numbered from 0, got wire {wire!r}")
    return " ".join(f"{letter}{wire}" for wire, letter in factors.items()) or "I0"
