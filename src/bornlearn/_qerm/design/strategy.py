"""``design``: learn a measurement and its rule, freeze them, and judge them on fresh copies."""

from dataclasses import replace
from math import ceil, log
from typing import Literal

import numpy as np

from bornlearn._physics.blas import one_blas_thread
from bornlearn._qerm.candidates.listed import Listed
from bornlearn._qerm.conclusion import Verdict
from bornlearn._qerm.design import menu
from bornlearn._qerm.design.fitting import Fit
from bornlearn._qerm.design.stages import train
from bornlearn._qerm.design.training import Stage, Training
from bornlearn._qerm.limits import Limits
from bornlearn._qerm.loop.batches import Batch, Results, within
from bornlearn._qerm.proofs.bounds import divergence, hoeffding_size
from bornlearn._qerm.settings import Setting
from bornlearn._qerm.strategies.base import MAX_ROUNDS, Cost, Problem, Strategy

DEFAULT_COPIES = 20_000
HARDWARE_ROUNDS, HARDWARE_SETTINGS = 4, 20

_SIMULATED_SETTINGS = 200


class Design(Strategy):
    """Training alone. The loop's check then gives the interval, from the circuit that won."""

    name = "design"
    checks: Literal["never", "if wide", "if missing"] = "if missing"
    holds_out = resizable = True
    on_hardware = Limits(max_settings=HARDWARE_SETTINGS)

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._training = self._new_training()
        self._planned = replace(self._training)
        self._stages = self._first_stages()
        self._wanted: list[Batch] = []
        self._trained: Fit | None = None
        self._advance(None)

    def _new_training(self) -> Training:
        problem = self.problem
        on_hardware = problem.noisy
        settings = HARDWARE_SETTINGS if on_hardware else _SIMULATED_SETTINGS
        return Training(
            n_qubits=problem.candidates.n_qubits,
            loss=problem.loss,
            priors=None if problem.preparations is None else problem.preparations.priors,
            depth=0 if problem.depth is None and problem.qubit_wise else problem.depth,
            indifference=problem.epsilon / 5,
            tolerance=problem.epsilon / 200,
            copies_left=int(min(problem.max_copies, 1e15)) - self._kept_back,
            rounds_left=self.rounds_allowed((HARDWARE_ROUNDS if on_hardware else MAX_ROUNDS) - 1),
            settings_left=int(self.settings_allowed(settings)),
            learns_gates=not problem.clifford_only,
        )

    @property
    def _kept_back(self) -> int:
        """Copies for the interval: a fifth of a small budget, and an eighth of a large one."""
        problem = self.problem
        most = hoeffding_size(problem.epsilon / 2, log(4 / problem.delta))
        return int(min(most, problem.max_copies / 5, max(problem.max_copies / 8, most / 2)))

    def _first_stages(self) -> Stage[Fit]:
        return train(self._training)

    @one_blas_thread()
    def _advance(self, results: Results | None) -> None:
        try:
            self._wanted = next(self._stages) if results is None else self._stages.send(results)
        except StopIteration as stop:
            self._wanted, self._trained = [], stop.value

    @property
    def fit(self) -> Fit:
        """The predictor so far. It depends on training copies alone."""
        return self._trained or menu.leader(self._training)

    def _fit_for(self, setting: Setting) -> Fit:
        """The stored setting is the one that was run, even if a refit now prefers another."""
        if setting != self.fit.setting and setting in self._training.observations:
            return self._training.fit(setting)
        return self.fit._replace(setting=setting)

    def check_shots(self) -> int | None:
        """Enough to hold the risk within about ε/2 either way, and 0.05 at most."""
        if self._trained is None:
            return self._kept_back
        radius, confidence = min(self.problem.epsilon / 2, 0.05), log(4 / self.problem.delta)
        most = hoeffding_size(radius, confidence)
        risk = min(self._trained.risk, 0.5)
        return min(ceil(confidence / divergence(risk, risk + radius)), most)

    def cost(self) -> Cost:
        planned = self._planned
        settings = menu.menu(planned.n_qubits, planned.depth != 0)[: planned.settings_left]
        return Cost(planned.copies_left, planned.rounds_left, len(settings), settings.copy, list)

    def ask(self, budget: float, rng: np.random.Generator) -> list[Batch]:
        return within(self._wanted, budget)

    def observe(self, results: Results) -> None:
        # A folder from another machine may hold a round that this one would not have asked for.
        if self._trained is None:
            self._advance(results)

    def standing(self) -> tuple[float, int | None]:
        return 1.0, None

    def estimate(self) -> float:
        # The leader is also the luckiest so far.
        return min(self.fit.risk + menu.standard_error(self.fit, self._training.scale), 1.0)

    def verdict(self) -> Verdict:
        return self.verdict_on(self.fit.setting)

    def verdict_on(self, setting: Setting) -> Verdict:
        predictor = self._fit_for(setting).predictor(self.problem.labels, self.problem.loss)
        return Verdict(predictor, None, 1.0, None, against="every measurement")


def listed_rivals(problem: Problem) -> Listed:
    """The problem's class, if it can serve as rivals."""
    if not isinstance(problem.candidates, Listed):
        raise ValueError(
            "rivals must be a listed class, such as Measurements.local_paulis(4, 2); "
            "all rules and all POVMs are too many to be rivals"
        )
    return problem.candidates
