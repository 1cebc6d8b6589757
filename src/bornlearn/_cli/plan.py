"""``bornlearn plan``."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bornlearn._cli.console import JsonOption, note, progress, say, say_json, say_table
from bornlearn._cli.qerm_options import (
    ACCURACY,
    DESIGN,
    LIMITS,
    ClassesOption,
    Method,
    split_labels,
    takes_method,
)

if TYPE_CHECKING:
    from bornlearn._qerm.loop.planning import Plan

_COLUMNS = {
    "copies": "Copies, at most",
    "rounds": "Rounds, at most",
    "settings": "Settings",
    "two_qubit_depth": "Two-qubit depth",
}


@takes_method
def plan(
    data: Annotated[
        Path | None,
        typer.Argument(help="A folder of circuits with labels.csv, or an .npz of states."),
    ] = None,
    *,
    method: Method,
    qubits: Annotated[int | None, typer.Option(min=1, help="The width, without data.")] = None,
    classes: ClassesOption = None,
    qubit_wise: Annotated[
        bool, typer.Option("--qubit-wise", help="Plan for hardware: product bases only.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Show what each strategy may cost, before any copy is spent.

    With --json, strategy and copies are those of the run asked for, and strategies has the others.
    refusal says why hardware or lab start would not run it, and is otherwise null.
    """
    from bornlearn._files.candidates import read_candidates
    from bornlearn._qerm.defaults import default_spec
    from bornlearn._qerm.loop import planning

    labels: Any = split_labels(classes)
    n_states = None
    if data is not None:
        from bornlearn._files.records import holds_shots
        from bornlearn._files.states.reading import read_states

        if holds_shots(data):
            raise ValueError(
                f"{data}: recorded shots are spent already; run learn on them, "
                "or plan new ones with --qubits"
            )
        with progress("Reading the states"):
            files = read_states(data, classes=labels)
        source = files.ensemble()
        if qubits not in (None, source.n_qubits):
            raise ValueError(
                f"--qubits is {qubits}, but the states in {data} have {source.n_qubits}; "
                "give the data or --qubits, not both"
            )
        note(*files.notes)
        qubits, labels = source.n_qubits, source.labels
        # A simulator is asked by label, but hardware runs a circuit for each state.
        n_states = len(source.preparations) if qubit_wise else None
    candidates, strategy = method.candidates, method.strategy
    alone = candidates is None and strategy == "design"
    if candidates is None:
        if qubits is None:
            raise ValueError("give the data, --qubits, or a file of --candidates")
        candidates = default_spec(qubits, len(labels) if labels else 2)
    measurements = read_candidates(candidates, qubits, note)

    limits, accuracy = method.arguments(*LIMITS), method.arguments(*ACCURACY)
    cost = partial(
        planning.plan,
        n_qubits=measurements.n_qubits,
        labels=labels,
        qubit_wise=qubit_wise,
        n_states=n_states,
        **accuracy,
    )
    own = None if alone else measurements
    asked = partial(cost, own, strategy=strategy, **method.arguments(*DESIGN))
    with progress("Planning"):
        chosen = asked(**limits)

    def compare() -> dict[str, Any]:
        rows = _each_strategy(partial(cost, measurements, **limits), method.depth)
        prices = {name: asked(**{name: limit}).copies for name, limit in limits.items()}
        unlimited = {"no limit given": asked().copies} if limits else {}
        return {"strategies": rows, "limits": unlimited | prices}

    if as_json:
        head = {"candidates": candidates} | accuracy
        fields = ("strategy", "copies", "rounds", "settings", "refusal")
        say_json(head | {name: getattr(chosen, name) for name in fields}, compare)
        return
    bill = f"at most {chosen.copies:,} copies (rounds: {chosen.rounds})"
    if alone:
        say(f"With no candidates or rivals, a design takes {bill}.")
    elif strategy != chosen.strategy:
        say(f"{strategy} runs {chosen.strategy}, which takes {bill}.")
    else:
        say(f"{strategy} takes {bill}.")
    if chosen.refusal:
        say(f"On hardware, as in lab start, it would be refused: {chosen.refusal}.")
    elif not qubit_wise:
        say("That is in simulation; --qubit-wise plans for a device, or for lab start.")
    with progress("Comparing the strategies"):
        rows, prices = compare().values()
    terms = f"epsilon {method.epsilon:g}, delta {method.delta:g}"
    say(f"\n{candidates} on {measurements.n_qubits} qubits, {terms}:")
    cells = ([name, *(f"{row[key]:,}" for key in _COLUMNS)] for name, row in rows.items())
    say_table(["Strategy", *_COLUMNS.values()], cells)
    say("\ndesign, race and pairs stop once the counts allow, usually far below their ceilings.")
    if prices:
        say("")
        lines = [[name.replace("_", "-"), f"{copies:,}"] for name, copies in prices.items()]
        say_table(["Limit, alone", "Copies, at most"], [*lines, ["together", f"{chosen.copies:,}"]])


def _each_strategy(cost: Callable[..., "Plan"], depth: int | None) -> dict[str, dict[str, Any]]:
    """The figures of each strategy that can run."""
    from bornlearn._qerm.strategies.choice import STRATEGIES

    rows = {}
    for name in (name for name in STRATEGIES if name != "auto"):
        try:
            found = cost(strategy=name, depth=depth if name == "design" else None)
            rows[found.strategy] = {key: getattr(found, key) for key in _COLUMNS}
        except ValueError as error:
            note(f"Left out {name}: {error}.")
    return rows
