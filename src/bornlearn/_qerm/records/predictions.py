"""What each listed candidate would have predicted on the recorded shots that measure it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from bornlearn._arrays import Complex, Floats, Integers, Mask
from bornlearn._checks import check_limit
from bornlearn._physics.dense.commuting import residual
from bornlearn._physics.pauli.strings import Paulis, unpack_bits
from bornlearn._qerm.candidates.listed import Listed, places_by_key
from bornlearn._qerm.candidates.lookups import TableClass
from bornlearn._qerm.candidates.paulis import PauliClass
from bornlearn._qerm.candidates.povms import (
    LARGEST_RESIDUAL,
    MAX_POVM_ENTRIES,
    PovmClass,
    strings_in,
)
from bornlearn._qerm.candidates.readouts import TableReadout
from bornlearn._qerm.counts import Counts
from bornlearn._qerm.predictors.rules import Rule, bits_read_by
from bornlearn._qerm.records.matching import matching
from bornlearn._qerm.records.meter import Meter
from bornlearn._qerm.records.parities import tally_parities
from bornlearn._qerm.records.records import Records
from bornlearn._qerm.records.strata import Spread, shots_by_state
from bornlearn._qerm.settings import ProductSetting, Setting

MAX_RECORD_CHECKS = 10**11
"""Pauli strings times each state's distinct bases times words of 64 qubits."""


class Predictions(NamedTuple):
    """``chances[k, y, p]`` is how often candidate k predicts p, summed over the states of label y.

    ``rows(k)`` are the shots that measure k, and for each row its chance of each prediction.
    ``circuit(k)`` is a product setting and rule that realise k, if the shots were read by one.
    ``slack`` bounds how far any risk is from that of what was read. ``constant`` marks the
    candidates that read no qubit, which any basis covers.
    """

    chances: Floats
    spread: Spread
    rows: Callable[[int], tuple[Counts, Floats]]
    circuit: Callable[[int], tuple[Setting, Rule] | None]
    constant: Mask
    slack: float = 0.0


def predictions_of(candidates: Listed, records: Records, meter: Meter) -> Predictions:
    """Score a listed class on records."""
    if isinstance(candidates, PauliClass):
        return _of_paulis(candidates, records, meter)
    if isinstance(candidates, TableClass):
        if all(setting.basis for setting in candidates.settings):
            return _of_patterns(candidates, list(_table_patterns(candidates)), records, 0.0, meter)
        entries = len(candidates) * candidates.n_labels * candidates.tables.shape[1] ** 2
        what = "the number of entries in the circuits' effects"
        check_limit(what, entries, MAX_POVM_ENTRIES, "give records Pauli strings or all_rules")
        candidates = candidates.as_povms()
    assert isinstance(candidates, PovmClass)
    patterns, slack = _povm_patterns(candidates)
    return _of_patterns(candidates, patterns, records, slack, meter)


