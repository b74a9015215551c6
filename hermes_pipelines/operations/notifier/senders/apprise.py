"""Send messages to email and every other service that Apprise supports."""

from pathlib import Path

from hermes_pipelines.operations.notifier.message import NotificationMessage
from hermes_pipelines.operations.notifier.senders import text
from hermes_pipelines.operations.notifier.senders.base import NotificationSender, SendError

_NOTIFY_TYPES = {"report": "success", "alert": "failure", "recovery": "success", "progress": "info"}


class AppriseSender(NotificationSender):
    def __init__(self, url: str) -> None:
        import apprise

        self._is_email = url.lower().startswith("mailto")
        asset = apprise.AppriseAsset(app_id="Hermes Pipelines")
        self._apprise = apprise.Apprise(asset=asset)
        if "overflow=" not in url:  # otherwise a long text is sent unsplit and rejected
            url += f"{'&' if '?' in url else '?'}overflow=split"
        if not self._apprise.add(url):
            raise SendError("The URL is not valid for any Apprise service.")

    def split_message(self, message: NotificationMessage) -> list[str]:
        body = message.body or message.title
        if self._is_email:
            return [body]
        return text.split_text(
            text.escape_mentions(body), text.MAX_PARTS * self._apprise[0].body_maxlen, len, 1
        )

    def send_part(self, message: NotificationMessage, part: str, *, is_retry: bool) -> None:
        from apprise.attachment.memory import AttachMemory

        attachments = [
            AttachMemory(
                content=attachment.text, name=Path(attachment.path).name, mimetype="text/plain"
            )
            for attachment in message.attachments
            if attachment.text and self._is_email
        ]
        if not self._apprise.notify(
            body=part,
            title=message.subject if self._is_email else text.escape_mentions(message.subject),
            notify_type=_NOTIFY_TYPES[message.kind],
            body_format="text",
            attach=attachments or None,
        ):
            raise SendError("Delivery failed.")
