"""The stored format of a notification."""

from typing import Literal

from msgspec import Struct, field

FORMAT_VERSION = 1

NotificationKind = Literal["report", "alert", "recovery", "progress"]


class NotificationAttachment(Struct, frozen=True):
    path: str
    text: str | None
    """The file's content when the message was created. None if it is too large or not text."""


class ChannelDelivery(Struct):
    """The delivery progress of a message on one channel."""

    attempt_count: int = field(name="tries", default=0)
    parts_sent: int = 0
    is_complete: bool = field(name="done", default=False)
    not_before: float = 0


class NotificationMessage(Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    id: str
    created_at: float = field(name="at")
    job_name: str = field(name="job")
    kind: NotificationKind
    title: str
    text: str
    urgent: bool = False
    alert_name: str | None = field(name="alert", default=None)
    """The name shared by an alert and its recovery."""
    attachments: list[NotificationAttachment] = []
    channels: list[str] = []
    """The job's dedicated channels."""
    deliveries: dict[str, ChannelDelivery] = {}
    """Keyed by channel ID."""
    last_error: str | None = field(name="problem", default=None)
    """Why the message has not been sent."""

    @property
    def subject(self) -> str:
        label = "URGENT" if self.urgent else self.kind.upper()
        return self.title if self.kind == "report" else f"[{label}] {self.title}"

    @property
    def body(self) -> str:
        return "\n".join(
            [self.text, *(f"File: {attachment.path}" for attachment in self.attachments)]
        ).strip()
