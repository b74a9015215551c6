"""Send messages to a Telegram bot. Apprise's plugin does not honor `retry_after`."""

from typing import Any
from urllib.parse import unquote

from hermes_pipelines.operations.notifier.message import NotificationMessage
from hermes_pipelines.operations.notifier.senders import text
from hermes_pipelines.operations.notifier.senders.base import (
    NotificationSender,
    SendError,
    parse_channel_url,
    parse_response_body,
    send_request,
)

_MAX_CHARACTERS = 4096


class TelegramSender(NotificationSender):
    min_interval_secs = 1

    def __init__(self, url: str) -> None:
        pattern = r"(?:tgram|telegram)://(?:bot)?(\d+:[\w-]+)/([@%\w-]+)(?::(\d+))?"
        url_match, options = parse_channel_url(
            url, pattern, "tgram://BOT_TOKEN/CHAT_ID, one chat per URL"
        )
        api_url = options.get("api", "https://api.telegram.org").rstrip("/")
        self._endpoint = f"{api_url}/bot{url_match[1]}/sendMessage"
        chat_id = unquote(url_match[2])
        self._chat_parameters: dict[str, Any] = {
            "chat_id": f"@{chat_id}" if chat_id[0].isalpha() else chat_id
        }
        if topic := url_match[3] or options.get("topic"):
            self._chat_parameters["message_thread_id"] = int(topic)

    def split_message(self, message: NotificationMessage) -> list[str]:
        return text.split_text(
            f"{message.subject}\n{message.body}", _MAX_CHARACTERS, _count_utf16_units
        )

    def send_part(self, message: NotificationMessage, part: str, *, is_retry: bool) -> None:
        # Without parse_mode, the text is not interpreted as markup.
        request_body = {
            **self._chat_parameters,
            "text": part,
            "link_preview_options": {"is_disabled": True},
        }
        response = send_request("POST", self._endpoint, json=request_body)
        response_body = parse_response_body(response)
        if not response_body.get("ok"):
            reason = response_body.get("description", "no reason")
            raise SendError(
                f"Rejected with {response.status_code}: {reason}.",
                retry_after_secs=response_body.get("parameters", {}).get("retry_after"),
                is_message_specific=response.status_code == 400 and "chat" not in reason,
            )


def _count_utf16_units(part: str) -> int:
    return len(part.encode("utf-16-le")) // 2
