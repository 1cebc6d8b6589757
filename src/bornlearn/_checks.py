"""Argument checks with one error grammar: the argument, the requirement, the actual value."""

import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib import import_module
from numbers import Integral, Real
from types import ModuleType
from typing import TypeAlias

import numpy as np

Seed: TypeAlias = "int | np.random.Generator | np.random.RandomState | None"


def check_fraction(name: str, value: object) -> float:
    """Return ``value`` if it is a number strictly between 0 and 1."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must be a number strictly between 0 and 1, got {value!r}")
    return float(value)


def check_count(name: str, value: object, *, minimum: int = 1) -> int:
    """Return ``value`` if it is an integer of at least ``minimum``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be an integer of at least {minimum}, got {value!r}")
    return int(value)


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    """Return ``value`` if it is one of ``choices``."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, got {value!r}")
    return value


def check_limit(what: str, value: float, limit: int, way_out: str) -> None:
    """Refuse a job past a stated limit. Call it before allocating anything."""
    if value > limit:
        shown = f"{int(value):,}" if value < 10**18 else "over 10^18"
        raise ValueError(f"{what} is {shown}, past the limit of {limit:,}; {way_out}")


def make_rng(random_state: Seed) -> np.random.Generator:
    """A generator for ``random_state``. No process-wide stream is ever read or seeded."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**32, size=4, dtype=np.uint32))
    if random_state is not None:
        check_count("random_state", random_state, minimum=0)
    return np.random.default_rng(random_state)


def shown_seed(given: object) -> int:
    """The seed that a page shows: ``given``, or a fresh one that is short enough to type."""
    if given is None:
        return secrets.randbelow(10**9)
    return check_count("random_state", given, minimum=0)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the command that installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ValueError(
            f'{module} is not installed; run pip install "bornlearn[{extra}]"'
        ) from error


@contextmanager
def errors_at(place: object) -> Iterator[None]:
    """Start the message of any ValueError raised inside with ``place``."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None
