"""Senders: native ones for services that Apprise supports poorly, and Apprise for the rest."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from hermes_pipelines.operations.notifier.channels import NotificationChannel
from hermes_pipelines.operations.notifier.senders.apprise import AppriseSender
from hermes_pipelines.operations.notifier.senders.base import NotificationSender, SendError
from hermes_pipelines.operations.notifier.senders.feishu import FeishuSender
from hermes_pipelines.operations.notifier.senders.github import GitHubIssueSender
from hermes_pipelines.operations.notifier.senders.telegram import TelegramSender

_NATIVE_SENDERS: dict[str, type[NotificationSender]] = {
    "feishu": FeishuSender,
    "telegram": TelegramSender,
    "github": GitHubIssueSender,
}
_URL_LOGGER_NAMES = ("httpx", "urllib3.connectionpool", "apprise")


@contextmanager
def open_sender(channel: NotificationChannel) -> Iterator[NotificationSender]:
    """Yield the sender for `channel`. Any error in the block is raised as `SendError`."""
    with _suppress_library_logs() as warnings:
        try:
            yield _NATIVE_SENDERS.get(channel.service, AppriseSender)(channel.url.reveal())
        except SendError as error:
            error.args = (" ".join([str(error), *warnings[-1:]]),)
            raise
        except Exception as error:
            raise SendError(f"{type(error).__name__}: {error}") from None


def find_url_error(channel: NotificationChannel) -> str | None:
    """Return the validation error of the channel's URL, or None. Sends nothing."""
    try:
        with open_sender(channel):
            return None
    except SendError as error:
        return str(error)


@contextmanager
def _suppress_library_logs() -> Iterator[list[str]]:
    """Suppress library logs, which include URLs with tokens, and collect their warnings."""
    warnings: list[str] = []

    def capture_warning(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING:
            warnings.append(record.getMessage())
        return False

    for name in _URL_LOGGER_NAMES:
        logging.getLogger(name).addFilter(capture_warning)
    try:
        yield warnings
    finally:
        for name in _URL_LOGGER_NAMES:
            logging.getLogger(name).removeFilter(capture_warning)
