"""``shadow``: one shared random measurement, and linear estimators of every risk.

The idea is that of Heidari and Szpankowski, arXiv:2408.12683.
"""

import numpy as np

from bornlearn._arrays import Floats
from bornlearn._checks import check_limit
from bornlearn._physics.pauli.unbiased_bases import ternary_digits
from bornlearn._qerm.candidates.paulis import PauliClass
from bornlearn._qerm.candidates.snapshots import snapshot_losses
from bornlearn._qerm.conclusion import Verdict
from bornlearn._qerm.loop.batches import MAX_REQUESTS, Batch, Results, drawn_uniformly
from bornlearn._qerm.proofs.shadows import FixedShadowProof, PauliShadowProof, ShadowProof
from bornlearn._qerm.settings import product_settings
from bornlearn._qerm.strategies.base import Cost, ListedStrategy, Problem
from bornlearn._qerm.strategies.single_round import SingleRound

MAX_SHADOW_WEIGHT = 20


class PauliShadow(SingleRound):
    """Random product bases. A string of weight w is measured with chance 3**-w."""

    name = "shadow"
    candidates: PauliClass
    proof: PauliShadowProof

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.survives_noise = True
        self.checks = "if missing" if problem.noisy else "never"
        weight = self.candidates.weight
        check_limit("the Pauli weight for shadows", weight, MAX_SHADOW_WEIGHT, "use race or pairs")
        self.proof = PauliShadowProof(self.size, weight, problem.delta)
        self._needed = self.proof.size_for(problem.epsilon)

    def cost(self) -> Cost:
        n_bases = len(self.candidates.balanced_settings())
        if not n_bases:
            n_bases = min(self._needed, 3**self.candidates.n_qubits)
        return Cost(self._needed, 1, n_bases, tuple, self.whole_class)

    def design(self, budget: float, rng: np.random.Generator) -> list[Batch]:
        shots, n_qubits = int(min(self._needed, budget)), self.candidates.n_qubits
        # Each estimator sees few qubits, so a balanced family serves as well as all 3**n bases.
        settings = self.candidates.balanced_settings()
        if settings:
            return drawn_uniformly(settings, shots, rng)
        if 3**n_qubits <= min(shots, MAX_REQUESTS):
            codes = (ternary_digits(n_qubits) + 1).astype(np.uint8)
            return drawn_uniformly(product_settings(codes), shots, rng)
        check_limit("the number of random bases", shots, MAX_REQUESTS, "use race or pairs")
        drawn = rng.integers(1, 4, (shots, n_qubits), np.uint8)
        codes, repeats = np.unique(drawn, axis=0, return_counts=True)
        return list(map(Batch, product_settings(codes), repeats.tolist()))

    def choice(self) -> int:
        gains = 3.0 ** self.candidates.strings.weights().repeat(self.candidates.n_signs)
        return int((gains * (self.tally.total - self.tally.n / 2)).argmin())

    def standing(self) -> tuple[float, None]:
        return self.proof.excess(self.delivered), None


class DenseShadow(ListedStrategy):
    """A random basis of a `Frame` for each copy, scored by `snapshot_losses`."""

    name = "shadow"
    checks = "if missing"
    survives_noise = False
    proof: ShadowProof

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.losses = snapshot_losses(self.candidates, problem.loss, problem.qubit_wise)
        self.counts = np.zeros(self.losses.values.shape[1])
        self.proof = self._new_proof()
        self.needed = self.proof.size_for(problem.epsilon)

    def _new_proof(self) -> ShadowProof:
        losses = self.losses
        return FixedShadowProof(self.size, losses.variance, losses.reach, self.problem.delta)

    @property
    def shots(self) -> int:
        """Copies measured so far."""
        return int(self.counts.sum())

    @property
    def estimates(self) -> Floats:
        """Unbiased estimates of the risks."""
        return np.asarray(self.losses.values @ self.counts / max(self.shots, 1))

    def cost(self) -> Cost:
        settings = self.losses.frame.settings
        return Cost(self.needed, 1, len(settings), lambda: settings, self.whole_class)

    def ask(self, budget: float, rng: np.random.Generator) -> list[Batch]:
        shots = 0 if self.shots else int(min(self.needed, budget))
        return drawn_uniformly(self.losses.frame.settings, shots, rng)

    def observe(self, results: Results) -> None:
        self.counts += self.losses.frame.tabulate(results, len(self.problem.labels)).ravel()

    def standing(self) -> tuple[float, int | None]:
        return self.proof.excess(self.shots), None

    def verdict(self) -> Verdict:
        estimates = self.estimates
        index = int(estimates.argmin())
        either_way = np.array([-1, 1]) * self.proof.radius(self.shots)
        leaders = self.leaders(index, estimates, lambda k: estimates[k] + either_way)
        return Verdict(self.predictor(index), index, self.standing()[0], None, leaders)
