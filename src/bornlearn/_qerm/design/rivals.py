"""``design`` with rivals: train, challenge them, perhaps do both again, and last let them race."""

from dataclasses import replace
from functools import cached_property
from math import log

import numpy as np

from bornlearn._qerm.conclusion import Verdict
from bornlearn._qerm.design import challenge, menu
from bornlearn._qerm.design.challenge import Challenge
from bornlearn._qerm.design.fitting import Fit
from bornlearn._qerm.design.stages import practise, train
from bornlearn._qerm.design.strategy import DEFAULT_COPIES, HARDWARE_ROUNDS, Design, listed_rivals
from bornlearn._qerm.design.training import TRAIN, Stage, Training
from bornlearn._qerm.limits import Limits
from bornlearn._qerm.loop.batches import Batch, Results, within
from bornlearn._qerm.proofs.design import RACE_SHARE
from bornlearn._qerm.settings import Setting
from bornlearn._qerm.strategies.base import MAX_ROUNDS, Cost, Problem, Strategy
from bornlearn._qerm.strategies.race import Race
from bornlearn._qerm.strategies.shared_race import SharedRace

# Of a budget, for all training.
_TRAINING_SHARE = 0.5
# Of a constant's risk.
_GOOD_ENOUGH = 0.55
_NO_LIMIT = 1000
# Under a limit, training gets the uniform bases first, and at most a whole menu.
_FEWEST_SETTINGS, _MOST_SETTINGS = 3, 11


