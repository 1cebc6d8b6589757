"""Which column of a table holds the classes."""

import math
from collections.abc import Mapping

import numpy as np

from bornlearn._arrays import Floats
from bornlearn._files.tables.body import Text
from bornlearn._files.tables.cells import name_key
from bornlearn._files.tables.headers import Layout
from bornlearn._reading import FilePath

SURE_NAMES = frozenset({"label", "labels", "class", "classes", "target"})
LIKELY_NAMES = SURE_NAMES | {"species", "category", "kind", "type", "variety", "diagnosis"}
_LAST_NAMES = LIKELY_NAMES | {"y", "state", "group", "outcome", "quality", "grade", "result"}


def named_column(layout: Layout, wanted: str, role: str, path: FilePath) -> int:
    """The position of the column with this name or, failing that, this number from 1."""
    names, text = layout.names, wanted.strip()
    if text in names:
        return names.index(text)
    matches = [j for j, name in enumerate(names) if name_key(name) == name_key(text)]
    if len(matches) == 1:
        return matches[0]
    if text.removeprefix("-").isdecimal() and 0 < abs(int(text)) <= len(names):
        return int(text) - 1 if int(text) > 0 else len(names) + int(text)
    choices = f"one of {', '.join(map(repr, names[:20]))}, or " if layout.header else ""
    raise ValueError(
        f"{path}: {role} must be {choices}a column number from 1 to {len(names)}, got {wanted!r}"
    )


def default_column(layout: Layout, columns: Mapping[int, Text | Floats], path: FilePath) -> int:
    """The last column, unless the table shows that the classes are elsewhere or leaves it open."""
    keys = {j: name_key(layout.names[j]) for j in columns}
    *others, last = columns
    if others and keys[last] not in _LAST_NAMES and _is_remark(columns[last], columns[others[-1]]):
        last = others[-1]
    plausible = could_be_classes(columns[last])
    if plausible and keys[last] in _LAST_NAMES - {"y"}:
        return last
    sure = [j for j in columns if keys[j] in SURE_NAMES]
    if len(sure) == 1:
        return sure[0]
    if plausible and (isinstance(columns[last], Text) or keys[last] == "y"):
        return last
    words = [j for j, column in columns.items() if isinstance(column, Text) and _repeats(column)]
    likely = [j for j in columns if keys[j] in LIKELY_NAMES and could_be_classes(columns[j])]
    if len(likely) == 1:
        return likely[0]
    if plausible and not words:
        return last
    if len(words) == 1 and (not plausible or (not layout.header and words == [min(columns)])):
        return words[0]
    options = words or [j for j, column in columns.items() if could_be_classes(column)]
    flags = [repr(layout.names[j]) if layout.header else str(j + 1) for j in options[:6]]
    cause = "may be a measurement" if plausible else "has too many different values to be classes"
    raise ValueError(
        f"{path}: the last column, {layout.names[last]!r}, {cause}; choose the label with --label"
        + (f" (classes could be in {', '.join(flags)})" if flags else "")
    )


def could_be_classes(column: Text | Floats) -> bool:
    """Whether a column's values repeat as those of a label do. Tiny tables prove nothing."""
    if isinstance(column, Text):
        return len(column.codes) <= 10 or 4 * len(column.values) <= 3 * len(column.codes)
    values = np.unique(column[~np.isnan(column)])
    n = len(column)
    if np.all(values == np.round(values)):
        return len(values) <= max(10, min(n / 2, 2 * math.sqrt(n)))
    return len(values) <= min(n / 2, 20)


def _is_remark(column: Text | Floats, before: Text | Floats) -> bool:
    """Whether a text column says one thing or mostly nothing, beside one that holds classes."""
    if not isinstance(column, Text) or not could_be_classes(before):
        return False
    constant = len(column.values) == 1 and isinstance(before, Text)
    return bool(constant or column.empty().mean() > 0.5)


def _repeats(column: Text) -> bool:
    """Whether a text column has several values, and fills most rows with them."""
    distinct = np.count_nonzero(column.values != "")
    return bool(1 < distinct <= len(column.codes) / 2 and column.empty().mean() < 0.5)
