"""Property tests: tables round-trip through every supported export format."""

import csv
import io
from dataclasses import dataclass
from datetime import date, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

COUNTRIES = {"US": "United States", "DE": "Germany", "KR": "South Korea", "CI": "Côte d'Ivoire"}
NAMES = ["Acme, Inc.", "Société Générale", 'The "Best" Co', "A; B & C", "3M", "Total"]


@dataclass
class ExportFormat:
    """The export options of a table. `separator` is None for a workbook."""

    separator: str | None
    encoding: str
    line_end: str
    decimal_separator: str
    has_grouping: bool
    convert_case: object
    has_title: bool
    has_footer: bool
    has_blank_lines: bool
    newest_first: bool
    rotation: int

    def format_number(self, value):
        if self.separator is None and not self.has_grouping:
            return value
        text = f"{value:,.2f}" if self.has_grouping else f"{value:.2f}"
        return text.translate(str.maketrans(",.", ".,")) if self.decimal_separator == "," else text

    def serialize_table(self, headings, rows):
        rows = [
            list(map(self.convert_case, headings)),
            *(rows[::-1] if self.newest_first else rows),
        ]
        offset = self.rotation % len(headings)
        rows = [row[offset:] + row[:offset] for row in rows]
        if self.has_blank_lines:
            rows = [line for row in rows for line in (row, [])]
        rows = [["Export for the desk"], ["As of", "Mar 31, 2025"], []] * self.has_title + rows
        rows += [[], ["Source: our provider, 2025"]] * self.has_footer
        if self.separator is None:
            return {"Sheet1": rows}
        text = io.StringIO()
        csv.writer(text, delimiter=self.separator, lineterminator=self.line_end).writerows(rows)
        return text.getvalue().encode(self.encoding)


export_formats = st.builds(
    ExportFormat,
    separator=st.sampled_from([",", ";", "\t", "|", None]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    decimal_separator=st.sampled_from(".,"),
    convert_case=st.sampled_from([str, str.upper, str.lower, lambda text: text.replace(" ", "_")]),
    rotation=st.integers(0, 3),
)
companies = st.lists(
    st.tuples(
        st.sampled_from(NAMES),
        st.sampled_from(sorted(COUNTRIES)),
        st.integers(10**4, 10**8),
        st.integers(10**4, 10**7) | st.integers(-(10**7), -(10**4)),
    ),
    min_size=1,
    max_size=6,
    unique_by=(lambda company: company[0], lambda company: company[2] // 10**6),
)


@settings(max_examples=150)
@given(
    export_format=export_formats,
    company_rows=companies,
    by_code=st.booleans(),
    unit=st.sampled_from(["", " ($M)"]),
)
def test_read_market_file_round_trips_company_table(
    reader, export_format, company_rows, by_code, unit
):
    """Amounts are generated in units of $10,000."""
    scale = 0.01 if unit else 10_000
    rows = [
        [
            name,
            code if by_code else COUNTRIES[code],
            *(export_format.format_number(amount * scale) for amount in amounts),
        ]
        for name, code, *amounts in company_rows
    ]
    headings = ["Company Name", "Country", f"Market Cap{unit}", f"Net Income{unit}"]
    actual = reader(export_format.serialize_table(headings, rows)).rows
    actual = actual.select(["name", "country", "market_cap_usd", "earnings_usd"]).to_pylist()
    expected = [
        (name, code, market_cap * 1e4, earnings * 1e4)
        for name, code, market_cap, earnings in company_rows
    ]
    assert sorted(tuple(row.values()) for row in actual) == sorted(expected)


@settings(max_examples=150)
@given(
    export_format=export_formats,
    cents=st.lists(st.integers(1, 10**7), min_size=1, max_size=8),
    last_date=st.dates(date(1990, 1, 1), date(2025, 12, 31)).map(lambda day: day.replace(day=28)),
    date_format=st.sampled_from(
        [None, "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%b %d, %Y"]
    ),
)
def test_read_market_file_round_trips_index_history(
    reader, export_format, cents, last_date, date_format
):
    closes = sorted(
        (last_date - timedelta(5 * index), close_cents / 100)
        for index, close_cents in enumerate(cents)
    )
    rows = [
        [
            day.strftime(date_format) if date_format else day,
            export_format.format_number(7),
            export_format.format_number(close),
        ]
        for day, close in closes
    ]
    actual = reader(
        export_format.serialize_table(["Date", "Open", "Close"], rows), "W5000.csv"
    ).rows.to_pylist()
    assert actual == [
        {"index": "Wilshire 5000", "date": day, "close": close} for day, close in closes
    ]
