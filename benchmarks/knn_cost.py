"""The counts behind docs/knn-cost.md: ``python benchmarks/knn_cost.py``. It needs the qdk extra."""

from sklearn import datasets

from bornlearn import QKNeighborsClassifier
from bornlearn._knn.bill.physical import duration
from bornlearn._knn.bill.prices import MEMORIES, brief

TABLES = ("wine", "breast_cancer", "digits")


def show(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print()


def main():
    sizes, costs = [], []
    for name in TABLES:
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        model = QKNeighborsClassifier(random_state=0).fit(X, y)
        bill = model.resources()
        plain, classical = bill.to_dict(), bill.classical
        counts = (plain["rows"], plain["features"], plain["condition"], classical.multiply_adds)
        calls = (bill.oracle_calls, model.search(X).oracle_calls.mean())
        sizes.append([name, *map(brief, (*counts, classical.setup, *calls))])
        for oracle in ("phase", "amplitude", "arithmetic"):
            ideal = bill[oracle, "qram"]
            t_gates = (brief(bill[oracle, memory].total.t_gates) for memory in MEMORIES)
            physical = brief(ideal.physical.qubits), duration(ideal.physical.seconds)
            row = brief(ideal.total.qubits), *t_gates, *physical, ideal.break_even
            costs.append([name, oracle, *row])
    header = ["Table", "M", "N", "Condition", "Classical multiply-adds", "Classical set-up"]
    show([*header, "Oracle calls, billed", "Oracle calls, simulated"], sizes)
    header = ["Table", "Oracle", "Qubits", *(f"T, {name}" for name in MEMORIES)]
    show([*header, "Physical qubits", "Time a query", "Break-even"], costs)


if __name__ == "__main__":
    main()