class DesignAgainstRivals(Design):
    """A quick fit usually beats every rival by far, and is then cheap to certify.

    If some rival stays close, training resumes with more care, and its fit may make a second
    challenge. If that fails too, a race picks the best rival. The batches' purposes say which
    phase a stored round belongs to.
    """

    on_hardware = Limits(max_rounds=12)
    #: Of the race's ceiling: what the challenges may spend together.
    challenge_share = 0.5

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._rivals = listed_rivals(problem)
        self._rounds = self.rounds_allowed(_NO_LIMIT)
        by_groups, self._training_settings = self._new_race()
        self._covers, self._race = by_groups.covers, self._last_resort(by_groups)
        self.survives_noise = self._race.survives_noise
        self._seen: list[Results] = []
        self._challenges: list[Challenge] = []
        self._retrained = self._racing = False
        super().__init__(problem)

    def _new_race(self) -> tuple[Race, float]:
        """The race, with its part of the limits, and the settings that are left for training.

        It has a third of the rounds, so that the certificate is never out of reach. The settings
        that see every rival come first. The race and the challenges share those, and the spare.
        """
        problem = replace(self.problem, delta=RACE_SHARE * self.problem.delta)
        # A race sets these aside for a last round, which the limits here have left out already.
        last = problem.noisy or problem.is_sample
        rounds = problem.limits.max_rounds and max(self._rounds // 3, 1) + last

        def race(settings: int | None) -> Race:
            limits = problem.limits._replace(max_rounds=rounds, max_settings=settings)
            return Race(replace(problem, limits=limits))

        if problem.limits.max_settings is None:
            return race(None), np.inf
        most = int(self.settings_allowed(0))
        whole = len(race(max(most - _FEWEST_SETTINGS, 1) + last).covers.whole)
        training = min(max(most - whole, 1), _MOST_SETTINGS)
        return race(whole + max(most - whole - training, 0) // 2 + last), training

    def _last_resort(self, by_groups: Race) -> Strategy:
        return by_groups

    @property
    def _rounds_before_racing(self) -> int:
        """What is left for training and the challenges."""
        return self._rounds - self._race_cost.rounds - len(self._seen)

    def _new_training(self) -> Training:
        """Here ε says what does not matter, so training stops sooner."""
        problem = self.problem
        usual = DEFAULT_COPIES * max(1, (0.05 / problem.epsilon) ** 2)
        training = super()._new_training()
        if problem.limits.max_rounds is not None:
            usual_rounds = (HARDWARE_ROUNDS if problem.noisy else MAX_ROUNDS) - 1
            training.rounds_left = min(max(self._rounds_before_racing // 2, 1), usual_rounds)
        training.settings_left = int(min(training.settings_left, self._training_settings))
        return replace(
            training,
            indifference=problem.epsilon,
            # A better rule clears each rival sooner, so more rivals justify more training.
            tolerance=problem.epsilon / max(5, 0.19 * log(len(self._rivals)) ** 2),
            copies_left=int(_TRAINING_SHARE * min(usual, problem.max_copies)),
            learns_gates=False,
        )

    def _first_stages(self) -> Stage[Fit]:
        """The uniform bases alone if one of them does well, as the rivals will test the rest."""
        training = self._training
        if training.rounds_left > 4:
            uniform = menu.menu(training.n_qubits, False)[: min(3, training.settings_left)]
            fit = yield from menu.race(training, uniform, training.copies_left // 8, 2)
            bar = _GOOD_ENOUGH * self.problem.loss.mean(axis=0).min()
            if fit.score < bar:
                fit = yield from practise(training, fit)
            if fit.score < bar:
                return fit
        return (yield from train(training))

    @cached_property
    def _race_cost(self) -> Cost:
        return self._race.cost()

    def cost(self) -> Cost:
        training, race = super().cost(), self._race_cost
        rounds = 2 * (training.rounds + challenge.MOST_ROUNDS) + race.rounds
        return race._replace(
            copies=training.copies + int(self.challenge_share * race.copies) + race.copies,
            rounds=min(rounds, max(self._rounds, 3)),
            fewest_settings=self._covers.fewest_settings + _FEWEST_SETTINGS,
            short_batches=None,
            n_settings=training.n_settings + race.n_settings,
            settings=lambda: [*training.settings(), *race.settings()],
        )

    def ask(self, budget: float, rng: np.random.Generator) -> list[Batch]:
        has_time = self._rounds_before_racing > self._planned.rounds_left + 1
        if not self._racing and has_time and self._should_retrain():
            self._start_retraining()
        if self._wanted and not self._racing and len(self._challenges) == self._retrained:
            return super().ask(budget, rng)
        # Training leaves out some states of a sample, but the certificate is about them all.
        return [batch._replace(all_states=True) for batch in self._ask_to_compare(budget, rng)]

    def _should_retrain(self) -> bool:
        # The challenge sees a sample's held-out states, so it must not steer any training.
        if self._retrained or self._holds_states_out:
            return False
        return len(self._challenges) == 1 and self._challenges[0].stalled()

    @property
    def _holds_states_out(self) -> bool:
        preparations = self.problem.preparations
        return preparations is not None and preparations.held_out is not None

    def _start_retraining(self) -> None:
        training, self._retrained = self._training, True
        training.indifference /= 3
        training.tolerance /= 4
        # The fit may already be as good as any, so this at most doubles the bill so far.
        spent = sum(counts.shots for results in self._seen for _, counts in results)
        training.copies_left = min(training.copies_left, spent)
        training.learns_gates = not self.problem.clifford_only
        training.rounds_left = self._planned.rounds_left
        setting = self._rivals.setting_and_rule(self._challenges[0].closest())[0]
        self._stages, self._trained = _retrain(training, setting), None
        self._advance(None)

    def _ask_to_compare(self, budget: float, rng: np.random.Generator) -> list[Batch]:
        if self._racing:
            return self._race.ask(budget, rng)
        if self._challenges and not len(self._best_challenge.doubtful):
            return []
        contest = self._next_challenge()
        allowed = int(self.challenge_share * self._race_cost.copies)
        allowed -= sum(each.spent for each in self._challenges)
        if allowed < 1 or self._rounds_before_racing < 1 or contest.hopeless():
            return self._race.ask(budget, rng)
        batches = contest.ask(self._covers, self._rounds_before_racing)
        return within(batches, min(budget, allowed))

    def _next_challenge(self) -> Challenge:
        """The last one, unless there is none or retraining has found a clearly better fit."""
        if not self._challenges:
            return self._new_challenge(self.fit)
        last = self._challenges[-1]
        margin = max(self.problem.epsilon / 3, menu.standard_error(self.fit, self._training.scale))
        better = self.fit.risk < last.estimates()[0] - margin
        may_try_again = self._retrained and len(self._challenges) == 1
        return self._new_challenge(self.fit) if better and may_try_again else last

    def _new_challenge(self, fit: Fit) -> Challenge:
        seen = [pair for results in self._seen for pair in results]
        if self._holds_states_out:
            seen = [pair for pair in seen if pair[0].purpose != TRAIN]
        return Challenge(self.problem, fit, len(self._challenges), seen)

    def observe(self, results: Results) -> None:
        first = results[0][0]
        if first.purpose == TRAIN:
            if self._challenges and not self._retrained:
                self._start_retraining()
            super().observe(results)
        elif first.purpose in challenge.ATTEMPT_OF:
            if challenge.ATTEMPT_OF[first.purpose] == len(self._challenges):
                tested = first.setting if first.purpose in challenge.TESTS else self.fit.setting
                self._challenges.append(self._new_challenge(self._fit_for(tested)))
            self._challenges[-1].observe(results)
            if not self.problem.noisy and not len(self._challenges[-1].doubtful):
                self.checks = "never"
        else:
            self._racing = True
            self._race.observe(results)
        self._seen.append(results)

    @property
    def _best_challenge(self) -> Challenge:
        return min(self._challenges, key=lambda each: each.epsilon)

    @property
    def _race_leads(self) -> bool:
        own = self._best_challenge.epsilon if self._challenges else 1.0
        return self._racing and self._race.standing()[0] < own

    def standing(self) -> tuple[float, int | None]:
        if self._race_leads:
            return self._race.standing()
        if not self._challenges:
            return 1.0, None
        return self._best_challenge.epsilon, len(self._best_challenge.doubtful)

    def estimate(self) -> float:
        if self._race_leads:
            return self._race.verdict().leaders[0].estimate
        return self._best_challenge.estimates()[0] if self._challenges else super().estimate()

    def check_shots(self) -> None:
        return None

    def log_choices(self, *, held_out: bool) -> float:
        # The comparison is on all the states, so they may have picked the fit or any rival.
        return log(len(self._rivals) + 1) if held_out else np.inf

    def score(self, results: Results, index: int) -> tuple[float, float]:
        ours = TRAIN, *challenge.ATTEMPT_OF
        return self._race.score([pair for pair in results if pair[0].purpose not in ours], index)

    def verdict(self) -> Verdict:
        if self._race_leads:
            return self._race.verdict()._replace(against="rivals")
        if self._challenges:
            return self._verdict_of(self._best_challenge)
        return self.verdict_on(self.fit.setting)

    def verdict_on(self, setting: Setting) -> Verdict:
        """Which of them leads may turn on rounding, and each bound is for its own circuit alone."""
        found = [self._verdict_of(each) for each in self._challenges if each.fit.setting == setting]
        raced = self._racing and self._race.standing()[0] < 1
        if raced and (not found or self._race.verdict().predictor.setting == setting):
            found.append(self._race.verdict_on(setting))
        untested = super().verdict_on(setting)
        return min([*found, untested], key=lambda each: each.epsilon)._replace(against="rivals")

    def _verdict_of(self, contest: Challenge) -> Verdict:
        predictor = contest.fit.predictor(self.problem.labels, self.problem.loss)
        predictor = replace(predictor, confusion=contest.confusion)
        return Verdict(predictor, None, contest.epsilon, contest.interval(), against="rivals")


class DesignAgainstSharedRivals(DesignAgainstRivals):
    """For rivals that seldom share a copy. A race on a shared measurement is then far cheaper."""

    challenge_share = 0.05

    def _last_resort(self, by_groups: Race) -> Strategy:
        return SharedRace(by_groups.problem)


def _retrain(training: Training, rival: Setting) -> Stage[Fit]:
    """Train on, and try the closest rival's own basis too. A rule there is at least as good."""
    if rival.basis is None or training.settings_left < 1:
        return (yield from train(training))
    yield from training.measure([(rival, int(0.1 / training.indifference**2))])
    fit = yield from train(training)
    return min(fit, training.fit(rival), key=lambda each: each.score)
