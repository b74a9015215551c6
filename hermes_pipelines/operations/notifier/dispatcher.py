"""Dispatch outbox messages to their channels, within each channel's rate limit."""

import time
from contextlib import suppress

import msgspec
from filelock import FileLock, Timeout

from hermes_pipelines.operations.notifier import channels, senders
from hermes_pipelines.operations.notifier.channels import NotificationChannel
from hermes_pipelines.operations.notifier.message import ChannelDelivery, NotificationMessage
from hermes_pipelines.operations.notifier.outbox import NotificationOutbox
from hermes_pipelines.operations.notifier.senders.base import SendError
from hermes_pipelines.operations.redaction import redact_secrets
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.files import write_atomically

MESSAGE_TTL_SECS = {
    "progress": 3600,
    "report": 7 * 86400,
    "alert": 7 * 86400,
    "recovery": 7 * 86400,
}
INITIAL_BACKOFF_SECS = 15
MAX_BACKOFF_SECS = 900
MAX_RETRY_AFTER_SECS = 86400
_DISPATCH_TIMEOUT_SECS = 15
"""No request starts after this time. Remaining messages wait for the next dispatch."""
_MAX_WAIT_SECS = 3
_MAX_ERROR_LENGTH = 500


class _RateLimitState(msgspec.Struct):
    """The rate limit and backoff state of one channel, shared by all processes."""

    not_before: float = 0
    failure_count: int = msgspec.field(name="failures", default=0)
    last_error: str | None = msgspec.field(name="problem", default=None)


def dispatch_outbox(settings: Settings, outbox: NotificationOutbox) -> None:
    """Send the pending messages, unless another process is dispatching.

    In that case they are left to that process or to the sensor.
    """
    lock = FileLock(settings.ensure_directory("locks") / "courier.lock", timeout=_MAX_WAIT_SECS)
    with suppress(Timeout), lock:
        dispatcher = _OutboxDispatcher(settings, outbox)
        seen_ids: set[str] = set()
        while new_messages := [
            message for message in outbox.list_pending() if message.id not in seen_ids
        ]:
            for message in new_messages:
                seen_ids.add(message.id)
                dispatcher.send_message(message)


