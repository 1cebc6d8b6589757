"""One amplitude estimate is not enough: Grover search amplifies its rare failures."""

import matplotlib.pyplot as plt
from sklearn.datasets import make_blobs
from sklearn.model_selection import train_test_split

import bornlearn as bl

X, y = make_blobs(2100, centers=[[0, 0], [4, 0], [0, 4], [4, 4]], random_state=0)
X, X_test, y, y_test = train_test_split(X, y, test_size=100, random_state=0)
bits = range(3, 11, 2)


def accuracy(**options):
    return bl.QKNeighborsClassifier(random_state=0, **options).fit(X, y).score(X_test, y_test)


figure, ax = plt.subplots(figsize=(6, 3.8), layout="constrained")
for repeats, colour in (1, "#D55E00"), (3, "#009E73"), (9, "#0072B2"):
    scores = [accuracy(amplitude_bits=count, repeats=repeats) for count in bits]
    ax.plot(bits, scores, "o-", color=colour, label=f"repeats = {repeats}")
ax.axhline(accuracy(), color="black", linestyle=":", label="default precision")
ax.set(xlabel="Amplitude bits", ylabel="Accuracy on 100 queries", title="Four clusters, 2,000 rows")
ax.legend()
figure.savefig("bits_and_repeats.png", dpi=110)
