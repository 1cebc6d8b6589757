"""The ``bornlearn`` command. Each command imports its libraries only when it runs."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from bornlearn import __version__
from bornlearn._cli.console import note, say
from bornlearn._cli.cost import cost
from bornlearn._cli.demo import demo
from bornlearn._cli.evaluate import evaluate
from bornlearn._cli.group import group
from bornlearn._cli.knn import knn
from bornlearn._cli.lab import lab
from bornlearn._cli.learn import learn
from bornlearn._cli.plan import plan
from bornlearn._cli.predict import predict
from bornlearn._cli.sweep import sweep

app = typer.Typer(
    help="Quantum classification with a guarantee and a bill.",
    no_args_is_help=True,
    add_completion=False,
    # Plain help starts several times sooner than Rich's.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

for _command in (demo, plan, learn, predict, evaluate, group, knn, cost, sweep):
    # Left to itself, the list of commands cuts each summary off at the end of the line.
    app.command(short_help=(_command.__doc__ or "").partition("\n")[0])(_command)
app.add_typer(lab)


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"bornlearn {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the command line. Bad input ends in one line and exit code 2."""
    # Collecting the libraries' objects on the way out would take a quarter of a short command.
    atexit.register(gc.freeze)
    # A finished run must not be lost to a letter that the console cannot show.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="bornlearn")
    except (ValueError, OSError) as error:
        note("error: " + " ".join(str(error).split()))
        sys.exit(2)
    except MemoryError as error:
        note(f"error: out of memory; try fewer rows, states or qubits. {error}".strip())
        sys.exit(2)
