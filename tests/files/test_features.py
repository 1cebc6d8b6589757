import bz2
import gzip
import lzma

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bornlearn._files.output import write_csv
from bornlearn._files.tables import grid
from bornlearn._files.tables.features import read_labelled, read_unlabelled
from bornlearn._files.tables.options import TableOptions
from bornlearn._reading import read_bytes

HEADER = "length,width,kind\n"
BODY = "1.5,1200.25,café\n2.5,3.5,NA\n-3.25,4,café\n4,5.125,NA\n"
CLEAN = HEADER + BODY
X = [[1.5, 1200.25], [2.5, 3.5], [-3.25, 4], [4, 5.125]]
Y = ["café", "NA", "café", "NA"]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
reuses_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def save(tmp_path):
    def write(content, encoding="utf-8"):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write


def rows(header, make, n=40):
    return "\n".join([header] * bool(header) + [make(i) for i in range(n)]) + "\n"


FORMS = {
    "clean": CLEAN,
    "no header": BODY,
    "title and no header": "Our data\n" + BODY,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "uneven tabs": BODY.replace(",", "\t").replace("\t4", "\t\t4"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": "  " + CLEAN.replace(",", "   ").replace("\n", " \n "),
    "savetxt": "# " + CLEAN.replace(",", " "),
    "padding": CLEAN.replace(",", " , "),
    "decimal commas": EUROPEAN,
    "decimal commas and no header": EUROPEAN.partition("\n")[2],
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "decimal commas and spaces": EUROPEAN.replace(";", " "),
    "thousands": CLEAN.replace("1200.25", '"1,200.25"'),
    "thousands points": EUROPEAN.replace("1200", "1.200"),
    "percentages": CLEAN.replace("1.5,", "150%,").replace("-3.25,", "-325 %,"),
    "currency": CLEAN.replace("1200.25", '"$1,200.25"'),
    "header again": CLEAN.replace("NA\n", "NA\n" + HEADER, 1),
    "minus sign": CLEAN.replace("-", "−"),
    "title": "Run 4, second try\n\n" + CLEAN,
    "padded title": "Our data,,\nRows,4,\n,,\n" + CLEAN,
    "units": HEADER + "cm,mm,\n" + BODY,
    "bracketed units": HEADER + "[cm],[mm],[-]\n" + BODY,
    "group names": "size,size,\n" + CLEAN,
    "blank rows": CLEAN.replace("NA\n", "NA\n\n  \n,,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + BODY.replace("\n", ",\n"),
    "one trailing separator": CLEAN.replace("3.5,NA", "3.5,NA,"),
    "sep line": "sep=;\n" + EUROPEAN,
    "combining accent": CLEAN.replace("é", "e\u0301", 1),
    "numbers as names": "400,410,class\n" + BODY,
    "remarks": CLEAN.replace("\n", ",ok\n").replace("kind,ok", "kind,remarks"),
    "R's row names": HEADER + "".join(f"{i},{s}\n" for i, s in enumerate(BODY.split(), 1)),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_read_as_the_clean_file(save, form):
    table = read_labelled(save(FORMS[form]))
    assert (table.X.tolist(), table.y.tolist()) == (X, Y)
    if "length" in FORMS[form]:
        assert table.feature_names == ["length", "width"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings(save, encoding):
    table = read_labelled(save(CLEAN, encoding))
    assert (table.feature_names, table.y.tolist()) == (["length", "width"], Y)


def test_an_accent_far_into_a_file(save):
    content = rows("x,label", lambda i: f"{i}.5,{'ab'[i % 2]}", 5_000) + "1,é\n"
    for encoding in ("utf-8", "cp1252"):
        assert read_labelled(save(content, encoding)).y[-1] == "é"


def test_overrides(save):
    path = save("1:2:3\n1,250:2:да\n2,500:3:нет\n", "cp1251")
    options = TableOptions(encoding="cp1251", delimiter=":", decimal=",", header=True)
    table = read_labelled(path, options=options)
    assert (table.X.tolist(), table.y.tolist()) == ([[1.25, 2], [2.5, 3]], ["да", "нет"])
    for bad in ({"delimiter": "ab"}, {"decimal": ";"}, {"encoding": "klingon"}):
        with pytest.raises(ValueError, match=next(iter(bad))):
            read_labelled(path, options=TableOptions(**bad))


@pytest.mark.parametrize("labels", [["NA", "None", "01", "1"], ["01", "1", "1.0", "2"]])
@pytest.mark.parametrize("repeats", [1, 10])
def test_labels_stay_text(save, labels, repeats):
    table = read_labelled(save(rows("", lambda i: f"{i}.5,{labels[i % 4]}", 4 * repeats)))
    assert table.y.tolist() == labels * repeats
    assert "count as different classes" in table.notes[-1]


def test_what_is_left_out_is_reported(save):
    def row(i):
        return f"{(7 * i) % 40},s{i},{'NA' if i == 3 else i / 7},1,,{'ab'[i % 2] * (i != 5)}"

    table = read_labelled(save(rows(",name,x,constant,spare,label", row)))
    assert (table.feature_names, len(table.X)) == (["x", "constant"], 38)
    for part in ("'label'", "text: 'name'", "identifiers: 'column 1'", "'spare'", "lines 5, 7"):
        assert part in " ".join(table.notes)


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("", lambda i: f"{'AB'[i % 2]},{i % 7},{i % 5}", "column 1"),
        ("species,site,x,year", lambda i: f"{'AB'[i % 2]},{'cde'[i % 3]},{i}.5,{i % 3}", "species"),
        ("colour,x,quality", lambda i: f"{'AB'[i % 2]},{i}.5,{i % 3}", "quality"),
        ("Label,x,site", lambda i: f"{i % 2},{i}.5,{'cde'[i % 3]}", "Label"),
        ("animal,x,z", lambda i: f"{'AB'[i % 2]},{i}.5,{i}.25", "animal"),
        ("x,z,w", lambda i: f"{i % 2},{i}.5,{i % 3}", "w"),
        ("x,field", lambda i: f"{i}.5,{i % 2}.5", "field"),
    ],
)
def test_default_label(save, header, row, expected):
    assert read_labelled(save(rows(header, row))).label_name == expected


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("site,x,year", lambda i: f"{'AB'[i % 2]},{i}.5,{2000 + i % 3}"),
        ("", lambda i: f"{i % 3},{i}.5,{i}.25"),
        ("x,name", lambda i: f"{i}.5,sample{i}"),
    ],
)
def test_a_doubtful_label_is_refused(save, header, row):
    with pytest.raises(ValueError, match="--label"):
        read_labelled(save(rows(header, row)))


