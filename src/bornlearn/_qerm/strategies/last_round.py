"""After a strategy, where need be: fresh copies of the very circuit that it chose."""

from dataclasses import replace

import numpy as np

from bornlearn._qerm.conclusion import Verdict
from bornlearn._qerm.loop.batches import Batch
from bornlearn._qerm.loop.rounds import ClosedRound
from bornlearn._qerm.proofs.base import CheckProof
from bornlearn._qerm.proofs.bounds import Interval
from bornlearn._qerm.strategies.base import CHECK, Strategy
from bornlearn._qerm.strategies.sampled_states import SampledStates

# The most of a capped run's copies that are kept back.
_RESERVED_SHARE = 0.2


class LastRound:
    """Gives every run an interval that is valid and of some use, and scores a sample's states."""

    PURPOSES = CHECK, SampledStates.PURPOSE

    def __init__(self, strategy: Strategy) -> None:
        self._strategy, problem = strategy, strategy.problem
        self._proof = CheckProof(problem.delta, strategy.interval_share)
        self._circuits = problem.circuits
        # Under noise the interval may be all that is certified, so it is held to a finer width.
        self._radius = problem.epsilon if problem.noisy else 2 * problem.epsilon
        self._sample = SampledStates(strategy)
        #: Whether any round of the run has had shots lost or left missing.
        self.spoiled = False

    @property
    def _shots(self) -> int:
        return self._strategy.check_shots() or self._proof.shots(self._radius)

    @property
    def _check_required(self) -> bool:
        """The strategy's own interval speaks only for the shots and the states that it saw."""
        return (self.spoiled or self._sample.held_out) and not self._strategy.tests_itself

    @property
    def _may_check(self) -> bool:
        return self._check_required or self._strategy.checks != "never"

    @property
    def _check_likely(self) -> bool:
        return self._check_required or self._strategy.checks == "if missing"

    @property
    def is_likely(self) -> bool:
        """Whether a round and a setting must be kept for it."""
        return self._check_likely or self._sample.shots > 0

    @property
    def most_copies(self) -> int:
        """Its ceiling."""
        check = self._shots + self._circuits.smallest_bill if self._may_check else 0
        return check + self._sample.shots + self._sample.padding

    @property
    def reserve(self) -> int:
        """The copies that are kept back for it."""
        if not self.is_likely:
            return 0
        wanted = self._sample.shots + (self._shots if self._check_likely else 0)
        most = _RESERVED_SHARE * self._strategy.problem.max_copies
        return max(int(min(wanted, most)), self._circuits.smallest_bill)

    def ask(self, budget: float, rng: np.random.Generator) -> list[Batch]:
        """The check if the interval needs one, and the sample's shots, within ``budget`` copies."""
        if not self.most_copies:
            return []
        verdict, sample = self._strategy.verdict(), self._sample
        setting = verdict.predictor.setting
        low, high = self._own_interval(verdict) or (-np.inf, np.inf)
        shots = self._shots if self._may_check and high - low > 2 * self._radius else 0
        available = budget / setting.copies
        spare = max(available - sample.padding - (self._circuits.smallest_bill if shots else 0), 0)
        share = min(1.0, spare / max(shots + sample.shots, 1))
        batches = sample.ask(setting, int(share * sample.shots), rng)
        available -= sum(batch.shots + sample.padding for batch in batches)
        if min(shots, available) < 1:
            return batches
        check = Batch(setting, int(min(shots, available)), purpose=CHECK, all_states=True)
        return [*self._circuits.enlarged([check], available), *batches]

    def verdict(self, closed: ClosedRound) -> Verdict:
        """The strategy's verdict after this round, with the narrower of the valid intervals."""
        strategy, results = self._strategy, closed.results
        verdict = strategy.verdict_on(results[0][0].setting) if results else strategy.verdict()
        if strategy.tests_itself:
            return verdict
        predictor, interval = verdict.predictor, self._own_interval(verdict) or (0.0, 1.0)
        by_purpose = {batch.purpose: counts for batch, counts in results}
        if CHECK in by_purpose:
            confusion = predictor.confusion_in(by_purpose[CHECK])
            total = float((confusion * predictor.loss).sum())
            unknown = closed.unknown if self.spoiled else 0
            fresh = self._proof.interval(by_purpose[CHECK].shots, total, unknown)
            interval = min(interval, fresh, key=lambda bounds: bounds[1] - bounds[0])
            predictor = replace(predictor, confusion=predictor.confusion + confusion)
        # The states' means would lack whichever outcomes went missing.
        on_sample = None if closed.lost or closed.missing else by_purpose.get(SampledStates.PURPOSE)
        new_states = self._sample.score(predictor, on_sample)
        return verdict._replace(predictor=predictor, interval=interval, new_states=new_states)

    def _own_interval(self, verdict: Verdict) -> Interval | None:
        return None if self._check_required else verdict.interval
