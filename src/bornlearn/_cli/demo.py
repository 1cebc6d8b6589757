"""``bornlearn demo``."""

from pathlib import Path
from typing import Annotated

import typer

from bornlearn._cli.console import JsonOption, SeedOption, progress, say, say_json
from bornlearn._cli.outputs import check_outputs
from bornlearn._cli.qerm_options import summarise


def demo(
    report: Annotated[
        Path, typer.Option(metavar="PAGE.html", help="Where to write the page of results.")
    ] = Path("bornlearn-demo.html"),
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Run both learners on built-in data, and write a page of the results."""
    check_outputs([], report)
    with progress("Learning (a first run also compiles)"):
        from bornlearn._report.demo import demo_page, run_demo

        ran = run_demo(seed)
    found, knn, (rows, features) = ran.found, ran.wines.validation, ran.wines.X.shape
    risk, best, paper = ran.truth.risk, ran.truth.best_rival, ran.paper_copies
    calls, path = float(knn.oracle_calls.mean()), report.absolute()
    if as_json:
        qerm = summarise(found) | {"risk": risk, "best_in_class": best, "paper_copies": paper}
        neighbours = {"rows": rows, "features": features, "accuracy": knn.accuracy}
        say_json({"qerm": qerm, "knn": neighbours | {"oracle_calls": calls}, "report": str(path)})
    else:
        say("QERM: which measurement tells two Ising phases apart, from one copy?\n")
        say(f"{found}\n\n{found.predictor.explain()}\n")
        rivals, ratio = len(ran.rivals), paper / found.copies
        say(f"Its exact risk is {risk:.4f}; the best of {rivals} Pauli rivals has {best:.4f}.")
        say(f"The paper's Theorem 2 asks for {paper:,} copies, {ratio:,.0f} times this.")
        say(f"\nQuantum kNN: which of three cultivars is each of {rows} wines from?\n")
        say(f"Cross-validated accuracy is {knn.accuracy:.3f}, at {calls:.0f} oracle calls a query.")
        say("Both ran in simulation, which is no faster than classical learning.")
    with progress("Drawing the report"):
        demo_page(ran).save(report)
    if not as_json:
        say(f"\nOpen the report in a browser:\n{path}")
