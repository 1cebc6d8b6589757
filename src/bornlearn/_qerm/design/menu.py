"""The first settings to try, and the race that finds the best of them."""

from math import ceil, sqrt

import numpy as np

from bornlearn._physics.stabilizer.clifford import CX, H
from bornlearn._qerm.design.fitting import Fit
from bornlearn._qerm.design.training import Stage, Training
from bornlearn._qerm.settings import CliffordSetting, ProductSetting, Setting

_FEWEST_SHOTS, _MOST_FIRST_SHOTS = 14, 200
# In standard errors: how far a setting may trail and stay, and the lead that a uniform basis gets.
_DOUBT, _HANDICAP = 1.5, 2.0
# Likewise: the further doubt about a rule that is still a constant, and about the leader.
_BLINDNESS, _LEADER = 1.0, 0.6


def menu(n_qubits: int, entangling: bool) -> list[Setting]:
    """Uniform Pauli bases, those of period two, and Bell pairs on neighbours; likeliest first."""
    pairs = ["ZZ", "XX", "YY", "XZ", "ZX", "XY", "YX", "YZ", "ZY"]
    settings: list[Setting] = [ProductSetting((pair * n_qubits)[-n_qubits:]) for pair in pairs]
    for first in range(min(2, n_qubits - 1) if entangling else 0):
        bonds = range(first, n_qubits - 1, 2)
        gates = [gate for q in bonds for gate in ((CX, q, q + 1), (H, q, -1))]
        settings.append(CliffordSetting(n_qubits, gates))
    return list(dict.fromkeys(settings))


def is_uniform(setting: Setting) -> bool:
    """Whether every qubit is measured in the same Pauli basis."""
    return len(set(setting.basis or "")) == 1


def first_round(settings: list[Setting], shots: float) -> list[tuple[Setting, int]]:
    """``shots`` of each setting, and twice as many of a uniform one."""
    return [(each, ceil(shots) * (2 if is_uniform(each) else 1)) for each in settings]


def race(training: Training, settings: list[Setting], copies: int, rounds: int) -> Stage[Fit]:
    """Measure every setting a little and the promising ones more, within a budget."""
    units = sum(shots for _, shots in first_round(settings, 1))
    fair = min(0.4 * copies / units, _MOST_FIRST_SHOTS, 0.035 / training.indifference**2)
    if rounds == 1:
        fair = copies / units
    fair = max(fair, _FEWEST_SHOTS)
    # Too small a budget tries fewer settings.
    affordable = np.cumsum([shots for _, shots in first_round(settings, fair)]) <= copies + units
    settings = settings[: max(1, affordable.sum())]
    last_copies = training.copies_left - copies
    last_rounds = training.rounds_left - rounds

    # A glance first, where rounds are cheap: it may show a setting that never errs.
    glance = rounds > 3 and fair > 2 * _FEWEST_SHOTS
    yield from training.measure(first_round(settings, _FEWEST_SHOTS if glance else fair))
    if glance and min(training.fit(each).risk for each in settings) > 0:
        yield from training.measure(first_round(settings, fair - _FEWEST_SHOTS))

    while True:
        first, *others = best_of([training.fit(each) for each in settings], training.scale)
        copies, rounds = training.copies_left - last_copies, training.rounds_left - last_rounds
        if rounds < 1 or training.flawless(first):
            return first
        wanted = _next_round(first, _contenders(first, others, training), training, copies, rounds)
        if not wanted or not (yield from training.measure(wanted)):
            return first


def leader(training: Training) -> Fit:
    """The best of the settings measured so far."""
    settings = training.contestants or menu(training.n_qubits, False)[:1]
    return best_of([training.fit(setting) for setting in settings], training.scale)[0]


def best_of(fits: list[Fit], scale: float) -> list[Fit]:
    """Best first. Symmetric states favour uniform bases, so any other must win by a margin."""
    return sorted(fits, key=lambda fit: _handicapped(fit, scale))


def standard_error(fit: Fit, scale: float) -> float:
    """About the standard error of a score, where losses span ``scale``."""
    rate = min(max(fit.score / scale, 1 / (fit.shots + 2)), 0.5)
    return scale * 0.9 * sqrt(rate * (1 - rate) / max(fit.shots, 1))


def _handicapped(fit: Fit, scale: float) -> float:
    if is_uniform(fit.setting):
        return fit.score
    # Like any prior, the handicap fades faster than the error does.
    error = standard_error(fit, scale)
    return fit.score + _HANDICAP * error**2 / (error + 0.03 * scale)


def _hope(fit: Fit, scale: float) -> float:
    """About the best score that more shots could bring."""
    error = standard_error(fit, scale)
    # A rule that has found nothing yet may have missed what a few nats would show.
    doubt = _DOUBT + _BLINDNESS if fit.is_constant else _DOUBT
    return (fit.score + _handicapped(fit, scale)) / 2 - doubt * error


def _contenders(first: Fit, others: list[Fit], training: Training) -> list[Fit]:
    """Those that may yet beat the leader by enough to matter, most hopeful first.

    None is out for good: a leader that was lucky brings the others back.
    """
    scale = training.scale
    feared = _handicapped(first, scale) + _LEADER * standard_error(first, scale)
    hopeful = [fit for fit in others if _hope(fit, scale) < feared - training.indifference]
    return sorted(hopeful, key=lambda fit: _hope(fit, scale))


def _next_round(
    first: Fit, contenders: list[Fit], training: Training, copies: int, rounds: int
) -> list[tuple[Setting, int]]:
    """Multiply the shots of as many contenders as this round's part of the budget allows."""
    if not contenders:
        return []
    # At this size a tie is settled: neither side can be better by enough to matter.
    error = standard_error(first, training.scale)
    enough = 2 * first.shots * (_DOUBT * error / training.indifference) ** 2
    growth, left = 2 if rounds > 2 else 4, min(copies, 1.5 * copies / rounds)
    behind = first.shots <= 2 * contenders[0].shots
    wanted = []
    for fit in [first, *contenders] if behind else contenders:
        shots = int(min((growth - 1) * fit.shots, max(enough - fit.shots, fit.shots / 2)))
        # The leader must leave room for a contender.
        shots = int(min(shots, left / 2 if fit is first else left))
        if shots >= _FEWEST_SHOTS:
            wanted.append((fit.setting, shots))
            left -= shots
    return wanted
