"""A bar for each of the first rows, with its figures beside it."""

from hermes_pipelines.analytics.charts.shapes import (
    COLORS,
    MARGIN,
    TOP,
    WIDTH,
    Drawing,
    aligned,
    box,
    clipped,
    filled,
    text,
)
from hermes_pipelines.analytics.declaration import Chart
from hermes_pipelines.formatting import format_value
from hermes_pipelines.schemas import ColumnKind, Row

_MAX_BARS = 20
_LEFT, _PITCH, _FIGURE_WIDTH = 250, 20, 78


def ranking(chart: Chart, kinds: dict[str, ColumnKind], rows: list[Row]) -> Drawing:
    shown = rows[:_MAX_BARS]
    # Rows may be years apart, and must not pass for one day's.
    figures = [chart.value, *chart.details, *({"as_of"} & kinds.keys())]
    right = WIDTH - MARGIN - _FIGURE_WIDTH * len(figures)
    ends = {name: right + _FIGURE_WIDTH * n for n, name in enumerate(figures, start=1)}
    values = [row[chart.value] or 0 for row in shown]
    low, high = min(0, *values), max(0, *values)
    scale = (right - _LEFT) / (high - low or 1)
    zero = _LEFT - low * scale

    headings = [
        text(x, TOP, name.removesuffix("_usd").replace("_", " ")) for name, x in ends.items()
    ]
    top, labels = TOP + 10, []
    gains: list[str] = []
    losses: list[str] = []
    for place, (row, value) in enumerate(zip(shown, values, strict=True)):
        y = top + place * _PITCH
        labels.append(text(_LEFT - 10, y + 11, clipped(row[chart.label] or "-", 32)))
        labels += [
            text(x, y + 11, format_value(kinds[name], row[name])) for name, x in ends.items()
        ]
        (losses if value < 0 else gains).append(box(zero, y, zero + value * scale, y + 14))
    bottom = top + len(shown) * _PITCH
    shapes = [
        filled(gains, COLORS[0]),
        filled(losses, COLORS[5]),
        f'<path d="M{zero:.0f} {top - 4}V{bottom}" stroke="#5f6368"/>',
        f'<g fill="#5f6368">{aligned("end", headings)}</g>',
        aligned("end", labels),
    ]
    if len(shown) < len(rows):
        bottom += _PITCH
        shapes.append(text(MARGIN, bottom, f"The first {len(shown)} of {len(rows):,} rows."))
    return shapes, bottom + MARGIN
