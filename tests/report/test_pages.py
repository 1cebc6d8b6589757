"""What every page and plot must do, whatever it shows."""

import html
import io
import os
import shutil

import matplotlib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bornlearn as bl
from bornlearn import plots
from bornlearn._report.text import shorten
from bornlearn._text import rounded_down, rounded_up

from .browser import new_tab
from .reading import ODD_LABELS, words

# Only a table may be wider than the screen, and then it scrolls inside its own box.
STICKING_OUT = """[...document.querySelectorAll('body *')]
    .filter(e => !e.parentElement.closest('.scroll'))
    .filter(e => e.getBoundingClientRect().right > innerWidth
        || (!e.matches('.scroll, pre') && e.clientWidth && e.scrollWidth > e.clientWidth + 1))
    .map(e => e.outerHTML.slice(0, 80))"""


def test_a_browser_shows_each_page_on_a_phone(odd_comparison, swept, tmp_path):
    if (chromium := shutil.which("chromium")) is None:
        assert os.environ.get("CI") != "true", "CI needs chromium on PATH"
        pytest.skip("chromium is not on PATH")
    labels = ['<img src="missing.png">量子', "long_" * 30 + "</style><b>"]
    source = bl.Ensemble.from_vectors(np.eye(2), labels)
    paulis = bl.Measurements.all_paulis(1)
    pages = [
        (plots.qerm_page(bl.learn(paulis, source, random_state=0), paulis, source), labels),
        (plots.knn_page(odd_comparison), ODD_LABELS),
        (plots.sweep_page(swept), ["strategy=race"]),
    ]
    with new_tab(chromium, tmp_path / "profile") as tab:
        for number, (page, shown) in enumerate(pages):
            page.save(path := tmp_path / f"{number}.html")
            asked = tab.open(path, width=320)
            assert [url for url in asked if not url.startswith("data:")] == [path.as_uri()]
            tab.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
            assert tab.evaluate("document.documentElement.scrollWidth") <= 320
            assert tab.evaluate(STICKING_OUT) == []
            text = tab.evaluate("document.body.innerText")
            assert [label for label in shown if label not in text] == []
            assert tab.evaluate("document.querySelectorAll('b, script').length") == 0
            images = tab.evaluate("[...document.images].map(i => [i.naturalWidth, i.alt.length])")
            assert np.min(images) > 30


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("plot", [plots.confusion, plots.learned_metric])
def test_labels_stay_text_on_the_callers_axes(plot, odd_comparison):
    ax = plot(odd_comparison)
    ax.figure.savefig(io.BytesIO(), format="svg")
    texts = ax.get_legend().texts if ax.get_legend() else ax.get_yticklabels()
    for text, label in zip(texts, sorted(ODD_LABELS), strict=True):
        assert not text.get_parse_math()
        assert text.get_text() == label or (len(label) > 20 and "…" in text.get_text())


def test_a_page_neither_changes_matplotlib_nor_needs_its_defaults(ising, monkeypatch):
    def settings():
        return dict(dict.items(matplotlib.rcParams))

    before, plain = settings(), plots.qerm_page(*ising)
    plots.race(ising[0])
    assert settings() == before
    hostile = {"text.color": "white", "axes.facecolor": "black"}
    with matplotlib.rc_context(hostile | {"axes.labelcolor": "white", "xtick.color": "white"}):
        assert plots.qerm_page(*ising).html == plain.html
    with matplotlib.rc_context({"text.usetex": True}):
        monkeypatch.setenv("PATH", "")
        assert words(plots.qerm_page(*ising)) == words(plain)
    assert html.unescape(plain._repr_html_().split('srcdoc="')[1].split('"')[0]) == plain.html


@given(st.text("a $量\0\x1b"), st.integers(3, 50), st.floats(0, 1))
def test_shortened_labels_fit_and_bounds_round_outwards(label, width, bound):
    assert len(short := shorten(label + "\n\u202e", width)) <= width
    assert not {"\n", "\u202e"} & set(short)
    assert float(rounded_down(bound)) - 1e-9 <= bound <= float(rounded_up(bound)) + 1e-9
