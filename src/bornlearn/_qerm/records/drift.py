"""Looking for a change along the order in which a label's states or jobs were recorded."""

import re
from collections.abc import Callable, Iterator
from math import log
from typing import NamedTuple

import numpy as np

from bornlearn._arrays import Floats, Integers
from bornlearn._physics.pauli.strings import Paulis, unpack_bits
from bornlearn._qerm.counts import Counts
from bornlearn._qerm.proofs.assumptions import ALARM_SHARE
from bornlearn._qerm.proofs.order import FEWEST_STATES, find_stretch
from bornlearn._qerm.records.matching import matching
from bornlearn._qerm.records.records import Records
from bornlearn._qerm.records.sampling import draw_shots, seeded_by
from bornlearn._qerm.records.strata import means_by_state

# Looking at less never adds an alarm, and keeps large records quick.
_MOST_STATES = 1024
_MOST_BITS = 2**22
_MOST_BASES = 4
_MOST_SITES = 12


class _Series(NamedTuple):
    """Some states in order, and the means of some features over equally many shots of each."""

    states: Integers
    values: Floats
    feature_name: Callable[[int], str]


def change_in_outcomes(records: Records, delta: float) -> str | None:
    """In words, a change in the chances of bits and parities, if there is one."""
    rng = seeded_by(records.rows.outcomes, records.rows.counts)
    series = []
    for label in np.flatnonzero(records.states_by_label >= FEWEST_STATES).tolist():
        own = _part(records, label, rng)
        for pattern in _patterns(own):
            counts = matching(own, pattern.x[0], pattern.z[0])
            drawn = _equal_draws(counts, rng)
            if drawn.any():
                series.append(_parities(counts._replace(counts=drawn).take(drawn > 0), pattern))
    return _first_change(records, series, -log(2 * ALARM_SHARE * delta))


def change_in_risk(
    records: Records, counts: Counts, losses: Floats, delta: float, log_size: float
) -> str | None:
    """In words, a change in the rows' ``losses``, for a predictor out of e^``log_size``."""
    rng, series = seeded_by(counts.counts, losses), []
    for label in np.flatnonzero(records.states_by_label >= FEWEST_STATES).tolist():
        own = counts.labels == label
        part = counts.take(own)
        drawn = _equal_draws(part, rng)
        if drawn.any():
            states, means = means_by_state(part._replace(counts=drawn), losses[own, None])
            series.append(_Series(states, means, lambda _: "the predictor's risk"))
    return _first_change(records, series, log_size - log(ALARM_SHARE * delta))


def _first_change(records: Records, series: list[_Series], confidence: float) -> str | None:
    turns = _turns(records) if series else np.zeros(0, np.int64)
    for unordered, unordered_values, feature_name in series:
        order = np.argsort(turns[unordered])
        # Rounding keeps equal means tied, in whatever order their terms were added.
        states, values = unordered[order], unordered_values[order].round(10)
        found = find_stretch(values, confidence + log(len(series)))
        if found is not None:
            column, inside = values[:, found.feature], found.inside
            first, last = (records.states[state] for state in states[inside][[0, -1]])
            label = records.labels[records.state_labels[states[0]]]
            return (
                f"the source changed: on {label!r}, {feature_name(found.feature)} was "
                f"{column[inside].mean():.3f} from {first!r} to {last!r}, and "
                f"{column[~inside].mean():.3f} on the other states. If they are a scan, name "
                "them by its parameter, as in g=0.5"
            )
    return None


def _turns(records: Records) -> Integers:
    """Each state's place in time: that of its first row, or else that of its name.

    A table that is sorted by count or by outcome scatters each state's rows in a basis, and the
    first rows then follow the outcomes.
    """
    blocks = records.row_blocks
    starts = blocks[np.append(True, blocks[1:] != blocks[:-1])]
    places = np.arange(len(records.states))
    if len(np.unique(starts)) == len(starts):
        return places
    names = [_padded(str(name)) for name in records.given_names]
    return np.argsort(sorted(places, key=names.__getitem__))


