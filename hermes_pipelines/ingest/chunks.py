"""Define the unit of output that every filing reader passes to the loader."""

import hashlib
from dataclasses import dataclass

import pyarrow as pa


@dataclass(frozen=True)
class FilingChunk:
    """A part of one file, so that a large file is never fully in memory.

    Holdings take effect only if some chunk contains a filing with their `filing_key`. A reader
    excludes a filing by omitting its row, even after it has yielded some of its holdings.
    """

    holdings: pa.Table | None = None
    filings: pa.Table | None = None
    exclusions: tuple[str, ...] = ()
    """One message per excluded filing, with the file, location and cause."""
    fraction_read: float = 1.0
    """The fraction of the file read so far, from 0 to 1."""
    notes: tuple[str, ...] = ()
    """Warnings for the user that do not exclude any filing."""


def compute_filing_key(source_id: str, name_in_source: str = "") -> int:
    """Return a stable 63-bit key for one filing of one source."""
    digest = hashlib.sha256(f"{source_id}/{name_in_source}".encode()).digest()
    return int.from_bytes(digest[:8]) >> 1
