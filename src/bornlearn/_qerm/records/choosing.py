"""The member of a class that records support, and its certificate.

The proof is in docs/appendix/record-proofs.md.
"""

from collections.abc import Callable
from math import log
from typing import NamedTuple

import numpy as np

from bornlearn._arrays import Floats, Integers
from bornlearn._qerm.candidates.listed import Listed
from bornlearn._qerm.candidates.unlisted import AllRules
from bornlearn._qerm.conclusion import Verdict
from bornlearn._qerm.counts import Counts
from bornlearn._qerm.loop.audit import LOCAL_NOISE
from bornlearn._qerm.predictors.outcome_model import OutcomeModel
from bornlearn._qerm.predictors.predictor import Predictor, Witness
from bornlearn._qerm.predictors.rules import CheapestRule
from bornlearn._qerm.records.matching import counts_in
from bornlearn._qerm.records.meter import Meter
from bornlearn._qerm.records.predictions import Predictions, predictions_of
from bornlearn._qerm.records.records import Records
from bornlearn._qerm.records.sampling import seeded_by
from bornlearn._qerm.records.statements import conclude_records, confusion_at_priors, statements
from bornlearn._qerm.records.strata import RiskBounds, Spread, shots_by_state
from bornlearn._qerm.selection import LEADERS_KEPT, Leader, Selection
from bornlearn._qerm.strategies.base import Problem

_DILATED = "the predictor's circuit, which has ancillas, adds no noise to that of the records"


class _Choice(NamedTuple):
    """``ranked`` are the leading options of ``bounds``, of which the first is the predictor.

    ``counts`` are the shots that measure it, and ``losses`` its loss on each of their rows.
    """

    predictor: Predictor
    winner: int | None
    bounds: RiskBounds
    log_size: float
    ranked: list[int]
    name_of: Callable[[int], str]
    best_risk_bound: float
    counts: Counts
    losses: Floats
    uncovered: Integers
    assumptions: tuple[str, ...] = ()


def choose_from_records(problem: Problem, records: Records, meter: Meter) -> Selection:
    """The candidate that is surest to do well, and the epsilon that follows."""
    if isinstance(problem.candidates, Listed):
        choice = _among_listed(problem.candidates, problem, records, meter)
    elif isinstance(problem.candidates, AllRules):
        choice = _among_rules(problem.candidates, problem, records, meter)
    else:
        raise ValueError(
            "records cannot certify all POVMs, whose best member they never ran; learn over Pauli "
            "strings, or all_rules in the recorded bases"
        )
    bounds, estimates = choice.bounds, choice.bounds.estimates
    interval = bounds.interval(choice.ranked[0], choice.log_size + log(2 / bounds.delta))
    for_leaders = choice.log_size + log(2 / (problem.delta / 2 - bounds.priors_delta))
    leaders = tuple(
        Leader(choice.name_of(k), float(estimates[k]), *bounds.interval(k, for_leaders))
        for k in choice.ranked
    )
    said = statements(records, choice.counts, choice.losses, problem.delta, choice.log_size)
    verdict = Verdict(
        choice.predictor,
        choice.winner,
        max(interval[1] - choice.best_risk_bound, 0.0),
        interval,
        leaders,
        uncovered=tuple(choice.uncovered.tolist()),
        **said.assuming(*choice.assumptions)._asdict(),
    )
    return conclude_records(problem, records, "records", verdict)


def least_risk_bound(
    problem: Problem, records: Records, alpha: float, meter: Meter
) -> tuple[float, Integers]:
    """A bound below the best covered candidate's risk, but for ``alpha``; and those not covered."""
    assert isinstance(problem.candidates, Listed)
    _, bounds, _, uncovered = _score_listed(problem.candidates, problem.loss, records, alpha, meter)
    return float(bounds.lowers(-log(bounds.delta)).min()), uncovered


def _coverage(spread: Spread, records: Records) -> tuple[Integers, Integers]:
    """The options that were measured on every label that can occur, and the others."""
    covered = (spread.states[:, records.priors > 0] > 0).all(axis=1)
    if not covered.any():
        raise ValueError(
            "no candidate is measured on every label by the recorded bases, such as "
            f"{', '.join(records.bases.take(slice(3)).names())}"
        )
    return np.flatnonzero(covered), np.flatnonzero(~covered)


def _score_listed(
    candidates: Listed, loss: Floats, records: Records, delta: float, meter: Meter
) -> tuple[Predictions, RiskBounds, Integers, Integers]:
    """The predictions, bounds for the covered candidates, those candidates, and the others."""
    seen = predictions_of(candidates, records, meter)
    covered, uncovered = _coverage(seen.spread, records)
    if len(uncovered) and seen.constant[covered].all():
        raise ValueError(
            "no candidate but the constant ones is measured on every label by the recorded bases, "
            "so the records say nothing of the states; measure all labels in a basis that reads one"
        )
    losses = np.einsum("kyp,yp->ky", seen.chances[covered], loss)
    bounds = RiskBounds(records, loss, seen.spread.take(covered), losses, delta, seen.slack)
    return seen, bounds, covered, uncovered


