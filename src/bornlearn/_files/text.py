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
    return as_utf8(read_bytes(path), path, encoding=encoding).decode(errors="replace")


def as_utf8(raw: bytes, path: FilePath, *, encoding: str | None = None) -> bytes:
    """What `read_text` gives, encoded as UTF-8. A large file that is so already is not copied."""
    name = encoding or _encoding(raw, path)
    if encoding or name not in ("ascii", "utf-8"):
        try:
            raw = raw.decode(name).removeprefix("\ufeff").encode()
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"{path}: cannot be read as {name}: {error}") from error
    return raw.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in raw else raw


def _encoding(raw: bytes, path: FilePath) -> str:
    sample = raw[: 2**14] if raw.isascii() else raw
    # A colour code in a label must not make a short file pass for binary.
    sample = sample.replace(b"\x1b", b" ").replace(b"\a", b" ")
    found = chardet.detect(sample, include_encodings=_ENCODINGS, max_bytes=len(sample) + 1)
    if found["encoding"] is None:
        raise ValueError(f"{path}: is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    return found["encoding"]
