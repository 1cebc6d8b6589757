"""``bornlearn learn``."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bornlearn._cli.console import JsonOption, SeedOption, note, progress, say, say_json
from bornlearn._cli.data import read_data
from bornlearn._cli.outputs import ReportOption, check_outputs, reporting
from bornlearn._cli.qerm_options import (
    ACCURACY,
    DESIGN,
    LIMITS,
    ClassesOption,
    MaxCopiesOption,
    Method,
    PriorsOption,
    SaveOption,
    default_class,
    summarise,
    takes_method,
)
from bornlearn._cli.table_options import BasisOption, reads_tables
from bornlearn._files.tables.options import DEFAULT_OPTIONS, TableOptions

if TYPE_CHECKING:
    from bornlearn._report.qerm.baselines import Truth


@reads_tables
@takes_method
def learn(
    data: Annotated[
        Path,
        typer.Argument(
            help="A folder of circuits with labels.csv, an .npz of states, counts or snapshots."
        ),
    ],
    method: Method,
    classes: ClassesOption = None,
    max_copies: MaxCopiesOption = None,
    qubit_wise: Annotated[
        bool, typer.Option("--qubit-wise", help="Measure in product bases only.")
    ] = False,
    priors: PriorsOption = None,
    basis: BasisOption = None,
    folder: Annotated[
        Path | None, typer.Option(help="Keep the counts here. The same command again resumes.")
    ] = None,
    output: SaveOption = None,
    report: ReportOption = None,
    options: TableOptions = DEFAULT_OPTIONS,
    seed: SeedOption = None,
    as_json: JsonOption = False,
) -> None:
    """Design a measurement that predicts the labels of states, or pick the best of a class.

    The keys of --json are named after the attributes of a Selection, with the rule in words. Known
    states add the true risk, its risk_error, and the helstrom_limit unless that would be slow.
    """
    from bornlearn._checks import shown_seed
    from bornlearn._files.candidates import read_candidates
    from bornlearn._qerm.loop import learning
    from bornlearn._qerm.loop.journal.store import FILE_NAME
    from bornlearn._report.qerm.baselines import best_rival, truth_of

    candidates, strategy = method.candidates, method.strategy
    if method.together > 1 and qubit_wise:
        raise ValueError("--qubit-wise allows no two-qubit gates, which --together 2 needs")
    if method.depth and qubit_wise:
        raise ValueError("--qubit-wise allows no two-qubit gates, so --depth must be 0")
    read = read_data(data, "learn", options, classes=classes, basis=basis, priors=priors)
    source, notes, recorded = read.source(), read.notes, read.records is not None
    check_outputs([*read.paths, candidates, folder, folder and folder / FILE_NAME], output, report)
    # A folder is resumed by the same arguments, so it must not be given a fresh seed each time.
    seeded = not recorded or strategy == "design"
    if report is not None and folder is None and seeded:
        seed = shown_seed(seed)
    if candidates is None and strategy != "design":
        candidates, cap = default_class(source.n_qubits, len(source.labels), notes.append, recorded)
        if max_copies is None and cap is not None:
            max_copies = cap
            notes.append(f"Spending at most {cap:,} copies; --max-copies changes that.")
    chosen = None
    if candidates is not None:
        chosen = read_candidates(candidates, source.n_qubits, notes.append)
    with progress("Learning" if recorded else "Measuring") as update:
        shared = method.arguments(*ACCURACY, *LIMITS)
        shared |= {"max_copies": max_copies, "folder": folder, "random_state": seed}
        if chosen is None or strategy == "design":
            shared |= method.arguments(*DESIGN) | ({"depth": 0} if qubit_wise else {})
            found = learning.design(source, rivals=chosen, progress=update, **shared)
        else:
            shared |= {"strategy": strategy, "qubit_wise": qubit_wise or None}
            found = learning.learn(chosen, source, progress=update, **shared)
    if output is not None:
        found.save(output)
    note(*notes)
    # The true risks can take longer than learning did, so the result goes out first.
    truth = cache(lambda: truth_of(found, source))
    rival = cache(lambda: best_rival(found, source, chosen))
    if as_json:
        result = summarise(found) | {"candidates": candidates, "chance": found.baseline}
        say_json(result, lambda: _truth_keys(truth()))
    else:
        say(f"{found}\n\n{found.predictor.explain()}" if found.strategy == "design" else found)
        with progress("Working out the true risks"):
            known = truth()._replace(best_rival=rival())
        _print_truth(known)
    if report is not None:
        unseeded = f"none; {'the records hold' if recorded else 'the folder keeps'} every count"
        role = "Rivals" if strategy == "design" else "Candidates"
        shown = seed if seeded and seed is not None else unseeded
        facts = {"Data": data, role: candidates, "Most copies": max_copies}
        with reporting(report, facts, notes) as save:
            from bornlearn._report.qerm.part import qerm_part

            known = truth()._replace(best_rival=rival())
            save(qerm_part(found, chosen, known, seed=shown, qubit_wise=qubit_wise or None))


def _truth_keys(truth: "Truth") -> dict[str, Any]:
    return {"risk": truth.risk, "risk_error": truth.risk_error, "helstrom_limit": truth.limit}


def _print_truth(truth: "Truth") -> None:
    risk, error = truth.risk, truth.risk_error
    if error:
        say(f"\nIts risk on these states, from simulated shots, is {risk:.4f} ± {error:.4f}.")
    elif risk is not None:
        say(f"\nIts exact risk on these states is {risk:.4f}.")
    if truth.best_rival is not None:
        say(f"The best rival's is {truth.best_rival:.4f}.")
    if truth.limit is not None:
        say(f"No measurement of one copy can beat {truth.limit:.4f}, the Helstrom limit.")
