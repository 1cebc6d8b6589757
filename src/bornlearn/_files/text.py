"""Users' files as bytes and as text, within a size limit."""

import os
from pathlib import Path
from typing import TypeAlias

import chardet

from bornlearn._checks import check_limit

FilePath: TypeAlias = str | os.PathLike[str]

MAX_FILE_BYTES = 2**29

# Short files fit dozens of code pages equally well, so only the common ones are on offer.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def read_bytes(path: FilePath) -> bytes:
    """The content of a file or a pipe of at most `MAX_FILE_BYTES`."""
    what, way_out = f"{path}: the size in bytes", "split the file, or pass arrays from Python"
    try:
        check_limit(what, Path(path).stat().st_size, MAX_FILE_BYTES, way_out)
        with open(path, "rb") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ValueError(f"{path}: cannot be read: {error.strerror}") from error
    check_limit(what, len(raw), MAX_FILE_BYTES, way_out)
    return raw


def read_text(path: FilePath, *, encoding: str | None = None) -> str:
    """A text file's content, with ``\\n`` for every line ending and no byte-order mark."""
    return decode(read_bytes(path), path, encoding=encoding)


def decode(raw: bytes, path: FilePath, *, encoding: str | None = None) -> str:
    """`read_text` for bytes that are already in memory."""
    encoding = (
        encoding
        or chardet.detect(raw, include_encodings=_ENCODINGS, max_bytes=len(raw) + 1)["encoding"]
    )
    if encoding is None:
        raise ValueError(f"{path}: is not a text file; save it as UTF-8 text")
    try:
        text = raw.decode(encoding).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"{path}: cannot be read as {encoding}: {error}") from error
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
