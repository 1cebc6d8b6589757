"""The files that a command writes. Matplotlib and Jinja2 load only when one is a report."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bornlearn._cli.console import note, progress

if TYPE_CHECKING:
    from bornlearn._reading import FilePath
    from bornlearn._report.page import Part

ReportOption = Annotated[
    Path | None, typer.Option(metavar="PAGE.html", help="Write a self-contained page of results.")
]


def check_outputs(files: Sequence["FilePath | None"], *outputs: Path | None) -> None:
    """Refuse, before any work, outputs that cannot be written or would replace the run's files."""
    from bornlearn._files.output import check_target

    others = [file for file in files if file is not None]
    for path in filter(None, outputs):
        check_target(path, others)
        # A file that the run is about to make is known only by its name.
        if os.path.realpath(path) in map(os.path.realpath, others):
            raise ValueError(f"{path}: is another output of this run; name another file to write")
        others.append(path)


@contextmanager
def reporting(
    path: Path, facts: Mapping[str, object], notes: Sequence[str] = ()
) -> Iterator[Callable[["Part"], None]]:
    """Yield ``save(part)``. The block shows progress, since making a part is most of the work."""
    with progress("Drawing the report"):
        from bornlearn._report.page import render

        yield lambda part: render(part._replace(facts=facts, notes=notes)).save(path)
    note(f"Wrote the report to {path}.")
