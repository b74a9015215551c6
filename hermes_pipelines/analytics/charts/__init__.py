"""An aggregate's declared chart, as a small SVG image.

It is written by hand because every run draws it again and Dagster stores it: a plotting library
would cost more than the rest of a run with nothing to do.
"""

from html import escape

from hermes_pipelines.analytics.charts.quarters import by_quarter
from hermes_pipelines.analytics.charts.ranking import ranking
from hermes_pipelines.analytics.charts.shapes import MARGIN, TOP, WIDTH, clipped, text
from hermes_pipelines.analytics.declaration import AggregateSpec
from hermes_pipelines.schemas import Payload

__all__ = ["chart_svg", "clipped"]


def chart_svg(aggregate: AggregateSpec, payload: Payload) -> str:
    """It brings its own white ground, so it reads the same on a light page and a dark one."""
    chart = aggregate.chart
    table = next(table for table in aggregate.tables if table.name == chart.table)
    kinds = {column.name: column.kind for column in table}
    rows = payload.table(table.name)
    if not rows:
        shapes, height = [text(MARGIN, TOP + 8, "Nothing to show.")], TOP + 32
    elif chart.kind == "quarters":
        shapes, height = by_quarter(chart, kinds[chart.value], rows)
    else:
        shapes, height = ranking(chart, kinds, rows)
    title = chart.title + (" (sample data)" if payload.sample else "")
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" role="img" aria-label="{escape(title)}" '
        'font-family="sans-serif" font-size="11" fill="#202124">'
        '<rect width="100%" height="100%" rx="8" fill="#fff"/>'
        f'<g font-size="15" font-weight="bold">{text(MARGIN, 28, title)}</g>'
        f"{''.join(shapes)}</svg>"
    )
