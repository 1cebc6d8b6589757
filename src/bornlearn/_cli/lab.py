"""``bornlearn lab``: the learning loop through files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bornlearn._cli.console import JsonOption, SeedOption, note, progress, say, say_json, say_table
from bornlearn._cli.outputs import ReportOption, check_outputs, reporting
from bornlearn._cli.qerm_options import (
    ACCURACY,
    DESIGN,
    LIMITS,
    MaxCopiesOption,
    Method,
    SaveOption,
    default_class,
    parse_priors,
    split_labels,
    summarise,
    takes_method,
)
from bornlearn._cli.table_options import reads_tables
from bornlearn._files.tables.options import DEFAULT_OPTIONS, TableOptions
from bornlearn._report.text import counted

if TYPE_CHECKING:
    from bornlearn._qerm.loop.experiment import Experiment

lab = typer.Typer(
    name="lab",
    help="Run the learning loop through files, with your own apparatus.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

FolderArgument = Annotated[Path, typer.Argument(help="The experiment's folder.")]

_ROWS_SHOWN = 20


@lab.command()
@takes_method
def start(
    folder: FolderArgument,
    labels: Annotated[
        str, typer.Option("--labels", "--classes", help="The labels that can occur, as A,B.")
    ],
    method: Method,
    qubits: Annotated[int | None, typer.Option(min=1, help="The width of a state.")] = None,
    priors: Annotated[
        str | None,
        typer.Option(
            help="Each label's probability, as A=0.3,B=0.7; equal by default. Give 'observed' if "
            "labels arrive with the states, out of your control."
        ),
    ] = None,
    states: Annotated[
        str | None,
        typer.Option(help="Where a label has several states, name them: a1=A,a2=A,b1=B."),
    ] = None,
    max_copies: MaxCopiesOption = None,
    qubit_wise: Annotated[
        bool,
        typer.Option(
            "--qubit-wise/--entangling",
            help="Entangling settings need fewer copies, but leave only the interval certified.",
        ),
    ] = True,
    seed: SeedOption = None,
    as_json: JsonOption = False,
) -> None:
    """Start an experiment, whose requests will say what to prepare and how to measure it."""
    from bornlearn._files.candidates import read_candidates
    from bornlearn._qerm.loop.experiment import Experiment
    from bornlearn._qerm.sources.laboratory import OBSERVED

    names = split_labels(labels) or []
    if "" in names or len(set(names)) < len(names):
        raise ValueError(f"--labels must be distinct and not empty, as in A,B, got {labels!r}")
    candidates, strategy = method.candidates, method.strategy
    if candidates is None and qubits is None:
        raise ValueError("give --qubits, or a file of candidates with --candidates")
    if candidates is None and qubits is not None and strategy != "design":
        candidates, cap = default_class(qubits, len(names), note)
        max_copies = cap if max_copies is None else max_copies
    with progress("Planning the first round"):
        experiment = Experiment(
            None if candidates is None else read_candidates(candidates, qubits, note),
            n_qubits=qubits,
            labels=names,
            max_copies=max_copies,
            priors=priors if priors == OBSERVED else parse_priors(priors, names),
            states=_parse_states(states),
            qubit_wise=qubit_wise,
            folder=folder,
            random_state=seed,
            **method.arguments("strategy", *ACCURACY, *DESIGN, *LIMITS),
        )
        experiment.ask()
    if not as_json:
        say(f"This experiment will spend at most {experiment.loop.ceiling:,} copies.")
    _show(experiment, folder, as_json, ceiling=experiment.loop.ceiling)


@lab.command()
def ask(
    folder: FolderArgument,
    output: Annotated[
        Path | None, typer.Option(help="Where to write the files. The default is FOLDER/round-NN.")
    ] = None,
    qasm: Annotated[int, typer.Option(min=2, max=3, help="The version of OpenQASM.")] = 2,
    as_json: JsonOption = False,
) -> None:
    """Write the open requests' OpenQASM files, and a table of their shots.

    A circuit measures qubit i into bit i, and a basis has qubit 0 rightmost. A table that you have
    edited is kept. With --json, the same entries are under requests.
    """
    from bornlearn._files.lab.requests import TABLE_NAME, by_text, label_text, write_requests
    from bornlearn._qerm.loop.experiment import Experiment

    with progress("Planning the round"):
        experiment = Experiment.open(folder)
        requests = experiment.ask()
    if not requests:
        _show(experiment, folder, as_json, requests=[], table=None)
        return
    place = output or folder / f"round-{experiment.loop.journal.read().asks:02}"
    with progress("Writing the circuits"):
        *circuits, table = write_requests(requests, place, qasm)
    if table.name != TABLE_NAME:
        note(f"Kept {place / TABLE_NAME}, which has been edited; the new table is {table.name}.")
    entries = [
        {
            "id": request.id,
            "request": request.name,
            "circuit": str(path),
            "basis": request.basis,
            "shots": request.shots,
            "shots_by_label": by_text(request, request.shots_by_label),
            "shots_by_state": by_text(request, request.shots_by_state),
            "runs": [
                (None if key is None else label_text(request, key), n) for key, n in request.runs
            ],
            "copies_per_shot": request.copies,
        }
        for request, path in zip(requests, circuits, strict=True)
    ]
    if as_json:
        _show(experiment, folder, as_json, requests=entries, table=str(table))
        return
    rows = [(request.name, request.basis or "see circuit", request.shots) for request in requests]
    say_table(("request", "basis", "shots"), rows[:_ROWS_SHOWN])
    say(f"Wrote {counted(len(rows), 'request')} to {table}, with a circuit beside it for each.")
    say(f"Alternate the labels in short runs, then: bornlearn lab tell {folder} COUNTS")


@lab.command()
@reads_tables
def tell(
    folder: FolderArgument,
    files: Annotated[
        list[Path],
        typer.Argument(
            help="JSON {request: {label: {bits: count}}}, or tables of request, label, outcome "
            "and count."
        ),
    ],
    request: Annotated[
        str | None,
        typer.Option("--request", "--id", help="The request, if the file does not name it."),
    ] = None,
    lost: Annotated[
        int | None,
        typer.Option(
            min=0,
            help="Shots that ran but gave no outcome. By default, all that the told labels lack; "
            "give 0 if those were never run.",
        ),
    ] = None,
    options: TableOptions = DEFAULT_OPTIONS,
    as_json: JsonOption = False,
) -> None:
    """Store counts: all that the files hold or, if any is refused, none."""
    from bornlearn._files.lab.answers import read_answers
    from bornlearn._qerm.loop.experiment import Experiment

    with progress("Storing the counts"):
        experiment = Experiment.open(folder)
        read = [read_answers(path, experiment, request=request, options=options) for path in files]
        answers = [answer for found, _ in read for answer in found]
        new = experiment.tell_all(answers, lost=lost)
    note(*dict.fromkeys(text for _, notes in read for text in notes))
    ledger = experiment.loop.journal.read()
    missing = sum(map(ledger.unexplained, dict(answers)))
    if missing:
        note(
            f"{missing:,} shots are missing and count as lost, which withholds the certificate. If "
            "they were never run, tell the short counts again with --lost 0 before the next ask."
        )
    if not as_json:
        say(f"Stored the counts of {new:,} requests; {len(answers) - new:,} were known already.")
    _show(experiment, folder, as_json, stored=new, repeated=len(answers) - new)


@lab.command()
def status(
    folder: FolderArgument,
    output: SaveOption = None,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show how far an experiment is, or its selection once it is done."""
    from bornlearn._qerm.loop.experiment import Experiment
    from bornlearn._qerm.loop.journal.store import FILE_NAME

    experiment = Experiment.open(folder)
    check_outputs([folder / FILE_NAME], output, report)
    if output is not None:
        experiment.selection.save(output)
    _show(experiment, folder, as_json)
    if report is not None:
        with reporting(report, {"Folder": folder}) as save:
            from bornlearn._report.qerm.part import experiment_part

            save(experiment_part(experiment))


