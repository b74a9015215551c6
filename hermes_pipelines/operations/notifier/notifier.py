"""Post messages to the outbox and dispatch them. Notification errors never fail a job."""

import hashlib
import logging
import re
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hermes_pipelines.errors import HermesError
from hermes_pipelines.operations.notifier import channels
from hermes_pipelines.operations.notifier.message import (
    NotificationAttachment,
    NotificationKind,
    NotificationMessage,
)
from hermes_pipelines.operations.notifier.outbox import NotificationOutbox
from hermes_pipelines.operations.redaction import redact_secrets
from hermes_pipelines.settings import Settings

MAX_TEXT_LENGTH = 200_000
MAX_ATTACHMENT_BYTES = 1_000_000
_MAX_TITLE_LENGTH = 200
_UNPRINTABLE_PATTERN = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)

_logger = logging.getLogger(__name__)


class JobNotifier:
    """Posts one job's messages. Posting only writes to disk, so it is safe under the job lock."""

    def __init__(self, settings: Settings, job_name: str, job_channels: Sequence[str] = ()) -> None:
        self._settings, self._job_name, self._job_channels = settings, job_name, job_channels
        self._unpersisted_messages: list[NotificationMessage] = []
        self._needs_dispatch = False

    def post_report(
        self,
        title: str,
        text: str,
        *,
        idempotency_key: str | None = None,
        files: Sequence[Path] = (),
    ) -> None:
        """Post a report, unless the job has already posted one with the same `idempotency_key`."""
        self._post_message(self._build_message("report", title, text, files, idempotency_key))

    def post_alert(
        self,
        name: str,
        text: str,
        *,
        urgent: bool = False,
        idempotency_key: str | None = None,
        files: Sequence[Path] = (),
    ) -> None:
        message = self._build_message("alert", name, text, files, idempotency_key)
        message.alert_name, message.urgent = name, urgent
        self._post_message(message)

    def post_recovery(self, name: str, text: str, *, idempotency_key: str | None = None) -> None:
        message = self._build_message("recovery", name, text, idempotency_key=idempotency_key)
        message.alert_name = name
        self._post_message(message)

    def post_progress(self, title: str, text: str) -> None:
        self._post_message(self._build_message("progress", title, text))

    def send_pending(self) -> None:
        """Send the posted messages, after any older messages in the outbox."""
        if self._needs_dispatch:
            flush_outbox(self._settings)
        while self._unpersisted_messages:
            from hermes_pipelines.operations.notifier.dispatcher import send_unpersisted_message

            send_unpersisted_message(self._settings, self._unpersisted_messages.pop(0))
        self._needs_dispatch = False

    def _build_message(
        self,
        kind: NotificationKind,
        title: str,
        text: str,
        files: Sequence[Path] = (),
        idempotency_key: str | None = None,
    ) -> NotificationMessage:
        sample_prefix = "[SAMPLE DATA] " if self._settings.is_sample else ""
        return NotificationMessage(
            id=hashlib.sha256(ascii(idempotency_key).encode()).hexdigest()[:32]
            if idempotency_key
            else uuid.uuid4().hex,
            created_at=time.time(),
            job_name=self._job_name,
            kind=kind,
            title=" ".join(
                self._sanitize_text(f"{sample_prefix}{self._job_name}: {title}").split()
            )[:_MAX_TITLE_LENGTH],
            text=self._sanitize_text(text)[:MAX_TEXT_LENGTH],
            attachments=[
                NotificationAttachment(
                    self._sanitize_text(str(path)), self._read_attachment_text(path)
                )
                for path in files
            ],
            channels=list(self._job_channels),
        )

    def _post_message(self, message: NotificationMessage) -> None:
        configured_channels = channels.parse_channels(self._settings)
        # A label that is missing from the setting may be added later, so queue its messages.
        needs_dispatch = any(
            channel.accepts_message(message) for channel in configured_channels
        ) or bool(
            configured_channels
            and channels.find_unknown_names(message.channels, configured_channels)
        )
        try:
            NotificationOutbox(self._settings).add_message(message, needs_dispatch=needs_dispatch)
            self._needs_dispatch |= needs_dispatch
        except OSError as error:
            _logger.error(
                "%s %s (Not archived: %s.)", message.subject, message.text, error.strerror
            )
            self._unpersisted_messages.append(message)

    def _sanitize_text(self, text: str) -> str:
        return _UNPRINTABLE_PATTERN.sub("", redact_secrets(text, self._settings))

    def _read_attachment_text(self, path: Path) -> str | None:
        with suppress(OSError, UnicodeDecodeError):
            if path.stat().st_size <= MAX_ATTACHMENT_BYTES:
                return redact_secrets(path.read_text(encoding="utf-8"), self._settings)
        return None


def flush_outbox(settings: Settings) -> None:
    try:
        outbox = NotificationOutbox(settings)
        if outbox.list_pending():
            from hermes_pipelines.operations.notifier.dispatcher import dispatch_outbox

            dispatch_outbox(settings, outbox)
    except (OSError, HermesError) as error:
        _logger.error("Notifications could not be sent and remain in the outbox: %s", error)