def _of_paulis(candidates: PauliClass, records: Records, meter: Meter) -> Predictions:
    strings, n_signs, keys = candidates.strings, candidates.n_signs, records.row_blocks
    order = np.argsort(keys, kind="stable")
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    what = "the number of Pauli strings times the number of bases"
    check_limit(what, strings.x.size * len(firsts), MAX_RECORD_CHECKS, "use a lower weight")
    rows, bases = records.rows.take(order), records.bases.take(records.row_bases[order[firsts]])
    spread = Spread.empty(len(strings.x), 2)
    odd = tally_parities(strings, bases, np.append(firsts, len(order)), rows, spread, meter)
    chances = np.stack([spread.states - odd, odd], axis=2)
    chances[strings.negative] = chances[strings.negative, :, ::-1]
    both = np.stack([chances, chances[:, :, ::-1]][:n_signs], axis=1).reshape(-1, 2, 2)

    def rows_of(index: int) -> tuple[Counts, Floats]:
        counts = matching(records, strings.x[index // n_signs], strings.z[index // n_signs])
        return counts, np.eye(2)[candidates.setting_and_rule(index)[1].decide(counts.outcomes)]

    places = np.repeat(np.arange(len(strings.x)), n_signs)
    constant = strings.weights()[places] == 0
    return Predictions(both, spread.take(places), rows_of, candidates.setting_and_rule, constant)


class _Pattern(NamedTuple):
    """Candidates that any basis with these letters measures. Elsewhere ``setting`` has Z."""

    x: int
    z: int
    setting: Setting
    readout: TableReadout

    def counts_in(self, records: Records) -> Counts:
        return matching(records, np.array([self.x], np.uint64), np.array([self.z], np.uint64))


def _of_patterns(
    candidates: Listed, patterns: list[_Pattern], records: Records, slack: float, meter: Meter
) -> Predictions:
    n_labels = len(records.labels)
    chances = np.zeros((len(candidates), n_labels, n_labels))
    spread, constant = Spread.empty(len(candidates), n_labels), np.zeros(len(candidates), bool)
    for pattern, _ in meter.steps(patterns):
        readout, counts = pattern.readout, pattern.counts_in(records)
        constant[readout.members] = not pattern.x | pattern.z
        shots = shots_by_state(records, counts.states, counts.counts)
        spread.put(readout.members, Spread.of(records, shots))
        seen, inverse = np.unique(counts.outcomes[:, 0], return_inverse=True)
        table = np.zeros((n_labels, len(seen)))
        np.add.at(table, (counts.labels, inverse), counts.counts / shots[counts.states])
        for place, member in enumerate(readout.members):
            chances[member] = table @ readout.chances(place, seen[:, None])

    def find(index: int) -> tuple[_Pattern, int]:
        pattern = next(each for each in patterns if index in each.readout.members)
        return pattern, pattern.readout.members.tolist().index(index)

    def rows_of(index: int) -> tuple[Counts, Floats]:
        pattern, place = find(index)
        counts = pattern.counts_in(records)
        return counts, pattern.readout.chances(place, counts.outcomes)

    def circuit(index: int) -> tuple[Setting, Rule] | None:
        pattern, place = find(index)
        rule = pattern.readout.rule(place)
        return None if rule is None else (pattern.setting, rule)

    return Predictions(chances, spread, rows_of, circuit, constant, slack)


def _grouped(keys: Integers) -> Iterator[tuple[int, Integers]]:
    return ((int(keys[places[0]]), places) for places in places_by_key(keys))


def _table_patterns(candidates: TableClass) -> Iterator[_Pattern]:
    """A function needs its basis only on the bits that it depends on."""
    for setting, members in zip(candidates.settings, candidates.by_circuit(), strict=True):
        assert isinstance(setting, ProductSetting)
        x, z = int(setting.string.x[0, 0]), int(setting.string.z[0, 0])
        for mask, places in _grouped(bits_read_by(candidates.tables[members])):
            readout = candidates.readout(setting, members[places])
            yield _Pattern(x & mask, z & mask, setting, readout)


def _povm_patterns(candidates: PovmClass) -> tuple[list[_Pattern], float]:
    """A product basis measures a POVM if all the Pauli strings in its effects agree with it."""
    n = candidates.n_qubits
    keys = np.array([_letters(strings_in(effects)) for effects in candidates.effects])
    patterns, slack = [], 0.0
    for key, members in _grouped(keys):
        if key < 0:
            continue
        x, z = divmod(key, 1 << n)
        has_x, has_z = unpack_bits(np.array([[x], [z]], np.uint64), n)
        setting = ProductSetting("".join("ZXZY"[code] for code in (has_x + 2 * has_z)[::-1]))
        errors = [_departure(candidates.effects[k], setting, x | z) for k in members]
        members = members[np.less(errors, LARGEST_RESIDUAL)]
        slack = max([slack, *(error for error in errors if error < LARGEST_RESIDUAL)])
        patterns.append(_Pattern(x, z, setting, candidates.readout(setting, members)))
    return patterns, slack


def _letters(strings: Paulis) -> int:
    """The x bits, then the z bits, of the one letter that each qubit has; -1 if any has two."""
    x, z = (np.bitwise_or.reduce(part[:, 0]) for part in (strings.x, strings.z))
    clashes = ((strings.x ^ x) | (strings.z ^ z)) & (strings.x | strings.z)
    return -1 if clashes.any() else int(x) << strings.n_qubits | int(z)


def _departure(effects: Complex, setting: Setting, mask: int) -> float:
    """How far a POVM is from being a function of the masked bits of a setting's outcome."""
    unitary = setting.isometry()
    diagonals = np.einsum("lod,od->lo", unitary @ effects, unitary.conj()).real
    spread = np.abs(diagonals - diagonals[:, np.arange(len(unitary)) & mask]).max(axis=1).sum()
    return residual(effects[None], unitary) + 2 * float(spread)
