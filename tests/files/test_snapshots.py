import numpy as np
import pandas as pd
import pytest

from bornlearn._files.records import holds_shots, load_records
from tests.files.test_record_tables import read_records

BITS = np.random.default_rng(0).integers(2, size=(6, 12))
SPINS = 1 - 2 * BITS
OUTCOMES = ["".join(map(str, row[::-1])) for row in BITS]
LABELS = ["a"] * 3 + ["b"] * 3
QUBITS = [f"q{q}" for q in range(12)]


def frame(values=BITS, columns=QUBITS):
    return pd.DataFrame(values, columns=columns).assign(label=LABELS)


TABLES = {
    "bits": frame(),
    "spins": frame(SPINS),
    "floats": frame(SPINS * 1.0),
    "booleans": frame(BITS == 1),
    "numbers as names": frame(columns=None),
    "letters as names": frame(columns=list("abcdefghijkl")),
    "sorted as text": frame().sort_index(axis=1),
    "a flag beside them": frame().assign(ordered=[0, 0, 0, 1, 1, 1]),
}


@pytest.mark.parametrize("form", TABLES)
@pytest.mark.parametrize("index", [False, True])
def test_tables(tmp_path, form, index):
    TABLES[form].to_csv(tmp_path / "shots.csv", index=index)
    assert holds_shots(tmp_path / "shots.csv")
    records = read_records(tmp_path / "shots.csv", basis="x")
    assert (records.labels, records.outcomes) == (LABELS, OUTCOMES)
    assert set(records.bases) == {"X" * 12}


def test_no_header(tmp_path):
    path = tmp_path / "shots.txt"
    frame().to_csv(path, header=False, index=False, sep=" ")
    assert read_records(path, basis="Z").labels == LABELS
    np.savetxt(path, SPINS)
    assert read_records(path, labelled=False).outcomes == OUTCOMES
    with pytest.raises(ValueError, match="needs a header"):
        load_records(path, basis="Z")


def test_a_label_that_looks_like_a_basis(tmp_path):
    (tmp_path / "shots.csv").write_text("state,label,q0,q1\ns,Z,0,1\nt,XY,1,1\n")
    assert read_records(tmp_path / "shots.csv", basis="Z").outcomes == ["10", "11"]


def test_states_bases_and_counts_beside_the_qubits(tmp_path):
    states, counts = [0.5, 0.5, 0.7, 1.5, 1.5, 1.5], [1, 2, 3, 4, 5, 6]
    table = frame().assign(state=states, basis=["Z", "Y" + "X" * 11] * 3, count=counts)
    table.to_excel(tmp_path / "shots.xlsx", index=False)
    records = read_records(tmp_path / "shots.xlsx", classes=["a"])
    assert (records.states, records.counts) == (["0.5", "0.5", "0.7"], [1, 2, 3])
    assert records.bases == ["Z" * 12, "Y" + "X" * 11, "Z" * 12]


@pytest.mark.parametrize("cell", [0, 2, 0.5, None, "up"])
def test_a_stray_value_is_refused_with_its_line(tmp_path, cell):
    table = frame(SPINS.astype(object))
    table.iloc[3, 5] = cell
    table.to_csv(tmp_path / "shots.csv", index=False)
    with pytest.raises(ValueError, match="line 5: qubits must be"):
        load_records(tmp_path / "shots.csv", basis="Z")


@pytest.mark.parametrize(
    "arrays",
    [
        {"snapshots": BITS, "labels": LABELS, "basis": "Z"},
        {"X": SPINS * 1.0, "y": LABELS, "bases": ["Z" * 12] * 6},
        {"states": BITS.reshape(2, 3, 12) == 1, "labels": ["a", "b"], "basis": "Z"},
    ],
)
def test_archives(tmp_path, arrays):
    np.savez(tmp_path / "shots.npz", **arrays)
    assert holds_shots(tmp_path / "shots.npz")
    records = read_records(tmp_path / "shots.npz")
    assert (records.labels, records.outcomes, records.bases) == (LABELS, OUTCOMES, ["Z" * 12] * 6)


def test_a_bare_array_is_one_state_or_a_stack_of_them(tmp_path):
    for shots, states in ((SPINS, None), (BITS.reshape(3, 2, 12), list("001122"))):
        np.save(tmp_path / "shots.npy", shots)
        records = read_records(tmp_path / "shots.npy", labelled=False)
        assert (records.outcomes, records.states) == (OUTCOMES, states)
    with pytest.raises(ValueError, match="has no labels"):
        load_records(tmp_path / "shots.npy", basis="Z")


@pytest.mark.parametrize(
    "states",
    [np.eye(4), np.diag([1, 0]), [np.diag([0, 1])] * 3, np.eye(2)[..., None], [[0.6, 0.8]]],
)
def test_states_are_not_taken_for_snapshots(tmp_path, states):
    np.save(tmp_path / "states.npy", states)
    assert not holds_shots(tmp_path / "states.npy")


def test_shots_of_one_excitation_that_name_their_basis_are_not_vectors(tmp_path):
    np.savez(tmp_path / "w.npz", shots=np.eye(4, dtype=int), labels=list("aabb"), basis="Z")
    assert holds_shots(tmp_path / "w.npz")


def test_images_of_a_lattice_are_not_taken_for_states(tmp_path):
    path, images = tmp_path / "lattice.npz", np.random.default_rng(0).integers(2, size=(6, 4, 4))
    np.savez(path, snapshots=images, labels=list("aaabbb"), basis="Z")
    with pytest.raises(ValueError, match=r"lattice\.npz: 6 arrays of 4 × 4 may be images"):
        load_records(path)
    np.savez(path, snapshots=images, labels=list("aaabbb"), basis="Z", states=range(6))
    assert load_records(path)[0].copies == 24
