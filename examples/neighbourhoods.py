"""The second paper's Figure 1: Euclidean against Mahalanobis neighbours of one query."""

import matplotlib.pyplot as plt
import numpy as np

import bornlearn as bl

rng = np.random.default_rng(0)
y = np.arange(160) % 2
X = rng.multivariate_normal([0, 0], [[1, 0.985], [0.985, 1]], 160) + np.outer(y, [-0.25, 0.25])
query = np.array([0.55, 0.92])
grid = np.stack(np.meshgrid(*[np.linspace(-2.5, 2.5, 300)] * 2), axis=-1)

figure, axes = plt.subplots(1, 2, figsize=(7.5, 4), sharey=True, layout="constrained")
for ax, title, covariance in zip(
    axes, ["Euclidean", "Mahalanobis"], [np.eye(2), "within"], strict=True
):
    model = bl.QKNeighborsClassifier(15, covariance=covariance, shrinkage=0, random_state=0)
    distances, rows = model.fit(X, y).kneighbors([query])
    squares = np.einsum("...i,ij,...j", grid - query, model.precision_, grid - query)
    ax.contour(grid[..., 0], grid[..., 1], squares, [distances.max() ** 2], colors="black")
    for label, colour, marker in (0, "#0072B2", "o"), (1, "#D55E00", "^"):
        ax.scatter(*X[y == label].T, s=12, color=colour, marker=marker, alpha=0.6)
    ax.scatter(*query, s=120, color="black", marker="*")
    votes = np.bincount(y[rows[0]], minlength=2)
    ax.set(title=f"{title}: votes {votes[1]} to {votes[0]}", aspect="equal")
    ax.set(xlabel="First feature", xlim=(-1, 2.2), ylim=(-1, 2.2))
axes[0].set_ylabel("Second feature")
figure.savefig("neighbourhoods.png", dpi=110)
