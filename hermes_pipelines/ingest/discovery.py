"""Find the loadable files under user-supplied paths and detect their formats."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest.nport import detection

FileFormat = Literal["xml", "bulk", "market", "tickers"]

SUPPORTED_SUFFIXES = (".xml", ".txt", ".zip", ".csv", ".tsv", ".xlsx", ".xls")
MAX_MARKET_FILE_BYTES = 256 * 2**20
_TICKER_FILE_START = re.compile(r'\s*\{\s*"fields"\s*:\s*\[[^\]]*"seriesId"')
_MAX_BYTES_BY_FORMAT: dict[FileFormat, int] = {
    "xml": detection.MAX_FILING_BYTES,
    "bulk": detection.MAX_DATA_SET_BYTES,
    "market": MAX_MARKET_FILE_BYTES,
    "tickers": MAX_MARKET_FILE_BYTES,
}


def make_absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 - does not resolve symlinks


def walk_directory(directory: Path, excluded_directory: Path | None = None) -> Iterator[Path]:
    """Yield files and SEC data set directories, skipping hidden files and directory symlinks."""
    if data_set_files := detection.list_data_set_files(directory):
        yield directory
    for path in sorted(directory.iterdir()):
        if path.name.startswith((".", "~$", "__MACOSX")):
            continue
        if path.is_dir():
            if not (
                path.is_symlink() or (excluded_directory and path.samefile(excluded_directory))
            ):
                yield from walk_directory(path, excluded_directory)
        elif path not in data_set_files:
            yield path


def is_supported(path: Path) -> bool:
    if path.suffix.lower() == ".json" and path.is_file() and os.access(path, os.R_OK):
        return _is_ticker_file(_read_head(path))
    return path.is_dir() or path.suffix.lower() in SUPPORTED_SUFFIXES


def list_source_files(path: Path) -> list[Path]:
    return detection.list_data_set_files(path) if path.is_dir() else [path]


def get_source_size(path: Path) -> int:
    return sum(file.stat().st_size for file in list_source_files(path))


def detect_format(path: Path) -> FileFormat:
    if path.is_dir() or path.suffix.lower() == ".zip":
        return "bulk"
    head = _read_head(path)
    if path.suffix.lower() == ".json" or _is_ticker_file(head):
        return "tickers"
    return "xml" if path.suffix.lower() == ".xml" or detection.is_filing(head) else "market"


def _read_head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(65536)


def _is_ticker_file(head: bytes) -> bool:
    """Return whether `head` starts the SEC's company_tickers_mf.json."""
    text = head.decode(detection.detect_unicode_encoding(head), "replace")
    return bool(_TICKER_FILE_START.match(text))


def check_loadable(path: Path) -> None:
    """Raise InvalidDataError if `path` is missing, empty, too large or a lone SEC table."""
    if not (path.is_file() or path.is_dir()):
        raise InvalidDataError(
            "it is not a regular file" if path.exists() else "there is no such file"
        )
    if path.suffix == ".tsv" and path.stem in detection.ALL_TABLES:
        raise InvalidDataError(
            "it is one table of the SEC's data set. Load the complete zip or directory"
        )
    size_bytes, max_bytes = get_source_size(path), _MAX_BYTES_BY_FORMAT[detect_format(path)]
    if size_bytes == 0:
        raise InvalidDataError("the file is empty")
    if size_bytes > max_bytes:
        limit_text = f"{max_bytes >> 30} GB" if max_bytes >> 30 else f"{max_bytes >> 20} MB"
        raise InvalidDataError(
            f"it has {size_bytes:,} bytes, and the limit for its format is {limit_text}"
        )
