"""A squared distance to a classical query, as bits to add up in columns.

‖x − v‖² = ‖x‖² + ‖v‖² − 2 x·v. With ‖x‖² stored and v known, no two qubits are ever multiplied:
each nonzero digit of v adds or subtracts a shifted copy of one coordinate.
"""

from collections.abc import Sequence
from typing import NamedTuple


class Addend(NamedTuple):
    """Qubit ``place`` of the row, or its complement if ``negated``."""

    place: int
    negated: bool


def signed_digits(value: int) -> list[tuple[int, int]]:
    """The fewest pairs (shift, ±1) for which ``value`` = Σ ±2**shift: its non-adjacent form."""
    digits, shift = [], 0
    while value:
        if value & 1:
            digits.append((shift, 2 - value % 4))
            value -= 2 - value % 4
        value, shift = value >> 1, shift + 1
    return digits


def address_bits(count: int) -> int:
    """The qubits, at least one, that tell ``count`` things apart."""
    return max(count - 1, 1).bit_length()


def square_bits(n_features: int, bits: int) -> int:
    """The width that holds any squared distance between signed coordinates of ``bits`` bits."""
    return 2 * bits + (n_features - 1).bit_length()


def product_columns(query: Sequence[int], bits: int) -> tuple[list[list[Addend]], int]:
    """‖v‖² − 2 x·v, modulo 2**`square_bits`, as the addends of each column and a constant."""
    width = square_bits(len(query), bits)
    columns: list[list[Addend]] = [[] for _ in range(width)]
    constant = sum(value**2 for value in query)
    for feature, value in enumerate(query):
        for shift, sign in signed_digits(-2 * value):
            for place in range(min(bits, width - shift)):
                # The top bit of a coordinate weighs minus, and −b = (1 − b) − 1.
                negated = (sign < 0) != (place == bits - 1)
                columns[shift + place].append(Addend(feature * bits + place, negated))
                if negated:
                    constant -= 1 << shift + place
    return columns, constant % 2**width


def column_heights(columns: list[list[Addend]], constant: int) -> list[int]:
    """The bits to add in each column, those of the constant included."""
    return [len(column) + (constant >> place & 1) for place, column in enumerate(columns)]


def carry_count(heights: list[int]) -> int:
    """The carries of adding up such columns, two bits at a time. The last column needs none."""
    carries = total = 0
    for height in heights[:-1]:
        carries = (height + carries + 1) // 2
        total += carries
    return total
