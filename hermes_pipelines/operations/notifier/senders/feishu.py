"""Send messages to a Feishu or Lark custom bot."""

import base64
import hmac
import time
from typing import Any

import msgspec

from hermes_pipelines.operations.notifier.message import NotificationMessage
from hermes_pipelines.operations.notifier.senders import text
from hermes_pipelines.operations.notifier.senders.base import (
    NotificationSender,
    SendError,
    parse_channel_url,
    parse_response_body,
    parse_retry_after,
    send_request,
)

_WEBHOOK_PATH = "/open-apis/bot/v2/hook/"
_HOSTS = {"feishu": "https://open.feishu.cn", "lark": "https://open.larksuite.com"}
_MAX_TEXT_BYTES = 19_500
"""Leaves headroom under the request limit of 20 KB."""
_MESSAGE_ERROR_CODES = {9499, 19024}
"""Codes for a bad request and for a text that lacks the bot's keyword."""
_RATE_LIMIT_TEXT = "too many request"
"""Code 9499 also reports a rate limit, which only `msg` distinguishes from a bad request."""


class FeishuSender(NotificationSender):
    min_interval_secs = 0.6  # 100 per minute, which is stricter than the limit of 5 per second

    def __init__(self, url: str) -> None:
        pattern = rf"(?:(feishu|lark)://|(https?://[^/]+){_WEBHOOK_PATH})([\w-]+)"
        url_match, options = parse_channel_url(url, pattern, "feishu://TOKEN?secret=SECRET")
        self._webhook_url = (
            f"{url_match[2] or _HOSTS[url_match[1].lower()]}{_WEBHOOK_PATH}{url_match[3]}"
        )
        self._secret = options.get("secret")

    def split_message(self, message: NotificationMessage) -> list[str]:
        full_text = text.escape_mentions(f"{message.subject}\n{message.body}")
        return text.split_text(
            full_text, _MAX_TEXT_BYTES, lambda part: len(msgspec.json.encode(part))
        )

    def send_part(self, message: NotificationMessage, part: str, *, is_retry: bool) -> None:
        request_body: dict[str, Any] = {"msg_type": "text", "content": {"text": part}}
        if self._secret:
            now = int(time.time())
            request_body |= {"timestamp": str(now), "sign": compute_signature(now, self._secret)}
        response = send_request("POST", self._webhook_url, json=request_body)
        response_body = parse_response_body(response)
        if (code := response_body.get("code")) != 0:  # errors are returned with HTTP 200
            reason = str(response_body.get("msg", "no reason"))
            is_rate_limited = _RATE_LIMIT_TEXT in reason.lower()
            raise SendError(
                f"Rejected with {code or response.status_code}: {reason}.",
                retry_after_secs=parse_retry_after(response),
                is_message_specific=code in _MESSAGE_ERROR_CODES and not is_rate_limited,
            )


def compute_signature(timestamp: int, secret: str) -> str:
    """Compute the HMAC of an empty message, with the timestamp and the secret as the key."""
    return base64.b64encode(hmac.digest(f"{timestamp}\n{secret}".encode(), b"", "sha256")).decode()
