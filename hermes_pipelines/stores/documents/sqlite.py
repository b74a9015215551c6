"""Store documents in one SQLite file with a full-text index, which is replaced atomically."""

import shutil
import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec

from hermes_pipelines.errors import NotPublished
from hermes_pipelines.schemas import Row
from hermes_pipelines.stores import checksums
from hermes_pipelines.stores.documents.interface import (
    FORMAT_VERSION,
    DocumentEntry,
    EntryFetcher,
    build_not_published_error,
    tokenize_search,
    tokenize_text,
)
from hermes_pipelines.stores.files import replace_atomically

_FILE_NAME = f"documents-v{FORMAT_VERSION}.sqlite"
# `place` increases in result order, with gaps for later documents. Table and column names are
# part of the stored format. A contentless index can delete a row only given its `indexed_terms`.
_SORT_KEY_GAP = 2**24
_UNSAFE_WRITES_SQL = "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"  # for the staged copy
_SCHEMA_SQL = """
    CREATE TABLE digests (place INTEGER PRIMARY KEY, id TEXT, digest TEXT);
    CREATE TABLE indexed_terms (place INTEGER PRIMARY KEY, names TEXT, mentions TEXT);
    CREATE TABLE about (version TEXT);
    CREATE TABLE documents (place INTEGER PRIMARY KEY, id TEXT UNIQUE, filing_of TEXT, body TEXT);
    CREATE INDEX by_fund ON documents (filing_of);
    CREATE VIRTUAL TABLE terms USING fts5(names, mentions, content = '', tokenize = 'ascii');
"""
_SEARCH_QUERY = """
    WITH matches AS (
        SELECT rowid AS place,
            rowid NOT IN (SELECT rowid FROM terms WHERE names MATCH :words) AS only_mentioned
        FROM terms WHERE terms MATCH :words
        ORDER BY only_mentioned, place LIMIT :limit
    )
    SELECT body FROM matches JOIN documents USING (place) ORDER BY only_mentioned, place
"""
_FILINGS_QUERY = "SELECT body FROM documents WHERE filing_of = :fund ORDER BY place LIMIT :limit"
_TOTALS_QUERY = """
    SELECT
        id AS filing,
        json_extract(body, '$.positions') AS positions,
        json_extract(body, '$.market_value_usd') AS value_usd
    FROM documents WHERE place = ? AND filing_of IS NOT NULL
"""
_DELETE_STATEMENTS = (
    "INSERT INTO terms (terms, rowid, names, mentions) "
    "SELECT 'delete', place, names, mentions FROM indexed_terms WHERE place = ?",
    *(
        f"DELETE FROM {table} WHERE place = ?"
        for table in ("documents", "digests", "indexed_terms")
    ),
)


