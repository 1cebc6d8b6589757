"""Step A2, second half: amplitude estimation, under a window or with a median of readings."""

import numpy as np
from qiskit import QuantumCircuit

from bornlearn._checks import check_count, check_limit
from bornlearn._physics.estimation.sorting import sorting_network
from bornlearn._physics.estimation.window import window_taps
from bornlearn.circuits.knn._arguments import check_bits
from bornlearn.circuits.knn._blocks import Block, blank, chunks, negate_if, sizes_of, wires
from bornlearn.circuits.knn._integers import negate, order_pair
from bornlearn.circuits.knn._tables import load_directions
from bornlearn.circuits.knn.spectrum import read_phase

MAX_BUILT_REPEATS = 255
MAX_WINDOW = 15


def amplitude_estimation(preparation: QuantumCircuit, *, bits: int) -> QuantumCircuit:
    """Estimate the probability sin²θ that ``preparation`` leaves its ``flags`` all zero.

    A register named ``index`` only selects the row, and may be in superposition. The result has
    one more register, ``estimate``, whose reading y stands for θ = ±πy/2**bits.

    Examples
    --------
    >>> from qiskit.quantum_info import Statevector
    >>> import bornlearn as bl
    >>> loading = bl.circuits.data_lookup([[1, 0], [1, 1]])  # row 0: θ = π/4
    >>> circuit = bl.circuits.amplitude_estimation(loading, bits=2)
    >>> Statevector(circuit).probabilities([3, 4]).round(3).tolist()
    [0.0, 0.5, 0.0, 0.5]
    """
    prepare, sizes = Block(preparation.copy()), _check_preparation(preparation)
    circuit = blank("amplitude_estimation", **sizes, estimate=check_bits(bits))
    system, estimate = wires(circuit, *sizes), wires(circuit, "estimate")
    circuit.append(prepare, system)
    circuit.h(estimate)
    power = _iterate(prepare, sizes, controlled=True)
    for control in reversed(estimate):
        circuit.append(power, [*system, control])
        power = _twice(power)
    read_phase(circuit, estimate)
    return circuit


def windowed_estimation(preparation: QuantumCircuit, *, bits: int, window: int) -> QuantumCircuit:
    """`amplitude_estimation` under a Kaiser window, at half as many runs of ``preparation``.

    A reading almost never lies ``window`` or more from the peak: about one in 10⁵ for a window of
    3, and one in 10¹⁰ for a window of 5.

    >>> from qiskit.quantum_info import Statevector
    >>> from bornlearn.circuits import data_lookup, windowed_estimation
    >>> circuit = windowed_estimation(data_lookup([[1, 0], [0, 2]]), bits=4, window=2)
    >>> law = Statevector(circuit).probabilities([3, 4, 5, 6])  # row 0: sin θ = 1/2
    >>> round(float(law[1:5].sum() + law[12:].sum()), 2)  # near ±16/6
    1.0
    """
    prepare, sizes = Block(preparation.copy()), _check_preparation(preparation)
    check_limit("window", check_count("window", window), MAX_WINDOW, "use a narrower one")
    signed = int(window).bit_length() + 1
    if check_bits(bits) < signed:
        raise ValueError(f"bits must be at least {signed} for a window of {window}, got {bits}")
    circuit = blank("windowed_estimation", **sizes, estimate=bits)
    system, estimate = wires(circuit, *sizes), wires(circuit, "estimate")
    circuit.append(prepare, system)
    taps, fourier = np.zeros((1, 2**signed)), QuantumCircuit(bits)
    taps[0, np.arange(-window, window + 1)] = window_taps(window)
    load_directions(circuit, taps, [], estimate[:signed])
    for higher in estimate[signed:]:
        circuit.cx(estimate[signed - 1], higher)
    read_phase(fourier, fourier.qubits)
    circuit.compose(fourier.inverse(), estimate, inplace=True)
    circuit.append(_iterate(prepare, sizes, controlled=True), [*system, estimate[-1]])
    # Reflecting the flags before and after runs the iterate backwards. So a control can choose
    # between the powers ±2**(k − 1), where the textbook has it choose between 0 and 2**k.
    power = _iterate(prepare, sizes, controlled=False)
    for control in reversed(estimate[:-1]):
        negate_if(circuit, [control, *wires(circuit, "flags")], 0)
        circuit.append(power, system)
        negate_if(circuit, [control, *wires(circuit, "flags")], 0)
        power = _twice(power)
    circuit.compose(fourier, estimate, inplace=True)
    return circuit


