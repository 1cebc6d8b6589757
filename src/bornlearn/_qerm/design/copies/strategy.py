"""``design`` with ``error`` or ``together``: train, tune when to stop, and then a fresh trial."""

from dataclasses import replace
from math import log

import numpy as np

from bornlearn._qerm.conclusion import Verdict
from bornlearn._qerm.counts import Counts, join_counts
from bornlearn._qerm.design.copies.held_out import new_states_in
from bornlearn._qerm.design.copies.pair_fitting import fit_pairs
from bornlearn._qerm.design.copies.rehearsal import SHUFFLES, Rehearsal, Tuned, best_for_runs
from bornlearn._qerm.design.fitting import Fit, fit_rule
from bornlearn._qerm.design.menu import is_uniform
from bornlearn._qerm.design.strategy import Design
from bornlearn._qerm.design.training import TRAIN, Stage, Training
from bornlearn._qerm.evaluation.trial import (
    MAX_TRIAL_SHOTS,
    TRIAL,
    Trial,
    by_state,
    drawn_states,
    one_state_batch,
    usable_share,
)
from bornlearn._qerm.loop.batches import Batch, Results, total_copies
from bornlearn._qerm.predictors.predictor import Predictor
from bornlearn._qerm.preparations import Preparations
from bornlearn._qerm.proofs.bounds import hoeffding_size
from bornlearn._qerm.settings import BellSetting, Setting
from bornlearn._qerm.strategies.base import Cost, Problem

DEFAULT_COPIES_WITH_ERROR = 100_000

_AUDITION, _TUNE = "audition", "tune"
_ONE_STATE = "all the copies of one test state are of that state, and its label is the same for all"
# With a stopping rule, each is a share of what the one before leaves of the budget.
_TRAINING_SHARE, _AUDITION_SHARE, _TUNING_SHARE = 0.16, 0.12, 0.3
# The most that training, or an audition, may take once ``min_shots`` has filled its circuits.
_FILLED_SHARE = 0.3
_FEWEST_COPIES, _MOST_TRAINING = 100, 50_000
_FEWEST_TO_AUDITION, _MOST_TO_AUDITION = 600, 40_000
_FEWEST_ROUNDS_TO_AUDITION, _MOST_CONTENDERS = 6, 5
_FEWEST_RUNS = 60
_TRIAL_ROUNDS, _TRIAL_ROUNDS_ON_HARDWARE = 8, 2


