"""Read and edit a job's STATE.md, in the Hermes convention."""

import hashlib
import re
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Literal, cast, get_args

from hermes_pipelines.operations.state.markdown import MarkdownDocument

FORMAT_VERSION = 1
MAX_IDEMPOTENCY_KEYS = 200
MAX_GENERATED_LESSONS = 20
MAX_SKIPPED_ITEMS = 20
_MAX_LINE_LENGTH = 500

ExecutionStatus = Literal["idle", "running", "paused", "failed"]
AutonomyLevel = Literal["L1", "L2", "L3"]
CounterName = Literal["Total runs", "Successes", "Failures", "Skipped"]

RUN_SECTION, PROGRESS_SECTION, LESSONS_SECTION, KEYS_SECTION = (
    "Current Run",
    "Progress",
    "Lessons Learned",
    "Idempotency Keys",
)
_SKIPPED_SECTION = "Skipped Items"
_GENERATED_SUFFIX = " (recorded by the job)"
"""Suffix of lessons written by the job. Only these are evicted for newer ones."""
_DATED_ENTRY_PATTERN = re.compile(r"(\d{4}-\d\d-\d\d)\s*:\s*(.*)")
_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")

_TEMPLATE = f"""\
# STATE: {{job_name}}

## Schema
- **Version**: {FORMAT_VERSION}
- **Lock**: fcntl.flock

## {RUN_SECTION}
- **Last run**: never
- **Status**: idle
- **Level**: L3

## {PROGRESS_SECTION}

| Metric | Value |
|--------|-------|
| Total runs | 0 |
| Successes | 0 |
| Failures | 0 |
| Skipped | 0 |

## {LESSONS_SECTION}

## {KEYS_SECTION}
"""


