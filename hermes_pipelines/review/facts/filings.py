"""Build facts from the quarterly aggregates: exposure, holdings, municipal debt and sectors."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from hermes_pipelines.analytics.aggregates.industry import UNCLASSIFIED
from hermes_pipelines.formatting import format_money, format_value
from hermes_pipelines.review.facts.current_view import HoldingRows, read_current_view
from hermes_pipelines.review.facts.formatter import (
    FactFormatter,
    FactSubject,
    describe_latest_filings,
    describe_quarter_change,
    format_signed_percent,
)
from hermes_pipelines.review.facts.quarters import (
    QuarterComparison,
    append_notional_note,
)
from hermes_pipelines.review.facts.registry import CitableFact, escape_markdown
from hermes_pipelines.review.vocabulary import load_us_states
from hermes_pipelines.schemas import Payload, Row

_MAX_TABLE_ROWS = 6
_VALUE_COLUMN, _NOTIONAL_COLUMN = "market_value_usd", "gross_notional_usd"
_ALL_HOLDINGS = FactSubject("all holdings")
_MUNICIPAL_DEBT = FactSubject("municipal debt")
_ASSET_TYPE_HEADING, _MARKET_VALUE_HEADING = {"Asset type": "资产类别"}, {"Market value": "市值"}


def build_exposure_facts(payload: Payload, formatter: FactFormatter) -> Iterator[CitableFact]:
    quarters = QuarterComparison(payload.table("by_quarter"), read_current_view(payload))
    breakdown, table_rows = quarters.breakdown, []
    yield from quarters.build_total_facts(formatter, "notional", _ALL_HOLDINGS, _NOTIONAL_COLUMN)
    yield from quarters.build_caveat_facts(formatter)
    previous_notionals = (
        {
            previous_row["asset_type"]: previous_row[_NOTIONAL_COLUMN]
            for previous_row in quarters.previous.rows
        }
        if quarters.previous
        else {}
    )
    for row in _select_top_rows(breakdown.rows, _NOTIONAL_COLUMN):
        asset_type, previous_notional = (
            _build_asset_subject(row),
            previous_notionals.get(row["asset_type"]),
        )
        yield formatter.build_level_fact(
            "notional",
            asset_type,
            "usd",
            row[_NOTIONAL_COLUMN],
            append_notional_note(breakdown.time_phrase, "notional", [row]),
            placement="spare",
        )
        change = row[_NOTIONAL_COLUMN] / previous_notional - 1 if previous_notional else None
        if quarters.previous and change is not None:
            time_phrase = describe_quarter_change(quarters.previous.name, quarters.current.name)
            yield formatter.build_change_fact(
                "notional", asset_type, change, time_phrase, placement="spare"
            )
        amounts = [
            format_money(row[_NOTIONAL_COLUMN]),
            format_value("count", row.get("positions_without_notional")),
            format_money(row[_VALUE_COLUMN]),
        ]
        table_rows.append(
            [
                formatter.localize_name(asset_type.name),
                *amounts,
                *[format_signed_percent(change)] * bool(previous_notionals),
            ]
        )
    columns = _ASSET_TYPE_HEADING | {"Gross notional": "名义敞口"}
    columns |= {"Positions without one": "无名义金额的头寸"} | _MARKET_VALUE_HEADING
    columns |= _build_change_heading(quarters, "Notional since {}", "敞口较{}")
    yield formatter.build_table_fact(
        ("Largest exposures", "最大的敞口"), breakdown.time_phrase, columns, table_rows
    )


def build_holdings_facts(payload: Payload, formatter: FactFormatter) -> Iterator[CitableFact]:
    quarters = QuarterComparison(payload.rows, read_current_view(payload))
    breakdown, previous, table_rows = quarters.breakdown, quarters.previous, []
    yield from quarters.build_total_facts(formatter, "market_value", _ALL_HOLDINGS, _VALUE_COLUMN)
    yield from quarters.build_fund_count_facts(formatter)
    yield from quarters.build_caveat_facts(formatter)
    for row in _select_top_rows(breakdown.rows, _VALUE_COLUMN):
        asset_type, share, change = (
            _build_asset_subject(row),
            row["share"],
            row["like_for_like_change"] if previous else None,
        )
        yield formatter.build_level_fact(
            "market_value",
            asset_type,
            "usd",
            row[_VALUE_COLUMN],
            breakdown.time_phrase,
            placement="spare",
        )
        if share is not None:
            yield formatter.build_level_fact(
                "share_of_holdings",
                asset_type,
                "fraction",
                share,
                breakdown.time_phrase,
                placement="spare",
            )
        if previous and change is not None:
            time_phrase = describe_quarter_change(previous.name, quarters.current.name)
            yield formatter.build_change_fact(
                "like_for_like", asset_type, change, time_phrase, placement="spare"
            )
        amounts = [format_money(row[_VALUE_COLUMN]), format_value("fraction", share)]
        table_rows.append(
            [
                formatter.localize_name(asset_type.name),
                *amounts,
                *[format_signed_percent(change)] * bool(previous),
            ]
        )
    columns = _ASSET_TYPE_HEADING | _MARKET_VALUE_HEADING | {"Share": "占比"}
    columns |= _build_change_heading(quarters, "Since {}, same funds", "可比口径较{}")
    yield formatter.build_table_fact(
        ("Largest holdings", "最大的持仓"), breakdown.time_phrase, columns, table_rows
    )


def build_municipal_facts(payload: Payload, formatter: FactFormatter) -> Iterator[CitableFact]:
    quarters = QuarterComparison(payload.rows, read_current_view(payload))
    (row,), time_phrase = quarters.breakdown.rows, quarters.breakdown.time_phrase
    yield from quarters.build_total_facts(formatter, "market_value", _MUNICIPAL_DEBT, _VALUE_COLUMN)
    if row["avg_coupon_pct"] is not None:
        yield formatter.build_level_fact(
            "coupon", _MUNICIPAL_DEBT, "percent", row["avg_coupon_pct"], time_phrase
        )
    yield formatter.build_level_fact(
        "distressed", _MUNICIPAL_DEBT, "usd", row["distressed_value_usd"], time_phrase
    )
    yield from quarters.build_caveat_facts(formatter)
    if states := _select_top_rows(payload.table("by_state"), _VALUE_COLUMN):
        table = formatter.build_table_fact(
            ("Municipal debt of the largest states", "规模最大的州的市政债"),
            describe_latest_filings(max(state["as_of"] for state in states)),
            {"State": "州"} | _MARKET_VALUE_HEADING | {"Share": "占比"},
            [
                (
                    escape_markdown(state["state"]),
                    format_money(state[_VALUE_COLUMN]),
                    format_value("fraction", state["share"]),
                )
                for state in states
            ],
        )
        names = (load_us_states().get(state["state"]) for state in states)
        yield replace(table, subjects=tuple(filter(None, names)))


def build_sector_facts(payload: Payload, formatter: FactFormatter) -> Iterator[CitableFact]:
    quarters = QuarterComparison(payload.rows, read_current_view(payload))
    current, previous, table_rows = quarters.breakdown, quarters.previous, []
    current_values, previous_values = _sum_by_sector(current), _sum_by_sector(previous)
    total, unclassified_value = (
        current.sum_column(_VALUE_COLUMN),
        current_values.pop(UNCLASSIFIED, 0),
    )
    largest_mover = max(
        current_values,
        key=lambda name: abs(current_values[name] - previous_values[name]),
        default=None,
    )
    for rank, (name, value) in enumerate(current_values.most_common()):
        sector = FactSubject(name, "the {} sector", "{}行业")
        share = value / total if total > 0 else None
        change = value / previous_values[name] - 1 if previous_values[name] > 0 else None
        yield formatter.build_level_fact(
            "market_value", sector, "usd", value, current.time_phrase, placement="spare"
        )
        if share is not None:
            placement = "spare" if rank else "body"
            yield formatter.build_level_fact(
                "share_of_corporate",
                sector,
                "fraction",
                share,
                current.time_phrase,
                placement=placement,
            )
        if previous and change is not None:
            time_phrase = describe_quarter_change(previous.name, quarters.current.name)
            placement = "lead" if name == largest_mover else "spare"
            yield formatter.build_change_fact(
                "market_value", sector, change, time_phrase, placement=placement
            )
        amounts = [format_money(value), format_value("fraction", share)]
        table_rows.append(
            [
                formatter.localize_name(name),
                *amounts,
                *[format_signed_percent(change)] * bool(previous),
            ]
        )
    if total > 0:
        yield formatter.build_level_fact(
            "unclassified", None, "fraction", unclassified_value / total, current.time_phrase
        )
    yield from quarters.build_caveat_facts(formatter)
    if table_rows:
        columns = {"Sector": "行业"} | _MARKET_VALUE_HEADING | {"Share": "占比"}
        columns |= _build_change_heading(quarters, "Value since {}", "市值较{}")
        yield formatter.build_table_fact(
            ("Corporate holdings", "各行业的公司证券持仓"), current.time_phrase, columns, table_rows
        )


def _sum_by_sector(holdings: HoldingRows | None) -> Counter[str]:
    values: Counter[str] = Counter()
    for row in holdings.rows if holdings else ():
        values[row["sector"]] += row[_VALUE_COLUMN]
    return values


def _build_asset_subject(row: Row) -> FactSubject:
    return FactSubject(
        "other assets" if row["asset_type"] == "OTHER" else row["asset_label"].lower()
    )


def _select_top_rows(rows: list[Row], column: str) -> list[Row]:
    return sorted(rows, key=lambda row: -row[column])[:_MAX_TABLE_ROWS]


def _build_change_heading(quarters: QuarterComparison, en: str, zh: str) -> dict[str, str]:
    previous = quarters.previous
    return {en.format(previous.name): zh.format(previous.name)} if previous else {}
