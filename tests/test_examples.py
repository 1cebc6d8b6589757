import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_an_example_regenerates_its_figure(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    runpy.run_path(str(script))
    plt.close("all")
    figure = f"{script.stem}.png"
    assert plt.imread(figure).shape == plt.imread(ROOT / "docs" / "figures" / figure).shape
