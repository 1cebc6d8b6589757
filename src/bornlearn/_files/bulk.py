"""The quick way through a table's rows: pandas' parser, on pieces of the file at once."""

import io
import os
import warnings
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor

import pandas as pd

from bornlearn._files.cells import MISSING

PIECE_BYTES = 2**22
_MAX_THREADS = 8


def parse_rows(
    data: bytes, offset: int, width: int, numeric: Collection[int], delimiter: str, decimal: str
) -> pd.DataFrame | None:
    """A row for each line from ``offset`` on, or None if pandas cannot make ``width`` cells of it.

    Columns in ``numeric`` hold numbers where pandas could read them. The others are categories of
    text, in which only an empty cell is missing.
    """
    texts = [j for j in range(width) if j not in numeric]
    # pandas copies these for each column. Any left out are still understood later, more slowly.
    missing = MISSING if width < 200 else {"", "NA"}

    def parse(span: slice) -> pd.DataFrame:
        piece = data[span]
        return pd.read_csv(
            io.BytesIO(piece),
            sep=r"\s+" if delimiter == " " else delimiter,
            names=range(width),
            index_col=False,
            # Asking for categories here would turn the labels 01 and 1 into one number.
            dtype=dict.fromkeys(texts, object),
            na_values={j: missing if j in numeric else {""} for j in range(width)},
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=b" " in piece,
            decimal=decimal,
            encoding_errors="replace",
            low_memory=False,
        )

    threads = min(os.cpu_count() or 1, _MAX_THREADS)
    try:
        with warnings.catch_warnings(), ThreadPoolExecutor(threads) as pool:
            # pandas only warns when it drops the cells of a first row that is too long.
            warnings.simplefilter("error", pd.errors.ParserWarning)
            frame = pd.concat(pool.map(parse, _pieces(data, offset, width)), ignore_index=True)
    except (ValueError, OverflowError, pd.errors.ParserWarning):
        return None
    for j in texts:
        codes, values = pd.factorize(frame[j].to_numpy())
        frame[j] = pd.Categorical.from_codes(codes, pd.Index(values, dtype=object), validate=False)
    return frame


def _pieces(data: bytes, start: int, width: int) -> Iterator[slice]:
    """Whole lines, and enough of them to repay what pandas spends on each column."""
    while start < len(data):
        stop = data.find(b"\n", start + PIECE_BYTES * (1 + width // 64)) + 1 or len(data)
        yield slice(start, stop)
        start = stop
