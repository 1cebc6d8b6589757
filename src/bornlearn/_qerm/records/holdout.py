"""Keeping shots and states back from a fit, and what they then say of it."""

from dataclasses import replace

import numpy as np

from bornlearn._arrays import Floats, Integers, Mask
from bornlearn._qerm.conclusion import Verdict
from bornlearn._qerm.predictors.predictor import Predictor
from bornlearn._qerm.preparations import FEWEST_TO_HOLD_OUT, HELD_OUT_SHARE
from bornlearn._qerm.records.records import Records
from bornlearn._qerm.records.sampling import draw_shots
from bornlearn._qerm.records.scoring import score

_SAME_MIX = "new shots draw their bases as these did; from the same list, if the labels shared one"

# In standard errors: by how much shots of one basis must share a label more often than by chance.
_BEYOND_CHANCE = 5.0


class Holdout:
    """A split of records that looks at no outcome.

    Where a shadow repeats each label's own random bases, a rule would learn the label from the
    basis, and held-out shots in those bases would confirm it. So one shot of each basis is kept.

    Attributes
    ----------
    training, testing : Records
        Testing has ``share`` of every state's shots, and all those of the states in ``new``.
    new : array of shape (states,)
        The states that training never sees: a quarter, if every label has enough.
    """

    def __init__(
        self,
        records: Records,
        rng: np.random.Generator,
        share: float = HELD_OUT_SHARE,
        *,
        shadows: bool = False,
    ) -> None:
        self.records, self.new, self._rng = records, _new_states(records, rng), rng
        thinned = shadows and _labels_repeat_their_bases(records)
        if thinned:
            counts, ones = records.rows.counts, np.ones(len(records.bases.x), np.int64)
            records = records.with_counts(draw_shots(counts, records.row_bases, ones, rng))
        self.training, self.testing = split_shots(records, np.where(self.new, 1.0, share), rng)
        # The chance that a new shot draws a basis which no test shot could have had.
        self._untested = len(self.training.bases.x) / 3**records.n_qubits if thinned else 0.0

    def verdict(self, predictor: Predictor, delta: float) -> Verdict:
        """The verdict on the one predictor that `training` chose. Each tail takes half of delta."""
        procedure, loss = predictor.procedure(None), predictor.loss
        found = score(
            predictor, procedure, self.testing, self.new, loss, delta, self._rng, self.records
        )
        if predictor.stopping is None:
            predictor = replace(predictor, confusion=found.confusion)
        said = found.said.assuming(_SAME_MIX) if predictor.setting.random_bases else found.said
        verdict = Verdict(
            predictor,
            None,
            found.interval[1],
            found.interval,
            against="every measurement",
            test_copies=max(found.mean_shots, 1.0) if predictor.stopping else 1.0,
            **said._asdict(),
        ).widened(self._untested * procedure.most_shots)
        assert verdict.interval is not None
        return verdict._replace(epsilon=verdict.interval[1])


def _new_states(records: Records, rng: np.random.Generator) -> Mask:
    """A random quarter of each label's states. States of one name stay together."""
    none = np.zeros(len(records.states), np.bool_)
    if records.states_by_label.min() < FEWEST_TO_HOLD_OUT:
        return none
    numbers = {name: number for number, name in enumerate(dict.fromkeys(records.given_names))}
    turns = rng.permutation(len(numbers))[[numbers[name] for name in records.given_names]]
    chosen = [
        np.sort(turns[records.state_labels == label])[: int(HELD_OUT_SHARE * size)]
        for label, size in enumerate(records.states_by_label)
    ]
    new = np.isin(turns, np.concatenate(chosen))
    left = np.bincount(records.state_labels, ~new)
    return new if left.all() else none


def _labels_repeat_their_bases(records: Records) -> bool:
    """Whether two shots of one basis have one label more often than any two shots do."""
    rows = records.rows

    def pairs(keys: Integers) -> float:
        shots = np.bincount(keys, rows.counts)
        return float(shots @ (shots - 1) / 2)

    chance = pairs(rows.labels) / max(pairs(np.zeros_like(rows.labels)), 1)
    of_one_basis = pairs(records.row_bases)
    excess = pairs(records.row_bases * len(records.labels) + rows.labels) - chance * of_one_basis
    return bool(excess > _BEYOND_CHANCE * np.sqrt(of_one_basis * chance * (1 - chance)))


def split_shots(
    records: Records, shares: Floats, rng: np.random.Generator
) -> tuple[Records, Records]:
    """The rest, and a share of each state's shots, taken at random and evenly from all bases."""
    blocks, row_blocks = np.unique(records.row_blocks, return_inverse=True)
    states = blocks // len(records.bases.x)
    sizes = np.bincount(row_blocks, records.rows.counts)
    shots = np.bincount(states, sizes, len(records.states))
    # Even a state of two shots gives one, as a state with none could have any risk.
    shares = np.where(shots > 1, np.maximum(shares, 1 / shots.clip(1)), shares)
    ends = sizes.cumsum() - (shots.cumsum() - shots)[states]
    offsets = rng.random(len(shots))[states]
    upto, before = (np.floor(shares[states] * edge + offsets) for edge in (ends, ends - sizes))
    wanted = np.minimum(upto - before, sizes).astype(np.int64)
    taken = draw_shots(records.rows.counts, row_blocks, wanted, rng)
    return records.with_counts(records.rows.counts - taken), records.with_counts(taken)
