"""What every command shares: common options, results on stdout, notes on stderr."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from bornlearn._text import printable

JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
SeedOption = Annotated[int | None, typer.Option(min=0, help="Make the run repeatable.")]


def say(text: object) -> None:
    """Print a result, at once even into a pipe, as slower work may follow."""
    print(printable(text), flush=True)


def note(*remarks: object) -> None:
    """Print remarks that are not part of the result, one a line."""
    for remark in remarks:
        print(printable(remark), file=sys.stderr)


def say_json(result: Mapping[str, Any], slow: Callable[[], Mapping[str, Any]] = dict) -> None:
    """Print one object, on one line, for other programs.

    The keys that ``slow`` works out come last, once the result is out. If it fails or is
    interrupted, the object is closed without them.
    """
    print(json.dumps(result, allow_nan=False).removesuffix("}"), end="", flush=True)
    try:
        if more := slow():
            print(",", json.dumps(more, allow_nan=False)[1:-1], end="")
    finally:
        print("}", flush=True)


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table. Cells are plain text, never markup."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = [Column(Text(printable(title)), overflow="fold") for title in header]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


@contextmanager
def progress(title: str) -> Iterator[Callable[[float, float | None], None]]:
    """Yield ``update(done, total)``, which moves a bar if stderr is a terminal.

    Print no result inside the block: while a bar shows, Rich sends stdout to stderr.
    """
    if not sys.stderr.isatty():
        yield lambda _done, _total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
