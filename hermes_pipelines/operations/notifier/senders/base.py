"""The sender interface and shared HTTP helpers."""

import re
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

import httpx

from hermes_pipelines.operations.notifier.message import NotificationMessage

TIMEOUT_SECS = 10


class SendError(Exception):
    def __init__(
        self,
        reason: str,
        *,
        retry_after_secs: float | None = None,
        is_message_specific: bool = False,
    ) -> None:
        super().__init__(reason)
        self.retry_after_secs = retry_after_secs
        self.is_message_specific = is_message_specific
        """The service is up but rejects this message, which must not block the others."""


class NotificationSender(ABC):
    min_interval_secs: float = 0
    """The minimum interval between requests."""

    @abstractmethod
    def __init__(self, url: str) -> None: ...

    @abstractmethod
    def split_message(self, message: NotificationMessage) -> list[str]:
        """Split `message` into parts within the service's size limit."""

    @abstractmethod
    def send_part(self, message: NotificationMessage, part: str, *, is_retry: bool) -> None:
        """Send one part. `is_retry` means that an earlier attempt may have been delivered."""


def parse_channel_url(url: str, pattern: str, example: str) -> tuple[re.Match[str], dict[str, str]]:
    """Return the address match and the query options.

    `+` is preserved, since secrets contain it.
    """
    address, _, query = url.partition("?")
    if not (match := re.fullmatch(f"{pattern}/?", address, re.IGNORECASE)):
        raise SendError(f"The URL is not valid. Expected format: {example}.")
    pairs = (option.partition("=") for option in query.split("&"))
    return match, {name.lower(): unquote(value) for name, _, value in pairs}


def send_request(method: str, url: str, **options: Any) -> httpx.Response:
    try:
        return httpx.request(method, url, timeout=TIMEOUT_SECS, **options)
    except httpx.TransportError as error:
        raise SendError(f"The service cannot be reached ({type(error).__name__}).") from None


def parse_response_body(response: httpx.Response) -> dict[str, Any]:
    """Return the JSON object in `response`, or an empty one if a proxy or gateway responded."""
    with suppress(ValueError):
        if isinstance(body := response.json(), dict):
            return body
    return {}


def parse_retry_after(response: httpx.Response) -> float | None:
    header_value = response.headers.get("retry-after", "")
    return float(header_value) if header_value.isdecimal() else None
