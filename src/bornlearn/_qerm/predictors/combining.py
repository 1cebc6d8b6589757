"""From the shots of some states to a label for each, wherever the shots come from."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bornlearn._arrays import Floats, Integers, Mask, Words
from bornlearn._checks import check_limit
from bornlearn._physics.pauli.strings import unpack_bits
from bornlearn._qerm.counts import Counts
from bornlearn._qerm.predictors.given_shots import are_counts, read_counts, read_shots
from bornlearn._qerm.predictors.rules import ParityRule, TableRule, bits_read_by
from bornlearn._qerm.predictors.shot_order import chance_of_order
from bornlearn._qerm.predictors.stopping import Runs, StoppingRule
from bornlearn._qerm.records.matching import counts_in
from bornlearn._qerm.records.records import Records
from bornlearn._qerm.records.sampling import seeded_by, shuffled_shots
from bornlearn._qerm.settings import Setting
from bornlearn._qerm.sources.sampled_risk import sample_risk
from bornlearn._qerm.sources.single_use import States
from bornlearn._text import list_labels

if TYPE_CHECKING:
    from bornlearn._qerm.predictors.predictor import Predictor
    from bornlearn._qerm.sources.ensemble import Ensemble
    from bornlearn._qerm.states.bank import Bank

MAX_PREDICTION_COPIES = 10**9

_SHOTS_AT_ONCE = 2**18
_SETTLED = 0.99
# The chance of a list's order; see "On a user's shots" in docs/appendix/record-proofs.md.
_SURELY_SORTED = 1e-9
# Unlike any seed that a learner is likely to have had.
_RISK_ENTROPY = 2**100 + 2


class Readings(NamedTuple):
    """For each state, the fields of a `Classification`, with its label's position."""

    decisions: Integers
    probabilities: Floats
    copies: Integers
    settled: Mask


def _readings(predictor: "Predictor", runs: Runs, lone: Counts | None = None) -> Readings:
    """``lone`` has shots of the predictor's own setting, among them any state's only one."""
    decisions, probabilities = predictor.weigh(runs)
    settled = runs.finished
    if predictor.stopping is None:
        if lone is not None and lone.states is not None:
            # One shot gets the very decision that was certified.
            only = runs.shots[lone.states] == 1
            decisions[lone.states[only]] = predictor.rule.decide(lone.outcomes[only])
        sure = probabilities[np.arange(len(decisions)), decisions] >= _SETTLED
        settled = sure & (not predictor.votes)
    return Readings(decisions, probabilities, runs.shots * predictor.setting.copies, settled)


def _of_all(
    predictor: "Predictor", parts: dict[Setting, Counts], n_states: int, rng: np.random.Generator
) -> Readings:
    """From counts by state. A stopping rule reads them in a random order."""
    own = parts[predictor.setting]
    assert own.states is not None
    stopping = predictor.stopping
    if stopping is not None:
        # With the counts mixed in, one seed does not read the same places of every sorted table.
        rng = seeded_by(own.outcomes, own.counts, rng.integers(2**63, size=2))
        rows = shuffled_shots(own.counts, own.states, stopping.most_shots, rng)
        used, places = np.unique(rows, return_inverse=True)
        evidence = predictor.evidence(predictor.setting, own.outcomes[used])[places]
        sizes = np.bincount(own.states[rows], minlength=n_states)
        return _readings(predictor, stopping.runs(evidence, sizes, np.ones(n_states, np.int64)))
    scores, shots = np.tile(predictor.log_priors, (n_states, 1)), np.zeros(n_states, np.int64)
    for setting, counts in parts.items():
        assert counts.states is not None
        for label, column in enumerate(predictor.evidence(setting, counts.outcomes).T):
            scores[:, label] += np.bincount(counts.states, column * counts.counts, n_states)
        np.add.at(shots, counts.states, counts.counts)
    return _readings(predictor, Runs(scores, shots, np.ones(n_states, np.bool_)), own)