class SqliteStore:
    def __init__(self, directory: Path) -> None:
        self._path = directory / _FILE_NAME

    def get_version(self) -> str | None:
        with suppress(NotPublished):
            return next(iter(self._query_column("SELECT version FROM about")), None)
        return None

    def is_damaged(self) -> bool:
        expected = {_FILE_NAME: checksums.read_checksum_file(self._path)}
        return self._path.exists() and bool(
            checksums.find_damaged_files(self._path.parent, expected)
        )

    def get_document(self, document_id: str) -> Row | None:
        documents = self._query_documents(
            "SELECT body FROM documents WHERE id = :id", id=document_id
        )
        return documents[0] if documents else None

    def search_documents(self, text: str, limit: int) -> list[Row]:
        prefixes = " ".join(f'"{word}"*' for word in tokenize_search(text))
        return self._query_documents(_SEARCH_QUERY, words=prefixes or '""', limit=limit)

    def list_filings(self, fund_id: str, limit: int) -> list[Row]:
        return self._query_documents(_FILINGS_QUERY, fund=fund_id, limit=limit)

    def stage_version(
        self,
        version: str,
        digests: Mapping[str, str],
        fetch_entries: EntryFetcher,
        staging_directory: Path,
        force: bool = False,
    ) -> list[Row]:
        stored_rows = [] if force else self._read_digests()
        retained_keys = {id_: key for key, id_, digest in stored_rows if digests.get(id_) == digest}
        new_keys = _allocate_sort_keys(digests, retained_keys)
        if new_keys is None or len(new_keys) > len(retained_keys):
            retained_keys = {}
            new_keys = {id_: index * _SORT_KEY_GAP for index, id_ in enumerate(digests, 1)}
        staged_path = staging_directory / _FILE_NAME
        if retained_keys:
            shutil.copyfile(self._path, staged_path)
        with closing(sqlite3.connect(staged_path)) as connection, connection:
            connection.executescript(_UNSAFE_WRITES_SQL + ("" if retained_keys else _SCHEMA_SQL))
            connection.execute("REPLACE INTO about (rowid, version) VALUES (1, ?)", [version])
            if retained_keys:
                removed_keys = [(key,) for key, id_, _ in stored_rows if id_ not in retained_keys]
                for statement in _DELETE_STATEMENTS:
                    connection.executemany(statement, removed_keys)
            for entry in fetch_entries(new_keys):
                _insert_entry(connection, new_keys[entry.id], entry, digests[entry.id])
            connection.row_factory = sqlite3.Row
            return [
                dict(row)
                for key in new_keys.values()
                for row in connection.execute(_TOTALS_QUERY, [key])
            ]

    def publish_version(self, version: str, staging_directory: Path) -> None:
        replace_atomically(staging_directory / _FILE_NAME, self._path)
        checksums.write_checksum_file(self._path)
        # Record the file as verified, so that the next run does not read it again.
        expected = {_FILE_NAME: checksums.read_checksum_file(self._path)}
        checksums.find_damaged_files(self._path.parent, expected, just_read=[_FILE_NAME])

    def delete_old_versions(self, version: str) -> None:
        """Do nothing: `publish_version` replaces the only file."""

    def _read_digests(self) -> list[tuple[int, str, str]]:
        """Return each sort key, id and digest; none from a missing, corrupt or 0.1.0 file."""
        if not self.is_damaged():
            with suppress(sqlite3.DatabaseError), closing(self._connect()) as connection:
                return connection.execute("SELECT place, id, digest FROM digests").fetchall()
        return []

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(f"{self._path.absolute().as_uri()}?mode=ro&immutable=1", uri=True)

    def _query_documents(self, query: str, **parameters: Any) -> list[Row]:
        try:
            return [msgspec.json.decode(body) for body in self._query_column(query, **parameters)]
        except (msgspec.DecodeError, TypeError) as error:
            raise self._build_damage_error(error) from None

    def _query_column(self, query: str, **parameters: Any) -> list[str]:
        """Run `query` on a new connection, which takes microseconds and sees the current file."""
        if not self._path.exists():
            raise build_not_published_error()
        try:
            with closing(self._connect()) as connection:
                return [value for (value,) in connection.execute(query, parameters)]
        except sqlite3.DatabaseError as error:
            raise self._build_damage_error(error) from None

    def _build_damage_error(self, cause: Exception) -> NotPublished:
        return NotPublished(
            f"{self._path} cannot be read ({cause}). Run `hermes-pipelines refresh "
            "fund_documents` to rebuild it."
        )


def _allocate_sort_keys(
    ordered_ids: Iterable[str], retained_keys: Mapping[str, int]
) -> dict[str, int] | None:
    """Return keys for the other ids between the retained ones, or None if a gap is too small."""
    new_keys: dict[str, int] = {}
    pending_ids: list[str] = []
    lower_key = 0
    for is_retained, group in groupby(ordered_ids, retained_keys.__contains__):
        ids = list(group)
        if not is_retained:
            pending_ids = ids
            continue
        if not (step := (retained_keys[ids[0]] - lower_key) // (len(pending_ids) + 1)):
            return None
        new_keys |= {id_: lower_key + index * step for index, id_ in enumerate(pending_ids, 1)}
        lower_key, pending_ids = retained_keys[ids[-1]], []
    return new_keys | {
        id_: lower_key + index * _SORT_KEY_GAP for index, id_ in enumerate(pending_ids, 1)
    }


def _insert_entry(
    connection: sqlite3.Connection, sort_key: int, entry: DocumentEntry, digest: str
) -> None:
    document = (sort_key, entry.id, entry.filing_of, entry.body)
    terms = (sort_key, *(" ".join(tokenize_text(text)) for text in (entry.names, entry.mentions)))
    connection.execute("INSERT INTO documents VALUES (?, ?, ?, ?)", document)
    connection.execute("INSERT INTO digests VALUES (?, ?, ?)", (sort_key, entry.id, digest))
    connection.execute("INSERT INTO indexed_terms VALUES (?, ?, ?)", terms)
    connection.execute("INSERT INTO terms (rowid, names, mentions) VALUES (?, ?, ?)", terms)
