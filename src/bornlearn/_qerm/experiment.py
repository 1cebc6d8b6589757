"""The one loop: ask for shots, be told counts, stop with a selection."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bornlearn._checks import Seed, check_limit, make_rng
from bornlearn._qerm.batches import Batch
from bornlearn._qerm.counts import Counts
from bornlearn._qerm.labels import check_priors
from bornlearn._qerm.measurements.base import Measurements
from bornlearn._qerm.planning import pose_problem
from bornlearn._qerm.rounds import Request, Round, draw_quota
from bornlearn._qerm.selection import Progress, Selection
from bornlearn._qerm.settings import Setting
from bornlearn._qerm.strategies.checked import Checked
from bornlearn._qerm.strategies.choice import choose_strategy

MAX_COPIES = 10**15

_PLANNING, _THINNING, _SOURCE = range(3)

INDEPENDENT = "every copy is an independent draw from one unchanging source"
_LOCAL_NOISE = "a qubit's noise does not depend on the bases chosen for other qubits"
_INTERVAL_ONLY = "noise may damp candidates unequally, so only the risk interval is certified"


class Experiment:
    """The learning loop by hand: `ask`, run the circuits, `tell`, until `done`.

    Parameters
    ----------
    candidates, epsilon, delta, strategy, loss, max_copies, random_state
        As for `learn`.
    labels : sequence
        The labels that can occur.
    priors : mapping or sequence, optional
        Each label's probability, if you choose which label to prepare. Requests then carry
        ``shots_by_label``. Leave it out if labels arrive with the states.
    noisy : bool
        Whether the circuits run on hardware, where pooling different ones needs care.
    qubit_wise : bool, optional
        Use product bases only. Follows ``noisy``; turning it off on hardware leaves only the risk
        interval certified.
    """

    def __init__(
        self,
        candidates: Measurements,
        *,
        labels: Sequence[Any] | None = None,
        epsilon: float = 0.05,
        delta: float = 0.05,
        strategy: str = "auto",
        loss: ArrayLike | None = None,
        max_copies: int | None = None,
        priors: Mapping[Any, float] | ArrayLike | None = None,
        noisy: bool = True,
        qubit_wise: bool | None = None,
        random_state: Seed = None,
    ) -> None:
        self._problem = pose_problem(
            candidates,
            labels,
            epsilon=epsilon,
            delta=delta,
            loss=loss,
            max_copies=max_copies,
            qubit_wise=noisy if qubit_wise is None else qubit_wise,
            noisy=noisy,
        )
        self._priors: NDArray[np.float64] | None = None
        if priors is not None:
            self._priors = check_priors(priors, labels if labels is not None else self.labels)
        self._checked = Checked(choose_strategy(strategy, self._problem))
        self._ceiling = int(min(self._checked.cost().copies, self._problem.max_copies))
        way_out = "raise epsilon, or set max_copies"
        check_limit("the number of copies", self._ceiling, MAX_COPIES, way_out)
        self._entropy = int(make_rng(random_state).integers(2**63))
        self._round: Round | None = None
        self._requests: list[Request] = []
        self._open: dict[int, Request] = {}
        self._told: dict[int, Counts] = {}
        self._copies, self._rounds = 0, 0
        self._settings: set[Setting] = set()
        self._history: list[Progress] = []
        self._selection: Selection | None = None

    @property
    def labels(self) -> tuple[Any, ...]:
        """The labels, sorted."""
        return self._problem.labels

    @property
    def copies(self) -> int:
        """Copies told so far."""
        return self._copies

    @property
    def done(self) -> bool:
        """Whether nothing is left to measure."""
        self._advance()
        return self._selection is not None

    @property
    def selection(self) -> Selection:
        """The result, once `done`."""
        self._advance()
        if self._selection is None:
            raise ValueError(f"the experiment is not done: {len(self._open)} requests are open")
        return self._selection

    def ask(self) -> list[Request]:
        """The open requests. Asking again changes nothing; the list is empty once `done`."""
        self._advance()
        return list(self._open.values())

    def tell(self, id: int, counts: Mapping[Any, Mapping[str, int]]) -> None:
        """Answer a request with ``{label: {bits: count}}``, bit 0 rightmost.

        Fewer shots than asked are accepted, and what is still needed is asked for anew. Telling
        the same counts again changes nothing, and different ones are refused.
        """
        self._advance()
        known = isinstance(id, int | np.integer) and 0 <= id < len(self._requests)
        if not known:
            raise ValueError(f"id must be that of a request from ask(), got {id!r}")
        setting = self._requests[id]._setting
        parsed = Counts.from_mapping(counts, self.labels, setting)
        if id in self._open:
            self._accept(int(id), parsed)
        elif self._told[id].to_mapping(self.labels, setting) != parsed.to_mapping(
            self.labels, setting
        ):
            raise ValueError(f"request {id} was already told different counts")

    def _rng(self, use: int) -> np.random.Generator:
        """A stream for this round alone, so that a resumed run draws what an unbroken one would."""
        return np.random.default_rng([self._entropy, self._rounds, use])

    def _source_rng(self) -> np.random.Generator:
        return self._rng(_SOURCE)

    def _accept(self, id: int, counts: Counts) -> None:
        request = self._open.pop(id)
        assert self._round is not None
        self._round.add(request._batch, counts)
        self._told[id] = counts
        self._copies += counts.shots * request.copies
        if counts.shots:
            self._settings.add(request._setting)

    def _advance(self) -> None:
        """With no request open, open the next ones or conclude."""
        if self._open or self._selection is not None:
            return
        if self._round is not None and not self._request_missing():
            self._close_round()
        if self._round is None:
            rng = self._rng(_PLANNING)
            batches = self._checked.ask(max(self._problem.max_copies - self._copies, 0), rng)
            if batches:
                self._begin_round(batches, [draw_quota(b, self._priors, rng) for b in batches])
            else:
                self._selection = self._conclude()

    def _begin_round(self, batches: list[Batch], quotas: list[NDArray[np.int64]]) -> None:
        exact = self._priors is not None or self._checked.needs_exact_shots(batches)
        self._round = Round(batches, quotas, exact)
        self._request_missing()

    def _request_missing(self) -> bool:
        assert self._round is not None
        for place, quota in self._round.missing():
            id, setting = len(self._requests), self._round.batches[place].setting
            self._open[id] = Request(id, int(quota.sum()), setting, place, quota, self.labels)
            self._requests.append(self._open[id])
        self._rounds += bool(self._open)
        return bool(self._open)

    def _close_round(self) -> None:
        assert self._round is not None
        self._checked.observe(self._round.results(self._rng(_THINNING)))
        epsilon, in_doubt = self._checked.strategy.standing()
        self._history.append(Progress(self._copies, min(float(epsilon), 1.0), in_doubt))
        self._round = None

    def _conclude(self) -> Selection:
        problem, strategy = self._problem, self._checked.strategy
        verdict = self._checked.verdict()
        assert verdict.interval is not None
        epsilon, assumptions = min(float(verdict.epsilon), 1.0), [INDEPENDENT]
        interval_only = problem.noisy and not strategy.survives_noise
        if interval_only:
            # No risk is negative, so this much still follows from the interval.
            epsilon = verdict.interval[1]
            assumptions.append(_INTERVAL_ONLY)
        elif problem.noisy:
            assumptions.append(_LOCAL_NOISE)
        return Selection(
            predictor=verdict.predictor,
            index=verdict.winner,
            copies=self._copies,
            epsilon=epsilon,
            delta=problem.delta,
            certified=epsilon <= problem.epsilon and not interval_only,
            risk_interval=verdict.interval,
            strategy=strategy.name,
            rounds=self._rounds,
            settings=len(self._settings),
            requested_epsilon=problem.epsilon,
            assumptions=tuple(assumptions),
            leaders=verdict.leaders,
            history=tuple(self._history),
        )
