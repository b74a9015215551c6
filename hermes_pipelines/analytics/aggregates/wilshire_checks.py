"""Checks that the index figures must pass before they are published."""

from typing import TYPE_CHECKING

from hermes_pipelines.analytics.checks import record_total
from hermes_pipelines.analytics.declaration import AggregateCheck, Result
from hermes_pipelines.reference.indices import INDICES_BY_NAME

if TYPE_CHECKING:
    from hermes_pipelines.analytics.workspace import Workspace

MAX_CLOSURE_DAYS = 14
"""Two closes further apart than this are not consecutive sessions."""


def _check_closes_match_source(workspace: "Workspace", result: Result) -> list[str]:
    last_closes = workspace.rows(
        'SELECT "index", max("date") AS as_of, arg_max(close, "date") AS close '
        'FROM index_closes WHERE close > 0 GROUP BY "index", source_id'
    )
    source_closes = {tuple(row.values()) for row in last_closes}
    staged_closes = {(row["index"], row["as_of"], row["close"]) for row in result["rows"]}
    source_indices = {index for index, _, _ in source_closes}
    missing_indices = source_indices - {index for index, _, _ in staged_closes}
    record_total("indices, result", len(staged_closes))
    record_total("indices, source", len(source_indices))
    record_total("closes that match", len(staged_closes & source_closes))
    return [f"{index} is loaded but has no row" for index in sorted(missing_indices)] + [
        f"{index}: no loaded file ends with {close:,.2f} on {day}"
        for index, day, close in sorted(staged_closes - source_closes)
    ]


def _check_files_agree(workspace: "Workspace", result: Result) -> list[str]:
    sources = workspace.lake.manifest.sources
    return [
        f"{row['index']}: {sources[row['first_source_id']].name} and "
        f"{sources[row['second_source_id']].name} differ by {row['median_difference']:.1%} on "
        "their common dates, so they are different series. Unload the file that is not this "
        "index"
        for row in workspace.rows("wilshire_file_differences.sql")
    ]


def _check_moves_are_plausible(workspace: "Workspace", result: Result) -> list[str]:
    return [
        f"{row['index']} moves from {row['previous_close']:,.2f} to {row['close']:,.2f} on "
        f"{row['date']}. Unload the file with the wrong close, correct it and load it again"
        for row in workspace.rows("wilshire_jumps.sql", max_closure=MAX_CLOSURE_DAYS)
        if row["index"]
        in INDICES_BY_NAME  # a user-defined series, such as the VIX, may move this much
    ]


CHECKS = (
    AggregateCheck(
        "reconciles_with_source",
        "Every loaded index has a row whose date and close match the last row of a loaded file.",
        _check_closes_match_source,
    ),
    AggregateCheck(
        "files_agree",
        "Files for the same index agree within 1% on their common dates.",
        _check_files_agree,
    ),
    AggregateCheck(
        "moves_are_plausible",
        "No stock index gains half or loses a third in one session, which indicates a misplaced "
        "digit.",
        _check_moves_are_plausible,
    ),
)
