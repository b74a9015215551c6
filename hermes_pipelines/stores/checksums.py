"""Detect missing or damaged derived files by their checksums."""

import time
import zlib
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from hermes_pipelines.stores.files import write_atomically

_CACHE_FILE_NAME = ".verified.json"
_REVERIFY_INTERVAL_SECS = 24 * 3600
"""Media errors change no file metadata, so each file is read again in every such interval."""


def compute_checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def find_damaged_files(
    directory: Path, checksums: Mapping[str, int | None], just_read: Collection[str] = ()
) -> list[str]:
    """Return the relative paths in `checksums` that are missing or have another checksum.

    A file with the checksum None only has to exist. A file whose metadata is unchanged since it
    was last verified costs one `stat`, as does one in `just_read`, whose checksum the caller has
    just computed.
    """
    cache_path, interval = directory / _CACHE_FILE_NAME, int(time.time() // _REVERIFY_INTERVAL_SECS)
    cached_signatures: dict[str, str] = {}
    with suppress(OSError, ValueError, msgspec.DecodeError):
        cached_signatures = msgspec.json.decode(cache_path.read_bytes(), type=dict[str, str])
    signatures = {}
    for name, checksum in checksums.items():
        with suppress(FileNotFoundError):
            stat = (directory / name).stat()
            signature = f"{checksum} {stat.st_size} {stat.st_ctime_ns} {interval}"
            if (
                checksum is None
                or name in just_read
                or cached_signatures.get(name) == signature
                or compute_checksum(directory / name) == checksum
            ):
                signatures[name] = signature
    if signatures != cached_signatures:
        with suppress(OSError):  # a full disk only costs the next call its cache
            write_atomically(cache_path, msgspec.json.encode(signatures), durable=False)
    return sorted(checksums.keys() - signatures.keys())


def clear_verification_cache(directory: Path) -> None:
    """Make the next `find_damaged_files` read every file in `directory`."""
    with suppress(OSError):
        (directory / _CACHE_FILE_NAME).unlink()


def get_checksum_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.crc32")


def write_checksum_file(path: Path) -> None:
    """Record the checksum of `path` beside it. An interrupted write marks `path` as damaged."""
    get_checksum_path(path).write_text(str(compute_checksum(path)))


def read_checksum_file(path: Path) -> int:
    """Return the recorded checksum of `path`, or -1, which matches no file."""
    with suppress(FileNotFoundError, ValueError):
        return int(get_checksum_path(path).read_bytes())
    return -1
