"""Build facts for an aggregate that has no topic, from its declared columns."""

from hermes_pipelines.analytics.declaration import AggregateSpec
from hermes_pipelines.formatting import format_value
from hermes_pipelines.review.facts.formatter import FactFormatter, TimePhrase
from hermes_pipelines.review.facts.registry import CitableFact, escape_markdown
from hermes_pipelines.review.vocabulary import Language
from hermes_pipelines.schemas import Payload

_MAX_TABLE_ROWS = 20


def build_declared_facts(
    aggregate: AggregateSpec, payload: Payload, language: Language
) -> list[CitableFact]:
    """Return one table fact with the first rows, or the newest quarters' if it has quarters."""
    rows, table = payload.rows, aggregate.rows
    if aggregate.chart.kind == "quarters" and aggregate.chart.table == table.name:
        rows = sorted(rows, key=lambda row: row[aggregate.chart.label], reverse=True)
    cells = [
        [escape_markdown(format_value(column.kind, row.get(column.name))) for column in table]
        for row in rows[:_MAX_TABLE_ROWS]
    ]
    if not cells:
        return []
    title = escape_markdown(aggregate.description.rstrip("."))
    caption = (
        f"{title} ({len(cells)} of {len(rows):,} rows)",
        f"{title} ({len(cells)}/{len(rows):,})",
    )
    headings = {name: name for name in map(escape_markdown, table.column_names)}
    formatter = FactFormatter(aggregate.name, language)
    return [formatter.build_table_fact(caption, TimePhrase("", ""), headings, cells)]
