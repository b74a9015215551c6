"""Find funds, issuers and securities by name or identifier."""

from hermes_pipelines.analytics.tools.framework.declaration import LakeTool, ToolCall, ToolParameter
from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.schemas import Column, Table


def _add_search_terms(call: ToolCall) -> None:
    [row] = call.fetch_rows("SELECT trim(search_words($text)) AS phrase")
    if not (terms := row["phrase"].split()):
        raise InvalidDataError("`text` must contain a letter or a digit.")
    call.variables |= {"phrase": row["phrase"], "terms": terms, "longest_term": max(terms, key=len)}


TOOL = LakeTool(
    name="search",
    description="Finds funds, issuers and securities: exact matches first, then the largest.",
    parameters=(
        ToolParameter("text", "text", "An identifier, a ticker, or the starts of a name's words"),
    ),
    rows=Table(
        "rows",
        "one row per fund, issuer or security",
        (
            Column("kind", "text", "fund, issuer or security", nullable=False),
            Column("id", "text", "The value for the parameter that `kind` names", nullable=False),
            Column("name", "text", "The name, or a security's title"),
            Column(
                "value_usd",
                "usd",
                "A fund's latest net assets; otherwise what the funds of the current view hold",
            ),
            Column("detail", "text", "A fund's tickers, or a security's issuer"),
        ),
        key=("kind", "id"),
    ),
    order_by="is_exact DESC, value_usd DESC NULLS LAST, kind, id",
    setup_files=("search_index.sql",),
    prepare=_add_search_terms,
    uses_current_view=True,
)