def _padded(name: str) -> str:
    """So that job 9 sorts before job 10."""
    return re.sub(r"(?<![\d.])\d+", lambda number: number[0].zfill(20), name)


def _part(records: Records, label: int, rng: np.random.Generator) -> Records:
    """One label's shots; of too many, an even sample."""
    states = np.flatnonzero(records.state_labels == label)
    kept = np.zeros(len(records.states), np.bool_)
    kept[states[:: -(-len(states) // _MOST_STATES)]] = True
    own = records.with_counts(records.rows.counts * kept[records.row_states])
    most = max(1, _MOST_BITS // (records.n_qubits * kept.sum()))
    # Whether to thin must not depend on outcomes, so this counts the rows that there could be.
    if min(own.copies // kept.sum(), len(own.bases.x) << min(records.n_qubits, 30)) <= most:
        return own
    shots = np.bincount(own.row_states, own.rows.counts).astype(np.int64)
    return own.with_counts(draw_shots(own.rows.counts, own.row_states, shots.clip(max=most), rng))


def _patterns(records: Records) -> Iterator[Paulis]:
    """The commonest bases; and where those are few of the shots, sites and pairs of sites."""
    shots = np.bincount(records.row_bases, records.rows.counts)
    commonest = np.argsort(-shots, kind="stable")[:_MOST_BASES]
    yield from (records.bases.take([basis]) for basis in commonest)
    if 2 * shots[commonest].sum() >= shots.sum():
        return
    n = records.n_qubits
    for site in range(0, n, -(-n // _MOST_SITES)):
        for letter in (1, 2, 3):
            for end in range(site + 1, min(site + 2, n) + 1):
                codes = np.zeros((1, n), np.uint8)
                codes[0, site:end] = letter
                yield Paulis.from_codes(codes)


def _equal_draws(counts: Counts, rng: np.random.Generator) -> Integers:
    """Equally many shots of most states, and none of the rest: only such means are alike."""
    assert counts.states is not None
    shots = np.bincount(counts.states, counts.counts).astype(np.int64)
    sizes = np.sort(shots[shots > 0])
    if len(sizes) < FEWEST_STATES:
        return np.zeros_like(counts.counts)
    size = sizes[len(sizes) // 8]
    if sizes[0] == sizes[-1]:
        return counts.counts
    return draw_shots(counts.counts, counts.states, np.where(shots >= size, size, 0), rng)


def _parities(counts: Counts, pattern: Paulis) -> _Series:
    """Each bit and pair of neighbours, all bits together, and the shares of ones and of walls."""
    # Records without bases have a pattern without letters, which is about every bit.
    codes = pattern.codes()[0]
    sites = np.flatnonzero(codes) if codes.any() else np.arange(len(codes))
    bits = unpack_bits(counts.outcomes, pattern.n_qubits).T[sites]
    names = [f"the chance that bit {site} is 1" for site in sites]
    features = [bits]
    if len(sites) > 1:
        walls = bits[1:] ^ bits[:-1]
        features += [walls, np.bitwise_xor.reduce(bits)[None]]
        names += [f"the chance that bits {site} and {site + 1} differ" for site in sites[:-1]]
        names.append("the chance of an odd parity")
    states, means = means_by_state(counts, np.concatenate(features).T)
    if len(sites) > 2:
        shares = (part.mean(axis=1) for part in np.split(means[:, :-1], [len(sites)], axis=1))
        means = np.column_stack([means, *shares])
        names += ["the share of ones", "the share of neighbours that differ"]
    letters = pattern.names()[0].strip("I")
    where = f" in {letters[0] if len(set(letters)) == 1 else letters}" if letters else ""
    return _Series(states, means, lambda feature: names[feature] + where)
