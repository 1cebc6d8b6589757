"""The data of the QERM commands: recorded shots, or states to simulate."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from bornlearn._cli.console import progress
from bornlearn._cli.qerm_options import parse_priors, split_labels
from bornlearn._files.tables.options import TableOptions

if TYPE_CHECKING:
    from bornlearn._files.states.reading import StateFiles
    from bornlearn._qerm.records.records import Records
    from bornlearn._qerm.sources.ensemble import Ensemble


class Data(NamedTuple):
    """Either ``records`` or ``states``, the files that were read, and what was assumed."""

    records: "Records | None"
    states: "StateFiles | None"
    paths: list[Path]
    notes: list[str]

    def source(self) -> "Records | Ensemble":
        """The labelled source of copies."""
        if self.states is not None:
            return self.states.ensemble()
        assert self.records is not None
        return self.records


def read_data(
    path: Path,
    job: Literal["learn", "evaluate", "predict"],
    options: TableOptions,
    *,
    classes: str | None,
    basis: str | None,
    priors: str | None = None,
) -> Data:
    """Read whichever ``path`` holds.

    To predict takes no labels, and only to learn takes the shots' basis: a predictor has its own.
    """
    if basis is not None and path.is_dir():
        raise ValueError(
            f"{path}: a folder holds states to simulate, and takes no --basis; "
            "put recorded shots in one table or .npz"
        )
    kept = split_labels(classes)
    with progress("Reading the data"):
        from bornlearn._files.records import holds_shots, load_records
        from bornlearn._files.states.reading import read_states

        if basis is None and not holds_shots(path, options):
            if priors is not None:
                raise ValueError(
                    "--priors is for a table of counts; states take theirs from their weights"
                )
            files = read_states(path, classes=kept, labelled=job != "predict", options=options)
            return Data(None, files, files.paths, files.notes)
        given, learning = parse_priors(priors, kept), job == "learn"
        records, notes = load_records(
            path, classes=kept, priors=given, basis=basis, labelled=learning, options=options
        )
    if isinstance(given, list) and records.labels:
        pairs = zip(records.labels, given, strict=True)
        notes.append(f"Priors: {', '.join(f'{label}={chance:g}' for label, chance in pairs)}.")
    if not records.bases_known:
        notes.append("The file names no basis, so its shots are taken to be the predictor's.")
    if job == "predict" and not records.named:
        notes.append("The file names no states, so the shots of a label count as one state.")
    return Data(records, None, [path], notes)
