"""Checks that a bond ranking must pass before it is published."""

from itertools import pairwise
from typing import TYPE_CHECKING

from hermes_pipelines.analytics.aggregates.bond_risk.schema import MAX_FLAGGED_ROWS, MAX_ROWS
from hermes_pipelines.analytics.checks import compare_totals, record_total
from hermes_pipelines.analytics.declaration import AggregateCheck, Result

if TYPE_CHECKING:
    from hermes_pipelines.analytics.workspace import Workspace


def _check_universe_totals(workspace: "Workspace", result: Result) -> list[str]:
    control_rows = workspace.rows("universe_control.sql")
    return compare_totals([result], control_rows, (), ("positions", "market_value_usd"))


def _check_rows_match_holdings(workspace: "Workspace", result: Result) -> list[str]:
    if not (rows := result["rows"]):
        return []
    security_ids = [{"security_id": row["security_id"]} for row in rows]
    workspace.create_table_from_rows("published", security_ids, {"security_id": "VARCHAR"})
    control_rows = workspace.rows("rows_control.sql")
    return compare_totals(rows, control_rows, ("security_id",), ("funds", "market_value_usd"))


def _check_rank_order(_: "Workspace", result: Result) -> list[str]:
    rows = result["rows"]
    flagged_count = (
        result["bonds_in_default_or_arrears"] - result["bonds_immaterial_in_default_or_arrears"]
    )
    listed_flagged_count = min(flagged_count, MAX_FLAGGED_ROWS)
    expected_row_count = min(MAX_ROWS, result["bonds"] - flagged_count + listed_flagged_count)
    top_score_count = sum(row["risk_score"] == 100 for row in rows)
    record_total("rows, result", len(rows))
    record_total("rows, expected", expected_row_count)
    record_total("scores of 100, result", top_score_count)
    record_total("scores of 100, expected", listed_flagged_count)
    differences = []
    if [row["rank"] for row in rows] != list(range(1, expected_row_count + 1)):
        differences.append(
            f"the ranks of the {len(rows):,} rows are not the sequence 1 to {expected_row_count:,}"
        )
    if top_score_count != listed_flagged_count:
        differences.append(
            f"{top_score_count} bonds score 100, expected {listed_flagged_count} (those in "
            "default or arrears)"
        )
    differences += [
        f"rank {next_row['rank']} has risk_score {next_row['risk_score']}, higher than the "
        "previous rank"
        for previous_row, next_row in pairwise(rows)
        if next_row["risk_score"] > previous_row["risk_score"]
    ]
    return differences + [
        f"rank {row['rank']} has no reasons, or a risk_score outside 0 to 100"
        for row in rows
        if not (row["reasons"] and 0 <= row["risk_score"] <= 100)
    ]


CHECKS = (
    AggregateCheck(
        "reconciles_with_source",
        "The ranked bonds plus the excluded short positions and derivatives equal the control "
        "totals for debt and loans.",
        _check_universe_totals,
    ),
    AggregateCheck(
        "rows_match_their_holdings",
        "The fund count and market value of each listed security match its positions.",
        _check_rows_match_holdings,
    ),
    AggregateCheck(
        "riskiest_first",
        "Ranks are consecutive, defaults come first, scores descend within 0 to 100, and every "
        "row has reasons.",
        _check_rank_order,
    ),
)
