"""Parse HERMES_NOTIFY_URLS and route messages to channels."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from hermes_pipelines.operations.notifier.message import NotificationKind, NotificationMessage
from hermes_pipelines.settings import SecretValue, Settings

LOG_CHANNEL = "log"
"""A job whose only channel is this one has its reports logged and archived but not sent."""

_KINDS_BY_LABEL: dict[str, set[NotificationKind]] = {
    "reports": {"report"},
    "report": {"report"},
    "alerts": {"alert", "recovery"},
    "alert": {"alert", "recovery"},
    "progress": {"progress"},
}
_SERVICES_BY_SCHEME = {"tgram": "telegram", "lark": "feishu", "mailto": "email", "mailtos": "email"}
_FEISHU_WEBHOOK_PATTERN = re.compile(r"https?://[^/]+/open-apis/bot/v2/hook/")
_LABELS_REGEX = r"[\w-]+(?:\s*,\s*[\w-]+)*\s*=\s*"
# A URL ends at whitespace, or at a comma or semicolon that is followed by another entry.
_ENTRY_PATTERN = re.compile(
    rf"({_LABELS_REGEX}(?=\w+://))?([^\s,;]\S*?)(?=[,;]?(?:\s|$)|[,;](?:{_LABELS_REGEX})?\w+://)"
)


@dataclass(frozen=True)
class NotificationChannel:
    position: int
    """One-based position in the setting.

    Identifies the channel in errors, since its URL is secret.
    """
    service: str
    """`invalid` if the entry is not a URL."""
    url: SecretValue
    kinds: frozenset[NotificationKind]
    names: frozenset[str]

    @property
    def id(self) -> str:
        return hashlib.sha256(self.url.reveal().encode()).hexdigest()[:16]

    def __str__(self) -> str:
        return f"URL {self.position} of HERMES_NOTIFY_URLS ({self.service})"

    def matches_name(self, name: str) -> bool:
        return name in self.names or (name == self.service and not self.names)

    def accepts_message(self, message: NotificationMessage) -> bool:
        """Route reports to a job's dedicated channels if any, and alerts to general ones too."""
        if message.kind not in self.kinds:
            return False
        if message.job_name.lower() in self.names or any(map(self.matches_name, message.channels)):
            return True
        return not self.names and (not message.channels or message.kind in _KINDS_BY_LABEL["alert"])


def parse_channels(settings: Settings) -> list[NotificationChannel]:
    text = settings.notify_urls.reveal() if settings.notify_urls else ""
    return [
        _parse_channel(position, *entry)
        for position, entry in enumerate(_ENTRY_PATTERN.findall(text), 1)
    ]


def find_unknown_names(names: Sequence[str], channels: Sequence[NotificationChannel]) -> list[str]:
    return [
        name
        for name in names
        if name != LOG_CHANNEL and not any(channel.matches_name(name) for channel in channels)
    ]


def _parse_channel(position: int, labels: str, url: str) -> NotificationChannel:
    label_set = set(re.findall(r"[\w-]+", labels.lower()))
    kind_labels = label_set & _KINDS_BY_LABEL.keys()
    kinds = frozenset(
        kind for label in kind_labels or _KINDS_BY_LABEL for kind in _KINDS_BY_LABEL[label]
    )
    return NotificationChannel(
        position, _detect_service(url), SecretValue(url), kinds, frozenset(label_set - kind_labels)
    )


def _detect_service(url: str) -> str:
    if _FEISHU_WEBHOOK_PATTERN.match(url):
        return "feishu"
    scheme = match[1].lower() if (match := re.match(r"(\w+)://.", url)) else "invalid"
    return _SERVICES_BY_SCHEME.get(scheme, scheme)
