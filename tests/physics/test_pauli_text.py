import numpy as np
import pytest
import stim
from hypothesis import given
from hypothesis import strategies as st

from bornlearn._physics.pauli.parsing import parse_paulis, parse_texts


def names(strings, **width):
    if width:
        return parse_texts(strings, "strings[{}]".format, **width).names()
    return parse_paulis(strings).names()


@given(st.sampled_from([1, 2, 64, 65, 130]), st.integers(0, 99))
def test_dense_and_sparse_text_round_trip(width, seed):
    rng = np.random.default_rng(seed)
    rows = [(rng.choice(["", "-"]), "".join(rng.choice(list("IXYZ"), width))) for _ in range(4)]
    dense = [sign + letters for sign, letters in rows]
    sparse = [
        sign + (" ".join(f"{a}{q}" for q, a in enumerate(letters[::-1]) if a != "I") or "I")
        for sign, letters in rows
    ]
    assert names(dense) == names(map(str.lower, dense)) == dense
    assert names(["I0", *sparse], n_qubits=width)[1:] == dense


@given(st.lists(st.text("IXYZxi+-_*() 019é\n", max_size=6), max_size=3))
def test_damaged_text_is_read_or_refused(strings):
    try:
        assert len(names(strings)) == len(strings)
    except ValueError as error:
        assert "strings" in str(error)  # noqa: PT017


def test_spellings():
    assert set(names([" +ZIX ", "X0 Z2", "z2*x0", "X(0) @ Z(2)", "X_0 Z_2", "X0Z2"])) == {"ZIX"}
    assert names("XZ") == names(np.array(["XZ"])) == ["XZ"]
    assert names(["X0"], n_qubits=3) == ["IIX"]


@pytest.mark.parametrize(
    ("strings", "options", "message"),
    [
        ([], {}, "at least one"),
        (["XX", ""], {}, r"strings\[1\]"),
        (["XX", "XQ"], {}, r"strings\[1\].*'XQ'"),
        (["XX", "-iXY"], {}, r"strings\[1\]"),
        (["-iXY"], {}, "phase"),
        (["XX", "ZZ", "X"], {}, r"strings\[2\].*1 letters.*2"),
        (["XX"], {"n_qubits": 3}, "n_qubits is 3"),
        (["X0", "X1 Z1"], {}, r"strings\[1\].*twice"),
        (["X0", "X3"], {"n_qubits": 3}, r"strings\[1\].*qubit 3"),
        (["X999999999999"], {}, "past the limit"),
        (["+X_Z"], {}, "Stim"),
        (["X", 3], {}, r"strings\[1\].*int"),
        ([stim.PauliString("iX")], {}, "Hermitian"),
    ],
)
def test_errors_name_the_place(strings, options, message):
    with pytest.raises(ValueError, match=message):
        names(strings, **options)


def test_qiskit():
    from qiskit.quantum_info import Pauli, PauliList, SparsePauliOp

    assert names(PauliList(["-XIY", "IZI"])) == ["-XIY", "IZI"]
    assert names(Pauli("-XIY")) == names([Pauli("-XIY")]) == ["-XIY"]
    assert names(SparsePauliOp(["XIY", "IZI"], [-1, -0.5])) == ["XIY", "IZI"]
    assert names([-SparsePauliOp("XY"), SparsePauliOp(["ZI", "ZI"])]) == ["-XY", "ZI", "ZI"]
    with pytest.raises(ValueError, match="Hermitian"):
        parse_paulis(PauliList(["XX", "iXY"]))


def test_stim_has_qubit_0_on_the_left():
    assert names([stim.PauliString("-XY__"), stim.PauliString("Z")]) == ["-IIYX", "IIIZ"]
    assert names(stim.PauliString("X_Z")) == ["ZIX"]


def test_pennylane_wires_are_qubits():
    import pennylane as qml

    assert names([qml.X(0) @ qml.Y(2), -qml.Z(1), qml.Identity(0)]) == ["YIX", "-IZI", "III"]
    assert names(qml.Hamiltonian([-1, 2], [qml.X(0), qml.Z(1)])) == ["IX", "ZI"]
    assert names(qml.pauli.PauliWord({1: "Y"})) == ["YI"]
    with pytest.raises(ValueError, match="wire 'a'"):
        parse_paulis([qml.X("a")])
    with pytest.raises(ValueError, match=r"strings\[0\]"):
        parse_paulis([qml.RX(0.1, 0)])