def of_one_state(predictor: "Predictor", shots: Any, rng: np.random.Generator) -> Readings:
    """From anything that `Predictor.classify` takes."""
    if isinstance(shots, Records):
        if len(shots.states) > 1:
            raise ValueError("shots must be of one state; predict(records) labels several")
        return of_records(predictor, shots, rng)
    setting, stopping = predictor.setting, predictor.stopping
    if stopping is not None and isinstance(shots, Iterator):
        return _of_stream(predictor, stopping, shots)
    if are_counts(shots):
        return _of_counts(predictor, *read_counts(shots, setting), rng)
    outcomes = read_shots("shots", shots, setting)
    if stopping is not None and len(outcomes):
        return _of_list(predictor, stopping, outcomes, rng)
    return _of_counts(predictor, outcomes, np.ones(len(outcomes), np.int64), rng)


def _of_counts(
    predictor: "Predictor", outcomes: Words, counts: Integers, rng: np.random.Generator
) -> Readings:
    if not counts.any():
        raise ValueError("shots must not be empty")
    nothing = np.zeros(len(counts), np.int64)
    rows = Counts(nothing, outcomes, counts, nothing).take(counts > 0)
    return _of_all(predictor, {predictor.setting: rows}, 1, rng)


def _of_list(
    predictor: "Predictor", stopping: StoppingRule, outcomes: Words, rng: np.random.Generator
) -> Readings:
    """In order, unless the order is not one that measuring gives."""
    evidence = predictor.evidence(predictor.setting, outcomes[: stopping.most_shots])
    runs = stopping.run(evidence)
    in_order = _readings(predictor, runs)
    if runs.shots[0] == len(outcomes):
        return in_order
    chance = chance_of_order(unpack_bits(outcomes, predictor.setting.n_bits))
    if chance == 1:
        return in_order
    shuffled = _of_counts(predictor, outcomes, np.ones(len(outcomes), np.int64), rng)
    if chance <= _SURELY_SORTED:
        return shuffled
    if shuffled.decisions[0] != in_order.decisions[0]:
        raise ValueError(
            "shots look sorted, and their order decides the label; pass them as counts, or as "
            "iter(shots) if they were measured in this order"
        )
    return in_order if shuffled.settled[0] else shuffled


def _of_stream(predictor: "Predictor", stopping: StoppingRule, shots: Iterator[Any]) -> Readings:
    """From no more shots than the rule needs, so their order cannot be checked."""
    if isinstance(shots, chain):
        raise ValueError(
            "shots is an itertools.chain, as from Counter.elements(), whose order would mislead a "
            "stopping rule; pass the counts, or a generator of the shots as they are measured"
        )
    setting, evidence = predictor.setting, np.zeros((0, len(predictor.labels)))
    for shot in shots:
        outcome = read_shots("shots", [shot], setting)
        evidence = np.vstack([evidence, predictor.evidence(setting, outcome)])
        if stopping.run(evidence).finished[0]:
            break
    if not len(evidence):
        raise ValueError("shots must not be empty")
    return _readings(predictor, stopping.run(evidence))


def own_counts(predictor: "Predictor", records: Records) -> Counts:
    """The recorded shots on which the predictor's rule can be applied."""
    rule, bits_read = predictor.rule, None
    # A model of the outcomes reads every bit, even where the rule itself does not.
    if isinstance(rule, ParityRule):
        bits_read = rule.mask
    elif isinstance(rule, TableRule) and not predictor.witnesses:
        bits_read = bits_read_by(rule.table[None]).astype(np.uint64)
    return counts_in(records, predictor.setting, bits_read)


def refuse_other_bases(predictor: "Predictor", records: Records, state: int) -> ValueError:
    """The error for a state that has no shot that the predictor can use."""
    bases = records.bases.take(np.unique(records.row_bases[records.row_states == state])[:3])
    recorded = list_labels([_short(basis) for basis in bases.names()])
    which = "the records have" if len(records.states) == 1 else f"{records.states[state]!r} has"
    return ValueError(
        f"the predictor reads the basis {_short(str(predictor.basis))}, but {which} no shot in "
        f"it, only in {recorded}"
    )


def _short(basis: str) -> str:
    return basis if len(basis) <= 24 else f"{basis[:10]}…{basis[-10:]}"


