"""A bill's plain data as sentences and tables."""

import textwrap
from typing import Any

from bornlearn._knn.bill.physical import duration
from bornlearn._knn.bill.prices import MEMORIES, brief
from bornlearn._knn.bill.query_cost import STEPS

COLUMNS = {
    "qubits": "Qubits",
    "oracle_calls": "Calls",
    "lookups": "Look-ups",
    "toffolis": "Toffolis",
    "t_gates": "T gates",
    "setup": "Set-up",
}
_WIDTH = 100


def bill_text(bill: dict[str, Any]) -> str:
    """The text of ``Bill.to_dict()``."""
    classical = bill["classical"]
    condition = "" if bill["condition"] is None else f" Condition number: {bill['condition']:.3g}."
    parts = [
        f"Rows: {bill['rows']:,}. Features: {bill['features']:,}. Neighbours: "
        f"{bill['neighbors']:,}.{condition} Counts are for one typical query; one with nearer "
        "neighbours can cost far more. Set-up is paid once.",
        f"Classical search: {brief(classical['distances'])} distances, "
        f"{brief(classical['multiply_adds'])} multiply-adds, set-up {brief(classical['setup'])}.",
        f"Quantum search: {brief(bill['oracle_calls'])} oracle calls. They are no more than the "
        f"rows from {bill['calls_break_even']['text']}.",
    ]
    lines = [_wrapped(verdict(bill)), "", *map(_wrapped, parts)]
    for oracle in dict.fromkeys(each["oracle"] for each in bill["estimates"]):
        lines += ["", *_oracle_lines([e for e in bill["estimates"] if e["oracle"] == oracle])]
    for oracle, reason in bill["refused"].items():
        lines += ["", _wrapped(f"The {oracle} oracle has no bill: {reason}.")]
    lines += ["", *_physical_lines(bill), "", "Syntheses"]
    lines += [_wrapped(f"{name}: {how}.", "  ") for name, how in bill["syntheses"].items()]
    return "\n".join(lines)


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=indent, subsequent_indent=2 * indent, break_on_hyphens=False
    )


def _oracle_lines(estimates: list[dict[str, Any]]) -> list[str]:
    sizes = estimates[0]["registers"]
    sizes = sizes | {"repeats": sizes["repeats"] if sizes["repeats"] > 1 else 0}
    shown = [f"{name.replace('_', ' ')} {size}" for name, size in sizes.items() if size]
    if estimates[0]["overridden"]:
        shown.append("overridden, so without the promise")
    rows = [["Look-ups by", "Step", *COLUMNS.values(), "Breaks even"]]
    for each in estimates:
        rows.append(
            [MEMORIES[each["memory"]], "all", *_cells(each["total"]), each["break_even"]["text"]]
        )
        rows += [["", f"{s} {STEPS[s]}", *_cells(cost), ""] for s, cost in each["steps"].items()]
    table = _table(rows, "<<" + ">" * len(COLUMNS) + "<")
    return [f"The {estimates[0]['oracle']} oracle: {', '.join(shown)}", *table]


def _physical_lines(bill: dict[str, Any]) -> list[str]:
    if bill["machine"] is None:
        return ['For physical qubits and run time, run pip install "bornlearn[qdk]".']
    rows = [["Oracle", "Look-ups by", "Physical qubits", "Time a query"]]
    for each in bill["estimates"]:
        rows.append([each["oracle"], MEMORIES[each["memory"]], *physical_cells(each)])
    return [_wrapped(f"On {bill['machine']}:"), *_table(rows, "<<>>")]


def physical_cells(estimate: dict[str, Any]) -> list[str]:
    """An estimate's physical qubits and run time, as text."""
    physical = estimate["physical"]
    if physical is None:
        return ["out of range"] * 2
    return [brief(physical["qubits"]), duration(physical["seconds"])]


def _table(rows: list[list[str]], sides: str) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{side}{width}" for side, width in zip(sides, widths, strict=True)]
    return ["  ".join(map(format, row, formats)).rstrip() for row in rows]


def _cells(cost: dict[str, int]) -> list[str]:
    return [brief(cost[key]) for key in COLUMNS]


def verdict(bill: dict[str, Any]) -> str:
    """How the cheapest estimate compares with classical search."""
    best = min(bill["estimates"], key=lambda each: each["work"])
    ratio = best["work"] / bill["classical"]["multiply_adds"]
    which = f"{best['oracle']} with {MEMORIES[best['memory']]}"
    finding = (
        f"No advantage at this size: the cheapest, {which}, takes "
        f"{brief(ratio) if ratio >= 10 else round(ratio, 1)} times the classical work."
        if ratio > 1
        else f"At this size the cheapest, {which}, takes {ratio:.2g} of the classical work."
    )
    return (
        f"{finding} That, and each break-even, counts a Toffoli (4 T gates) as one classical "
        "multiply-add, which flatters the quantum machine."
    )
