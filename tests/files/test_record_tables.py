from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from bornlearn._files.output import write_csv
from bornlearn._files.records import holds_shots, load_records
from bornlearn._files.shots.counts import parse_outcomes
from bornlearn._files.tables.grid import Grid
from bornlearn._files.tables.named import read_columns
from bornlearn._files.tables.options import DEFAULT_OPTIONS
from bornlearn._qerm.counts import bit_strings

HEADER = "label,basis,outcome,count\n"
BODY = "NA,XZZ,001,1200\n01,YZZ,000,3\n"


def columns(path, required, optional=()):
    return read_columns(Grid(path, DEFAULT_OPTIONS), [*required, *optional], required)


def read_records(path, **options):
    """A file's rows as `Records` holds them, which is without those of no shots."""
    records, notes = load_records(path, **options)
    rows = records.rows
    return SimpleNamespace(
        labels=[records.labels[k] if k >= 0 else None for k in rows.labels],
        bases=records.bases.take(records.row_bases).names(),
        outcomes=bit_strings(rows.outcomes, records.n_qubits),
        counts=rows.counts.tolist(),
        states=[records.states[k] for k in rows.states] if records.named else None,
        notes=notes,
    )


@pytest.fixture
def save(tmp_path):
    def write(content):
        (tmp_path / "counts.csv").write_text(content, encoding="utf-8")
        return tmp_path / "counts.csv"

    return write


@pytest.mark.parametrize(
    "content",
    [
        HEADER + BODY,
        BODY,
        "Run 7\n\n" + HEADER + ",,,shots\n" + BODY + ",,,\n",
        " Count ;OUTCOME;when;Label;basis\n1200,0;1;noon;NA;xzz\n3;0;;01;YZZ\n",
        (HEADER + BODY).replace(",", "  "),
        "Class,Basis,Bit string,Counts\nNA,XZZ,0x1,1200\n01,YZZ,0 00,3\n",
        HEADER + BODY.replace("\n", "\n" + HEADER, 1),
        "# " + (HEADER + BODY).replace(",", "\t"),
        (HEADER + BODY).replace("\n", ",\n"),
        HEADER + 'NA,XZZ,\'001,"1,200"\n01,YZZ,0b000,3.0\n',
    ],
)
def test_forms_read_as_the_clean_file(save, content):
    assert holds_shots(save(content))
    records = read_records(save(content))
    assert (records.labels, records.bases) == (["NA", "01"], ["XZZ", "YZZ"])
    assert (records.outcomes, records.counts) == (["001", "000"], [1200, 3])


@pytest.mark.parametrize("seed", range(5))
def test_round_trip_through_a_spreadsheet(tmp_path, seed):
    rng = np.random.default_rng(seed)
    labels, counts = rng.choice(["+", "-", "=1", "a b"], 9).tolist(), rng.integers(1, 99, size=9)
    outcomes = [f"{value:05b}" for value in rng.integers(32, size=9)]
    rows = zip(labels, ["XYZZX"] * 9, map(int, outcomes), counts, strict=True)
    write_csv(tmp_path / "counts.csv", HEADER.strip().split(","), rows)
    records = read_records(tmp_path / "counts.csv")
    assert (records.labels, records.outcomes) == (labels, outcomes)
    assert np.array_equal(records.counts, counts)
    assert "leading zeros" in " ".join(records.notes)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (",XZZ,001,1", "label is empty"),
        ("a,XZ,001,1", "basis"),
        ("a,XQZ,001,1", "basis"),
        ("a,XZZ,0011,1", "outcome"),
        ("a,XZZ,01,1", "outcome"),
        ("a,XZZ,2,1", "outcome"),
        ("a,XZZ,,1", "outcome"),
        ("a,XZZ,1.1E+2,1", "rounded"),
        *((f"a,XZZ,001,{count}", "count") for count in ("-1", "0.5", "", "inf", "nan", "1.000")),
        ("a,XZZ,001", "expected 4 cells"),
    ],
)
def test_errors_name_the_line(save, row, message):
    with pytest.raises(ValueError, match=f"line 5: .*{message}"):
        read_records(save(HEADER + BODY + "\n" + row + "\n"))


def test_a_faulty_first_row_is_not_taken_for_a_title_or_units(save):
    for content in (HEADER + "a,XZZ,,\n" + BODY, "a,XZZ,001\n" + BODY * 2):
        with pytest.raises(ValueError, match=r"line [12]: "):
            read_records(save(content))


def test_huge_counts_are_refused(save):
    with pytest.raises(ValueError, match="past the limit"):
        read_records(save(HEADER + "a,X,0,1e30\n"))


def test_widths_may_differ_by_row(save):
    table = columns(save("outcome\n1\n10\n"), ["outcome"])
    assert parse_outcomes(table, [2, 4]) == ["01", "0010"]


def test_columns_by_name_or_position(save):
    names = ("file", "label"), ("weight",)
    table = columns(save("Label,File\n\nup,my state.qasm\nlabel,b.qasm\n"), *names)
    assert table.columns == {"file": ["my state.qasm", "b.qasm"], "label": ["up", "label"]}
    assert (table.body.lines.tolist(), "weight" in table) == ([3, 4], False)
    assert columns(save("a.qasm,up,2\nb.qasm,down,\n"), *names)["weight"] == ["2", ""]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("file,colour\na,b\n", "one column named 'label'"),
        ("file,label,LABEL\na,b,c\n", "one column named 'label'"),
        ("a,b,c\nd,e,f\n", "expected the columns file, label"),
        ("file,label\n", "no rows"),
    ],
)
def test_columns_that_do_not_fit(save, content, message):
    with pytest.raises(ValueError, match=message):
        columns(save(content), ("file", "label"))


