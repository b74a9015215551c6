"""Store translations as files in the data directory, so that they survive loss of Redis."""

import hashlib
import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from hermes_pipelines.errors import FatalError, InvalidDataError
from hermes_pipelines.query.text2cypher.text_matching import normalize_question
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.files import write_atomically

FORMAT_VERSION = 1
"""Also versions `normalize_question`, from which the file names derive."""
MAX_LLM_TRANSLATIONS = 5000
USER_AUTHOR = "user"

_ID_LENGTH = 16


class SavedTranslation(msgspec.Struct, frozen=True):
    """A question and its Cypher."""

    question: str
    cypher: str
    written_by: str
    """`bundled`, `user`, or an LLM's name."""
    external: bool = False
    """Whether it targets an external graph."""
    written_at: datetime | None = None

    @property
    def id(self) -> str:
        return compute_translation_id(self.question, self.external)


def compute_translation_id(question: str, external: bool) -> str:
    key = f"{external:d}{normalize_question(question)}".encode(errors="replace")
    return hashlib.sha256(key).hexdigest()[:_ID_LENGTH]


class TranslationStore:
    """One JSON file per translation. Its modification time records the last use."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._root_directory = settings.data_dir / "questions"

    def get_translation(self, question: str, external: bool) -> SavedTranslation | None:
        for path in self._get_paths(compute_translation_id(question, external)):
            if (translation := _read_translation(path)) and normalize_question(
                translation.question
            ) == normalize_question(question):
                with suppress(OSError):
                    os.utime(path)
                return translation
        return None

    def save_translation(self, translation: SavedTranslation) -> None:
        """Save `translation`, evicting the least recently used LLM translations over the limit.

        A user's translation takes precedence over an LLM's, and is never evicted.
        """
        directory = self._settings.ensure_directory(
            "questions", USER_AUTHOR if translation.written_by == USER_AUTHOR else "model"
        )
        timestamped = msgspec.structs.replace(translation, written_at=datetime.now(UTC))
        document = {"format_version": FORMAT_VERSION, **msgspec.structs.asdict(timestamped)}
        content = msgspec.json.format(msgspec.json.encode(document))
        write_atomically(directory / f"{translation.id}.json", content)
        if translation.written_by == USER_AUTHOR:
            self._get_paths(translation.id)[-1].unlink(missing_ok=True)
        if len(paths := list(self._root_directory.glob("model/*.json"))) > MAX_LLM_TRANSLATIONS:
            for path in sorted(paths, key=_get_last_used_ns)[:-MAX_LLM_TRANSLATIONS]:
                path.unlink(missing_ok=True)

    def list_translations(self, author: str = "*") -> list[SavedTranslation]:
        """List the translations by `author` (a directory glob), most recently used first."""
        paths = sorted(
            self._root_directory.glob(f"{author}/*.json"), key=_get_last_used_ns, reverse=True
        )
        return list(filter(None, map(_read_translation, paths)))

    def find_translations(self, id_or_question: str) -> list[SavedTranslation]:
        ids = [compute_translation_id(id_or_question, external) for external in (False, True)]
        if len(id_or_question) == _ID_LENGTH and id_or_question.isalnum():
            ids.append(id_or_question)
        return [
            translation
            for id in ids
            for path in self._get_paths(id)
            if (translation := _read_translation(path))
        ]

    def delete_translation(self, translation: SavedTranslation) -> None:
        for path in self._get_paths(translation.id):
            path.unlink(missing_ok=True)

    def _get_paths(self, id: str) -> list[Path]:
        return [self._root_directory / author / f"{id}.json" for author in (USER_AUTHOR, "model")]


def _read_translation(path: Path) -> SavedTranslation | None:
    try:
        document = msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
        if msgspec.convert(document.get("format_version"), int) > FORMAT_VERSION:
            raise FatalError(f"{path} was written by a newer release. Upgrade hermes-pipelines.")
        return msgspec.convert(document, SavedTranslation)
    except FileNotFoundError:
        return None
    except ValueError as error:
        raise InvalidDataError(
            f"The saved translation in {path} is corrupt ({error}). Delete that file."
        ) from None


def _get_last_used_ns(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.stat().st_mtime_ns
    return 0
