"""Store messages in `outbox/` until every channel has received them, then in `archive/`.

A message moves by an atomic rename, so its ID is always in one of the two directories. This keeps
posting idempotent wherever a run crashes.
"""

import time
from contextlib import suppress
from pathlib import Path

import msgspec
from filelock import FileLock

from hermes_pipelines.operations import logs, versioned_json
from hermes_pipelines.operations.notifier.message import FORMAT_VERSION, NotificationMessage
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.files import write_atomically

LOG_FILE = "notifications.log"
ARCHIVE_RETENTION_DAYS = 400


class NotificationOutbox:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._pending_directory = settings.ensure_directory("notifications", "outbox")
        self._archive_directory = settings.ensure_directory("notifications", "archive")

    def add_message(self, message: NotificationMessage, *, needs_dispatch: bool) -> None:
        """Store and log `message`, unless a message with the same ID was already posted."""
        file_name = _get_file_name(message)
        with FileLock(
            self._settings.ensure_directory("locks") / "outbox.lock", poll_interval=0.005
        ):
            if (self._pending_directory / file_name).exists() or (
                self._archive_directory / file_name
            ).exists():
                return
            _write_message(
                (self._pending_directory if needs_dispatch else self._archive_directory)
                / file_name,
                message,
            )
        self.log_message(message, message.body)

    def list_pending(self) -> list[NotificationMessage]:
        """List the unsent messages, oldest first."""
        messages = filter(None, map(self._read_message, self._pending_directory.glob("[!.]*.json")))
        return sorted(messages, key=lambda message: message.created_at)

    def save_message(self, message: NotificationMessage) -> None:
        _write_message(self._pending_directory / _get_file_name(message), message)

    def archive_message(self, message: NotificationMessage) -> None:
        self.save_message(message)
        (self._pending_directory / _get_file_name(message)).replace(
            self._archive_directory / _get_file_name(message)
        )

    def log_message(self, message: NotificationMessage, text: str) -> None:
        lines = [f"    {line}" for line in text.splitlines()]
        heading = f"{logs.format_timestamp(time.time())} {message.subject}"
        logs.append_log_lines(self._settings, LOG_FILE, [heading, *lines])

    def prune_archive(self) -> None:
        cutoff = time.time() - ARCHIVE_RETENTION_DAYS * 24 * 3600
        for path in self._archive_directory.iterdir():
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < cutoff:
                    path.unlink()

    def _read_message(self, path: Path) -> NotificationMessage | None:
        try:
            return versioned_json.read_versioned_json(path, NotificationMessage, FORMAT_VERSION)
        except FileNotFoundError:
            return None  # another process has just sent it
        except versioned_json.CorruptFileError:
            path.replace(self._archive_directory / f"{path.name}.corrupt")
            return None


def _get_file_name(message: NotificationMessage) -> str:
    return f"{message.job_name}.{message.id}.json"


def _write_message(path: Path, message: NotificationMessage) -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(message)))
