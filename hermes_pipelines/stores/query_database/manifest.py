"""Describe, publish and verify the files of one version of the query database."""

import shutil
import time
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Self
from uuid import uuid4

import msgspec
from msgspec import Struct

from hermes_pipelines.errors import FatalError
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores import checksums
from hermes_pipelines.stores.files import replace_atomically, write_atomically

if TYPE_CHECKING:
    import duckdb

FORMAT_VERSION = 1
MANIFEST_FILE_NAME = "manifest.json"
SPILL_PREFIX = "spill-"
_SPILL_TTL_SECS = 24 * 3600
_ROWS_PER_GROUP = 32_768  # small, so that a lookup by filing reads little


class DatabaseFile(Struct, frozen=True):
    alias: str
    """The file's stem, and the name under which views refer to it."""
    size: int
    checksum: int

    @classmethod
    def from_path(cls, path: Path) -> Self:
        return cls(path.stem, path.stat().st_size, checksums.compute_checksum(path))


class PositionSegment(Struct, frozen=True):
    """A file with the positions of some filings of one period."""

    file: DatabaseFile
    number: int
    filing_count: int
    position_count: int
    """Like `filing_count`, this includes the filings that have been removed since."""


class EntityLayer(Struct, frozen=True):
    """A file of securities and issuers, which overrides those of the layer before it."""

    file: DatabaseFile
    security_count: int


class DatabaseManifest(Struct, frozen=True):
    version: str
    catalog: DatabaseFile
    """The file with the schemas `graph` and `lake`."""
    segments: tuple[PositionSegment, ...] = ()
    layers: tuple[EntityLayer, ...] = ()
    code_version: str = ""
    companies_version: str = ""
    first_graph_period: date | None = None
    changed_since: str | None = None
    """The version against which the catalog's `changed_nodes` was computed, if any."""
    format_version: int = FORMAT_VERSION

    @property
    def files(self) -> list[DatabaseFile]:
        return [
            *(segment.file for segment in self.segments),
            *(layer.file for layer in self.layers),
            self.catalog,
        ]


class _ManifestFormat(Struct):
    format_version: int


def get_database_directory(settings: Settings) -> Path:
    return settings.data_dir / "query_database"


def get_file_path(directory: Path, alias: str) -> Path:
    return directory / f"{alias}.duckdb"


def read_manifest(settings: Settings) -> DatabaseManifest | None:
    """Return the published manifest, or None if it is missing or corrupt."""
    path = get_database_directory(settings) / MANIFEST_FILE_NAME
    try:
        content = path.read_bytes()
        if msgspec.json.decode(content, type=_ManifestFormat).format_version > FORMAT_VERSION:
            raise FatalError(f"{path} is from a later release. Upgrade hermes-pipelines.")
        return msgspec.json.decode(content, type=DatabaseManifest)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def read_database_version(settings: Settings) -> str | None:
    manifest = read_manifest(settings)
    return manifest.version if manifest else None


def attach_file(
    connection: "duckdb.DuckDBPyConnection", directory: Path, alias: str, *, read_only: bool = True
) -> None:
    path = str(get_file_path(directory, alias).absolute()).replace("'", "''")
    option = "READ_ONLY" if read_only else f"ROW_GROUP_SIZE {_ROWS_PER_GROUP}"
    connection.execute(f"ATTACH '{path}' AS \"{alias}\" (TYPE duckdb, {option})")


def create_file(connection: "duckdb.DuckDBPyConnection", directory: Path, kind: str) -> str:
    """Attach a new, writable file, and return its alias."""
    alias = f"{kind}_{uuid4().hex}"
    attach_file(connection, _get_write_directory(connection, directory), alias, read_only=False)
    return alias


def seal_file(connection: "duckdb.DuckDBPyConnection", directory: Path, alias: str) -> DatabaseFile:
    """Flush a file from `create_file` and attach it read-only, so that reads come from disk."""
    connection.execute(f'CHECKPOINT "{alias}"; DETACH "{alias}"')
    written_path = get_file_path(_get_write_directory(connection, directory), alias)
    shutil.move(written_path, get_file_path(directory, alias))
    attach_file(connection, directory, alias)
    return DatabaseFile.from_path(get_file_path(directory, alias))


def _get_write_directory(connection: "duckdb.DuckDBPyConnection", directory: Path) -> Path:
    """Return `directory`, or the connection's spill directory if DuckDB cannot write there.

    DuckDB reads a `?` as the start of a URL query, and puts its write-ahead log before it.
    """
    if "?" not in str(directory.resolve()):
        return directory
    [(spill_directory,)] = connection.execute("SELECT current_setting('temp_directory')").fetchall()
    return Path(spill_directory)


def publish_manifest(
    settings: Settings, manifest: DatabaseManifest, staging_directory: Path
) -> None:
    """Move the new files of `manifest` out of `staging_directory`, and make it the current one."""
    directory = settings.ensure_directory("query_database")
    expected = _get_checksums(manifest)
    new_names = [name for name in expected if (staging_directory / name).exists()]
    for name in new_names:
        replace_atomically(staging_directory / name, directory / name)
    write_atomically(directory / MANIFEST_FILE_NAME, msgspec.json.encode(manifest))
    # Record the new files as verified, so that the next run does not read them again.
    checksums.find_damaged_files(directory, expected, just_read=new_names)


def delete_unused_files(settings: Settings) -> None:
    """Delete what the manifest does not list. A reader keeps the files that it has open."""
    if not (manifest := read_manifest(settings)):
        return
    directory, aliases = get_database_directory(settings), {file.alias for file in manifest.files}
    for path in directory.glob("*.duckdb"):
        if path.stem not in aliases:
            path.unlink()
    shutil.rmtree(settings.data_dir / "graph", ignore_errors=True)  # release 0.1.0's graph
    for path in directory.glob(f"{SPILL_PREFIX}*"):  # left by killed readers
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < time.time() - _SPILL_TTL_SECS:
                shutil.rmtree(path)


def request_verification(settings: Settings) -> None:
    """Make the next refresh verify every checksum. Call when DuckDB cannot read a file."""
    checksums.clear_verification_cache(get_database_directory(settings))


def read_intact_manifest(settings: Settings) -> DatabaseManifest | None:
    """Return the published manifest, or None if one of its files is missing or damaged."""
    if not (manifest := read_manifest(settings)):
        return None
    directory, expected = get_database_directory(settings), _get_checksums(manifest)
    return None if checksums.find_damaged_files(directory, expected) else manifest


def _get_checksums(manifest: DatabaseManifest) -> dict[str, int]:
    return {get_file_path(Path(), file.alias).name: file.checksum for file in manifest.files}
