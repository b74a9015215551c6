"""Build facts from the point-in-time aggregates: valuations, indices and bond risk."""

from collections.abc import Iterator

from hermes_pipelines.analytics.aggregates.world_pe import WORLD
from hermes_pipelines.formatting import format_money, format_value
from hermes_pipelines.review.facts.formatter import (
    FactFormatter,
    FactSubject,
    TimePhrase,
    describe_day,
    describe_latest_filings,
    format_signed_percent,
)
from hermes_pipelines.review.facts.registry import CitableFact, escape_markdown
from hermes_pipelines.schemas import Payload

_MAX_COUNTRIES, _MAX_INDICES, _MAX_BONDS = 7, 8, 5
_INDEX_REGIONS: dict[str, tuple[str, ...]] = {
    "DAX": ("germany", "europe"),
    "FTSE": ("united kingdom", "europe"),
    "Nikkei": ("japan", "asia"),
    **dict.fromkeys(("Wilshire", "S&P", "Russell"), ("united states",)),
}
_DEFAULTED_RISK_SCORE = 100
_SPANS = ("1d", "1m", "ytd", "1y")


def build_valuation_facts(payload: Payload, formatter: FactFormatter) -> Iterator[CitableFact]:
    file_name = escape_markdown(payload.extras["source_file"])
    time_phrase = TimePhrase(f"in the file {file_name}", f"文件{file_name}中")
    rows = sorted(payload.rows, key=lambda row: -row["market_cap_usd"])[:_MAX_COUNTRIES]
    for row in rows:
        is_world = row["country"] == WORLD
        phrase = "companies worldwide" if is_world else "{} companies"
        if row["pe"] is not None:
            country = FactSubject(row["country_name"], phrase, "{}公司")
            placement = "lead" if is_world else "spare"
            yield formatter.build_level_fact(
                "pe", country, "number", row["pe"], time_phrase, placement=placement
            )
    yield formatter.build_table_fact(
        ("The largest markets", "最大的市场"),
        time_phrase,
        {"Market": "市场", "P/E": "市盈率", "Companies": "公司数", "Market value": "市值"},
        [
            (
                formatter.localize_name(row["country_name"]),
                format_value("number", row["pe"]),
                format_value("count", row["companies"]),
                format_money(row["market_cap_usd"]),
            )
            for row in rows
        ],
    )


def build_index_facts(payload: Payload, formatter: FactFormatter) -> Iterator[CitableFact]:
    rows, table_rows = payload.rows[:_MAX_INDICES], []
    for row in rows:
        index, day, is_first = _build_index_subject(row["index"]), row["as_of"], row is rows[0]
        placement = "body" if is_first else "spare"
        yield formatter.build_level_fact(
            "close", index, "number", row["close"], describe_day(day), placement=placement
        )
        for span in _SPANS:
            if (change := row[f"change_{span}"]) is not None:
                placement = "lead" if is_first and span == "ytd" else "spare"
                yield formatter.build_change_fact(
                    "index", index, change, describe_day(day, span), placement=placement
                )
        if (volatility := row["volatility_1y"]) is not None:
            yield formatter.build_level_fact(
                "volatility", index, "fraction", volatility, describe_day(day), placement="spare"
            )
        changes = [format_signed_percent(row[f"change_{span}"]) for span in _SPANS[1:]]
        table_rows.append(
            [
                formatter.localize_name(index.name),
                day,
                format_value("number", row["close"]),
                *changes,
            ]
        )
    columns = {"Index": "指数", "As of": "日期", "Close": "收盘", "1 month": "一个月"}
    columns |= {"Year to date": "年初至今", "1 year": "一年"}
    yield formatter.build_table_fact(
        ("Each index at its latest close", "各指数的最新收盘"),
        TimePhrase("", ""),
        columns,
        table_rows,
    )


def build_bond_risk_facts(payload: Payload, formatter: FactFormatter) -> Iterator[CitableFact]:
    time_phrase, extras = (
        describe_latest_filings(max(row["as_of"] for row in payload.rows)),
        payload.extras,
    )
    defaulted_count = extras["bonds_in_default_or_arrears"]
    yield formatter.build_level_fact(
        "bonds_in_default", None, "count", defaulted_count, time_phrase, placement="lead"
    )
    yield formatter.build_level_fact("bonds", None, "count", extras["bonds"], time_phrase)
    defaulted_rows = [row for row in payload.rows if row["risk_score"] >= _DEFAULTED_RISK_SCORE]
    performing_rows = [row for row in payload.rows if row["risk_score"] < _DEFAULTED_RISK_SCORE]
    # Bonds without a spread rank last.
    performing_rows = [row for row in performing_rows if row["spread_bp"] is not None]
    en, zh = ("model", "模型") if extras["method"] == "model" else ("spread", "利差")
    for caption, rows in {
        ("First-ranked bonds in default or arrears", "排名最前的违约或欠息债券"): defaulted_rows,
        (f"Riskiest other bonds, by {en},", f"按{zh}排名风险最高的其他债券"): performing_rows,
    }.items():
        table_rows = []
        for row in rows[:_MAX_BONDS]:
            issuer, title = row["issuer"] or row["security_id"], row["title"] or row["security_id"]
            title_names_issuer = issuer.casefold() in title.casefold()
            name = escape_markdown(title if title_names_issuer else f"{issuer}: {title}")
            price, spread = format_value("number", row["price"]), row["spread_bp"]
            spread_text = format_value("count", spread and round(spread))
            table_rows.append([name, price, spread_text, format_money(row["market_value_usd"])])
        if table_rows:
            columns = {"Bond": "债券", "Price": "价格", "Spread (bp)": "利差(基点)", "Held": "持有"}
            yield formatter.build_table_fact(caption, time_phrase, columns, table_rows)


def _build_index_subject(name: str) -> FactSubject:
    return FactSubject(name, "the {}", part_of=_INDEX_REGIONS.get(name.partition(" ")[0], ()))
