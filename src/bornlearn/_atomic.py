"""Writing a file whole or not at all."""

import os
import secrets
import shutil
from pathlib import Path


def replace_text(path: Path, text: str) -> None:
    """Write UTF-8 text so that a crash or a full disk leaves any older file as it was."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    data = text.encode(errors="backslashreplace")
    try:
        if is_stream(path):
            path.write_bytes(data)
            return
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise ValueError(f"{path}: cannot be written: {error.strerror}") from error
    finally:
        if draft.exists():
            draft.unlink()


def is_stream(path: Path) -> bool:
    """Pipes and devices are written to. Replacing one would destroy it."""
    return os.path.exists(path) and not os.path.isfile(path)
