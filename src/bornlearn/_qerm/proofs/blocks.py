"""Pieces of a class, whose arrays stay in the processor's cache however large the class is."""

COLUMNS = 8192


def column_blocks(width: int, times: int = 1) -> list[slice]:
    """Slices that cover so many candidates, each ``times`` as long as usual."""
    length = times * COLUMNS
    return [slice(start, start + length) for start in range(0, width, length)]
