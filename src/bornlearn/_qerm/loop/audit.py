"""Holding a finished run's counts against the assumptions of its certificate."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from bornlearn._arrays import Floats
from bornlearn._physics.pauli.strings import unpack_bits
from bornlearn._qerm.conclusion import Verdict, shares_in_words
from bornlearn._qerm.counts import Counts, merged
from bornlearn._qerm.loop.journal.ledger import Ledger
from bornlearn._qerm.proofs.assumptions import (
    ALARM_SHARE,
    Change,
    find_change,
    repeats_itself,
    shares_differ,
)
from bornlearn._qerm.proofs.new_states import UNKNOWN
from bornlearn._qerm.settings import Setting
from bornlearn._qerm.strategies.base import Problem, Strategy

INDEPENDENT = "every copy is an independent draw from one unchanging source"
LOCAL_NOISE = "a qubit's noise does not depend on the bases chosen for other qubits"
INTERVAL_ONLY = "noise may damp candidates unequally, so only the risk interval is certified"

# No change can be shown on fewer shots, so the search skips them.
_FEWEST_SHOTS = 48


def audit(problem: Problem, ledger: Ledger, strategy: Strategy, verdict: Verdict) -> Verdict:
    """The verdict with its assumptions, less whatever the counts contradict."""
    verdict = _with_priors(problem, ledger, verdict)
    assumptions = [INDEPENDENT, *verdict.assumptions]
    if problem.noisy and verdict.against != "every measurement":
        assumptions.append(LOCAL_NOISE if strategy.survives_noise else INTERVAL_ONLY)
        if not strategy.survives_noise:
            verdict = verdict.withholding(INTERVAL_ONLY)
    verdict = verdict._replace(assumptions=tuple(assumptions))
    lost = sum(closed.lost for closed in ledger.closed)
    missing = sum(closed.missing for closed in ledger.closed)
    if lost:
        told = sum(counts.shots for parts in ledger.told.values() for counts in parts)
        # The leaders' bounds come from the shots that were left, so they go too.
        verdict = verdict._replace(delivered=told / (told + lost), leaders=()).withholding(
            f"{lost:,} of {told + lost:,} shots went missing, perhaps by their outcome; the risk "
            "allows for the worst"
        )
    elif missing:
        verdict = verdict._replace(leaders=()).withholding(
            f"{missing:,} shots never came back, and the limits left no room to ask again; the "
            "risk allows for the worst"
        )
    # A simulator is its own proof.
    if problem.noisy or ledger.by_hand:
        alarm = ALARM_SHARE * problem.delta
        series = _series(ledger)
        faults = (
            _uneven_labels(problem, ledger, alarm),
            _repeated_counts(problem, series, alarm),
            _drifting_outcomes(problem, series, alarm),
            _drifting_risk(ledger, strategy, verdict, alarm),
        )
        for fault in filter(None, faults):
            new_states = verdict.new_states and UNKNOWN
            verdict = verdict._replace(interval=(0.0, 1.0), leaders=(), new_states=new_states)
            verdict = verdict.withholding(fault)
    return verdict


def _with_priors(problem: Problem, ledger: Ledger, verdict: Verdict) -> Verdict:
    if problem.preparations is not None:
        priors, scope = problem.preparations.priors, problem.preparations.scope
    else:
        seen = _labels_by_request(problem, ledger).sum(axis=0)
        priors, scope = seen / max(seen.sum(), 1), "states with labels as they arrived"
    shares = shares_in_words(problem.labels, priors)
    return verdict._replace(priors=priors, scope=f"{scope} ({shares})")


def _labels_by_request(problem: Problem, ledger: Ledger) -> Floats:
    """How often each label arrived, shape (requests, labels)."""
    n_labels = len(problem.labels)
    table = np.zeros((len(ledger.requests), n_labels))
    for id, parts in ledger.told.items():
        for counts in parts:
            for labels in np.unravel_index(counts.labels, (n_labels,) * ledger.requests[id].copies):
                table[id] += np.bincount(labels, counts.counts, n_labels)
    return table


def _uneven_labels(problem: Problem, ledger: Ledger, alarm: float) -> str | None:
    if problem.preparations is not None:
        return None
    table = _labels_by_request(problem, ledger)
    way_out = "if you choose which label to prepare, start again with priors or the default"
    seen = table.sum(axis=0)
    if not seen.all():
        return f"the label {problem.labels[seen.argmin()]!r} never arrived; {way_out}"
    if shares_differ(table, alarm):
        return f"the labels' shares differ between requests, so they are not random; {way_out}"
    return None


class _Series(NamedTuple):
    """The rounds and jobs in which one circuit ran on one label or state, and a share of alarms."""

    setting: Setting
    blocks: list[Counts]
    share: float

    def where(self, problem: Problem) -> str:
        first = self.blocks[0].labels[0] // len(problem.labels) ** (self.setting.copies - 1)
        return f"in {self.setting.basis or 'one circuit'} on {problem.labels[first]!r}"


def _series(ledger: Ledger) -> list[_Series]:
    found: dict[tuple[Setting, bool, int], list[Counts]] = defaultdict(list)
    for id in sorted(ledger.told):
        request = ledger.requests[id]
        for counts in ledger.told[id]:
            keys = counts.origins
            for key in np.unique(keys[counts.counts > 0]).tolist():
                part = counts.take(keys == key)
                found[request.setting, counts.states is None, key].append(part)
    return [
        _Series(setting, blocks, 1 / (number * (number + 1)))
        for number, ((setting, _, _), blocks) in enumerate(found.items(), 1)
    ]


def _repeated_counts(problem: Problem, series: list[_Series], alarm: float) -> str | None:
    for each in series:
        if len({block.shots for block in each.blocks}) == len(each.blocks):
            continue
        tallies = [(block.outcomes, block.counts) for block in map(merged, each.blocks)]
        if repeats_itself(tallies, alarm * each.share):
            return (
                f"the same counts came more than once {each.where(problem)}; each request needs "
                "fresh shots, and a simulator must not start its seed again"
            )
    return None


def _drifting_outcomes(problem: Problem, series: list[_Series], alarm: float) -> str | None:
    for each in series:
        setting, blocks, share = each
        sizes = np.array([block.shots for block in blocks], np.float64)
        if len(blocks) < 2 or sizes.sum() < _FEWEST_SHOTS:
            continue
        totals = np.array([_odd_parities(block, setting.n_bits) for block in blocks])
        change = find_change(sizes, totals, alarm * share)
        if change is not None:
            what = _parity_name(change.feature, setting.n_bits)
            return _drift(f"the chance that {what} {each.where(problem)}", change)
    return None


def _odd_parities(counts: Counts, n_bits: int) -> Floats:
    """How often each bit, each pair of neighbours and all bits together were odd."""
    bits = unpack_bits(counts.outcomes, n_bits)
    whole = np.bitwise_xor.reduce(bits, axis=1, keepdims=True)
    return np.asarray(counts.counts @ np.hstack([bits, bits[:, 1:] ^ bits[:, :-1], whole]), float)


def _parity_name(feature: int, n_bits: int) -> str:
    if feature < n_bits:
        return f"bit {feature} is 1"
    first = feature - n_bits
    return f"bits {first} and {first + 1} differ" if first + 1 < n_bits else "the parity is odd"


def _drifting_risk(
    ledger: Ledger, strategy: Strategy, verdict: Verdict, alarm: float
) -> str | None:
    """Compare the winner's losses from round to round, in whatever settings measured it."""
    if verdict.winner is None:
        return None
    scores: Any = [strategy.score(closed.results, verdict.winner) for closed in ledger.closed]
    sizes, totals = np.array(scores, np.float64).reshape(-1, 2).T
    # The counts chose the winner, so any candidate could have been the one that is tested.
    size = np.exp(strategy.problem.candidates.log_size(len(strategy.problem.labels)))
    change = find_change(sizes, totals[:, None], alarm / size)
    return change and _drift("the predictor's risk", change)


def _drift(what: str, change: Change) -> str:
    return f"the source changed: {what} went from {change.before:.3f} to {change.after:.3f}"
