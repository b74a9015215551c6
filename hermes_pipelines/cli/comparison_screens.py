"""Print the holders of a security or an issuer, and the overlap of two funds."""

import math
import re

from hermes_pipelines.analytics.tools.framework.resolution import AMBIGUITY_MESSAGE
from hermes_pipelines.cli import tool_output
from hermes_pipelines.cli.tool_output import ToolCaller, get_facts, print_line, print_section
from hermes_pipelines.formatting import format_value
from hermes_pipelines.query.contract import QueryError, QueryResult

_IDENTIFIER = re.compile(r"(?=.*\d)[\w*@#]{9,12}|H-\w{20}|[A-Z0-9][A-Z0-9./-]{0,6}")
"""An ISIN, a CUSIP, a hash or an upper-case ticker."""


def print_holders(caller: ToolCaller, text: str, kind: str | None, limit: int) -> None:
    kinds = ["security", "issuer"] if _IDENTIFIER.fullmatch(text) else ["issuer", "security"]
    kind, result = _find_holders(caller, text, [kind] if kind else kinds, limit)
    facts = get_facts(result)
    subject = f"{facts['title']} ({facts['security_id']})" if kind == "security" else text
    tool_output.print_title(f"Holders of {subject}", result)
    if result.note:
        print_line(result.note)
    print_line(tool_output.describe_coverage(facts) or "No fund is in the current view.")
    rows = caller.list_all_rows("holders", **{kind: text}) if result.truncated else result.data
    held_values = [row["value_usd"] for row in rows if row["value_usd"]]
    print_line(
        f"{format_value('usd', math.fsum(held_values))} held by {len(held_values):,} of them."
    )
    column_names = ("fund_name", "fund_id", "as_of", "value_usd", "weight", "traded_usd")
    print_section("Largest holders", result, column_names)


def print_overlap(caller: ToolCaller, fund: str, other: str, limit: int) -> None:
    result = caller.call_tool("fund_overlap", fund=fund, other=other, limit=limit)
    facts = get_facts(result)
    total = format_value("fraction", facts["total_overlap"])
    tool_output.print_title(f"Overlap {total}, in {result.total_rows:,} securities", result)
    for label, prefix in (("weight", ""), ("other_weight", "other_")):
        print_line(f"{label}: {tool_output.describe_fund(facts, prefix)}")
    if result.note:
        print_line(result.note)
    column_names = ("issuer", "security_id", "weight", "other_weight", "overlap")
    print_section("Largest overlaps", result, column_names)


def _find_holders(
    caller: ToolCaller, text: str, kinds: list[str], limit: int
) -> tuple[str, QueryResult]:
    """Try `text` as each of `kinds`. An ambiguous value is an error, never a reason to go on."""
    messages = []
    for kind in kinds:
        try:
            return kind, caller.call_tool("holders", **{kind: text}, limit=limit)
        except QueryError as error:
            if error.kind != "invalid" or AMBIGUITY_MESSAGE in str(error):
                raise
            messages.append(str(error))
    raise QueryError("invalid", "\n".join(messages))