def _among_listed(candidates: Listed, problem: Problem, records: Records, meter: Meter) -> _Choice:
    loss = problem.loss
    seen, bounds, covered, uncovered = _score_listed(
        candidates, loss, records, problem.delta, meter
    )
    log_size, one_tail = log(len(covered)), log(2 / bounds.delta)
    scores = bounds.estimates + bounds.doubts(log_size + one_tail)
    ranked = np.argsort(scores, kind="stable")[:LEADERS_KEPT].tolist()
    index = int(covered[ranked[0]])
    recorded = seen.circuit(index)
    setting, rule = recorded or candidates.setting_and_rule(index)
    confusion = confusion_at_priors(seen.chances[index], seen.spread.shots[index], records.priors)
    counts, chances = seen.rows(index)
    return _Choice(
        Predictor(candidates.name_of(index), problem.labels, setting, rule, loss, confusion),
        index,
        bounds,
        log_size,
        ranked,
        lambda option: candidates.name_of(int(covered[option])),
        float(np.delete(bounds.lowers(one_tail), ranked[0]).min(initial=1)),
        counts,
        (chances * loss[counts.labels]).sum(axis=1),
        uncovered,
        (LOCAL_NOISE,) if recorded else (LOCAL_NOISE, _DILATED),
    )


class _Basis:
    """The shots of one basis, and the rule that they suggest."""

    def __init__(self, records: Records, counts: Counts, loss: Floats) -> None:
        self._records, self._loss, self.counts = records, loss, counts
        shots = shots_by_state(records, counts.states, counts.counts)
        self.spread = Spread.of(records, shots)
        self._shares = counts.counts / shots[counts.states]
        # Each state is brought up to the shots of its label's largest, so that all weigh the same.
        largest = np.zeros(len(loss))
        np.maximum.at(largest, records.state_labels, shots)
        levelled = (self._shares * largest[counts.labels]).round().astype(np.int64)
        self.model = OutcomeModel(counts._replace(counts=levelled), records.n_qubits, len(loss))

    def rule(self, model: OutcomeModel) -> CheapestRule:
        """Where outcomes outnumber shots, most that a rule meets are new to it, so it smooths."""
        weights = self._records.priors / model.table.sum(axis=0).clip(1)
        smooth = 2**model.n_bits > self.counts.shots
        return CheapestRule(model, weights[:, None] * self._loss, smooth)

    def chances(self, decisions: Integers) -> Floats:
        """As `Predictions.chances`, for these decisions on the rows."""
        table = np.zeros(self._loss.shape)
        np.add.at(table, (self.counts.labels, decisions), self._shares)
        return table

    def best_decisions(self) -> Integers:
        """Those of the rule whose estimate is the least of all rules'."""
        places = np.unique(self.counts.outcomes, axis=0, return_inverse=True)[1].ravel()
        weights = self._records.weight_of_a_state
        table = np.zeros((len(self.model.outcomes), len(self._loss)))
        np.add.at(table, (places, self.counts.labels), self._shares * weights[self.counts.labels])
        return (table @ self._loss).argmin(axis=1)[places]

    def cross_validated(self) -> float:
        """The risk of a rule from half of the shots on the other half, either way round."""
        counts, table = self.model.counts(), self.model.table
        first = seeded_by(self.model.outcomes, table).binomial(counts.counts, 0.5)
        lost = np.zeros(len(self._loss))
        for seen in first, counts.counts - first:
            half = counts._replace(counts=seen).take(seen > 0)
            rule = self.rule(OutcomeModel(half, self.model.n_bits, len(lost)))
            losses = self._loss[counts.labels, rule.decide(counts.outcomes)]
            lost += np.bincount(counts.labels, (counts.counts - seen) * losses, len(lost))
        return float(self._records.priors @ (lost / table.sum(axis=0).clip(1)))


def _among_rules(candidates: AllRules, problem: Problem, records: Records, meter: Meter) -> _Choice:
    loss, settings = problem.loss, candidates.settings
    spread, measured = Spread.empty(len(settings), len(loss)), {}
    for place, (setting, _) in enumerate(meter.part(0, 0.5).steps(settings)):
        counts = counts_in(records, setting) if setting.basis else records.rows.take(slice(0))
        if counts.shots:
            measured[place] = _Basis(records, counts, loss)
            spread.put(place, measured[place].spread)
    covered, uncovered = _coverage(spread, records)
    # In the order of their letters, so that not even a tie depends on how they were listed.
    covered = np.array(sorted(covered, key=lambda place: str(settings[place].basis)))
    bases, spread = [measured[place] for place in covered], spread.take(covered)
    log_size = AllRules([settings[place] for place in covered]).log_size(len(loss))

    least = np.array([(basis.chances(basis.best_decisions()) * loss).sum(1) for basis in bases])
    floors = RiskBounds(records, loss, spread, least, problem.delta)
    one_tail = log(2 / floors.delta)
    doubts = floors.doubts(log_size + one_tail)
    scores = floors.estimates + doubts
    if doubts[scores.argmin()] > problem.epsilon and len(bases) > 1:
        # The rules are too many for these shots: each basis has one that flatters it.
        scores = np.array([basis.cross_validated() for basis, _ in meter.part(0.5, 1).steps(bases)])
        scores += floors.doubts(log(len(bases)) + one_tail)
    order = np.argsort(scores, kind="stable")
    ranked = order[:LEADERS_KEPT].tolist()

    best, setting = bases[ranked[0]], settings[covered[ranked[0]]]
    rule = best.rule(best.model)
    decisions = rule.decide(best.counts.outcomes)
    chances, losses = best.chances(decisions), least.copy()
    losses[ranked[0]] = (chances * loss).sum(axis=1)
    confusion = confusion_at_priors(chances, best.spread.shots[0], records.priors)
    witnesses = tuple(Witness(settings[covered[k]], bases[k].model) for k in order)
    name = f"rule in {setting.basis}"
    return _Choice(
        Predictor(name, problem.labels, setting, rule, loss, confusion, witnesses),
        None,
        RiskBounds(records, loss, spread, losses, problem.delta),
        log_size,
        ranked,
        lambda option: f"rule in {settings[covered[option]].basis}",
        float(floors.lowers(one_tail).min()),
        best.counts,
        loss[best.counts.labels, decisions],
        uncovered,
    )
