"""``bornlearn sweep``."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from bornlearn._cli.console import JsonOption, SeedOption, note, progress, say, say_json, say_table
from bornlearn._cli.outputs import ReportOption, check_outputs, reporting
from bornlearn._cli.qerm_options import CandidatesOption, ClassesOption, default_class, split_labels
from bornlearn._cli.table_options import DropOption, KeepOption, LabelOption, reads_tables
from bornlearn._files.tables.options import DEFAULT_OPTIONS, TableOptions

if TYPE_CHECKING:
    from pandas import DataFrame


_CHAINS = ("ising", "cluster", "heisenberg")
_WORDS = {"none": None, "true": True, "false": False}
_CONNECT_SECONDS = 10


class _Subject(NamedTuple):
    """What to sweep, the files that it came from, and defaults for the grid."""

    model: Any
    data: Any
    paths: list[Any]
    defaults: dict[str, Any]


@reads_tables
def sweep(
    data: Annotated[
        str,
        typer.Argument(
            help="For QERM, a folder or .npz of states, or ising:QUBITS, cluster:QUBITS, "
            "heisenberg:QUBITS or octant. For kNN, a table."
        ),
    ],
    grid: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=A,B", help="A parameter's values. Repeat it for each one."),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Trials at each point of the grid.")] = 10,
    candidates: CandidatesOption = None,
    design: Annotated[
        bool, typer.Option("--design", help="Design each trial's measurement, with no class.")
    ] = False,
    classes: ClassesOption = None,
    label: LabelOption = None,
    output: Annotated[
        Path | None, typer.Option(help="Append each trial to this CSV file; a rerun resumes.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(help="Local processes; by default one a core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    report: ReportOption = None,
    drop: DropOption = None,
    keep: KeepOption = None,
    options: TableOptions = DEFAULT_OPTIONS,
    seed: SeedOption = None,
    as_json: JsonOption = False,
) -> None:
    """Repeat either learner over a grid of parameters and seeds.

    Each point's figures have 95% intervals over the seeds, which say nothing of other data. A
    certificate held if the true excess risk is within the epsilon reached. A grid's values may be
    none, true and false.
    """
    from bornlearn._files.output import check_writable
    from bornlearn._sweep import running

    axes = _parse_grid(grid or [])
    if design and candidates is not None:
        raise ValueError("--design has no class; for rivals, give --grid strategy=design instead")
    if candidates is None and classes is None and not design and not _holds_states(data):
        subject = _knn_subject(Path(data), options, label=label, drop=drop, keep=keep)
    elif label is not None or drop or keep:
        option = "--label" if label is not None else "--drop or --keep"
        raise ValueError(f"{option} is for a kNN table, but the data or options ask for QERM")
    else:
        subject = _qerm_subject(data, candidates, classes, options, designed=design)
    # The sweep resumes from its output, which `check_outputs` would refuse to replace.
    if output is not None:
        check_writable(output, subject.paths)
    check_outputs([*subject.paths, output], report)
    for name in subject.defaults.keys() - axes.keys():
        note(f"Using {name}={subject.defaults[name]}; --grid changes that.")
    with _connect(scheduler) as client, progress("Running trials") as update:
        table = running.sweep(
            subject.model,
            subject.data,
            grid=subject.defaults | axes,
            seeds=seeds,
            path=output,
            n_jobs=jobs,
            client=client,
            random_state=seed,
            progress=update,
        )
    if as_json:
        say_json(_as_json(table))
    else:
        _print_summary(table)
    if report is not None:
        given = {"Data": data, "Candidates": candidates, "Classes": classes, "Label": label}
        with reporting(report, given) as save:
            from bornlearn._report.sweep.part import sweep_part

            save(sweep_part(table))


def _parse_grid(entries: list[str]) -> dict[str, list[Any]]:
    axes: dict[str, list[Any]] = {}
    for entry in entries:
        name, equals, values = entry.partition("=")
        if not equals:
            raise ValueError(f"--grid must look like epsilon=0.1,0.05, got {entry!r}")
        axis = axes.setdefault(name.strip().replace("-", "_"), [])
        axis += [_parse_value(text.strip()) for text in values.split(",")]
    return axes


def _parse_value(text: str) -> Any:
    with suppress(ValueError):
        number = float(text)
        return int(number) if number.is_integer() else number
    return _WORDS.get(text.lower(), text)


def _is_built_in(data: str) -> bool:
    return not Path(data).exists() and (data == "octant" or data.partition(":")[0] in _CHAINS)


def _holds_states(data: str) -> bool:
    path = Path(data)
    return _is_built_in(data) or path.is_dir() or path.suffix.lower() == ".npz"


def _knn_subject(path: Path, options: TableOptions, **columns: Any) -> _Subject:
    from bornlearn._files.tables.features import read_labelled

    with progress("Reading the table"):
        table = read_labelled(path, options=options, **columns)
    note(*table.notes)
    # Only now, so that a bad file is refused before the slow imports.
    from bornlearn._knn.classifier import QKNeighborsClassifier

    return _Subject(QKNeighborsClassifier(), (table.X, table.y), [path], {})


def _qerm_subject(
    data: str, spec: str | None, classes: str | None, options: TableOptions, *, designed: bool
) -> _Subject:
    from bornlearn._files.candidates import read_candidates
    from bornlearn._files.states.reading import read_states
    from bornlearn._qerm.loop.learning import design

    if _is_built_in(data):
        if classes is not None:
            raise ValueError(f"--classes is for states in files, but {data} is built in")
        with progress("Preparing the states"):
            source, paths = _built_in(data), []
    else:
        with progress("Reading the states"):
            files = read_states(data, classes=split_labels(classes), options=options)
        source, paths = files.ensemble(), files.paths
        note(*files.notes)
    if designed:
        return _Subject(design, source, paths, {})
    cap = None
    if spec is None:
        spec, cap = default_class(source.n_qubits, len(source.labels), note)
    defaults = {} if cap is None else {"max_copies": cap}
    candidates = read_candidates(spec, source.n_qubits, note)
    return _Subject(candidates, source, [*paths, spec], defaults)


def _built_in(data: str) -> Any:
    from bornlearn import datasets

    name, colon, width = data.partition(":")
    if colon and not width.isdecimal():
        raise ValueError(f"a built-in chain must give its qubits, as in {name}:8, got {data!r}")
    return getattr(datasets, name)(*([int(width)] if colon else []))


@contextmanager
def _connect(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    from bornlearn._checks import import_extra

    distributed = import_extra("distributed", "dask")
    if not address.strip():
        raise ValueError("--scheduler must be an address, such as tcp://127.0.0.1:8786, got none")
    with distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False) as client:
        if not client.nthreads():
            note("The scheduler has no workers yet; trials start when one joins.")
        yield client


def _as_json(table: "DataFrame") -> dict[str, Any]:
    from bornlearn._sweep.schema import layout_of
    from bornlearn._sweep.summary import records, summarise_points

    points = [
        {**point.parameters, "trials": point.trials}
        | {name: figure and figure._asdict() for name, figure in point.figures.items()}
        for point in summarise_points(table)
    ]
    head = {"learner": layout_of(table).learner, "random_state": table.attrs["random_state"]}
    return head | {"points": points, "trials": records(table)}


def _print_summary(table: "DataFrame") -> None:
    from bornlearn._sweep.schema import layout_of
    from bornlearn._sweep.summary import HEADINGS, show_estimate, summarise_points

    varied, points = layout_of(table).varied(table), summarise_points(table)
    fixed = {n: v for n, v in points[0].parameters.items() if n not in varied and v is not None}
    say(f"Trials: {len(table):,}. --seed {table.attrs['random_state']} repeats them.")
    say("Fixed: " + ", ".join(f"{name}={value}" for name, value in fixed.items()) + "\n")
    say_table(
        [*varied, "Trials", *(HEADINGS[name][0] for name in points[0].figures)],
        (
            [
                *(point.parameters[name] for name in varied),
                f"{point.trials:,}",
                *(show_estimate(figure, name) for name, figure in point.figures.items()),
            ]
            for point in points
        ),
    )
    say("\nMeans and shares over the seeds, with 95% intervals, on this data alone.")
