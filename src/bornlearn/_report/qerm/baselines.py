"""What a selection is held against: the truth where states are known, and Theorem 2."""

import math
from contextlib import suppress
from typing import Any, NamedTuple

from bornlearn._qerm.candidates.base import Candidates
from bornlearn._qerm.candidates.listed import Listed, theorem_2_copies
from bornlearn._qerm.candidates.unlisted import AllRules
from bornlearn._qerm.loop.audit import INTERVAL_ONLY, LOCAL_NOISE
from bornlearn._qerm.loop.planning import plan
from bornlearn._qerm.measurements import Measurements, check_candidates
from bornlearn._qerm.selection import Selection
from bornlearn._qerm.sources.ensemble import Ensemble
from bornlearn._qerm.sources.helstrom import limit_if_quick
from bornlearn._text import round_up

# Past this, the logarithm of the number of rules is itself too large to plot.
_WIDEST_RULES = 200


class Truth(NamedTuple):
    """The winner's true risk and the Helstrom limit; None if unknown."""

    risk: float | None = None
    limit: float | None = None
    risk_error: float = 0.0
    """The standard error of ``risk``, where it had to be sampled."""
    best_rival: float | None = None
    """The least risk among a design's rivals."""


class Budget(NamedTuple):
    """What a method that fixes its copies beforehand would spend to certify ``epsilon``."""

    method: str
    epsilon: float
    copies: float


def truth_of(found: Selection, source: Any, rivals: Measurements | None = None) -> Truth:
    """All that ``source`` can tell. Only an `Ensemble` within its limits knows exact risks."""
    predictor, risk = found.predictor, None
    known = hasattr(source, "labels")
    if known and (tuple(source.labels), source.n_qubits) != (predictor.labels, predictor.n_qubits):
        raise ValueError(f"source must be the one that the selection was learned on, got {source}")
    if not isinstance(source, Ensemble):
        return Truth()
    with suppress(ValueError):
        risk = source.risk(predictor, loss=predictor.loss)
    limit = limit_if_quick(source, predictor.loss)
    return Truth(risk, limit, getattr(risk, "error", 0.0), best_rival(found, source, rivals))


def best_rival(found: Selection, source: Any, rivals: Measurements | None) -> float | None:
    """The least risk among a design's rivals. It can take longer to find than the design did."""
    if isinstance(source, Ensemble) and rivals is not None and found.against == "rivals":
        with suppress(ValueError):
            return float(source.risk(rivals, loss=found.predictor.loss).min())
    return None


def interval_only(found: Selection) -> bool:
    """Whether noise leaves the comparison with other candidates uncertified."""
    return INTERVAL_ONLY in found.assumptions


def in_product_bases(found: Selection, qubit_wise: bool | None) -> bool:
    """``qubit_wise`` as `learn` settled it: by default, true on hardware and for records."""
    on_hardware = LOCAL_NOISE in found.assumptions or found.strategy == "records"
    return on_hardware if qubit_wise is None else qubit_wise


def budgets(found: Selection, candidates: Measurements, qubit_wise: bool) -> list[Budget]:
    """What other methods would spend. The first is the fair match for the run, if any is.

    A run that fell short is matched at the epsilon that it reached, not the one that it was set.
    """
    members = check_candidates(candidates)
    if not _holds_winner(members, found):
        raise ValueError(f"candidates must be those that were learned over, got {candidates}")
    asked, rows = found.requested_epsilon, []
    compared = not (found.withheld or interval_only(found))
    short = compared and not found.certified and asked < found.epsilon < 0.9999
    for epsilon in (round_up(found.epsilon), asked) if short else (asked,):
        # A class may be past the limits of a method that this run did not need.
        with suppress(ValueError):
            rows.append(_budget(found, candidates, epsilon, qubit_wise))
    if isinstance(members, Listed):
        alone = theorem_2_copies(len(members), 0.0, asked, found.delta)
        rows.append(Budget("No sharing", asked, float(len(candidates) * alone)))
    return rows


def _holds_winner(candidates: Candidates, found: Selection) -> bool:
    designed = found.against == "rivals" and found.index is None
    if designed or not isinstance(candidates, Listed):
        return found.index is None and candidates.n_qubits == found.predictor.n_qubits
    listed = found.index is not None and found.index < len(candidates)
    return listed and candidates.name_of(found.index or 0) == found.predictor.name


def _budget(found: Selection, candidates: Measurements, epsilon: float, qubit_wise: bool) -> Budget:
    labels, members = found.predictor.labels, candidates.candidates
    if isinstance(members, AllRules):
        if members.n_qubits > _WIDEST_RULES:
            raise ValueError("too many rules to count")
        groups = len(members.settings)
        log_size = members.log_size(len(labels)) - math.log(groups)
        each = theorem_2_copies(groups, log_size, epsilon, found.delta)
        return Budget("Theorem 2", epsilon, float(groups * each))
    listed = isinstance(members, Listed)
    ceiling = plan(
        candidates,
        epsilon=epsilon,
        delta=found.delta,
        strategy="paper" if listed else "fixed",
        labels=labels,
        loss=found.predictor.loss,
        qubit_wise=qubit_wise,
        noisy=False,
    )
    return Budget("Theorem 2" if listed else "The worst case", epsilon, float(ceiling.copies))
