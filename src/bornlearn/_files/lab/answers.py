"""A laboratory's answers, from Qiskit-style JSON or from a table."""

import json
import re
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

from bornlearn._checks import errors_at
from bornlearn._files.lab.requests import label_text
from bornlearn._files.shots.counts import parse_counts, parse_outcomes
from bornlearn._files.states.listing import TABLE_SUFFIXES
from bornlearn._files.tables.cells import clean
from bornlearn._files.tables.grid import Grid
from bornlearn._files.tables.named import Columns, read_columns
from bornlearn._files.tables.options import TableOptions
from bornlearn._qerm.counts import Counts
from bornlearn._qerm.loop.experiment import Experiment
from bornlearn._qerm.loop.requests import Request
from bornlearn._reading import format_suffix, read_text

Answer = tuple[Request, Counts]

_SHAPES = "{request: {label: {bits: count}}}, or {label: {bits: count}} with --request"


def read_answers(
    path: Path, experiment: Experiment, *, request: str | None, options: TableOptions
) -> tuple[list[Answer], list[str]]:
    """The checked counts of each request in a file, and the reader's notes.

    ``request`` names the one request that the file answers, if the file itself does not.
    """
    if format_suffix(path) in TABLE_SUFFIXES:
        return _from_table(path, experiment, request, options)
    text = read_text(path, encoding=options.encoding)
    with errors_at(path):
        pairs = _json_pairs(_parse_json(text), request, path)
        return [_answer(_find(experiment, name), counts) for name, counts in pairs], []


def _find(experiment: Experiment, name: object) -> Request:
    # A spreadsheet or a data frame may have turned the id 7 into 7.0.
    if isinstance(name, str):
        name = name.strip().lower().removesuffix(".qasm").removesuffix(".0")
    return experiment.request(name)


def _answer(request: Request, by_text: Any) -> Answer:
    with errors_at(f"request {request.name}"):
        if not isinstance(by_text, dict):
            raise ValueError(f"counts must be {_SHAPES}, got {by_text!r:.40}")
        counts = {_label(request, text): each for text, each in by_text.items()}
        if len(counts) < len(by_text):
            raise ValueError(f"a label is listed twice among {list(by_text)!r}")
        return request, request.read(counts)


def _label(request: Request, text: str) -> Any:
    keys = request.keys
    spellings = [label_text(request, key) for key in keys]
    if text in spellings:
        return keys[spellings.index(text)]
    tidied = [clean(spelling) for spelling in spellings]
    if tidied.count(clean(text)) != 1:
        what = "label" if request.shots_by_state is None else "state"
        raise ValueError(f"{what} must be one of {', '.join(map(repr, spellings))}, got {text!r}")
    return keys[tidied.index(clean(text))]


def _parse_json(text: str) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
            raise ValueError(f"the key {key!r} appears twice in one object")
        return found

    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"line {error.lineno}: is not JSON ({error.msg}); a table's name must end in one of "
            f"{', '.join(TABLE_SUFFIXES)}"
        ) from None
    except RecursionError:
        raise ValueError(f"counts must be {_SHAPES}, but are nested far deeper") from None


def _json_pairs(data: Any, request: str | None, path: Path) -> list[tuple[Any, Any]]:
    """(request, counts by label) for each answer."""
    if _is_entry(data) or (isinstance(data, list) and data and all(map(_is_entry, data))):
        entries = data if isinstance(data, list) else [data]
        pairs = [(entry.get("request", entry.get("id")), entry["counts"]) for entry in entries]
    elif not isinstance(data, dict) or not all(isinstance(each, dict) for each in data.values()):
        raise ValueError(f"counts must be {_SHAPES}")
    elif any(isinstance(inner, dict) for each in data.values() for inner in each.values()):
        pairs = list(data.items())
    elif request is not None:
        return [(request, data)]
    elif re.fullmatch(r"[a-z]{6}-\d+", path.stem):
        return [(path.stem, data)]
    elif data and not any(data.values()):
        pairs = list(data.items())
    else:
        raise ValueError(f"counts must be {_SHAPES}")
    if request is not None:
        raise ValueError("it names its own requests, so leave out --request")
    return pairs


def _is_entry(data: Any) -> bool:
    named = isinstance(data, dict) and isinstance(data.get("request", data.get("id")), str | int)
    return named and "counts" in data


def _from_table(
    path: Path, experiment: Experiment, given: str | None, options: TableOptions
) -> tuple[list[Answer], list[str]]:
    preparations = experiment.loop.problem.preparations
    key = "state" if preparations is not None and preparations.names else "label"
    needed = [key, "outcome"] if given is not None else ["request", key, "outcome"]
    names = list(dict.fromkeys([*needed, "count", "request", "basis"]))
    table = read_columns(Grid(path, options), names, needed)
    requests = _table_requests(table, experiment, given)
    outcomes = parse_outcomes(table, [request.setting.n_bits for request in requests])
    counts: dict[Request, dict[str, Counter[str]]] = {}
    repeats: dict[Request, int] = {}
    for row, count in enumerate(parse_counts(table).tolist()):
        request, label = requests[row], table[key][row]
        by_label = counts.setdefault(request, {})
        if label not in by_label:
            with errors_at(table.place(row)):
                _label(request, label)
            by_label[label] = Counter()
        if count and by_label[label][outcomes[row]]:
            repeats.setdefault(request, row)
        by_label[label][outcomes[row]] += count
    for request, row in repeats.items():
        # Rows that were pasted twice would be counted twice.
        if sum(each.total() for each in counts[request].values()) > request.shots:
            raise ValueError(
                f"{table.place(row)}: repeats an outcome of request {request.name}, which has more "
                f"than its {request.shots:,} shots; remove the copies, or add the rows up"
            )
    with errors_at(path):
        return [_answer(*pair) for pair in counts.items()], table.notes


def _table_requests(table: Columns, experiment: Experiment, given: str | None) -> list[Request]:
    find, requests = cache(lambda name: _find(experiment, name)), []
    for row in range(len(table)):
        try:
            request = find(table["request"][row] if "request" in table else given)
            if given is not None and request is not find(given):
                raise ValueError(f"request must be {given}, as --request says, got {request.name}")
            basis = table["basis"][row].upper() if "basis" in table else ""
            if basis not in ("", request.basis):
                raise ValueError(
                    f"request {request.name} has the basis {request.basis}, got {basis}; "
                    "these counts are for another request or experiment"
                )
        except ValueError as error:
            raise ValueError(f"{table.place(row)}: {error}") from None
        requests.append(request)
    return requests
