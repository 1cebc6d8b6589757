"""Tables of numeric features, with a label to learn from or without one to predict for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bornlearn._arrays import Floats
from bornlearn._checks import check_limit
from bornlearn._files.tables import cells, label_column
from bornlearn._files.tables.body import Body, Text
from bornlearn._files.tables.cells import name_key, some
from bornlearn._files.tables.grid import Grid
from bornlearn._files.tables.headers import Layout, find_layout
from bornlearn._files.tables.identifiers import bookkeeping, named_as_identifier
from bornlearn._files.tables.options import DEFAULT_OPTIONS, TableOptions
from bornlearn._reading import FilePath

MAX_LABEL_CHARACTERS = 2**28

_WITH_UNIT = re.compile(r"[+-]?[\d.,]+ ?([^\d\s]+|[ ;\t]-?\d+)")


@dataclass(frozen=True)
class Labelled:
    """Complete rows: ``X`` of shape (rows, features), and text ``y`` and ``groups`` beside it.

    ``notes`` says what was used, assumed or left out. The rest helps to read new rows alike.
    """

    X: Floats
    y: NDArray[np.str_]
    groups: NDArray[np.str_] | None
    feature_names: list[str]
    label_name: str
    notes: list[str]
    layout: Layout
    marks: tuple[str, str | None]


class Unlabelled(NamedTuple):
    """``X`` has one row for each input row, all NaN where a cell was missing."""

    X: Floats
    notes: list[str]


def read_labelled(
    path: FilePath,
    *,
    label: str | None = None,
    groups: str | None = None,
    drop: Sequence[str] | None = None,
    keep: Sequence[str] | None = None,
    options: TableOptions = DEFAULT_OPTIONS,
) -> Labelled:
    """Read a table to learn from. Columns go by name, or by number from 1.

    ``label`` is by default the last column, unless the table shows that the classes are elsewhere.
    ``groups`` is handed back as text. ``drop`` are no features, and ``keep`` are, whatever they
    look like; an entry may list several, as ``a,b``.
    """
    grid = Grid(path, options)
    hints = label_column.LIKELY_NAMES | ({name_key(label)} if label else set())
    layout = find_layout(grid, hints)
    names = layout.names
    body = Body(grid, layout.header, layout.above, len(names))
    target = None if label is None else label_column.named_column(layout, label, "label", path)
    group = None if groups is None else label_column.named_column(layout, groups, "--groups", path)
    dropped, kept = _listed(layout, drop, "--drop", path), _listed(layout, keep, "--keep", path)
    given = [j for j in (target, group, *dropped, *kept) if j is not None]
    if twice := [names[j] for j in given if given.count(j) > 1]:
        raise ValueError(f"{path}: {twice[0]!r} is in two of --label, --groups, --drop and --keep")
    columns = _read_columns(body, layout, [j for j in range(len(names)) if j not in given], target)
    if target is None and not columns:
        raise ValueError(f"{path}: has no column of numbers beside the label")
    if target is None:
        target = label_column.default_column(layout, columns, path)
        why = "the last column" if target == max(columns) else "the last does not look like one"
        grid.notes.append(f"Label: {names[target]!r} ({why}); --label chooses another.")
        del columns[target]
    classes = body.text(target)
    features = _choose_features(body, layout, columns, classes, kept)
    X = np.column_stack(list(features.values()))
    complete = ~(np.isnan(X).any(axis=1) | classes.empty())
    body.note("Left out {} with missing cells", body.lines[~complete])
    y = _checked_labels(grid, names[target], Text(classes.values, classes.codes[complete]))
    members = None if group is None else _as_array(grid, body.text(group))[complete]
    if members is not None and "" in members:
        raise ValueError(f"{grid.place(body.lines[complete][members == ''][0])}: has no group")
    used = [names[j] for j in features]
    marks = grid.delimiter, grid.decimal if grid.proven else None
    return Labelled(X[complete], y, members, used, names[target], grid.notes, layout, marks)


def read_unlabelled(
    path: FilePath, like: Labelled, *, options: TableOptions = DEFAULT_OPTIONS
) -> Unlabelled:
    """Read the features of ``like`` from another table, by name if both tables have headers."""
    grid = Grid(path, options)
    delimiter, decimal = like.marks
    # A few new rows seldom prove their decimal mark, but a table saved alike has done so.
    if decimal and not grid.proven and (delimiter == grid.delimiter or grid.width == 1):
        grid.decimal, grid.proven = decimal, True
    layout = find_layout(grid, set(map(name_key, [*like.feature_names, like.label_name])))
    body = Body(grid, layout.header, layout.above, len(layout.names), keep_gaps=True)
    match = _by_name if layout.header and like.layout.header else _by_position
    X = np.column_stack([_feature(body, layout, j) for j in match(body, layout, like)])
    gaps = np.isnan(X).any(axis=1)
    X[gaps] = np.nan
    body.note("No answer for {} with missing cells", body.lines[gaps])
    return Unlabelled(X, grid.notes)


def _listed(layout: Layout, entries: Sequence[str] | None, role: str, path: FilePath) -> set[int]:
    parts = [[entry] if entry in layout.names else entry.split(",") for entry in entries or ()]
    return {label_column.named_column(layout, name, role, path) for part in parts for name in part}


def _read_columns(
    body: Body, layout: Layout, wanted: list[int], target: int | None
) -> dict[int, Text | Floats]:
    """Every column that is not empty, as numbers if it mostly holds them."""
    grid, columns = body.grid, dict[int, Text | Floats]()
    keys = {name_key(name) for name in layout.names[:-1]}
    spread = body.rows[:: max(1, len(body) // 20_000)]
    for j in wanted:
        name, filled = layout.names[j], [cell for cell in grid.column(j, spread) if cell]
        sample = [cells.clean(cell) for cell in filled[:: max(1, len(filled) // 200)]]
        if cells.mostly_numbers(sample):
            columns[j] = body.numbers(j)
        elif not (text := body.text(j)).empty().all():
            columns[j] = text
        elif name != f"column {j + 1}":
            if target is None and j == wanted[-1] and label_column.SURE_NAMES.isdisjoint(keys):
                raise ValueError(f"{grid.path}: the last column, {name!r}, is empty; use --label")
            grid.notes.append(f"Left out the empty column {name!r}.")
    return columns


def _truths(text: Text) -> Floats | None:
    """A column of true and false, or yes and no, as ones and zeros."""
    known = [cells.TRUTHS.get(value.lower(), np.nan) for value in text.values]
    unknown = set(text.values[np.isnan(known)]) - cells.MISSING
    return None if unknown else np.array(known)[text.codes]


def _feature(body: Body, layout: Layout, j: int) -> Floats:
    values = body.numbers(j)
    if np.isinf(values).any() and (truths := _truths(body.text(j))) is not None:
        return truths
    return body.check_finite(j, layout.names[j], values)


def _choose_features(
    body: Body, layout: Layout, columns: dict[int, Text | Floats], classes: Text, kept: set[int]
) -> dict[int, Floats]:
    features = {j: _feature(body, layout, j) for j in kept}
    left_out: dict[str, list[str]] = {}
    for j, column in columns.items():
        values = _truths(column) if isinstance(column, Text) else column
        if isinstance(column, Text) and values is None:
            _check_words(body, layout.names[j], column)
        reason = "text" if values is None else _reason_to_leave(layout, j, values, classes)
        if reason:
            left_out.setdefault(reason, []).append(layout.names[j])
        elif values is not None:
            features[j] = body.check_finite(j, layout.names[j], values)
    notes = body.grid.notes
    for reason, names in left_out.items():
        way_back = "" if reason == "text" else "; --keep makes a column a feature"
        notes.append(f"Left out as {reason}: {some(names, 50)}{way_back}.")
    if not features:
        raise ValueError(f"{body.path}: has no column of numbers to learn from. {' '.join(notes)}")
    used = [layout.names[j] for j in sorted(features)]
    notes.append(f"Features: {some(used, 50)}; --drop leaves one out.")
    return dict(sorted(features.items()))


def _check_words(body: Body, name: str, text: Text) -> None:
    """Leaving out 39.1 mm loses a feature, and 5;3 is what remains of 1,5;3,5 cut at its commas."""
    found = [_WITH_UNIT.fullmatch(value) for value in text.values if value not in cells.MISSING]
    units = {re.sub(r"-?\d+", "", match[1]) if match else None for match in found}
    if len(found) > 2 and len(units) == 1 and None not in units:
        raise ValueError(
            f"{body.path}: {name!r} holds cells such as {text.values[-1]!r}; remove their unit, "
            "leave them out with --drop, or name the separator with --delimiter"
        )


def _reason_to_leave(layout: Layout, j: int, values: Floats, classes: Text) -> str | None:
    if 2 * np.count_nonzero(np.isnan(values)) > len(values):
        return "mostly empty"
    known = np.isfinite(values)
    if layout.is_index(j) or named_as_identifier(layout.names[j], values[known]):
        return "row numbers or identifiers"
    return bookkeeping(values[known], classes.codes[known])


def _checked_labels(grid: Grid, name: str, classes: Text) -> NDArray[np.str_]:
    present = classes.values[np.unique(classes.codes)].tolist()
    if len(present) < 2:
        found = f"only {present[0]!r}" if present else "no complete row"
        raise ValueError(f"{grid.path}: the label {name!r} needs two classes or more, got {found}")
    if not label_column.could_be_classes(Text(np.array(present, object), classes.codes)):
        raise ValueError(
            f"{grid.path}: the label {name!r} has {len(present):,} different values in "
            f"{len(classes.codes):,} rows, too many to be classes; choose another with --label"
        )
    grid.notes += cells.note_look_alikes(present)
    return _as_array(grid, classes)


def _as_array(grid: Grid, text: Text) -> NDArray[np.str_]:
    size = len(text.codes) * max(map(len, text.values))
    what = f"{grid.path}: rows times the longest label's length"
    check_limit(what, size, MAX_LABEL_CHARACTERS, "shorten the labels")
    return text.values.astype(np.str_)[text.codes]


def _by_name(body: Body, layout: Layout, like: Labelled) -> list[int]:
    """The position in this table of each feature of ``like``."""
    keys = [name_key(name) for name in layout.names]
    places = {key: j for j, key in enumerate(keys) if keys.count(key) == 1}
    exact = {name: j for j, name in enumerate(layout.names)}
    found = [exact.get(name, places.get(name_key(name), -1)) for name in like.feature_names]
    absent = [name for name, j in zip(like.feature_names, found, strict=True) if j < 0]
    if absent or len(set(found)) < len(found):
        missing = some(absent or like.feature_names, 10)
        raise ValueError(f"{body.path}: lacks columns that were learned from: {missing}")
    if unused := [name for name, j in exact.items() if j not in found]:
        body.grid.notes.append(f"Columns not used: {some(unused, 50)}.")
    return found


def _by_position(body: Body, layout: Layout, like: Labelled) -> list[int]:
    """As `_by_name`, where one table has no header and only the widths can tell."""
    old, every = like.layout.names, list(range(len(layout.names)))
    own = [j for j in every if not layout.is_index(j)]
    for order in (like.feature_names, [name for name in old if name != like.label_name], old):
        if len(order) != len(own):
            continue
        places = dict(zip(order, own, strict=True))
        if like.label_name in places:
            # One column too many is the label or else, say, a row number that shifts the rest.
            given = [c for c in body.text(places[like.label_name]).tolist() if cells.is_number(c)]
            if 2 * np.count_nonzero(np.isin(given, np.unique(like.y))) < len(given):
                raise ValueError(
                    f"{body.path}: column {places[like.label_name] + 1} stands where the label "
                    f"did, but holds {some(given, 3)}; give both tables headers"
                )
        body.grid.notes.append("Matched columns by position, as one table has no header.")
        return [places[name] for name in like.feature_names]
    raise ValueError(
        f"{body.path}: columns cannot be matched by name, so there must be "
        f"{len(like.feature_names)} (the features) or {len(old)} (as in the table "
        f"that was learned from), got {len(own)}"
    )