class _OutboxDispatcher:
    def __init__(self, settings: Settings, outbox: NotificationOutbox) -> None:
        self._settings, self._outbox = settings, outbox
        self._channels = channels.parse_channels(settings)
        self._deadline = time.monotonic() + _DISPATCH_TIMEOUT_SECS
        self._blocked_channel_ids: set[str] = set()
        """Channels with an earlier message still pending, so that a recovery cannot precede its
        alert.
        """
        self._rate_limits_path = settings.ensure_directory("notifications") / "channels.json"
        self._rate_limits: dict[str, _RateLimitState] = {}
        with suppress(FileNotFoundError, ValueError, msgspec.DecodeError):
            self._rate_limits = msgspec.json.decode(
                self._rate_limits_path.read_bytes(), type=dict[str, _RateLimitState]
            )

    def send_message(self, message: NotificationMessage) -> None:
        previous_error = message.last_error
        if time.time() - message.created_at > MESSAGE_TTL_SECS[message.kind]:
            self._outbox.log_message(
                message, f"Expired and will not be retried. {message.last_error or ''}"
            )
            return self._outbox.archive_message(message)
        if not self._channels:
            return None  # the posting process has channel settings that this process lacks
        target_channels = [
            channel for channel in self._channels if channel.accepts_message(message)
        ]
        pending_channels = [
            channel for channel in target_channels if not self._send_to_channel(channel, message)
        ]
        if unknown_names := channels.find_unknown_names(message.channels, self._channels):
            message.last_error = f"No URL in HERMES_NOTIFY_URLS has the label {unknown_names[0]}."
        elif not pending_channels:
            message.last_error = None
            return self._outbox.archive_message(message)
        if message.last_error != previous_error:
            self._outbox.save_message(message)
            self._outbox.log_message(message, f"Queued for retry. {message.last_error}")
        return None

    def _send_to_channel(self, channel: NotificationChannel, message: NotificationMessage) -> bool:
        """Send the remaining parts of `message`, and return whether delivery is complete."""
        delivery = message.deliveries.setdefault(channel.id, ChannelDelivery())
        rate_limit = self._rate_limits.setdefault(channel.id, _RateLimitState())
        if delivery.is_complete or time.time() < delivery.not_before:
            return delivery.is_complete
        while (
            not delivery.is_complete
            and channel.id not in self._blocked_channel_ids
            and self._wait_for_rate_limit(rate_limit)
        ):
            delivery.attempt_count += 1
            # save first, so that an attempt interrupted by a crash is counted
            self._outbox.save_message(message)
            try:
                self._send_part(channel, message, delivery, rate_limit)
            except SendError as error:
                self._schedule_retry(channel, message, delivery, rate_limit, error)
                if error.is_message_specific:
                    return False
            finally:
                self._outbox.save_message(message)
                self._save_rate_limits()
        if not delivery.is_complete:
            self._blocked_channel_ids.add(channel.id)
            message.last_error = rate_limit.last_error or message.last_error
        return delivery.is_complete

    def _send_part(
        self,
        channel: NotificationChannel,
        message: NotificationMessage,
        delivery: ChannelDelivery,
        rate_limit: _RateLimitState,
    ) -> None:
        with senders.open_sender(channel) as sender:
            parts = sender.split_message(message)
            sender.send_part(
                message, parts[delivery.parts_sent], is_retry=delivery.attempt_count > 1
            )
        delivery.parts_sent += 1
        delivery.is_complete = delivery.parts_sent >= len(parts)
        rate_limit.not_before, rate_limit.failure_count, rate_limit.last_error = (
            time.time() + sender.min_interval_secs,
            0,
            None,
        )

    def _schedule_retry(
        self,
        channel: NotificationChannel,
        message: NotificationMessage,
        delivery: ChannelDelivery,
        rate_limit: _RateLimitState,
        error: SendError,
    ) -> None:
        message.last_error = redact_secrets(f"{channel}: {error}", self._settings)[
            :_MAX_ERROR_LENGTH
        ]
        if error.is_message_specific:
            delivery.not_before = time.time() + _compute_backoff_secs(delivery.attempt_count)
            return
        rate_limit.failure_count += 1
        delay_secs = min(
            error.retry_after_secs or _compute_backoff_secs(rate_limit.failure_count),
            MAX_RETRY_AFTER_SECS,
        )
        rate_limit.not_before, rate_limit.last_error = time.time() + delay_secs, message.last_error

    def _wait_for_rate_limit(self, rate_limit: _RateLimitState) -> bool:
        wait_secs = max(rate_limit.not_before - time.time(), 0)
        if wait_secs > _MAX_WAIT_SECS or time.monotonic() + wait_secs > self._deadline:
            return False
        time.sleep(wait_secs)
        return True

    def _save_rate_limits(self) -> None:
        rate_limits = {
            channel.id: self._rate_limits[channel.id]
            for channel in self._channels
            if channel.id in self._rate_limits
        }
        write_atomically(self._rate_limits_path, msgspec.json.encode(rate_limits))


def send_unpersisted_message(settings: Settings, message: NotificationMessage) -> None:
    """Send `message` once on each channel, for when the outbox is not writable."""
    for channel in channels.parse_channels(settings):
        if channel.accepts_message(message):
            with suppress(SendError), senders.open_sender(channel) as sender:
                sender.send_part(message, sender.split_message(message)[0], is_retry=False)


def _compute_backoff_secs(failure_count: int) -> float:
    return float(min(INITIAL_BACKOFF_SECS * 2 ** min(failure_count - 1, 20), MAX_BACKOFF_SECS))