def _check_preparation(preparation: QuantumCircuit) -> dict[str, int]:
    sizes = sizes_of(preparation)
    if "flags" not in sizes or "estimate" in sizes or sum(sizes.values()) != preparation.width():
        raise ValueError(
            "preparation must have quantum registers only, one named flags and none named "
            f"estimate, got {', '.join(sizes) or 'no registers'}"
        )
    return sizes


def _iterate(prepare: Block, sizes: dict[str, int], *, controlled: bool) -> Block:
    """The preparation and its inverse cancel without the reflections, so they need no control."""
    circuit = blank("estimation_iterate", **sizes, estimate=int(controlled))
    system, control = wires(circuit, *sizes), wires(circuit, "estimate")
    unindexed = wires(circuit, *(name for name in sizes if name != "index"))
    negate_if(circuit, [*control, *wires(circuit, "flags")], int(controlled))
    circuit.append(prepare.inverse(), system)
    negate_if(circuit, [*control, *unindexed], int(controlled))
    circuit.append(prepare, system)
    if controlled:
        # The iterate's minus sign, as a gate: a global phase would be lost on export.
        circuit.z(control)
    return Block(circuit)


def _twice(block: Block) -> Block:
    circuit = QuantumCircuit(block.num_qubits, name="estimation_power")
    for _ in range(2):
        circuit.append(block, circuit.qubits)
    return Block(circuit)


def coherent_median(*, repeats: int, bits: int) -> QuantumCircuit:
    """Sort ``repeats`` numbers of ``bits`` bits, so that the median lands in ``reading``.

    Registers: ``reading`` and ``others`` hold the numbers, ``swaps`` records each comparison, and
    ``work`` starts and ends at zero.

    Examples
    --------
    >>> from qiskit.quantum_info import Statevector
    >>> import bornlearn as bl
    >>> circuit = bl.circuits.coherent_median(repeats=3, bits=1)
    >>> start = Statevector.from_int(0b110, 2**circuit.num_qubits)  # the numbers 0, 1 and 1
    >>> start.evolve(circuit).probabilities([0]).round(3).tolist()
    [0.0, 1.0]
    """
    repeats, bits = check_count("repeats", repeats), check_bits(bits)
    if repeats % 2 == 0:
        raise ValueError(f"repeats must be odd, to have a median, got {repeats}")
    check_limit("repeats", repeats, MAX_BUILT_REPEATS, "resources() counts without building")
    network = sorting_network(repeats)
    circuit = blank(
        "coherent_median", reading=bits, others=(repeats - 1) * bits, swaps=len(network), work=1
    )
    numbers = chunks(wires(circuit, "others"), repeats - 1)
    numbers.insert(repeats // 2, wires(circuit, "reading"))
    for (low, high), swapped in zip(network, wires(circuit, "swaps"), strict=True):
        order_pair(circuit, numbers[low], numbers[high], swapped, circuit.qubits[-1])
    return circuit


def estimated_distance(preparation: QuantumCircuit, *, bits: int, repeats: int) -> QuantumCircuit:
    """The distance oracle: the median of ``repeats`` amplitude estimations of ``preparation``.

    Each reading y is first folded to min(y, 2**bits − y). Registers: ``index``, ``reading``,
    those that the estimations leave entangled, and ``work``, which starts and ends at zero.

    One repeat has no median to fold for, so it is `amplitude_estimation` as it stands. The
    threshold oracle then does the folding, and a simulator is spared two qubits.

    Examples
    --------
    >>> import bornlearn as bl
    >>> loading = bl.circuits.difference([[1, 0], [0, 1]], [1, 1])
    >>> circuit = bl.circuits.estimated_distance(loading, bits=2, repeats=3)
    >>> [(register.name, register.size) for register in circuit.qregs[:2]]
    [('index', 1), ('reading', 2)]
    """
    median = coherent_median(repeats=repeats, bits=bits)
    estimation = amplitude_estimation(preparation, bits=bits)
    p = sizes_of(preparation).get("index")
    if p is None or preparation.qregs[0].name != "index":
        raise ValueError("preparation must start with a register named index")
    if repeats == 1:
        return estimation
    sizes = {"systems": repeats * (preparation.num_qubits - p), "signs": repeats}
    circuit = blank("estimated_distance", index=p, **{"reading": bits} | sizes | sizes_of(median))
    systems = chunks(wires(circuit, "systems"), repeats)
    numbers = chunks(wires(circuit, "reading", "others"), repeats)
    estimate = Block(estimation)
    for system, number, sign in zip(systems, numbers, wires(circuit, "signs"), strict=True):
        circuit.append(estimate, [*wires(circuit, "index"), *system, *number])
        circuit.cx(number[-1], sign)
        negate(circuit, number, sign)
    circuit.append(Block(median), wires(circuit, *sizes_of(median)))
    return circuit