class StateDocument(MarkdownDocument):
    @classmethod
    def from_template(cls, job_name: str) -> "StateDocument":
        return cls(_TEMPLATE.format(job_name=job_name))

    def find_corruption(self) -> str | None:
        """Return the reason that this is not a valid STATE.md, or None if it is valid."""
        if not is_text(self.to_text()):
            return "it is not text"
        if missing := [
            name
            for name in (RUN_SECTION, PROGRESS_SECTION, LESSONS_SECTION, KEYS_SECTION)
            if not self.has_section(name)
        ]:
            return f'it has no section "{missing[0]}"'
        if self.status not in get_args(ExecutionStatus):
            return "its Status is not idle, running, paused or failed"
        if self.level not in get_args(AutonomyLevel):
            return "its Level is not L1, L2 or L3"
        return None

    @property
    def version(self) -> int:
        raw_value = _get_first_word(self.get_field("Schema", "Version") or "")[:9]
        return int(raw_value) if raw_value.isdecimal() else FORMAT_VERSION

    @property
    def status(self) -> ExecutionStatus:
        """The job's status. `Status: paused` takes effect anywhere in the file."""
        raw_value = _get_first_word(self.get_field(RUN_SECTION, "Status") or "").lower()
        return "paused" if self._find_pause_lines() else cast(ExecutionStatus, raw_value)

    @status.setter
    def status(self, status: ExecutionStatus) -> None:
        if status != self.status:
            self.set_field(RUN_SECTION, "Status", status)
            if status != "paused":
                self.remove_lines(*self._find_pause_lines())

    @property
    def level(self) -> AutonomyLevel:
        raw_value = _get_first_word(self.get_field(RUN_SECTION, "Level") or "L3").upper()
        return cast(AutonomyLevel, f"L{raw_value.removeprefix('L')}")

    @level.setter
    def level(self, level: AutonomyLevel) -> None:
        self.set_field(RUN_SECTION, "Level", level)

    def set_run_field(self, name: str, value: str | None) -> None:
        """Set a field in the Current Run section, or remove it if `value` is None."""
        self.set_field(RUN_SECTION, name, value and to_single_line(value))

    def get_counter(self, counter: CounterName) -> int:
        cells = {name.lower(): cell for name, cell in self.get_rows(PROGRESS_SECTION).items()}
        digits = cells.get(counter.lower(), "").replace(",", "")[:18]
        return int(digits) if digits.isdecimal() else 0

    def increment_counter(self, counter: CounterName) -> None:
        self.set_row(PROGRESS_SECTION, counter, self.get_counter(counter) + 1)

    def copy_counters(self, other: "StateDocument") -> None:
        for counter in get_args(CounterName):
            self.set_row(PROGRESS_SECTION, counter, other.get_counter(counter))

    def list_lessons(self) -> list[tuple[date | None, str]]:
        return [
            _parse_dated_entry(line.removesuffix(_GENERATED_SUFFIX))
            for line in self.list_entries(LESSONS_SECTION).values()
        ]

    def add_lesson(self, lesson: str) -> None:
        self._append_dated_entry(
            LESSONS_SECTION,
            to_single_line(lesson) + _GENERATED_SUFFIX,
            MAX_GENERATED_LESSONS,
            _GENERATED_SUFFIX,
        )

    def list_idempotency_keys(self) -> dict[str, date]:
        """Map each `kind: id` key to the date on which it was recorded."""
        return {
            key: day
            for day, key in map(_parse_dated_entry, self.list_entries(KEYS_SECTION).values())
            if day
        }

    def has_idempotency_key(self, kind: str, item_id: str) -> bool:
        return _format_idempotency_key(kind, item_id) in self.list_idempotency_keys()

    def add_idempotency_key(self, kind: str, item_id: str) -> None:
        self._append_dated_entry(
            KEYS_SECTION, _format_idempotency_key(kind, item_id), MAX_IDEMPOTENCY_KEYS
        )

    def add_skipped_item(self, reason: str) -> None:
        self._append_dated_entry(_SKIPPED_SECTION, to_single_line(reason), MAX_SKIPPED_ITEMS)

    def _find_pause_lines(self) -> list[int]:
        fields = self.find_fields("Status").items()
        return [
            index
            for index, value in fields
            if _get_first_word(value).lower() in ("paused", "pause")
        ]

    def _append_dated_entry(self, section: str, text: str, limit: int, suffix: str = "") -> None:
        """Append an entry, evicting a duplicate and the oldest entries with `suffix` beyond
        `limit`.
        """
        entries = {
            index: _parse_dated_entry(line) for index, line in self.list_entries(section).items()
        }
        evictable = {
            index: entry_text
            for index, (day, entry_text) in entries.items()
            if day and entry_text.endswith(suffix)
        }
        retained_indexes = [index for index, entry_text in evictable.items() if entry_text != text][
            1 - limit :
        ]
        self.remove_lines(*evictable.keys() - retained_indexes)
        self.append_lines(section, f"- {datetime.now(UTC).date()}: {text}")


def is_text(text: str) -> bool:
    """Check for control characters, allowing ANSI escapes because users paste from terminals."""
    return not _CONTROL_CHARACTER_PATTERN.search(text.replace("\x1b", ""))


def to_single_line(text: str) -> str:
    line = " ".join(_CONTROL_CHARACTER_PATTERN.sub(" ", text).split())
    return line if len(line) <= _MAX_LINE_LENGTH else f"{line[: _MAX_LINE_LENGTH - 3]}..."


def _format_idempotency_key(kind: str, item_id: str) -> str:
    """Format a key on one line, appending a digest if that alters it, to prevent collisions."""
    full_key = f"{kind}: {item_id}"
    if (line := to_single_line(full_key)) == full_key:
        return line
    return f"{line} #{hashlib.sha256(ascii(full_key).encode()).hexdigest()[:16]}"


def _get_first_word(text: str) -> str:
    return re.split(r"[\W_]", text, maxsplit=1)[0]


def _parse_dated_entry(line: str) -> tuple[date | None, str]:
    if match := _DATED_ENTRY_PATTERN.match(line):
        with suppress(ValueError):
            return date.fromisoformat(match[1]), match[2]
    return None, line
