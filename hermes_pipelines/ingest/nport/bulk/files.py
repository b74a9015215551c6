"""Find the data set's tables in a zip or a directory, and read them in blocks of lines."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest.nport.bulk.inflate import open_zip_member
from hermes_pipelines.ingest.nport.detection import (
    MAX_DATA_SET_BYTES,
    REQUIRED_TABLES,
    USED_TABLES,
    list_data_set_files,
    parse_table_name,
)

BLOCK_BYTES = 4 * 1024**2
MAX_LINE_BYTES = 1024**2
MAX_COMPRESSION_RATIO = 200
"""Real tables have a compression ratio of about 4."""

_RATIO_CHECK_MIN_BYTES = 16 * 1024**2
_COMPRESSION_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ZIP_ERRORS = (zipfile.BadZipFile, EOFError, NotImplementedError, ValueError)


@dataclass(frozen=True)
class TableFile:
    name: str
    size: int
    open: Callable[[], IO[bytes]]

    def read_blocks(self, block_bytes: int) -> Iterator[bytes]:
        """Yield blocks of complete lines. Only the file's last line may lack a newline."""
        try:
            with self.open() as file:
                while block := file.read(block_bytes):
                    line_remainder = file.readline(MAX_LINE_BYTES)
                    if len(line_remainder) == MAX_LINE_BYTES:
                        limit_mb = MAX_LINE_BYTES >> 20
                        raise InvalidDataError(f"{self.name} has a line of over {limit_mb} MB")
                    yield block + line_remainder
        except _ZIP_ERRORS as error:
            raise InvalidDataError(f"{self.name} is corrupt ({error}). Download it again") from None


@contextmanager
def open_tables(path: Path) -> Iterator[dict[str, TableFile]]:
    """Open the zip or directory at `path` and yield each table that is read, by name."""
    if path.is_dir():
        yield _index_by_table_name([_build_table_file(file) for file in list_data_set_files(path)])
        return
    with path.open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
        except (*_ZIP_ERRORS, OSError):
            raise InvalidDataError("it is not a complete zip file. Download it again") from None
        yield _index_by_table_name(list(_list_zip_tables(archive, path.stat().st_size)))


def _build_table_file(path: Path) -> TableFile:
    return TableFile(path.name, path.stat().st_size, lambda: path.open("rb"))


def _list_zip_tables(archive: zipfile.ZipFile, archive_bytes: int) -> Iterator[TableFile]:
    for member in archive.infolist():
        path = PurePosixPath(member.filename.replace("\\", "/"))
        if parse_table_name(path) not in USED_TABLES:
            continue
        if member.flag_bits & 1 or member.compress_type not in _COMPRESSION_METHODS:
            raise InvalidDataError(
                "it is encrypted or uses an unsupported compression method. Unzip it and load "
                "the directory"
            )
        if not 0 <= member.header_offset < archive_bytes:
            raise InvalidDataError("it is not a complete zip file. Download it again")
        if member.file_size > max(
            MAX_COMPRESSION_RATIO * member.compress_size, _RATIO_CHECK_MIN_BYTES
        ):
            raise InvalidDataError(
                f"{path.name} expands over {MAX_COMPRESSION_RATIO} times, the maximum "
                "compression ratio"
            )
        yield TableFile(path.name, member.file_size, partial(open_zip_member, archive, member))


def _index_by_table_name(files: list[TableFile]) -> dict[str, TableFile]:
    tables: dict[str, TableFile] = {}
    for file in files:
        name = parse_table_name(PurePosixPath(file.name))
        if name in tables:
            raise InvalidDataError(f"it contains {file.name} twice. Load each quarter separately")
        if name in REQUIRED_TABLES or (name in USED_TABLES and file.size):
            tables[name] = file
    if not tables:
        raise InvalidDataError("it contains none of the tables of the SEC's N-PORT data set")
    if missing_files := [f"{name}.tsv" for name in REQUIRED_TABLES if name not in tables]:
        raise InvalidDataError(
            f"it lacks the table {', '.join(missing_files)}. Load the SEC's complete data set"
        )
    if sum(file.size for file in tables.values()) > MAX_DATA_SET_BYTES:
        raise InvalidDataError(f"its tables are over the limit of {MAX_DATA_SET_BYTES >> 30} GB")
    return tables
