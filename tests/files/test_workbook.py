import openpyxl
import pytest

from bornlearn._files.tables import workbook
from bornlearn._files.tables.features import read_labelled
from bornlearn._files.tables.options import TableOptions
from tests.files.test_record_tables import read_records

ROWS = [["Our data"], [], ["x", "z", "label"], [0.1, 2, "01"], [1e-20, "3.5", 1], [5, None, 1]]


def save(tmp_path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


def test_the_first_table_is_read_and_rows_keep_their_numbers(tmp_path):
    table = read_labelled(save(tmp_path, cover=[["Read me"]], data=ROWS))
    assert (table.X.tolist(), table.y.tolist()) == ([[0.1, 2], [1e-20, 3.5]], ["01", "1"])
    assert "'data'" in table.notes[0]
    assert "line 6" in table.notes[-2]


def test_choosing_a_sheet(tmp_path):
    path = save(tmp_path, first=ROWS, second=[[7.5, "a"], [8.5, "b"]])
    for sheet in ("Second", "2"):
        assert read_labelled(path, options=TableOptions(sheet=sheet)).X.tolist() == [[7.5], [8.5]]
    with pytest.raises(ValueError, match="sheet must be one of first, second"):
        read_labelled(path, options=TableOptions(sheet="third"))


def test_outcomes_stored_as_numbers(tmp_path):
    assert read_records(save(tmp_path, data=[["a", "XXZZ", 10, 5]])).outcomes == ["0010"]
    with pytest.raises(ValueError, match="rounded"):
        read_records(save(tmp_path, data=[["a", "Z" * 16, 1010101010101010, 5]]))


def test_a_far_cell_is_refused_before_it_is_allocated(tmp_path):
    path = save(tmp_path, data=ROWS)
    book = openpyxl.load_workbook(path)
    book["data"]["XFD1000000"] = 1
    book.save(path)
    with pytest.raises(ValueError, match="cells is 16,384,000,000, past the limit"):
        read_labelled(path)


def test_expansion_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_WORKBOOK_BYTES", 100_000)
    with pytest.raises(ValueError, match="unzipped size"):
        read_labelled(save(tmp_path, data=[[i, "a"] for i in range(2000)]))


def test_damaged_workbooks(tmp_path):
    path = save(tmp_path, data=ROWS)
    raw = path.read_bytes()
    sheet = raw.index(b"sheet1.xml") + 30
    for damaged in (raw[: len(raw) // 2], raw[:sheet] + bytes(50) + raw[sheet + 50 :]):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="not a readable xlsx"):
            read_labelled(path)
