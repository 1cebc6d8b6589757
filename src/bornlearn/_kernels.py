"""The decorator of every compiled function, and the one place that decides how they are cached."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from numba import njit
from numba.extending import register_jitable

_ROOT = Path(__file__).parents[1]
_PATIENCE, _LONG_JOB = 1.0, 0.2
_interpreted: defaultdict[str, float] = defaultdict(float)
_IMPORT = re.compile(r"^from (bornlearn[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """``@kernel`` or ``@kernel(fastmath=True)``: Numba's ``njit``, cached and without the GIL."""
    if function is None:
        return partial(kernel, **options)
    # Numba compiles callees and constants into their caller, but watches only the caller's file.
    # It names a cache entry after the function, so a new name leaves stale code behind.
    function.__qualname__ += f"_{_fingerprint(function.__module__)}"
    try:
        return njit(function, cache=True, nogil=True, **options)
    except RuntimeError:
        # No folder is writable, as in a read-only install with no home: compile in each process.
        return njit(function, nogil=True, **options)


def step(function: Callable[..., Any]) -> Any:
    """``@step``: part of a kernel. It compiles sooner, and stays plain Python for other callers."""
    return register_jitable(error_model="numpy", no_cfunc_wrapper=True, forceinline=True)(function)


def soonest(compiled: Any, seconds: float) -> Any:
    """A kernel for a job that would take Python ``seconds``, or that Python if it is done sooner.

    Python serves only while the kernel is yet to be compiled, and only for a second in all. A long
    job is seldom the last, as with five folds, so it compiles at once and wastes none of that.
    """
    name = compiled.py_func.__qualname__
    if compiled.signatures or seconds > _LONG_JOB or _interpreted[name] + seconds > _PATIENCE:
        return compiled
    folder = compiled.stats.cache_path
    if folder is not None and any(Path(folder).glob(f"*{name}*")):
        return compiled
    _interpreted[name] += seconds
    return compiled.py_func


@cache
def _fingerprint(module: str) -> str:
    """A digest of a module's source, and of all of ours that it imports, however indirectly."""
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in sources:
            sources[name], imported = _read_module(name)
            waiting += imported
    text = "".join(sources[name] for name in sorted(sources))
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@cache
def _read_module(name: str) -> tuple[str, list[str]]:
    """A module's source and the names that it imports. Both are empty if it is no module."""
    stem = _ROOT.joinpath(*name.split("."))
    files = [file for file in (stem.with_suffix(".py"), stem / "__init__.py") if file.is_file()]
    source = files[0].read_text(encoding="utf-8") if files else ""
    imported = []
    for parent, members in _IMPORT.findall(source):
        imported += [parent, *(f"{parent}.{member}" for member in re.findall(r"\w+", members))]
    return source, imported