def _parse_states(text: str | None) -> dict[str, str] | None:
    parts = split_labels(text)
    if parts is None:
        return None
    pairs = [part.rpartition("=") for part in parts]
    states = {name.strip(): label.strip() for name, _, label in pairs}
    if "" in states or len(states) < len(parts):
        raise ValueError(f"--states must name each state once, as in a1=A,a2=A,b1=B, got {text!r}")
    return states


def _show(experiment: "Experiment", folder: Path, as_json: bool, /, **extra: Any) -> None:
    ledger = experiment.loop.journal.read()
    requests = ledger.open.values()
    shots = sum(request.shots for request in requests)
    reached = ledger.history[-1].epsilon if ledger.history else 1.0
    if as_json:
        state = {
            "done": ledger.selection is not None,
            "open_requests": len(requests),
            "open_shots": shots,
        }
        so_far = {"copies": ledger.copies, "rounds": ledger.rounds, "epsilon": reached}
        found = summarise(ledger.selection) if ledger.selection else {"labels": experiment.labels}
        say_json(state | so_far | found | extra)
    elif ledger.selection:
        say(f"The experiment is done.\n\n{ledger.selection}")
        if ledger.selection.strategy == "design":
            say(f"\n{ledger.selection.predictor.explain()}")
    else:
        waiting = f"{shots:,} shots are wanted, in {counted(len(requests), 'open request')}"
        say(f"Round {ledger.rounds}: {waiting if requests else 'some requests still lack shots'}.")
        risk = ledger.history[-1].risk if ledger.history else None
        standing = "" if risk is None else f"; the risk is roughly {risk:.2f}"
        standing += f"; epsilon stands at {reached:.3g}" if reached < 1 else ""
        say(f"So far: {ledger.copies:,} copies{standing}.")
        say(f"Next: bornlearn lab ask {folder}")