@pytest.mark.parametrize("label", ["Site", " site ", "1", "-3"])
def test_label_by_name_or_number(save, label):
    path = save(rows("Site,x,year", lambda i: f"0{i % 2},{i}.5,{i % 3}"))
    table = read_labelled(path, label=label)
    assert (table.feature_names, set(table.y)) == (["x", "year"], {"00", "01"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        (HEADER, "no rows"),
        (CLEAN.replace("2.5,", "about 2,"), "line 3: 'length'.*'about 2'"),
        (CLEAN.replace("2.5,", "inf,"), "line 3: 'length'"),
        (CLEAN.replace("2.5,", '"2,500",'), "line 3.*--decimal"),
        (EUROPEAN.replace("2,5;", "2.500;"), "line 3.*--decimal"),
        (CLEAN.replace("2.5,", ""), "line 3: expected 3 cells"),
        (CLEAN.replace("2.5,", "2,5,"), "line 3: expected 3 cells"),
        (CLEAN + "1,2,a,NA\n", "line 6: expected 3 cells"),
        (CLEAN + "1,2,a,b,c\n", "line 6: expected 3 cells"),
        (CLEAN.replace("3.5,", '3.5,"'), "line 3.*quotation"),
        (CLEAN.replace("3.5,NA", '3.5,"N\nA"') + "x,1,NA\n", "line 7"),
        ("m;n;c\n987;1;a\n1.048;2;b\n", "line 3: 'm'.*thousands.*--decimal"),
        ("m\tn\tc\n987\t1\ta\n1.048\t2\tb\n", "line 3: 'm'.*--decimal"),
        ("m;n;c\n987;1;a\n1,048;2;b\n", "line 3: 'm'.*--decimal"),
        ("m;n;c\n987 €;1;a\n1.048 €;2;b\n", "line 3: 'm'.*--decimal"),
        ("m;n;c\n2.500;1;a\n1.048;2;b\n", "line 2: 'm'.*--decimal"),
        ("m,n,c\n1 mm,1,a\n2 mm,2,b\n3.5 mm,1,b\n", "'m' holds cells such as '3.5 mm'"),
        ("1,5 2,5 0\n3,5 4,5 1\n5,5 6,5 1\n", "--delimiter"),
        ("% iris\n@relation t\n@attribute x real\n@data\n1,a\n2,b\n", "ARFF"),
        (CLEAN.replace("NA", "café"), "two classes"),
        ("a,b\nx,u\ny,v\n", "no column of numbers"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not text"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "xlsx or CSV"),
    ],
)
def test_errors_name_the_cause(save, content, message):
    with pytest.raises(ValueError, match=message):
        read_labelled(save(content))


def test_bad_label_argument(save):
    for label in ("colour", "0", "4"):
        with pytest.raises(ValueError, match="label must be one of 'length'"):
            read_labelled(save(CLEAN), label=label)


def test_limits(save, monkeypatch):
    path = save(CLEAN)
    for name in ("MAX_COLUMNS", "MAX_CELLS"):
        with monkeypatch.context() as patch:
            patch.setattr(grid, name, 2)
            with pytest.raises(ValueError, match="past the limit of 2"):
                read_labelled(path)


def test_a_large_file_keeps_tiny_numbers_and_late_faults(save):
    first = "x,z,label\n" + "0.123456789,1.23456789,a\n0.5,2.5,b\n" * 3_000
    assert read_labelled(save(first + "0.00000000000000000125,1,a\n")).X[-1, 0] == 1.25e-18
    with pytest.raises(ValueError, match="line 6002: 'z'"):
        read_labelled(save(first + "1,oops,a\n"))


def test_rows_that_pandas_saved(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 4)))
    frame[4] = np.arange(30) % 2
    for index in (False, True):
        frame.to_csv(tmp_path / "table.csv", index=index)
        assert np.array_equal(read_labelled(tmp_path / "table.csv").X, frame.iloc[:, :4])


