"""A predictor in words."""

from collections.abc import Sequence
from typing import Any

from bornlearn._qerm.design.correlators.formula import measurement_in_words
from bornlearn._qerm.predictors.rules import ParityRule, Rule
from bornlearn._qerm.predictors.stopping import StoppingRule
from bornlearn._qerm.settings import Setting


def explanation(
    name: str, setting: Setting, rule: Rule, labels: Sequence[Any], stopping: StoppingRule | None
) -> str:
    """What to measure, how to decide, and when to stop."""
    if setting.copies == 2:
        lines = ["Measure two copies of one state, each qubit with its twin in the Bell basis."]
    elif setting.basis or setting.random_bases:
        lines = [f"Measure in {measurement_in_words(setting)}."]
    else:
        lines = [f"Measure by {measurement_in_words(setting)}; circuit() gives it."]
    string = f"That reads {name}. " if isinstance(rule, ParityRule) and rule.mask.any() else ""
    lines.append(string + rule.explain(setting, labels))
    if stopping is not None:
        lines.append(
            f"Add up the log-likelihoods of one state's shots. Stop once a label leads by "
            f"{stopping.margin:.3g}, or after {stopping.most_shots * setting.copies:,} copies."
        )
    return "\n".join(lines)