def test_states_and_rows_of_one_shot(save):
    path = save("state,outcome,label,job\ng=1,01,a,7\ng=1,01,a,7\ng=2,11,b,7\n")
    records = read_records(path, basis="X")
    assert (records.states, records.bases) == (["g=1", "g=1", "g=2"], ["XX"] * 3)
    assert (records.outcomes, records.counts) == (["01", "01", "11"], [1, 1, 1])
    assert "Columns not used: 'job'." in records.notes
    with pytest.raises(ValueError, match="--basis"):
        load_records(path)


@pytest.mark.parametrize("name", ["shots", "Anzahl", "probability"])
def test_counts_under_an_unknown_name_are_not_taken_for_single_shots(save, name):
    with pytest.raises(ValueError, match=f"no column count, but '{name}' holds numbers"):
        load_records(save(f"label,basis,outcome,{name}\n" + BODY))


def test_shots_to_predict_for_need_no_label_and_no_basis(save):
    assert read_records(save("01\n11\n"), labelled=False).outcomes == ["01", "11"]
    path = save("state,label,outcome\ns,a,01\nt,,11\n")
    assert read_records(path, labelled=False).labels == ["a", None]
    assert not load_records(path, labelled=False)[0].bases_known
    with pytest.raises(ValueError, match="no width"):
        load_records(save("outcome\n0x1\n0x0\n"), labelled=False)


def test_outcomes_that_a_spreadsheet_rounded_without_an_exponent(save):
    values = np.random.default_rng(0).integers(2**18, size=60)
    rounded = [f"{value:b}"[:15].ljust(int(value).bit_length(), "0") for value in values]
    with pytest.raises(ValueError, match="spreadsheet has rounded"):
        load_records(save(HEADER + "".join(f"a,{'Z' * 18},{bits},1\n" for bits in rounded)))


@pytest.mark.parametrize("title", ["job", "Job ID", "run"])
@pytest.mark.parametrize("repeated", [True, False])
def test_jobs_that_repeat_the_bases_are_states(save, title, repeated):
    rows = [
        f"{label},{basis},0,{10 + job},{job if repeated else basis},x\n"
        for label in "ab"
        for job in range(3 if repeated else 1)
        for basis in "XZ"
    ]
    records, notes = load_records(save(f"label,basis,outcome,count,{title},who\n" + "".join(rows)))
    assert (records.named, len(records.states)) == (repeated, 6 if repeated else 2)
    assert ("Columns not used: 'who'." in notes) == repeated
    assert sum(repr(title) in note for note in notes) == 1


def job(rng, n_qubits, shots, counted):
    """The rows of one run on two labels, as counts or a row a shot."""
    rows = []
    for label, chance in (("a", 0.3), ("b", 0.6)):
        drawn = ["".join(row) for row in np.where(rng.random((shots, n_qubits)) < chance, "1", "0")]
        pairs = sorted(Counter(drawn).items()) if counted else [(bits, 1) for bits in drawn]
        rows += [f"{label},{'Z' * n_qubits},{bits},{count}\n" for bits, count in pairs]
    return rows


RUNS = [(1, 1000, True), (4, 500, True), (1, 50, False), (30, 20, False)]


@pytest.mark.parametrize(("n_qubits", "shots", "counted"), RUNS)
def test_a_table_pasted_in_twice_is_refused(save, n_qubits, shots, counted):
    rows = job(np.random.default_rng(0), n_qubits, shots, counted)
    pastes = [rows * 2, rows * 3, [*rows, HEADER, *rows]]
    if n_qubits > 1:
        pastes += [sorted(rows * 2)]
    if n_qubits == 4:
        pastes += [rows + [row for row in rows if row[0] == "b"]]
    for pasted in pastes:
        with pytest.raises(ValueError, match=r"line \d+: repeats line \d+.*pasted in twice"):
            load_records(save(HEADER + "".join(pasted)))
    numbered = [f"{i},{row}" for i, row in enumerate(rows * 6)][: max(12, 2 * len(rows))]
    with pytest.raises(ValueError, match="pasted in twice"):
        load_records(save(f"index,{HEADER}" + "".join(numbered)))


@pytest.mark.parametrize(("n_qubits", "shots", "counted"), RUNS)
def test_separate_runs_add_up(save, n_qubits, shots, counted):
    rng = np.random.default_rng(1)
    for n_jobs in (1, 2, 2, 3, 10):
        rows = [row for _ in range(n_jobs) for row in job(rng, n_qubits, shots, counted)]
        assert load_records(save(HEADER + "".join(rows)))[0].copies == 2 * shots * n_jobs


def test_shots_that_repeat_evenly_are_no_paste(save):
    for rows in (
        "a,Z,0\n" * 90 + "a,Z,1\n" * 10 + "b,Z,1\n" * 100,
        "a,Z,0\nb,Z,1\na,Z,1\nb,Z,1\n" * 50,
    ):
        assert load_records(save(rows))[0].copies == 200


def test_a_mistyped_first_basis_is_not_blamed_on_the_outcome(tmp_path):
    (tmp_path / "r.csv").write_text("label,basis,outcome,count\na,ZZ.,00,9\nb,ZZ,11,8\n")
    with pytest.raises(ValueError, match="line 2: basis must be"):
        load_records(tmp_path / "r.csv")
