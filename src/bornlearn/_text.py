"""Users' text, made safe and short enough to print."""

from collections.abc import Sequence

_LABELS_SHOWN = 12


def printable(text: object) -> str:
    """``text`` with control characters spelled out, so that it cannot drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(text))


def list_labels(labels: Sequence[object]) -> str:
    """The first few labels, on one line."""
    shown = ", ".join(printable(label).replace("\n", "\\n") for label in labels[:_LABELS_SHOWN])
    rest = len(labels) - _LABELS_SHOWN
    return shown + f" and {rest:,} more" * (rest > 0)
