"""A selection's plots. Each draws on the axes given, and returns the keys of its legend."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.axes import Axes

from bornlearn._qerm.selection import Progress, Selection
from bornlearn._report.qerm.baselines import Budget, Truth, interval_only
from bornlearn._report.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    MONOSPACE,
    PALETTE,
    RED,
    Key,
    log_ticks,
    name_rows,
    tidy,
)
from bornlearn._report.text import number, shorten
from bornlearn._text import confidence, round_up

_LONGEST_DENSE_NAME = 13
_BLIND = Key("Blind guess", INK, linestyle=":")
_RIVAL = Key("Best rival", RED, linestyle="--")
_HELSTROM = Key("Helstrom limit", GREEN, linestyle="--")


def _short_name(name: str) -> str:
    """A wide Pauli string by the qubits that it acts on, as ``-Z3 Z40``, and any other name."""
    pauli = re.fullmatch("([+-]?)([IXYZ]+)", name)
    if len(name) <= _LONGEST_DENSE_NAME or not pauli:
        return name
    letters = [f"{letter}{qubit}" for qubit, letter in enumerate(pauli[2][::-1]) if letter != "I"]
    return min(name, pauli[1] + (" ".join(letters) or "I"), key=len)


class Ranked(NamedTuple):
    """A leader as it is shown."""

    name: str
    estimate: float | None
    lower: float
    upper: float


def ranking(found: Selection) -> list[Ranked]:
    """The winner with its certified interval, then the rivals with the bounds that the run kept."""
    # A candidate that a capped run never reached has no estimate.
    rows = [
        Ranked(_short_name(name), None if (low, high) == (0, 1) else estimate, low, high)
        for name, estimate, low, high in found.leaders
    ]
    (low, high), estimate = found.risk_interval, rows[0].estimate if rows else None
    # The interval may come from fresh copies, which then overrule the estimate that won.
    kept = estimate if estimate is not None and low <= estimate <= high else None
    return [Ranked(_short_name(found.predictor.name), kept, low, high), *rows[1:]]


def draw_leaders(ax: Axes, found: Selection, truth: Truth) -> list[Key]:
    """The `ranking`, beside whatever is known of the truth."""
    sure, rows = confidence(found.delta), ranking(found)
    winner = Key(f"Winner, {sure} interval", BLUE, "" if rows[0].estimate is None else "o", "-")
    joint = not interval_only(found)
    rival = Key(
        f"Rivals, joint {sure} bounds" if joint else "Rivals, not certified", GREY, "o", "-"
    )
    for row, each in enumerate(rows):
        color, width = (GREY, 1.3) if row else (BLUE, 2)
        ax.plot([each.lower, each.upper], [row, row], "|-", color=color, linewidth=width)
        if each.estimate is not None:
            ax.plot(each.estimate, row, "o", color=color, markersize=5)
    keys = [winner, rival][: len(rows)]
    if truth.risk is not None:
        how = "sampled" if truth.risk_error else "exact"
        keys.append(Key(f"Winner's {how} risk", RED, "x"))
        ax.plot(truth.risk, 0, **keys[-1].look, markersize=8, markeredgewidth=1.6)
    for place, key in (truth.limit, _HELSTROM), (found.baseline, _BLIND):
        if place is not None:
            ax.axvline(place, **key.look, linewidth=1.3, zorder=1)
            keys.append(key)
    tidy(ax, "Risk on one copy (lower is better)", grid="x")
    name_rows(ax, [shorten(each.name, 17) for each in rows])
    for label in ax.get_yticklabels():
        label.set(parse_math=False, usetex=False, fontfamily=MONOSPACE)
    ax.locator_params(axis="x", nbins=5)
    return keys


def draw_race(ax: Axes, history: Sequence[Progress], target: float) -> list[Key]:
    """The epsilon reached after each round, against the copies spent so far."""
    reached = Key("ε after each round", BLUE, "o", "-")
    asked = Key(f"ε asked for, {target:g}", RED, linestyle="--")
    copies, epsilons = [max(step.copies, 1) for step in history], [s.epsilon for s in history]
    ax.plot(copies, epsilons, **reached.look, markersize=5, linewidth=1.5, clip_on=False)
    ax.axhline(target, **asked.look, linewidth=1.3)
    ax.set(xscale="log", xlim=(min(copies, default=1) / 2, max(copies, default=10) * 2))
    log_ticks(ax.xaxis)
    low, high = min([*epsilons, target]), max([*epsilons, target])
    if low > 0 and high > 4 * low:
        ax.set(yscale="log", ylim=(low / 1.4, high * 1.4))
        log_ticks(ax.yaxis)
    else:
        ax.set_ylim(0, 1.2 * high)
    tidy(ax, "Copies spent", "ε, the bound on excess risk")
    return [reached, asked]


def draw_learning(ax: Axes, found: Selection, truth: Truth) -> list[Key]:
    """A design's estimated risk after each round, and its final interval, against the copies."""
    steps = [(max(step.copies, 1), step.risk) for step in found.history if step.risk is not None]
    final = Key(f"{confidence(found.delta)} interval, on these states", BLUE, linestyle="-")
    keys, end = [final], max(found.copies, 1)
    if steps:
        keys.insert(0, Key("Estimate so far, not certified", GREY, "o", "-"))
        ax.plot(*zip(*steps, strict=True), **keys[0].look, markersize=4, linewidth=1.2)
    ax.plot([end, end], found.risk_interval, "_-", color=BLUE, linewidth=2.2, markersize=10)
    if found.new_state_interval is not None:
        keys.append(Key("The same, on new states", PALETTE[3], linestyle="-"))
        beside = [1.1 * end] * 2
        ax.plot(beside, found.new_state_interval, "_-", c=PALETTE[3], linewidth=2.2, markersize=10)
    if truth.risk is not None:
        keys.append(Key(f"{'Sampled' if truth.risk_error else 'Exact'} risk", RED, "x"))
        ax.plot(end, truth.risk, **keys[-1].look, markersize=8, markeredgewidth=1.6)
    for place, key in (
        (found.baseline, _BLIND),
        (truth.best_rival, _RIVAL),
        (truth.limit, _HELSTROM),
    ):
        if place is not None:
            ax.axhline(place, **key.look, linewidth=1.3, zorder=1)
            keys.append(key)
    ax.set(xscale="log", xlim=(steps[0][0] / 1.5, end * 1.5) if steps else (end / 1.1, end * 1.2))
    ax.set_ylim(bottom=0)
    tidy(
        ax,
        "Copies spent" if steps else "",
        "Risk on one copy" if found.test_copies == 1 else "Risk",
    )
    if steps:
        log_ticks(ax.xaxis)
    else:
        # Records have no rounds, so a bar's place says nothing.
        ax.tick_params(axis="x", which="both", bottom=False, labelbottom=False)
        ax.grid(False, axis="x")
    return keys


def draw_copies(ax: Axes, found: Selection, budgets: Sequence[Budget]) -> list[Key]:
    """The copies spent, above those that other methods would spend."""
    own = found.requested_epsilon if found.certified else round_up(found.epsilon)
    rows = [Budget("This run", own, max(found.copies, 1)), *budgets]
    least, most = min(row.copies for row in rows), max(row.copies for row in rows)
    margin = max((most / least) ** 0.25, 3)
    ax.set(xscale="log", xlim=(least / margin, most * margin))
    for place, row in enumerate(rows):
        color = GREY if place else BLUE
        ax.plot([least / margin, row.copies], [place, place], color=color, linewidth=1, alpha=0.5)
        ax.plot(row.copies, place, "o", color=color, markersize=8)
        at, text = (row.copies, place), number(row.copies)
        ax.annotate(text, at, (0, 7), textcoords="offset points", ha="center", fontsize=10)
    log_ticks(ax.xaxis)
    tidy(ax, "Copies (logarithmic)", grid="x")
    name_rows(ax, [f"{row.method}\nε = {row.epsilon:g}" for row in rows])
    return []
