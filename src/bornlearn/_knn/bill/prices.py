"""What each part costs on a fault-tolerant machine.

These syntheses save T gates where the built circuits save qubits, for simulators. Those apply
a table of angles as exact rotations, and controlled X gates and comparisons without ancillas.
"""

import math
from dataclasses import astuple, dataclass, replace
from typing import NamedTuple

from bornlearn._knn.bill.parts import Part, Parts

MEMORIES = {"qram": "ideal QRAM", "unary": "unary iteration", "select-swap": "select-swap"}
SYNTHESES = {
    "Toffoli": "4 T gates (Jones, arXiv:1212.5069)",
    "X with k controls": (
        "k − 1 Toffolis on k − 2 ancillas, erased by measurement (Gidney, arXiv:1709.06648)"
    ),
    "AND of two qubits": "one Toffoli, and none to erase it by measurement (Gidney)",
    "Comparison of b bits with a constant": "b Toffolis: a chain of carries, erased alike (Gidney)",
    "Controlled Hadamard": "2 T gates",
    "Addition of b bits": (
        "2b Toffolis, ripple-carry (Cuccaro, Draper, Kutin and Moulton, arXiv:quant-ph/0410184)"
    ),
    "Fixed rotation": "3·log₂(1/ε) T gates, to leading order (Ross and Selinger, arXiv:1403.2975)",
    "Rotation by a stored angle": (
        "look up b bits, add them to a phase-gradient state, and look them up again to erase "
        "them (Low, Kliuchnikov and Schaeffer, arXiv:1812.00954)"
    ),
    "Ideal QRAM": "a look-up takes no gates and no qubits (an assumption, not a synthesis)",
    "Unary iteration": (
        "L − 2 Toffolis for L entries, or L − 1 under a control (Babbush et al., arXiv:1805.03662)"
    ),
    "Select-swap": (
        "unary iteration over L/k blocks and b(k − 1) Toffolis to swap, at the best power of two "
        "k (Low, Kliuchnikov and Schaeffer; as counted by Berry et al., arXiv:1902.02134)"
    ),
}
T_PER_TOFFOLI, _T_PER_BIT = 4, 3
# The search spends at most 0.6 of delta. Inexact rotations get this much more.
_ROTATION_SHARE = 0.25


@dataclass(frozen=True)
class Cost:
    """The mean cost of one query, or of a step of it. Costs add, as steps of one circuit do.

    Attributes
    ----------
    register_qubits : int
        Held throughout.
    ancillas : int
        Borrowed and returned, so a sum takes the larger.
    oracle_calls : int
        Grover iterations and checks.
    lookups : int
        Reads of a table in superposition.
    toffolis, rotations : int
        ``rotations`` are those by a fixed angle.
    t_gates : int
        For the Toffolis, the rotations and the controlled Hadamards together.
    setup : int
        Classical multiply-adds and table entries, spent once for all queries.
    """

    register_qubits: int = 0
    ancillas: int = 0
    oracle_calls: int = 0
    lookups: int = 0
    toffolis: int = 0
    rotations: int = 0
    t_gates: int = 0
    setup: int = 0

    @property
    def qubits(self) -> int:
        """All the logical qubits."""
        return self.register_qubits + self.ancillas

    def __add__(self, other: "Cost") -> "Cost":
        if not isinstance(other, Cost):
            return NotImplemented
        total = Cost(*map(sum, zip(astuple(self), astuple(other), strict=True)))
        return replace(total, ancillas=max(self.ancillas, other.ancillas))

    def __radd__(self, other: int) -> "Cost":
        return self if other == 0 else NotImplemented

    def __str__(self) -> str:
        return (
            f"{brief(self.qubits)} qubits, {brief(self.oracle_calls)} oracle calls, "
            f"{brief(self.lookups)} look-ups, {brief(self.toffolis)} Toffolis, "
            f"{brief(self.t_gates)} T gates, {brief(self.setup)} set-up operations"
        )


def brief(count: float) -> str:
    """A count in full below a million, and to two figures from there on."""
    return f"{count:,.0f}" if count < 1e6 else f"{count:.1e}".replace("e+0", "e").replace("+", "")


class _Price(NamedTuple):
    toffolis: int = 0
    ancillas: int = 0
    lookups: int = 0
    # Qubits that stay entangled until the preparation is undone.
    held: int = 0


def angle_bits(parts: Parts, delta: float) -> int:
    """The bits b for which errors of π/2**b, one for each rotation, fit their share of delta."""
    count = sum(number for part, number in parts.items() if part.kind in ("rotation", "angles"))
    return math.ceil(math.log2(math.pi * count / (_ROTATION_SHARE * delta))) if count else 0


def price(parts: Parts, memory: str, bits: int) -> Cost:
    """The cost of ``parts`` with one of `MEMORIES`, and rotations good to π/2**``bits``."""
    prices = [(_price(part, memory, bits), count) for part, count in parts.items()]
    toffolis = sum(each.toffolis * count for each, count in prices)
    rotations = sum(count for part, count in parts.items() if part.kind == "rotation")
    return Cost(
        register_qubits=sum(each.held for each, _ in prices),
        ancillas=max((each.ancillas for each, _ in prices), default=0),
        lookups=sum(each.lookups * count for each, count in prices),
        toffolis=toffolis,
        rotations=rotations,
        t_gates=T_PER_TOFFOLI * toffolis
        + 2 * parts[Part("ch")]
        + rotations * math.ceil(_T_PER_BIT * (bits - math.log2(math.pi))),
    )


def _price(part: Part, memory: str, bits: int) -> _Price:
    if part.kind in ("rotation", "ch", "and_dg"):
        return _Price()
    if part.kind == "and":
        return _Price(1)
    if part.kind == "comparison":
        return _Price(part.size, part.size - 1)
    if part.kind == "mcx":
        return _Price(part.size - 1, part.size - 2)
    if part.kind == "words":
        # The ladder borrows the circuit's own scratch register.
        return _read(part, memory, part.width)._replace(ancillas=0)
    read = _read(part, memory, bits)
    # The angle, the adder's carry, and whatever the look-up needs.
    return _Price(2 * read.toffolis + 2 * bits, bits + 1 + read.ancillas + read.held, lookups=2)


def _read(table: Part, memory: str, width: int) -> _Price:
    """One look-up of ``width`` bits. Unary iteration is select-swap with blocks of one entry."""
    if memory == "qram":
        return _Price(lookups=1)
    options = []
    for swapped in range(1 if memory == "unary" else max(table.size, 1)):
        selected, spare = table.size - swapped, width * (2**swapped - 1)
        toffolis = 2**selected - 2 + table.controlled + spare
        options.append(_Price(toffolis, selected - 1 + table.controlled, 1, spare))
    return min(options)
