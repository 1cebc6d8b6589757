"""A predictor's circuit as a diagram. Qiskit's drawer needs extras, and draws every wire."""

from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.patches import Arc, Rectangle

from bornlearn._physics.gates import Gate
from bornlearn._qerm.predictors.predictor import Predictor
from bornlearn._qerm.predictors.rules import ParityRule
from bornlearn._qerm.settings import MatrixSetting
from bornlearn._report.style import BLUE, GREY, INK, Key

_MOST_WIRES, _MOST_COLUMNS = 12, 8
# Synthesis takes four times as long for each further qubit.
_WIDEST_SYNTHESISED = 5
_NAMES = {"sdg": "S†", "tdg": "T†", "u3": "U", "rx": "Rx", "ry": "Ry", "rz": "Rz"}
_FILL, _SIDE = "#e3f0f8", 0.7


class Diagram(NamedTuple):
    """The part of a circuit that fits a picture.

    Attributes
    ----------
    gates : tuple or None
        The whole circuit; None for a matrix too wide to turn into gates quickly.
    read : list
        The bits that the decision depends on.
    wires, columns : list
        The qubits shown, and the gates in each column. ``columns`` is None for a single box.
    cut : bool
        Whether gates on these wires are left out.
    """

    n_qubits: int
    n_bits: int
    gates: tuple[Gate, ...] | None
    read: list[int]
    wires: list[int]
    columns: list[list[Gate]] | None
    cut: bool


def lay_out(predictor: Predictor) -> Diagram:
    """Choose the wires that matter most, and pack their gates into columns."""
    setting, rule = predictor.setting, predictor.rule
    everything, dense = list(range(setting.n_bits)), isinstance(setting, MatrixSetting)
    read = rule.to_json()["bits"] if isinstance(rule, ParityRule) else everything
    wires = sorted(everything if setting.n_bits <= 8 else read[:_MOST_WIRES] or [0])
    gates = None if dense and setting.n_bits > _WIDEST_SYNTHESISED else setting.basic_gates
    columns, cut = _pack(gates or (), wires)
    # The first few of a synthesised matrix's gates would tell the reader nothing.
    boxed = gates is None or (dense and cut)
    shown = (None, False) if boxed else (columns, cut)
    return Diagram(setting.n_qubits, setting.n_bits, gates, read, wires, *shown)


def _pack(gates: tuple[Gate, ...], wires: list[int]) -> tuple[list[list[Gate]], bool]:
    """Each gate in the first column that is free on all the wires that it spans."""
    row_of, free = {qubit: row for row, qubit in enumerate(wires)}, [0] * len(wires)
    columns: list[list[Gate]] = [[] for _ in range(_MOST_COLUMNS)]
    cut = False
    for gate in gates:
        if not (rows := [row_of[qubit] for qubit in gate.qubits if qubit in row_of]):
            continue
        span = slice(min(rows), max(rows) + 1)
        # A gate that leaves the picture ends these wires' share of it.
        column = max(free[span]) if len(rows) == len(gate.qubits) else _MOST_COLUMNS
        free[span] = [column + 1] * len(free[span])
        if column < _MOST_COLUMNS:
            columns[column].append(gate)
        else:
            cut = True
    return [column for column in columns if column], cut


def draw_circuit(ax: Axes, diagram: Diagram) -> list[Key]:
    """Wires from the top down, each ending in a meter that is filled if the decision reads it."""
    wires, columns = diagram.wires, diagram.columns
    used = 3 if columns is None else len(columns) + diagram.cut
    end = max(used, 3) + 1
    for row, qubit in enumerate(wires):
        ax.plot([0.2, end], [row, row], color=GREY, linewidth=1, zorder=1)
        name = f"q{qubit}" if qubit < diagram.n_qubits else f"q{qubit} = 0"
        ax.text(0, row, name, ha="right", va="center", fontsize=10)
        _meter(ax, end, row, qubit in diagram.read)
        if diagram.cut:
            gap = {"facecolor": ax.get_facecolor(), "linewidth": 0, "pad": 1}
            ax.text(end - 1, row, "…", ha="center", va="center", fontsize=10, bbox=gap)
    if columns is None:
        _box(ax, 2, (len(wires) - 1) / 2, "V", 2, len(wires) - 1 + _SIDE)
    for place, column in enumerate(columns or [], 1):
        for gate in column:
            _gate(ax, gate.name, place, [wires.index(qubit) for qubit in gate.qubits])
    spare = (_MOST_COLUMNS + 2 - end) / 2
    ax.set(xlim=(-1.4 - spare, end + 0.6 + spare), ylim=(len(wires) - 0.4, -0.6), aspect="equal")
    ax.set_axis_off()
    return []


def _gate(ax: Axes, name: str, x: int, rows: list[int]) -> None:
    if len(rows) == 2:
        ax.plot([x, x], rows, color=BLUE, linewidth=1.3, zorder=2)
        ax.plot(x, rows[0], "o", color=BLUE, markersize=6)
        name = name[1:]
    _box(ax, x, rows[-1], _NAMES.get(name, name.upper()))


def _box(
    ax: Axes, x: float, y: float, name: str, width: float = _SIDE, height: float = _SIDE
) -> None:
    corner = x - width / 2, y - height / 2
    ax.add_patch(Rectangle(corner, width, height, facecolor=_FILL, edgecolor=BLUE, zorder=3))
    ax.text(x, y, name, ha="center", va="center_baseline", color=INK, fontsize=10, zorder=4)


def _meter(ax: Axes, x: float, y: float, read: bool) -> None:
    face, line = (BLUE, "white") if read else ("white", GREY)
    corner, edge = (x - _SIDE / 2, y - _SIDE / 2), BLUE if read else GREY
    ax.add_patch(Rectangle(corner, _SIDE, _SIDE, facecolor=face, edgecolor=edge, zorder=3))
    ax.add_patch(Arc((x, y + 0.14), 0.48, 0.48, theta1=180, theta2=360, color=line, zorder=4))
    ax.plot([x, x + 0.17], [y + 0.14, y - 0.2], color=line, linewidth=1, zorder=4)
