"""``bornlearn demo``."""

from bornlearn._cli.console import JsonOption, SeedOption, progress, say, say_json
from bornlearn._cli.qerm_options import summarise


def demo(seed: SeedOption = 0, as_json: JsonOption = False) -> None:
    """Run both learners on built-in data."""
    from sklearn.datasets import load_wine

    import bornlearn as bl
    from bornlearn._knn.validation import cross_validate

    source = bl.datasets.ising(n_qubits=8)
    candidates = bl.Measurements.local_paulis(n_qubits=8, weight=2)
    X, y = load_wine(return_X_y=True)
    with progress("Learning (a first run also compiles)"):
        found = bl.learn(candidates, source, random_state=seed)
        knn = cross_validate(bl.QKNeighborsClassifier(random_state=seed), X, y, random_state=seed)
    paper = bl.plan(candidates, strategy="paper").copies
    risk, best = source.risk(found.predictor), float(source.risk(candidates).min())
    calls = float(knn.oracle_calls.mean())
    if as_json:
        qerm = summarise(found) | {"risk": risk, "best_in_class": best, "paper_copies": paper}
        neighbours = {"rows": len(X), "features": X.shape[1], "accuracy": knn.accuracy}
        say_json({"qerm": qerm, "knn": neighbours | {"oracle_calls": calls}})
        return
    say(f"QERM: which of {len(candidates)} Pauli measurements tells two Ising phases apart?\n")
    say(found)
    say(f"\nIts exact risk is {risk:.4f}, and the best in the class is {best:.4f}.")
    say(f"The paper's Theorem 2 asks for {paper:,} copies, {paper / found.copies:.0f} times more.")
    say(f"\nQuantum kNN: which of three cultivars is each of {len(X)} wines from?\n")
    say(f"Cross-validated accuracy is {knn.accuracy:.3f}, at {calls:.0f} oracle calls a query.")
    say("Both ran in simulation, which is no faster than classical learning.")
