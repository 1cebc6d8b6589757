"""Copies to a certificate as the class grows: one by one, by groups, and racing."""

import matplotlib.pyplot as plt
import numpy as np

import bornlearn as bl

widths = 2, 3, 4, 6, 8, 10
classes = [bl.Measurements.local_paulis(n, weight=2) for n in widths]
sizes = [len(candidates) for candidates in classes]

figure, ax = plt.subplots(figsize=(6.4, 4), layout="constrained")
for strategy, title, colour in [
    ("naive", "naive: one by one", "#999999"),
    ("paper", "paper: Theorem 2", "#D55E00"),
    ("fixed", "fixed: one round", "#009E73"),
]:
    copies = [bl.plan(candidates, strategy=strategy).copies for candidates in classes]
    ax.plot(sizes, copies, "o-", color=colour, label=title)

spent = [
    [bl.learn(candidates, source, random_state=seed).copies for seed in range(5)]
    for candidates, source in zip(classes, map(bl.datasets.ising, widths), strict=True)
]
ax.plot(sizes, np.median(spent, axis=1), "o-", color="#0072B2", label="race: 5 seeds")
ax.fill_between(sizes, np.min(spent, axis=1), np.max(spent, axis=1), color="#0072B2", alpha=0.2)
ax.set(xscale="log", yscale="log", ylabel="Copies, at ε = δ = 0.05")
ax.set(xlabel="Candidates (Paulis of weight ≤ 2 on 2 to 10 qubits)", title="Ising ground states")
figure.legend(loc="outside lower center", ncols=2, frameon=False)
figure.savefig("class_growth.png", dpi=110)
