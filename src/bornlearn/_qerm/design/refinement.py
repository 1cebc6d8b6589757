"""Learning rotations and entangling layers, beyond the menu.

Random bases teach a model of each label's state. Circuits are optimised on the models, which costs
no copies, and then measured. Those shots are fresh, so they judge the circuits before they improve
the models.
"""

from math import hypot

from bornlearn._qerm.design import menu
from bornlearn._qerm.design.circuits.blending import blend, promoted
from bornlearn._qerm.design.circuits.learner import Learner
from bornlearn._qerm.design.circuits.rule import StateRule
from bornlearn._qerm.design.circuits.settings import exploring_settings
from bornlearn._qerm.design.correlators.rule import CorrelatorRule
from bornlearn._qerm.design.fitting import Fit
from bornlearn._qerm.design.training import Stage, Training
from bornlearn._qerm.settings import Setting

# Copies for each qubit and label. With fewer the models are noise, and more are wasted on them.
_FEWEST_COPIES, _MOST_COPIES = 80, 2000
_FEWEST_IN_ALL = 1000
_BASES = 30
# In standard errors: how far a fit may trail the best and still be chosen; the lead over the
# champion that a circuit needs, up to the last trial; and the lead that puts the champion to rest.
_DOUBT, _LEADS, _SAFE_LEAD = 1.5, (-0.5, 0.0, 1.0), 3.0
# And the lead over a constant.
_SIGNAL = 2.5
# By the number of rounds: the share of the copies for random bases, and then for each trial.
_SHARES = {
    1: (0.0, 1.0),
    2: (0.45, 0.55),
    3: (0.4, 0.25, 0.35),
    4: (0.38, 0.2, 0.17, 0.25),
}


def can_pay(training: Training, copies: int) -> bool:
    """Whether so many copies could teach the models enough."""
    fewest = max(_FEWEST_IN_ALL, _FEWEST_COPIES * training.n_qubits * len(training.loss))
    return training.learns_gates and copies >= fewest


def refine(training: Training, champion: Fit) -> Stage[Fit]:
    """A better measurement than the menu's best, or else that one."""
    rounds = min(training.rounds_left, training.settings_left, max(_SHARES))
    if rounds < 1 or not can_pay(training, training.copies_left):
        return champion
    size = max(training.n_qubits, 2) * len(training.loss)
    # A long race on the menu would drown the random bases, unless they grow with it.
    spent = sum(counts.shots for counts in training.observations.values())
    copies = min(training.copies_left, max(_MOST_COPIES * size, 3 * spent))
    exploring, *trials = (int(share * copies) for share in _SHARES[rounds])
    known, earlier = _likeliest(training), set(training.observations)

    bases = min(_BASES, training.settings_left - len(trials))
    wanted = exploring_settings(training.n_qubits, exploring, bases, training.rng)
    training.explored |= {setting for setting, _ in wanted} - earlier
    yield from training.measure(wanted)

    learner = Learner(training, copies)
    room = training.settings_left - len(trials) + 1 if len(trials) > 1 else 1
    finalists = learner.finalists(known, champion.setting)[-room:]
    leader = yield from _trials(training, learner, champion, finalists, trials)
    # A circuit that failed its trials must not come back later as a runner-up.
    training.explored |= training.observations.keys() - earlier - {leader.setting}
    if isinstance(leader.rule, StateRule):
        return leader._replace(rule=promoted(leader.rule, learner.final_models()))
    return training.fit(leader.setting)


def _trials(
    training: Training, learner: Learner, champion: Fit, finalists: list[Setting], sizes: list[int]
) -> Stage[Fit]:
    """Measure the finalists, then only the leader, retuned each time; and the champion if close."""
    leader = champion
    for number, shots in enumerate(sizes, 1):
        if not finalists and not _needs_models(champion, training):
            break
        close = _lead(leader, champion, training) < _SAFE_LEAD
        results = yield from training.measure(
            _shared(shots, finalists, champion.setting if close else None)
        )
        fits = {fit.setting: fit for fit in (champion, leader)}
        for batch, counts in results:
            fits[batch.setting] = blend(training.fit(batch.setting), counts, learner.models)
        champion = fits.pop(champion.setting)
        needed = _LEADS[number - len(sizes) - 1]
        contenders = _contenders(list(fits.values()), champion, needed, training)
        # The newest circuit comes last, and has had the most tuning.
        leader = contenders[-1]
        if number == len(sizes) or training.flawless(leader):
            break
        learner.refit()
        leader = min(contenders, key=lambda fit: learner.forecast(fit.setting))
        finalists = [] if leader is champion else [learner.improved(leader.setting)]
    return leader


def _contenders(learned: list[Fit], champion: Fit, needed: float, training: Training) -> list[Fit]:
    """Of the champion and the fits far enough ahead of it, those that tie with the best."""
    fits = [champion]
    for fit in learned:
        if _beats_a_constant(fit, training) and _lead(fit, champion, training) > needed:
            fits.append(fit)
    best = min(fits, key=lambda fit: fit.score)
    return [fit for fit in fits if _lead(best, fit, training) < _DOUBT]


def _beats_a_constant(fit: Fit, training: Training) -> bool:
    """Whether a fit shows a signal. Among many circuits, one will show a little by chance."""
    assert isinstance(fit.rule, CorrelatorRule | StateRule)
    constant = (fit.rule.priors @ training.loss).min()
    return bool(fit.risk < constant - _SIGNAL * menu.standard_error(fit, training.scale))


def _lead(fit: Fit, other: Fit, training: Training) -> float:
    """By how many standard errors ``fit`` is the better."""
    errors = (menu.standard_error(each, training.scale) for each in (fit, other))
    return (other.score - fit.score) / hypot(*errors)


def _needs_models(fit: Fit, training: Training) -> bool:
    """Whether correlators alone leave much to gain in a setting."""
    return isinstance(fit.rule, StateRule) or fit.excess > training.indifference / 2


def _likeliest(training: Training) -> list[Setting]:
    """The menu's settings that are worth starting a search from."""
    settings = sorted(training.contestants, key=lambda setting: training.fit(setting).score)
    bases = [setting for setting in settings if setting.basis is not None]
    return bases[:2] + [setting for setting in settings if setting.basis is None]


def _shared(
    shots: int, finalists: list[Setting], champion: Setting | None
) -> list[tuple[Setting, int]]:
    """Equal shots of the finalists, and half as many of the champion."""
    parts = dict.fromkeys(finalists, 2)
    if champion is not None:
        parts[champion] = 1
    return [(setting, shots * part // sum(parts.values())) for setting, part in parts.items()]