class SeveralCopies(Design):
    """A design whose predictor reads several copies of one state. It gives its own interval."""

    checks = "never"
    tests_itself = True

    def __init__(self, problem: Problem) -> None:
        fewest = 2 if problem.error is None else 3
        if (problem.limits.max_rounds or fewest) < fewest:
            raise ValueError(f"max_rounds must be at least {fewest} with error or together")
        if problem.max_copies < _FEWEST_COPIES:
            raise ValueError(f"max_copies must be at least {_FEWEST_COPIES} with error or together")
        self._trial_rounds = _trial_rounds(problem)
        self._tuned: Tuned | None = None
        self._trial: Trial | None = None
        self._spent, self._auditioned = 0, False
        super().__init__(problem)
        least = self._least_round + self._least_after_training
        if problem.max_copies < least:
            raise ValueError(
                f"the request cannot be met: max_copies must be at least {least:,} with this "
                f"min_shots and error or together, got {int(problem.max_copies):,}"
            )

    @property
    def _preparations(self) -> Preparations:
        if self.problem.preparations is None:
            raise ValueError(
                "error and together need a source that prepares the same state again on request, "
                "so neither single-use States nor labels that arrive by chance"
            )
        return self.problem.preparations

    @property
    def _least_round(self) -> int:
        """The copies that are sure to pay for one setting on every state, under ``min_shots``."""
        fewest = self.problem.together * self.problem.circuits.fewest_shots
        return fewest + self._padding if self._padding else 0

    @property
    def _least_trial(self) -> int:
        return min(self._trial_rounds, 2) * self._least_round

    @property
    def _least_after_training(self) -> int:
        return self._least_trial + (0 if self.problem.error is None else self._least_round)

    @property
    def _later_rounds(self) -> int:
        return self._may_audition + (self.problem.error is not None) + self._trial_rounds

    @property
    def _may_audition(self) -> bool:
        problem = self.problem
        enough = (problem.limits.max_rounds or np.inf) >= _FEWEST_ROUNDS_TO_AUDITION
        return problem.error is not None and problem.together == 1 and enough

    def rounds_allowed(self, usual: int) -> int:
        most = self.problem.limits.max_rounds
        return usual if most is None else max(most - self._later_rounds, 1)

    def _new_training(self) -> Training:
        training, budget = super()._new_training(), self.problem.max_copies
        if self.problem.error is None:
            return training
        # A small gain on one copy saves several in a run, but a perfect setting needs no more.
        copies = int(min(_TRAINING_SHARE * budget, _MOST_TRAINING))
        indifference = min(training.indifference, self.problem.error)
        return replace(training, copies_left=copies, indifference=indifference)

    def _first_stages(self) -> Stage[Fit]:
        return super()._first_stages() if self.problem.together == 1 else self._train_on_pairs()

    def _train_on_pairs(self) -> Stage[Fit]:
        n_qubits, loss = self.problem.candidates.n_qubits, self.problem.loss
        shots = max(self._training.copies_left // 2, 1)
        ((batch, counts),) = yield [Batch(BellSetting(n_qubits), shots, purpose=TRAIN)]
        preparations = self._preparations
        counts = by_state(batch.setting, counts, preparations)
        is_sample = preparations.held_out is not None
        return fit_pairs(counts, n_qubits, loss, preparations.priors, is_sample=is_sample)

    def cost(self) -> Cost:
        cost, copies = super().cost(), int(self.problem.max_copies)
        later = self._later_rounds
        if self.problem.together == 1:
            return cost._replace(copies=copies, rounds=cost.rounds + later)
        return Cost(copies, 1 + later, 1, lambda: [BellSetting(self._planned.n_qubits)], list)

    def ask(self, budget: float, rng: np.random.Generator) -> list[Batch]:
        states, error = self._preparations.training, self.problem.error
        training = self._wanted and self._trial is None and self._tuned is None
        if training and self.problem.together == 1 and (batches := self._train(budget, rng)):
            return batches
        if training and self.problem.together == 2:
            settings, purpose = [self._wanted[0].setting], TRAIN
            # The trial's circuits must be filled too, and with no trial there is no interval.
            spare = max(budget - self._kept_back - self._padding, budget / 4)
            shots = min(self._wanted[0].shots, spare // 2)
            shots = min(shots, self._shots_leaving(self._least_after_training))
        elif error is None or self._tuned is not None:
            return self._ask_trial(budget, rng)
        elif len(settings := self._contenders(error, budget)) > 1:
            purpose, shots = _AUDITION, _audition_shots(budget) / len(settings)
        else:
            purpose, shots = _TUNE, self._tuning_shots(error, budget)
        if shots < 1:
            return []
        return [
            one_state_batch(each, states, drawn_states(states, int(shots), rng), purpose)
            for each in settings
        ]

    def _train(self, budget: float, rng: np.random.Generator) -> list[Batch]:
        """Filling circuits must not take the copies that tuning and the trial need."""
        cap = self.problem.max_copies
        allowed = min(max(_FILLED_SHARE * cap, self._least_round), cap - self._least_after_training)
        batches = super().ask(budget, rng)
        return self.problem.circuits.enlarged(batches, max(allowed - self._spent, 0))

    def _ask_trial(self, budget: float, rng: np.random.Generator) -> list[Batch]:
        trial = self._trial or self._new_trial(self.fit.setting)
        batches = trial.ask(budget, rng)
        # Runs of one shot must stay as drawn. Longer ones read streams, which can use the padding.
        if trial.procedure.most_shots == 1:
            return batches
        return [_filled(batch, self.problem) for batch in batches]

    def _contenders(self, error: float, budget: float) -> list[Setting]:
        """The best setting for one copy may never resolve two labels, or a hard state."""
        champion, seen = self.fit.setting, self._training.observations
        flawless, poor = 4 * self.fit.risk < error, _audition_shots(budget) < _FEWEST_TO_AUDITION
        if self._auditioned or flawless or poor or not self._may_audition:
            return [champion]
        others = sorted(
            seen, key=lambda each: (not is_uniform(each), self._training.fit(each).score)
        )
        affordable = max(int(_FILLED_SHARE * budget / max(self._least_round, 1)), 1)
        return list(dict.fromkeys([champion, *others]))[: min(affordable, _MOST_CONTENDERS)]

    def _tuning_shots(self, error: float, budget: float) -> float:
        shots = min(_TUNING_SHARE * budget / self.problem.together, MAX_TRIAL_SHOTS / 4)
        shots = min(shots, self._shots_leaving(self._least_trial))
        # A rule that is right from one shot needs little tuning.
        return min(shots, 25 / error) if 4 * self.fit.risk < error else shots

    def _shots_leaving(self, kept: int) -> float:
        """The largest batch that, once filled, leaves ``kept`` copies."""
        copies = max(self.problem.max_copies - self._spent - self._padding - kept, 1)
        return copies // self.problem.together

    @property
    def _shots_left(self) -> float:
        return min(self._shots_leaving(0), MAX_TRIAL_SHOTS)

    @property
    def _padding(self) -> int:
        """The most copies that it takes to fill one round's circuits."""
        return self.problem.together * self.problem.circuits.most_padding

    def _predictor(self, fit: Fit) -> Predictor:
        predictor = fit.predictor(self.problem.labels, self.problem.loss)
        if self.problem.together == 2:
            predictor = replace(predictor, name="a rule on two copies in the Bell basis")
        return replace(predictor, stopping=self._tuned and self._tuned.stopping)

    def _new_trial(self, setting: Setting) -> Trial:
        predictor = self._predictor(self._fit_for(setting))
        preparations = self._preparations
        procedure = predictor.procedure(None)
        if self._tuned is None:
            enough = hoeffding_size(self.problem.epsilon / 2, log(2 / self.problem.delta))
            return Trial(predictor, procedure, preparations, int(min(enough, self._shots_left)), 1)
        runs, lengths = self._tuned.runs, self._tuned.lengths
        return Trial(predictor, procedure, preparations, runs, self._trial_rounds, lengths)

    def observe(self, results: Results) -> None:
        (batch, counts), error = results[0], self.problem.error
        if batch.purpose.startswith(TRIAL):
            self._trial = self._trial or self._new_trial(batch.setting)
            self._trial.observe(results)
        elif batch.purpose not in (_AUDITION, _TUNE) and self._tuned is None:
            super().observe(results)
        self._spent += total_copies(_filled(each, self.problem) for each, _ in results)
        if error is None or batch.purpose not in (_AUDITION, _TUNE):
            return
        self._trained, self._wanted = self._fit_for(batch.setting), []
        if batch.purpose == _AUDITION:
            self._trained, self._auditioned = self._winner_of(results, error), True
            return
        trial_shots = usable_share(self._trial_rounds) * self._shots_left
        rehearsal = self._rehearsal(self.fit, by_state(batch.setting, counts, self._preparations))
        self._tuned = rehearsal.tuned(error, self.problem.delta, trial_shots)

    def _rehearsal(self, fit: Fit, counts: Counts, shuffles: int = SHUFFLES) -> Rehearsal:
        states, most = self._preparations.training, self._shots_left / _FEWEST_RUNS
        predictor = self._predictor(fit)
        return Rehearsal(predictor, counts, states.labels, states.weights, most, shuffles)

    def _winner_of(self, results: Results, error: float) -> Fit:
        """Each setting is rehearsed on half of its new shots. The champion keeps its own rule."""
        rng, promises = np.random.default_rng(0), []
        for place, (batch, told) in enumerate(results):
            counts = by_state(batch.setting, told, self._preparations)
            half = counts._replace(counts=rng.binomial(counts.counts, 0.5))
            rest = counts._replace(counts=counts.counts - half.counts)
            fit = self._refitted(batch.setting, half) if place else self.fit
            promises.append(self._rehearsal(fit, rest, shuffles=1).promise(error))
        best = best_for_runs(promises)
        return self._refitted(results[best][0].setting, results[best][1]) if best else self.fit

    def _refitted(self, setting: Setting, more: Counts) -> Fit:
        earlier = self._training.observations.get(setting, Counts.empty(setting.n_bits))
        counts = join_counts([earlier, more.take(more.counts > 0)])
        return fit_rule(counts, setting, self.problem.loss, self._preparations.priors)

    def note_stand_ins(self, shots: int) -> None:
        if self._trial is not None:
            self._trial.stand_ins += shots

    def log_choices(self, *, held_out: bool) -> float:
        # The trial speaks for new states, so they need no round of their own.
        return np.inf

    def estimate(self) -> float:
        return self.fit.risk if self._tuned is None else self._tuned.risk

    def verdict(self) -> Verdict:
        trial = self._trial or self._new_trial(self.fit.setting)
        predictor, observed = trial.predictor, trial.observed
        if predictor.stopping is None:
            predictor = replace(predictor, confusion=observed.confusion(predictor.loss.shape))
        return Verdict(
            predictor,
            None,
            1.0,
            trial.finding(predictor.loss, self.problem.delta).interval,
            against="every measurement",
            assumptions=(_ONE_STATE,),
            new_states=new_states_in(trial, self.problem),
            test_copies=predictor.setting.copies * max(observed.mean_shots, 1.0),
        )


def _filled(batch: Batch, problem: Problem) -> Batch:
    """A batch with the shots that ``min_shots`` adds to it."""
    if batch.quota is None:
        return batch
    quota = problem.circuits.padded(batch.quota)
    return batch._replace(shots=quota.total, quota=quota)


def _audition_shots(budget: float) -> float:
    return min(_AUDITION_SHARE * budget, _MOST_TO_AUDITION)


def _trial_rounds(problem: Problem) -> int:
    if problem.error is None:
        return 1
    usual = _TRIAL_ROUNDS_ON_HARDWARE if problem.noisy else _TRIAL_ROUNDS
    most = problem.limits.max_rounds
    return usual if most is None else max(min(usual, (most - 1) // 2), 1)
