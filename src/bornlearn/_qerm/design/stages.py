"""Training from start to end: the menu, learned gates, then more shots of the winner."""

from math import ceil

from bornlearn._qerm.design import menu
from bornlearn._qerm.design.fitting import Fit
from bornlearn._qerm.design.refinement import can_pay, refine
from bornlearn._qerm.design.training import Stage, Training

# The menu's part of the copies. What it spends on the winner trains the final rule too.
_MENU_SHARE = 0.7
# Where gates may be learned it takes half of a small budget, and a quarter of a large one.
_SMALL_BUDGET = 1800
_MOST_MENU_ROUNDS = 7


def train(training: Training) -> Stage[Fit]:
    """The best setting and rule that the budget can find."""
    settings = training.affordable(menu.menu(training.n_qubits, entangling=training.depth != 0))
    copies, rounds = training.copies_left, training.rounds_left
    if rounds > 1:
        before_gates = max(copies // 4, min(copies, _SMALL_BUDGET) // 2)
        gates = can_pay(training, copies - before_gates)
        alone = int(_MENU_SHARE * min(copies, 2 * _SMALL_BUDGET))
        copies = before_gates if gates else max(before_gates, alone)
        rounds = min((rounds + 1) // 2, _MOST_MENU_ROUNDS)
        if gates and training.rounds_left > 2:
            rounds = min(rounds, training.rounds_left - 2)
    champion = yield from menu.race(training, settings, copies, rounds)
    if not training.flawless(champion):
        champion = yield from refine(training, champion)
    if champion is not training.fit(champion.setting):
        return champion
    return (yield from practise(training, champion))


def practise(training: Training, fit: Fit) -> Stage[Fit]:
    """Measure one setting until more shots would hardly improve its rule."""
    while fit.excess > training.tolerance and not training.flawless(fit):
        if fit.useful_shots < 1.2 * fit.shots:
            break
        enough = ceil(1.2 * fit.shots * fit.excess / training.tolerance)
        if training.rounds_left > 1:
            # Few shots can make a rule look needier than it is, so go slowly while rounds last.
            enough = min(enough, fit.shots * (2 if training.rounds_left > 4 else 4))
        else:
            # A rule grows with its shots, so a last chance aims beyond today's estimate.
            enough *= 2
        enough = int(min(enough, fit.useful_shots))
        if not (yield from training.measure([(fit.setting, enough - fit.shots)])):
            break
        earlier, fit = fit, training.fit(fit.setting)
        # A setting that won by luck gives way to the runner-up.
        if fit.score > earlier.score + 1.5 * menu.standard_error(earlier, training.scale):
            fit = menu.leader(training)
    return fit