def of_records(predictor: "Predictor", records: Records, rng: np.random.Generator) -> Readings:
    """Each of `Records.states`, from its shots in every basis that the predictor knows."""
    others = [each.setting for each in predictor.witnesses if each.setting.basis]
    parts = {setting: counts_in(records, setting) for setting in others if records.bases_known}
    if parts and predictor.basis is None:
        parts[predictor.setting] = records.rows.take(slice(0))
    elif predictor.setting not in parts:
        parts[predictor.setting] = own_counts(predictor, records)
    found = _of_all(predictor, parts, len(records.states), rng)
    if not found.copies.all():
        raise refuse_other_bases(predictor, records, int(found.copies.argmin()))
    return found


def of_states(
    predictor: "Predictor",
    bank: "Bank | States",
    rows: Integers,
    procedure: StoppingRule,
    rng: np.random.Generator,
) -> Readings:
    """Some rows of a bank, by simulated measurement."""
    together, shots = predictor.setting.copies, procedure.most_shots
    if isinstance(bank, States) and shots * together > 1:
        raise ValueError(
            f"copies must be 1 for States, which exist once each, got {shots * together}; "
            "pass vectors or circuits"
        )
    if predictor.stopping is not None:
        return _readings(predictor, _until_stopped(predictor, bank, rows, procedure, rng))
    what = "the number of copies to predict from"
    check_limit(what, shots * together * len(rows), MAX_PREDICTION_COPIES, "lower copies")
    if shots == 1:
        outcomes = bank.measure(predictor.setting, np.repeat(rows, together), rng)
        places = np.arange(len(rows))
        counts = Counts(places, outcomes, np.ones(len(rows), np.int64), places)
        return _of_all(predictor, {predictor.setting: counts}, len(rows), rng)
    settings = [witness.setting for witness in predictor.witnesses] or [predictor.setting]
    scores = np.tile(procedure.start, (len(rows), 1))
    for turn, setting in enumerate(settings[:shots]):
        share = len(range(turn, shots, len(settings)))
        for start in range(0, share * len(rows), _SHOTS_AT_ONCE):
            places = np.arange(start, min(start + _SHOTS_AT_ONCE, share * len(rows))) // share
            outcomes = bank.measure(setting, np.repeat(rows[places], together), rng)
            np.add.at(scores, places, predictor.evidence(setting, outcomes))
    return _readings(predictor, Runs(scores, np.full(len(rows), shots), np.ones(len(rows), bool)))


def risk_of_runs(predictor: "Predictor", ensemble: "Ensemble", loss: Floats) -> float:
    """The mean loss of a whole run, by simulating many."""
    rng = np.random.default_rng(_RISK_ENTROPY)

    def draw_losses(runs: int) -> Floats:
        rows = rng.choice(len(ensemble), runs, p=ensemble.weights)
        found = of_states(predictor, ensemble.bank, rows, predictor.procedure(None), rng)
        return loss[ensemble.label_of[rows], found.decisions]

    return sample_risk(draw_losses)


def _until_stopped(
    predictor: "Predictor",
    bank: "Bank | States",
    rows: Integers,
    procedure: StoppingRule,
    rng: np.random.Generator,
) -> Runs:
    """Measure in growing blocks. A simulator may draw shots that the rule then does not read."""
    setting, size = predictor.setting, len(rows)
    runs = Runs(np.tile(procedure.start, (size, 1)), np.zeros(size, int), np.zeros(size, bool))
    read = 0
    while len(open_ := np.flatnonzero(~runs.finished)):
        left = procedure.most_shots - read
        block = max(1, min(read, left, _SHOTS_AT_ONCE // len(open_)))
        outcomes = bank.measure(setting, np.repeat(rows[open_], block * setting.copies), rng)
        evidence = predictor.evidence(setting, outcomes)
        # Each run carries on from its scores, which its first new shot brings along.
        evidence[::block] += runs.scores[open_]
        rest = replace(procedure, start=np.zeros_like(procedure.start), most_shots=left)
        more = rest.runs(evidence, np.full(len(open_), block), np.ones(len(open_), int))
        runs.scores[open_], runs.finished[open_] = more.scores, more.finished
        runs.shots[open_] += more.shots
        read += block
    return runs
