"""Define the interface that both document stores implement."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

from hermes_pipelines.errors import InvalidDataError, NotPublished
from hermes_pipelines.schemas import Row

FORMAT_VERSION = 1
MAX_SEARCH_CHARACTERS = 500


class DocumentEntry(NamedTuple):
    """A document and its index terms. Entries are supplied in result order."""

    id: str
    filing_of: str | None
    """The fund id, if the document is a filing summary."""
    names: str
    """Text that names the fund or filing. A match here ranks above a match in `mentions`."""
    mentions: str
    body: str
    """The document, as JSON."""


EntryFetcher = Callable[[Collection[str]], Iterable[DocumentEntry]]
"""Returns the entries with the given ids, in result order."""


class DocumentStore(Protocol):
    """Until the first version is published, reading documents raises NotPublished."""

    def get_version(self) -> str | None: ...

    def is_damaged(self) -> bool:
        """Return whether the published version differs from what was written."""

    def get_document(self, document_id: str) -> Row | None: ...

    def search_documents(self, text: str, limit: int) -> list[Row]:
        """Return the documents in which every word of `text` is a prefix of some word."""

    def list_filings(self, fund_id: str, limit: int) -> list[Row]:
        """Return a fund's filing summaries, newest first."""

    def stage_version(
        self,
        version: str,
        digests: Mapping[str, str],
        fetch_entries: EntryFetcher,
        staging_directory: Path,
        force: bool = False,
    ) -> list[Row]:
        """Write a version that readers cannot see yet, and return the totals of what was written.

        `digests` has every document's id, in result order. Unless `force`, a store may reuse a
        published document whose digest is unchanged. It calls `fetch_entries` once for the others.
        Each returned row has a filing summary's `filing`, `positions` and `value_usd`.
        `staging_directory` must exist until `publish_version` returns.
        """

    def publish_version(self, version: str, staging_directory: Path) -> None: ...

    def delete_old_versions(self, version: str) -> None:
        """Delete every version other than `version`, which must be the published one."""


def tokenize_text(text: str) -> list[str]:
    """Return the distinct alphanumeric words of `text`, without case or accents.

    Punctuation is dropped, so that it cannot act as query syntax in either store.
    """
    normalized = unicodedata.normalize("NFKD", text).casefold()
    unaccented = (
        normalized
        if normalized.isascii()
        else "".join(character for character in normalized if not unicodedata.combining(character))
    )
    return list(dict.fromkeys(re.findall(r"[^\W_]+", unaccented)))


def tokenize_search(text: str) -> list[str]:
    if len(text) > MAX_SEARCH_CHARACTERS:
        raise InvalidDataError(
            f"The search text can have at most {MAX_SEARCH_CHARACTERS} characters."
        )
    return tokenize_text(text)


def build_not_published_error() -> NotPublished:
    return NotPublished(
        "There are no documents yet. Load filings, then run "
        "`hermes-pipelines refresh fund_documents`."
    )