@reuses_folder
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=4, max_size=4),
    st.text("ab1 ,;\t|\"'=+-@é#", min_size=1, max_size=5).map(str.strip).filter(bool),
)
def test_what_we_write_reads_back(tmp_path, values, label):
    labels = [label, "other"] * 2
    write_csv(tmp_path / "out.csv", ["x", "label"], zip(values, labels, strict=True))
    table = read_labelled(tmp_path / "out.csv")
    assert (table.X[:, 0].tolist(), table.y.tolist()) == (values, labels)


def test_damaged_tables_raise_only_errors_that_name_the_file(save):
    rng, refusals = np.random.default_rng(0), []
    like = read_labelled(save(CLEAN))
    for content in FORMS.values():
        for _ in range(3):
            raw, at = content.encode(), rng.integers(len(content))
            junk = bytes(rng.choice(list(b',;"\n\t \0\xff#1e'), rng.integers(4)).tolist())
            path = save(raw[:at] + junk + raw[at + rng.integers(20) :])
            try:
                read_unlabelled(path, like)
                assert np.isfinite(read_labelled(path).X).all()
            except ValueError as error:
                refusals.append(str(error))
    assert refusals
    assert all("table.csv" in message for message in refusals)


@pytest.mark.parametrize(
    "content",
    [
        "WIDTH ,note,Length\n2,a,1\n,b,3\n\n6,c,5\n",
        "width;length\n2,0;1\n;\n6;5\n;\n",
        "1,2\nNA,4\n5,6\n",
        "1,2,a\n3,?,b\n5,6,\n",
    ],
)
def test_new_rows_keep_their_places(save, content):
    like = read_labelled(save(CLEAN))
    found = read_unlabelled(save(content), like)
    np.testing.assert_array_equal(found.X, [[1, 2], [np.nan, np.nan], [5, 6]])
    assert "1 row with missing cells" in found.notes[-1]


def test_new_rows_under_numeric_names(save):
    like = read_labelled(save(FORMS["numbers as names"]))
    assert read_unlabelled(save("410,400\n2,1\n"), like).X.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("length,height\n1,2\n", "lacks.*'width'"),
        ("1,2,3,4\n", "got 4"),
        ("0,1.5,2\n7,2.5,3\n", "column 3 stands where the label did"),
        ("length,width\n1,wide\n", "line 2: 'width'"),
    ],
)
def test_new_rows_that_do_not_fit(save, content, message):
    like = read_labelled(save(CLEAN))
    with pytest.raises(ValueError, match=message):
        read_unlabelled(save(content), like)


