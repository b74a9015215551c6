"""Write files atomically, so that a crash cannot leave a partial file."""

import os
import tempfile
from pathlib import Path


def fsync_path(path: Path) -> None:
    """Flush a file's content, or a directory's entries, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replace_atomically(staged_path: Path, path: Path, *, durable: bool = True) -> None:
    """Rename `staged_path` to `path`. A reader sees either the old content or the new.

    Unless `durable` is set, a power failure in the next seconds may restore the old content.
    """
    fsync_path(staged_path)
    staged_path.replace(path)
    if durable:
        fsync_path(path.parent)


def write_atomically(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Write `content` to `path` atomically, with permissions for the owner only."""
    descriptor, temporary_name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    staged_path = Path(temporary_name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
        replace_atomically(staged_path, path, durable=durable)
    finally:
        staged_path.unlink(missing_ok=True)
