"""Whether a function that is asked the same thing twice gives the same shots.

A seed that starts again with a resumed process goes unseen here.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from bornlearn._arrays import Bits, Integers
from bornlearn._qerm.proofs.assumptions import log_orders

Ask: TypeAlias = Callable[[int], Bits]

# Equal answers are taken for a repeated stream once chance explains them less often than this.
_FALSE_ALARM = 1e-9
# Shorter answers are often all one outcome by chance, so a few are followed by longer ones.
_PROBE_SHOTS, _MOST_PROBES = 16, 4


class RepeatedStreamError(ValueError):
    """The shots that showed it must not be kept."""


class StreamCheck:
    """Compares equal parts of runs, which costs no shot, until two are seen to differ."""

    def __init__(self) -> None:
        self.passed = False
        self._probes_left = _MOST_PROBES
        # Questions whose answers agreed, with the answer and how often it came.
        self._agreed: list[tuple[Ask, Bits, int]] = []

    def parts(self, shots: int, min_shots: int) -> list[int]:
        """The calls in which to ask for a run."""
        part = shots // 3 if shots % 2 else shots // 2
        sizes = [shots] if self.passed or part < min_shots else [part, part, shots - 2 * part]
        return [size for size in sizes if size]

    def compare(self, ask: Ask, answers: list[Bits]) -> None:
        """Take the answers to `parts`."""
        if len(answers) > 1 and not np.array_equal(answers[0], answers[1]):
            self.passed = True
        elif not self.passed:
            self._agreed.append((ask, answers[0], min(len(answers), 2)))

    def settle(self) -> None:
        """If all answers agreed, ask again until they differ or chance cannot explain them.

        Those shots serve nothing else. Outcomes that are certain show nothing, and do no harm.
        """
        agreed, self._agreed = self._agreed, []
        agreed.sort(key=lambda each: -log_orders(_tally(each[1])))
        for ask, answer, times in agreed:
            if self.passed:
                return
            if len(_tally(answer)) == 1 and len(answer) < _PROBE_SHOTS and self._probes_left:
                self._probes_left -= 1
                answer, times = ask(_PROBE_SHOTS), 1
            if len(_tally(answer)) > 1:
                self._repeat(ask, answer, times)

    def _repeat(self, ask: Ask, answer: Bits, times: int) -> None:
        counts = _tally(answer)
        # Given the pooled counts, every order of independent shots is equally likely.
        while times * log_orders(counts) - log_orders(times * counts) > np.log(_FALSE_ALARM):
            if not np.array_equal(answer, ask(len(answer))):
                self.passed = True
                return
            times += 1
        raise RepeatedStreamError(
            f"measure must give independent shots, but repeats its random stream: {times} calls "
            "gave the same outcomes; seed its generator or device once, outside the function"
        )


def _tally(bits: Bits) -> Integers:
    return np.unique(bits, axis=0, return_counts=True)[1]
