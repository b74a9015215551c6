"""Read a payload's current view: what the funds hold now."""

import math
from dataclasses import dataclass

from hermes_pipelines.review.facts.formatter import TimePhrase, describe_latest_filings
from hermes_pipelines.schemas import Payload, Row


@dataclass(frozen=True)
class HoldingRows:
    """Rows that cover one set of filings: a quarter's, or those of the current view."""

    rows: list[Row]
    time_phrase: TimePhrase

    def sum_column(self, column: str) -> float:
        return math.fsum(row[column] for row in self.rows)


def read_current_view(payload: Payload) -> HoldingRows | None:
    """Return the table `current`, or None if it is empty or the payload predates it."""
    if not (rows := payload.extras.get("current")):
        return None
    fund_count, oldest, newest = (
        payload.extras[name] for name in ("current_funds", "oldest_as_of", "newest_as_of")
    )
    en, zh = format_fund_count(fund_count), f"{fund_count:,}只基金"
    if oldest != newest:
        en, zh = f"{en}, the oldest as of {oldest}", f"{zh},最早为{oldest}"
    return HoldingRows(rows, describe_latest_filings(newest).append_note(en, zh))


def format_fund_count(fund_count: int) -> str:
    return "1 fund" if fund_count == 1 else f"{fund_count:,} funds"
