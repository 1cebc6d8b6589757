"""The first paper's Example 1: the states, and the axis that QERM picks."""

import matplotlib.pyplot as plt
import numpy as np

import bornlearn as bl

source, candidates = bl.datasets.octant(), bl.datasets.octant_axes()
found = bl.learn(candidates, source, random_state=0)
effect = found.predictor.effects()[0]
axis = np.array([2 * effect[1, 0].real, 2 * effect[1, 0].imag, (effect[0, 0] - effect[1, 1]).real])

i, j = np.mgrid[:20, :20].reshape(2, -1)
polar, azimuth = i * np.pi / 20, j * np.pi / 10
spins = np.array([np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)])
blue = (i >= 1) & (i <= 9) & (j >= 1) & (j <= 4)

figure = plt.figure(figsize=(5.5, 5), layout="constrained")
ax = figure.add_subplot(projection="3d")
ax.scatter(*spins[:, ~blue], s=8, color="#D55E00", label="red")
ax.scatter(*spins[:, blue], s=22, color="#0072B2", label="blue", depthshade=False)
ax.quiver(0, 0, 0, *(1.5 * axis), color="black", arrow_length_ratio=0.1, label="chosen axis")
ticks = [-1, 0, 1]
ax.set(xlabel="x", ylabel="y", zlabel="z", xticks=ticks, yticks=ticks, zticks=ticks, aspect="equal")
ax.view_init(elev=18, azim=-15)
ax.set_title(
    f"Risk {source.risk(found.predictor):.4f} from {found.copies:,} copies\n"
    f"(best axis {source.risk(candidates).min():.4f}, Helstrom limit {source.best_risk():.4f})"
)
figure.legend(loc="outside lower center", ncols=3, frameon=False)
figure.savefig("bloch_sphere.png", dpi=110)
