"""Split text to a service's size limit, and escape mentions and links."""

import re
from bisect import bisect_right
from collections.abc import Callable

MAX_PARTS = 5
TRUNCATION_NOTICE = "\n[Truncated. The full text is in logs/notifications.log.]"

_MENTION_OR_LINK_PATTERN = re.compile(
    r"<(?=[!@#/]|[a-z])|@(?=everyone|here|channel|all|room)|\](?=\()", re.IGNORECASE
)


def escape_mentions(text: str) -> str:
    """Insert a zero-width space into the chat markup for mentions and masked links."""
    return _MENTION_OR_LINK_PATTERN.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)


def split_text(
    text: str, limit: int, measure_size: Callable[[str], int], max_parts: int = MAX_PARTS
) -> list[str]:
    """Split `text` at line breaks, else at spaces, so that no number is split."""
    parts: list[str] = []
    while len(text) > limit or measure_size(text) > limit:
        if len(parts) == max_parts - 1:
            return [
                *parts,
                text[
                    : _find_part_end(text, limit - measure_size(TRUNCATION_NOTICE), measure_size)
                ].rstrip()
                + TRUNCATION_NOTICE,
            ]
        end = _find_part_end(text, limit, measure_size)
        parts.append(text[:end])
        text = text[end:]
    return [part for part in [*parts, text] if part.strip()]


def _find_part_end(text: str, limit: int, measure_size: Callable[[str], int]) -> int:
    max_length = (
        bisect_right(range(limit + 1), limit, key=lambda length: measure_size(text[:length])) - 1
    )
    return (
        text.rfind("\n", max_length // 2, max_length) + 1
        or text.rfind(" ", max_length // 2, max_length) + 1
        or max_length
    )
