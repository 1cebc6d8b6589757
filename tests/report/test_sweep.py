import numpy as np
import pytest
from scipy import stats

import bornlearn as bl
from bornlearn import plots

from .reading import answer, words


def test_curves_are_means_with_students_intervals(swept):
    ax = plots.curves(swept)
    assert [t.get_text() for t in ax.get_legend().texts] == ["strategy=fixed", "strategy=race"]
    line, _, (bars,) = ax.containers[1]
    groups = swept[swept.strategy == "race"].groupby("epsilon").copies
    np.testing.assert_allclose(line.get_xdata().astype(float), [0.1, 0.2, 0.4], rtol=0.02)
    np.testing.assert_allclose(line.get_ydata().astype(float), groups.mean())
    tops = [bar[1, 1] for bar in bars.get_segments()]
    np.testing.assert_allclose(tops, groups.mean() + stats.t.ppf(0.975, 2) * groups.sem())


def test_a_page_opens_with_the_range(swept):
    page, means = plots.sweep_page(swept), swept.groupby(["strategy", "epsilon"]).copies.mean()
    assert f"from {means.min():,.0f} to {means.max():,.0f} copies" in answer(page)
    risks = swept.groupby(["strategy", "epsilon"]).risk.mean()
    assert f"The mean risk was {risks.min():.3f} to {risks.max():.3f}" in answer(page)
    assert "the most at strategy=fixed, epsilon=0.1" in words(page)
    assert "Seed 5" in words(page)
    assert page.html.count("<img") == 5


def test_names_blanks_and_single_trials_can_be_drawn(swept, odd_table):
    grid = {"amplitude_bits": [None, 5]}
    table = bl.sweep(bl.QKNeighborsClassifier(), odd_table, grid=grid, seeds=1, n_jobs=1)
    assert [text.get_text() for text in plots.curves(table).get_xticklabels()] == ["5", "None"]
    assert "on average. That is over 1 trial at 1 grid point" in words(plots.sweep_page(table[:1]))
    assert len(plots.curves(swept, "held", x="strategy").containers) == 3
    assert not len(plots.curves(swept.assign(excess=np.nan), "excess").containers[0][0].get_xdata())


def test_bad_choices_are_refused(swept):
    with pytest.raises(ValueError, match="figure must be one of copies"):
        plots.curves(swept, "accuracy")
    with pytest.raises(ValueError, match="x must be one of strategy"):
        plots.curves(swept, x="copies")
    with pytest.raises(ValueError, match="at least one trial"):
        plots.sweep_page(swept[:0])
