import os
import sys

import pytest

from bornlearn._files.output import check_target, write_csv, write_text
from bornlearn._files.tables.grid import Grid
from bornlearn._files.tables.named import read_columns
from bornlearn._files.tables.options import DEFAULT_OPTIONS


def test_an_input_is_safe_under_any_name(tmp_path):
    source = tmp_path / "data.csv"
    source.write_text("precious")
    (tmp_path / "soft").symlink_to(source)
    (tmp_path / "hard").hardlink_to(source)
    for name in ("data.csv", "soft", "hard", f"../{tmp_path.name}/data.csv"):
        with pytest.raises(ValueError, match="is an input"):
            check_target(tmp_path / name, [None, source])


def test_impossible_targets(tmp_path):
    with pytest.raises(ValueError, match="is a folder"):
        check_target(tmp_path)
    with pytest.raises(ValueError, match="no folder"):
        check_target(tmp_path / "absent" / "out.csv")


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    write_text(tmp_path / "out", "old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(ValueError, match="No space left"):
        write_text(tmp_path / "out", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_links_and_permissions_survive(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    write_text(link, "new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (
        True,
        "new",
        0o600,
    )


def test_formulas_stay_text(capsys):
    write_csv(None, ["=a"], [["=1+1"], ["@b"], ["-1+2"], ["-1"], [-2.5e-9], ["[red]"], [None]])
    expected = ["'=a", "'=1+1", "'@b", "'-1+2", "-1", "-2.5e-09", "[red]", '""']
    assert capsys.readouterr().out.splitlines() == expected


def test_labels_read_back(tmp_path):
    labels = ["=1+1", "'=1+1", "'plain", "-", "+", "-1", "a;b", "a b", 'say "hi"', "x\ny", "NA"]
    write_csv(tmp_path / "out.csv", ["label"], zip(labels))
    assert (
        read_columns(Grid(tmp_path / "out.csv", DEFAULT_OPTIONS), ["label"], [])["label"] == labels
    )


def test_a_label_cannot_drive_the_terminal(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    write_csv(None, ["label"], [["\x1b[2J"]])
    assert capsys.readouterr().out == "label\n\\x1b[2J\n"


def test_a_rerun_replaces_its_own_labels_but_not_those_of_a_folder(tmp_path):
    for label in "ab":
        write_csv(tmp_path / "labels.csv", ["state", "predicted"], [["g=1", label]])
    assert (tmp_path / "labels.csv").read_text() == "state,predicted\ng=1,b\n"
    for header in ["label", "predicted", "fold"], ["wine type"], ["quality"]:
        write_csv(tmp_path / "labels.csv", header, [["red, dry"] * len(header), [None]] * 999)
    for listing in "file,label\n0.qasm,a\n", "States\nfile label\n0.qasm a":
        (tmp_path / "labels.csv").write_text(listing)
        with pytest.raises(ValueError, match="holds states or data"):
            check_target(tmp_path / "labels.csv")
