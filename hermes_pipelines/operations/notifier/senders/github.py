"""Send messages to GitHub Issues. A message opens an issue; a recovery closes its alert's."""

import hashlib
import re
import time
from typing import Any

import httpx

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

_MAX_TEXT_LENGTH = 65_000
"""Leaves headroom under the body limit of 65,536 characters."""
_PAGE_SIZE, _MAX_PAGES = 100, 10
_RATE_LIMIT_WAIT_SECS = 60


class GitHubIssueSender(NotificationSender):
    min_interval_secs = 1

    def __init__(self, url: str) -> None:
        pattern = r"github://([\w.-]+)@([\w-]+/[\w.-]+)"
        url_match, options = parse_channel_url(url, pattern, "github://TOKEN@OWNER/REPOSITORY")
        api_url = options.get("api", "https://api.github.com").rstrip("/")
        self._issues_url = f"{api_url}/repos/{url_match[2]}/issues"
        self._labels = list(filter(None, options.get("labels", "").split(",")))
        self._headers = {
            "Authorization": f"Bearer {url_match[1]}",
            "Accept": "application/vnd.github+json",
        }

    def split_message(self, message: NotificationMessage) -> list[str]:
        """Wrap the text in a code block, where GitHub renders no mentions, links or images."""
        escaped_text = re.sub("`(?=``)", "`\N{ZERO WIDTH SPACE}", message.body or message.title)
        return [
            f"```text\n{part}\n```"
            for part in text.split_text(escaped_text, _MAX_TEXT_LENGTH, len, max_parts=1)
        ]

    def send_part(self, message: NotificationMessage, part: str, *, is_retry: bool) -> None:
        if message.kind == "recovery":
            for issue_number in self._find_issues_with_marker(
                _format_alert_marker(message), "open"
            ):
                self._call_api("POST", f"/{issue_number}/comments", json={"body": part})
                self._call_api("PATCH", f"/{issue_number}", json={"state": "closed"})
        elif not (is_retry and self._find_issues_with_marker(_format_marker(message.id), "all")):
            markers = _format_marker(message.id) + (
                _format_alert_marker(message) if message.alert_name else ""
            )
            title = message.subject.replace("@", "@\N{ZERO WIDTH SPACE}")[:256]
            issue = {"title": title, "body": f"{part}\n{markers}", "labels": self._labels}
            self._call_api("POST", "", json=issue)

    def _find_issues_with_marker(self, marker: str, state: str) -> list[int]:
        """Scan the newest issues for `marker`, because the search API indexes them with a delay."""
        issue_numbers = []
        for page in range(1, _MAX_PAGES + 1):
            issues = self._call_api(
                "GET", "", params={"state": state, "per_page": _PAGE_SIZE, "page": page}
            )
            last_lines = {
                issue["number"]: (issue["body"] or "").rpartition("\n")[2] for issue in issues
            }
            issue_numbers = [
                issue_number for issue_number, line in last_lines.items() if marker in line
            ]
            if issue_numbers or len(issues) < _PAGE_SIZE:
                break
        return issue_numbers

    def _call_api(self, method: str, path: str, **options: Any) -> Any:
        response = send_request(method, self._issues_url + path, headers=self._headers, **options)
        if response.is_success:
            return response.json()
        reason = parse_response_body(response).get("message", "no reason")
        raise SendError(
            f"Rejected with {response.status_code}: {reason}.",
            retry_after_secs=parse_retry_after(response)
            or _get_rate_limit_wait_secs(response, reason),
            is_message_specific=response.status_code == 422,
        )


def _get_rate_limit_wait_secs(response: httpx.Response, reason: str) -> float | None:
    if response.headers.get("x-ratelimit-remaining") == "0":
        return max(float(response.headers.get("x-ratelimit-reset", 0)) - time.time(), 1)
    return _RATE_LIMIT_WAIT_SECS if "rate limit" in reason else None


def _format_alert_marker(message: NotificationMessage) -> str:
    return _format_marker(
        hashlib.sha256(f"{message.job_name} {message.alert_name}".encode()).hexdigest()[:32]
    )


def _format_marker(marker_id: str) -> str:
    return f"<!-- hermes-pipelines {marker_id} -->"
