"""A signed Pauli string's error in records, row by row."""


def pauli_error(name, rows, priors):
    """From (label, basis, outcome, count) rows. None if some label never measures the string."""
    letters, error = name.lstrip("-"), 0.0
    for position, label in enumerate(sorted(priors)):
        wrong = total = 0
        for own, basis, outcome, count in rows:
            if own == label and all(a in ("I", b) for a, b in zip(letters, basis, strict=True)):
                ones = sum(bit == "1" for a, bit in zip(letters, outcome, strict=True) if a != "I")
                wrong += count * ((ones + name.startswith("-")) % 2 != position)
                total += count
        if not total:
            return None
        error += priors[label] * wrong / total
    return error
