"""Text to print: users' labels made safe and short, and bounds that are never flattered."""

from collections.abc import Sequence

_LABELS_SHOWN = 12


def printable(text: object) -> str:
    """``text`` with control characters spelled out, so that it cannot drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(text))


def list_labels(labels: Sequence[object]) -> str:
    """The first few labels, on one line."""
    shown = ", ".join(printable(label).replace("\n", "\\n") for label in labels[:_LABELS_SHOWN])
    rest = len(labels) - _LABELS_SHOWN
    return f"{shown} and {rest:,} more" if rest > 0 else shown


def round_up(value: float) -> float:
    """Up to four decimals. Rounding for print must not make a bound look better than it is."""
    return -((-value * 1e4 + 1e-6) // 1) / 1e4 + 0.0


def rounded_up(bound: float) -> str:
    """An upper bound, rounded outwards."""
    return f"{round_up(bound):.4f}"


def rounded_down(bound: float) -> str:
    """A lower bound, rounded outwards."""
    return f"{abs(round_up(-bound)):.4f}"


def outwards(interval: tuple[float, float]) -> str:
    """An interval, with both ends rounded outwards."""
    return f"{rounded_down(interval[0])} to {rounded_up(interval[1])}"


def confidence(delta: float) -> str:
    """1 − δ as a percentage, never rounded up to 100%."""
    return f"{100 * (1 - delta):.12g}%" if delta >= 1e-10 else f"1 − {delta:g}"