@pytest.mark.parametrize(
    ("content", "decimal", "expected"),
    [
        ("m;n;c\n987;1;a\n1.048;2;b\n", ",", [987, 1048]),
        ("m;n;c\n987;1;a\n1.048;2;b\n", ".", [987, 1.048]),
        ("m;n;c\n987;1,5;a\n1.048;2;b\n", None, [987, 1048]),
        ('m,n,c\n987,1.5,a\n"1,048",2,b\n', None, [987, 1048]),
        ("m,n,c\n987,1.5,a\n1.048,2,b\n", None, [987, 1.048]),
        ("m,n,c\n9.870,1,a\n1.048,2,b\n", None, [9.87, 1.048]),
    ],
)
def test_marks_that_the_table_or_the_user_settles(save, content, decimal, expected):
    table = read_labelled(save(content), options=TableOptions(decimal=decimal))
    assert table.X[:, 0].tolist() == expected


@pytest.mark.parametrize("header", ["wet,cold,label\n", ""])
def test_true_and_false_are_features(save, header):
    table = read_labelled(save(header + "True,no,a\nFALSE,yes,b\nfalse,No,a\n"))
    assert table.X.tolist() == [[1, 0], [0, 1], [0, 0]]
    assert read_unlabelled(save("true,no\nfalse,no\n"), table).X.tolist() == [[1, 0], [0, 0]]


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])
def test_compressed_tables(tmp_path, suffix, module):
    path, packed = tmp_path / f"table.csv.{suffix}", module.compress(CLEAN.encode())
    path.write_bytes(packed)
    assert read_labelled(path).X.tolist() == X
    path.write_bytes(packed[:-9])
    with pytest.raises(ValueError, match="cannot be read"):
        read_labelled(path)
    path.write_bytes(module.compress(bytes(10_000)))
    with pytest.raises(ValueError, match="past the limit of 1,000"):
        read_bytes(path, limit=1000)


@pytest.mark.parametrize(("suffix", "name"), [("npy", "NumPy"), ("parquet", "Parquet")])
def test_other_formats_are_named(tmp_path, suffix, name):
    (tmp_path / f"table.{suffix}").write_bytes(bytes(range(256)))
    with pytest.raises(ValueError, match=f"the {name} format"):
        read_labelled(tmp_path / f"table.{suffix}")


def test_an_empty_first_row_has_an_answer_too(save):
    like = read_labelled(save(CLEAN))
    for header in ("length,width\n", ""):
        found = read_unlabelled(save(header + ",\n1,2\n,\n3,4\n"), like)
        np.testing.assert_array_equal(found.X[:, 0], [np.nan, 1, np.nan, 3])


@pytest.mark.parametrize("header", [",length,width", "Unnamed: 0,length,width", "length,width"])
def test_an_index_among_new_rows_is_no_feature(save, header):
    like = read_labelled(save(BODY))
    assert read_unlabelled(save(header + "\n0,1,2\n12,3,4\n"), like).X.tolist() == [[1, 2], [3, 4]]


def test_new_rows_take_the_decimal_mark_that_was_proven(save):
    for old, new, expected in ((EUROPEAN, "1.048;2\n", 1048), (CLEAN, "1.048,2\n7,2\n", 1.048)):
        like = read_labelled(save(old))
        assert read_unlabelled(save(new), like).X[0, 0] == expected


def test_groups_drop_and_keep(save):
    path = save(
        rows("n,x,z,w,who,label", lambda i: f"{i},{i % 7},{i % 3},{i % 5},0{i % 4},{i % 2}")
    )
    assert read_labelled(path).feature_names == ["x", "z", "w", "who"]
    table = read_labelled(path, groups="WHO", drop=["x,4"], keep=["n"])
    assert (table.feature_names, table.groups[:3].tolist()) == (["n", "z"], ["00", "01", "02"])
    assert "Features: 'n', 'z'; --drop leaves one out." in table.notes
    with pytest.raises(ValueError, match="--drop must be one of 'n'"):
        read_labelled(path, drop=["y"])
    with pytest.raises(ValueError, match="'x' is in two of"):
        read_labelled(path, drop=["x"], keep=["x"])
