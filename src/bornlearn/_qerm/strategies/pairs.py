"""``pairs``: Bell measurements find the string, and single copies fix its sign and risk.

With labels ±1, string P has correlation g = E[y tr(Pρ)]. One Bell measurement on two samples gives
every string a ±1 variable of mean g² (King, Gosset, Kothari and Babbush, "Triply efficient shadow
tomography"). The code tracks a coin of bias (1 + g²)/2.
"""

from dataclasses import replace
from math import ceil

import numpy as np

from bornlearn._arrays import Integers
from bornlearn._physics.pauli.covering import odd_sums
from bornlearn._physics.pauli.strings import pack_bits, unpack_bits
from bornlearn._physics.walsh import walsh
from bornlearn._qerm.candidates.paulis import PauliClass
from bornlearn._qerm.conclusion import Verdict
from bornlearn._qerm.counts import Counts
from bornlearn._qerm.loop.batches import Batch, Results
from bornlearn._qerm.proofs.pairs import MOST_STRINGS_TRIED, PairsProof
from bornlearn._qerm.settings import BellSetting
from bornlearn._qerm.strategies.base import Cost, ListedStrategy, Problem
from bornlearn._qerm.strategies.pace import FIRST_SHOTS, MIXTURE_COST, Pace


class Pairs(ListedStrategy):
    """Adaptive rounds of Bell pairs, with single copies of the leading string beside them."""

    name = "pairs"
    checks = "if wide"
    survives_noise = False
    candidates: PauliClass
    proof: PairsProof

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        if not isinstance(problem.candidates, PauliClass):
            raise ValueError("strategy 'pairs' needs a class of Pauli strings")
        (right, wrong), other_row = problem.loss
        if tuple(other_row) != (wrong, right) or wrong <= right:
            raise ValueError("strategy 'pairs' needs a loss that is equal for both labels")
        self._plus, self._minus = self.candidates.sign_pairs()
        self._strings = self.candidates.strings
        if not self.candidates.complete:
            self._strings = self._strings.take(self._plus // self.candidates.n_signs)
        # Y⊗Y is minus the product of X⊗X and Z⊗Z.
        self._has_odd_ys = np.bitwise_count(self._strings.x & self._strings.z).sum(axis=1) % 2 == 1
        self._right, self._stake = right, wrong - right
        self.proof = PairsProof(len(self._plus), self._stake, problem.epsilon, problem.delta)
        self._last_pairs, self._last_singles = self.proof.last_pairs, self.proof.last_singles
        # A round takes single copies of at most one string.
        self._most_rounds = min(max(self.rounds_allowed(MOST_STRINGS_TRIED), 2), MOST_STRINGS_TRIED)
        self._pace = Pace(self._most_rounds, self._last_pairs / 2**8)
        self._bell, self._pairs = BellSetting(self.candidates.n_qubits), 0
        self._sums = np.zeros(len(self._plus))
        self._reserve = min(problem.max_copies / 4, self._last_singles, 20 * FIRST_SHOTS)
        self._confusions: dict[int, Integers] = {}
        self._rounds, self._leader = 0, 0
        self._top = np.zeros(2)
        self._winner, self._flipped, self._reached = 0, False, 1.0

    def cost(self) -> Cost:
        copies = 2 * self._last_pairs + 2 * self._last_singles
        cost = Cost(copies, self._most_rounds, 2, lambda: [self._bell], self.whole_class)
        a_setting = self.problem.circuits.a_setting
        return cost._replace(bell_circuits=a_setting**2 + a_setting)

    def ask(self, budget: float, rng: np.random.Generator) -> list[Batch]:
        if self._reached <= self.problem.epsilon or self._rounds >= self._most_rounds:
            return []
        purpose = "select"
        if self._pairs == self._last_pairs:
            pairs, singles, purpose = 0, self._last_singles, "sign"
        elif self._rounds >= self._most_rounds - 2 or self._out_of_settings():
            pairs, singles = self._last_pairs - self._pairs, 0
        else:
            pairs, singles = self._adaptive_needs()
        # Under a cap, the last copies go to the leader's sign, without which it is of no use.
        spare = budget - self._reserve
        if purpose == "select" and 2 * pairs + singles > spare:
            pairs = int(min(pairs, max(spare, 0) // 2))
            singles = 0 if pairs else int(min(budget, self._singles_left()))
        elif singles > budget:
            singles, purpose = int(min(budget, self._singles_left())), "select"
        plus = self._plus[self._leader : self._leader + 1]
        own = self.candidates.setting_and_rule(int(plus[0]))[0]
        batches = Batch(self._bell, pairs), Batch(own, singles, plus, purpose)
        return [batch for batch in batches if batch.shots > 0]

    def _out_of_settings(self) -> bool:
        """One setting is the Bell measurement, and one is kept for the ceiling's sign."""
        is_new = self._pairs > 0 and self._leader not in self._confusions
        return is_new and len(self._confusions) + 2 >= self.settings_allowed(np.inf)

    def _singles_left(self) -> int:
        return self._last_singles - int(sum(table.sum() for table in self._confusions.values()))

    def _adaptive_needs(self) -> tuple[int, int]:
        """More pairs and more singles, as the two leading squares suggest."""
        if not self._pairs:
            return min(2 * FIRST_SHOTS, self._last_pairs), 0
        allowance = self.proof.allowance
        best, second = np.sqrt(self._top.clip(0))
        confusion = self._confusions.get(self._leader, np.zeros((2, 2)))
        seen = confusion.sum()
        # Singles are free of the winner's curse, so they take over as they come in.
        lead = abs(2 * np.trace(confusion) - seen)
        own = (lead + best * FIRST_SHOTS) / (seen + FIRST_SHOTS)
        own = max(own, second - allowance / 2)
        # The leader must be shown to exceed a bar, and the rest to stay below bar + allowance.
        bars = own - np.geomspace(allowance / 16, own + allowance / 2.1, 24)
        room = np.maximum((bars + allowance) ** 2 - second**2, 1e-12)
        # The fallback is far dearer than any round here, so overshooting starts early.
        margin = self._pace.overshoot(1.5 * self._rounds)
        pairs = 2 * margin * (self.proof.bell_confidence + MIXTURE_COST) / room**2 - self._pairs
        spread = 2 * (1 - max(own - 0.1, 0) ** 2) * (self.proof.singles_confidence + MIXTURE_COST)
        singles = margin * spread / (own - bars) ** 2 - seen
        option = (2 * pairs.clip(0) + singles.clip(0)).argmin()
        # Noise makes the second square look large, so the need for pairs is often overstated.
        most = (self._pace.growth_limit(self._rounds) - 1) * self._pairs
        more_pairs = min(max(pairs[option], 0.1 * self._pairs), most)
        most = min(2 * (self._pairs + seen), self._singles_left() / 2)
        more_singles = min(max(singles[option], 0.1 * seen), most)
        return min(ceil(more_pairs), self._last_pairs - self._pairs), int(more_singles)

    def observe(self, results: Results) -> None:
        self._rounds += 1
        for batch, counts in results:
            if batch.members is None:
                self._add_pairs(counts)
                continue
            string = int(np.flatnonzero(self._plus == batch.members[0])[0])
            fresh = self.predictor(int(batch.members[0])).confusion_in(counts)
            self._confusions[string] = self._confusions.get(string, 0) + fresh
            if batch.purpose == "sign":
                self._winner, self._flipped = string, bool(2 * np.trace(fresh) < fresh.sum())
                self._reached = self.proof.last_excess()
                return
        self._judge()

    def _add_pairs(self, counts: Counts) -> None:
        first, second = np.divmod(counts.labels, 2)
        signed = np.where(first == second, 1.0, -1.0) * counts.counts
        n, x, z, _ = self._strings
        if self.candidates.complete:
            sums = walsh(np.bincount(counts.outcomes[:, 0].astype(np.int64), signed, 4**n))
        else:
            masks = pack_bits(np.hstack([unpack_bits(x, n), unpack_bits(z, n)]))
            sums = signed.sum() - 2 * odd_sums(masks, counts.outcomes, signed, signed)[0]
        self._sums += np.negative(sums, out=sums, where=self._has_odd_ys)
        self._pairs += counts.shots

    def _judge(self) -> None:
        """Bound the excess risk of each string that has singles, and keep the best."""
        # With one string, the second largest is this stand-in, whose square is as low as can be.
        sums = np.append(self._sums, -self._pairs)
        self._leader = int(sums.argmax())
        second_sum, best_sum = np.partition(sums, -2)[-2:]
        top = np.array([best_sum, second_sum])
        self._top = top / max(self._pairs, 1)
        best, second = self.proof.most_correlation(self._pairs, top)
        if len(self._plus) == 1:
            second = 0.0
        options = []
        for string, confusion in self._confusions.items():
            n, agreed = confusion.sum(), np.trace(confusion)
            others = second if string == self._leader else best
            excess = self.proof.excess(n, max(agreed, n - agreed), others)
            options.append((excess, string, bool(2 * agreed < n)))
        unknown = self._stake, self._leader, False
        excess, self._winner, self._flipped = min(options, default=unknown)
        self._reached = max(excess, 0.0)
        # Among near ties, stay with the string that has singles, or they would be spread thin.
        squares = sums[[self._leader, self._winner]].clip(0) / max(self._pairs, 1)
        best, kept = np.sqrt(squares)
        if self._pairs < self._last_pairs and best - kept < self.proof.allowance / 4:
            self._leader = self._winner

    def standing(self) -> tuple[float, None]:
        return self._reached, None

    def verdict(self) -> Verdict:
        index = int((self._minus if self._flipped else self._plus)[self._winner])
        confusion = self._confusions.get(self._winner, np.zeros((2, 2))).astype(np.int64)
        confusion = confusion[:, ::-1] if self._flipped else confusion
        n = confusion.sum()
        errors = self.proof.interval(n, n - np.trace(confusion))
        low, high = (float(self._right + self._stake * bound) for bound in errors)
        predictor = replace(self.predictor(index), confusion=confusion)
        return Verdict(predictor, index, self._reached, (low, high))
