"""``bornlearn group``."""

from pathlib import Path
from typing import Annotated

import typer

from bornlearn._cli.console import JsonOption, note, progress, say, say_json


def group(
    file: Annotated[Path, typer.Argument(help="Pauli strings, one a line: XIZ or 0.5 Z0 X2.")],
    qubit_wise: Annotated[
        bool, typer.Option("--qubit-wise", help="Allow no entangling gates in a measurement.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Split Pauli strings into groups that can be measured together.

    With --json, groups lists the strings by their numbers from 0, in the file's order. Repeats and
    identities are kept.
    """
    from bornlearn._files.paulis import read_paulis
    from bornlearn._physics.pauli.grouping import group_paulis

    with progress("Grouping"):
        paulis = read_paulis(file, note=note)
        groups = [rows.tolist() for rows in group_paulis(paulis, qubit_wise=qubit_wise)]
    strings, qubits = len(paulis.x), paulis.n_qubits
    if as_json:
        say_json({"strings": strings, "qubits": qubits, "qubit_wise": qubit_wise, "groups": groups})
        return
    note("Each line is a group. Strings are numbered from 0, in the file's order.")
    kind = "qubit-wise commuting" if qubit_wise else "commuting"
    say(f"Strings: {strings:,}. Qubits: {qubits:,}. Groups ({kind}): {len(groups):,}.")
    for rows in groups:
        say(" ".join(map(str, rows)))
