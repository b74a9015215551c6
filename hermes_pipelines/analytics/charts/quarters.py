"""A stacked bar for each of the newest quarters or months."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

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

_MAX_SLOTS = 12
_GAP = "…"
_REST, _REST_COLOR = "Everything else", "#9aa0a6"

Stack = dict[str, float]
"""One quarter's amounts, by series."""


def by_quarter(chart: Chart, kind: ColumnKind, rows: list[Row]) -> Drawing:
    present = {row[chart.label] for row in rows}
    unit = "quarters" if "Q" in min(present) else "months"
    quarters = _slots(present)[-_MAX_SLOTS:]
    rows = [row for row in rows if row[chart.label] in quarters]
    incomplete = {row[chart.label] for row in rows if not row.get("complete", True)}
    colors, stacks = _stacks(chart, rows)
    low = min(sum(min(0, amount) for amount in stack.values()) for stack in stacks.values())
    high = max(sum(max(0, amount) for amount in stack.values()) for stack in stacks.values())
    ticks = _ticks(low, high)
    left, right, bottom = 72, WIDTH - MARGIN, 290
    pitch = (right - left) / len(quarters)
    half = min(pitch * 0.35, 40)

    def y(amount: float) -> float:
        return bottom - (amount - low) / (ticks[-1] - low) * (bottom - TOP - 8)

    boxes: dict[tuple[str, bool], list[str]] = defaultdict(list)
    labels = []
    for place, quarter in enumerate(quarters):
        x, faded = left + (place + 0.5) * pitch, quarter in incomplete
        stack, ends = stacks.get(quarter, {}), {True: 0.0, False: 0.0}
        for series in filter(stack.__contains__, colors):
            upward = stack[series] >= 0
            start, ends[upward] = ends[upward], ends[upward] + stack[series]
            boxes[colors[series], faded].append(box(x - half, y(start), x + half, y(ends[upward])))
        total = format_value(kind, math.fsum(stack.values())) if stack else "no data"
        labels.append(text(x, y(ends[True]) - 5, total + "*" * faded))
        labels.append(text(x, bottom + 17, quarter + "*" * faded))

    grid = "".join(f"M{left} {y(tick):.0f}H{right}" for tick in ticks)
    shapes = [
        f'<path d="{grid}" stroke="#e8eaed"/>',
        *(filled(paths, color, faded) for (color, faded), paths in boxes.items()),
        f'<path d="M{left} {y(0):.0f}H{right}" stroke="#5f6368"/>',
        aligned("end", [text(left - 8, y(tick) + 4, format_value(kind, tick)) for tick in ticks]),
        aligned("middle", labels),
    ]
    bottom += 24
    if chart.series:
        shapes += _legend(colors, bottom + 20)
        bottom += 4 + 18 * math.ceil(len(colors) / 3)
    if incomplete:
        bottom += 20
        note = f"* Incomplete: too few funds reported for it to be compared with other {unit}."
        shapes.append(text(MARGIN, bottom, note))
    if len(stacks) < len(present):
        bottom += 20
        shapes.append(text(MARGIN, bottom, f"The newest {len(stacks)} of {len(present)} {unit}."))
    return shapes, bottom + MARGIN


def _slots(quarters: set[str]) -> list[str]:
    """In order, with one slot for each gap, so that a gap in the data shows as a gap."""
    numbered = {_parse_slot_number(name): name for name in sorted(quarters)}
    slots: list[str] = []
    for number, name in numbered.items():
        slots += [_GAP, name] if slots and number - 1 not in numbered else [name]
    return slots


def _parse_slot_number(name: str) -> int:
    """Number a quarter (2025Q4) or a month (2025-12) so that consecutive ones differ by 1."""
    return int(name[:4]) * (4 if "Q" in name else 12) + int(name[5:])


def _stacks(chart: Chart, rows: list[Row]) -> tuple[dict[str, str], dict[str, Stack]]:
    """Each series' colour, largest first, and each quarter's stack. Small series go together."""
    amounts = [
        (row[chart.label], str(row[chart.series]) if chart.series else "", row[chart.value] or 0)
        for row in rows
    ]
    sizes: Counter[str] = Counter()
    for _, series, amount in amounts:
        sizes[series] += abs(amount)
    colors = dict(zip((series for series, _ in sizes.most_common()), COLORS, strict=False))
    if len(sizes) > len(colors):
        colors[_REST] = _REST_COLOR
    stacks: dict[str, Stack] = defaultdict(lambda: defaultdict(float))
    for quarter, series, amount in amounts:
        stacks[quarter][series if series in colors else _REST] += amount
    return colors, stacks


def _ticks(low: float, high: float) -> list[float]:
    """Round amounts, zero among them, from within the range to just over it."""
    rough = max(high - low, 1e-9) / 5
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= rough)
    first, last = math.ceil(low / step), max(math.ceil(high / step), 1)
    return [step * n for n in range(first, last + 1)]


def _legend(colors: dict[str, str], top: float) -> Iterator[str]:
    for place, (series, color) in enumerate(colors.items()):
        x, y = 72 + place % 3 * 224, top + place // 3 * 18
        yield filled([box(x, y - 9, x + 10, y + 1)], color)
        yield text(x + 16, y, clipped(series, 32))
