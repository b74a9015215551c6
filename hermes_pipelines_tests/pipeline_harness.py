"""A test harness that writes small filings, loads them and reads the aggregates."""

from itertools import count

from hermes_pipelines.analytics import publishing
from hermes_pipelines.analytics.catalog import discover_aggregates
from hermes_pipelines.ingest import loader
from hermes_pipelines_tests.ingest.nport import builders
from hermes_pipelines_tests.oracle.tolerance import approximate_rows

FILING_AGGREGATES = ("notional_aggregation", "asset_holdings_trend", "municipal_debt_summary")
FUND_AGGREGATES = ("fund_flow_trend", "counterparty_exposure", "top_holdings", "fund_risk_ranking")


def build_holding(value, asset="EC", extra="", **overrides):
    return builders.build_position_xml(extra, valUSD=value, assetCat=asset, **overrides)


def build_currency_xml(code, rate):
    return f'<currencyConditional curCd="{code}" exchangeRt="{rate}"/>'


def build_derivative(contract, asset="DIR", value=0, **overrides):
    return build_holding(value, asset, f"<derivativeInfo>{contract}</derivativeInfo>", **overrides)


class PipelineHarness:
    def __init__(self, settings, directory):
        self.settings = settings
        self.directory = directory
        self._file_counter = count()
        directory.mkdir(parents=True, exist_ok=True)

    def write_filing(
        self, *positions, fund=1, on="2025-03-31", net_assets=1e9, signed=None, **general_info
    ):
        """Write an N-PORT filing for the period that ends `on`, and return its path."""
        if fund == 0:  # S000000000 is a placeholder, so only an LEI can identify this fund
            general_info.setdefault("seriesLei", "5493000000000000ZZ00")
        general_info = {"seriesId": f"S{fund:09}", "repPdDate": on} | general_info
        xml = builders.build_filing_xml(*positions, **general_info).replace(
            ">1000</net", f">{net_assets}</net"
        )
        path = self.directory / f"filing-{next(self._file_counter)}.xml"
        path.write_text(xml.replace("2025-05-20", signed or "2025-05-20"))
        return path

    def load_files(self, *paths):
        reports = loader.load_files(paths, self.settings)
        assert not [problem for report in reports for problem in report.problems]
        return reports

    def load_filing(self, *positions, **filing_options):
        path = self.write_filing(*positions, **filing_options)
        self.load_files(path)
        return path

    def refresh_aggregate(self, name="notional_aggregation"):
        return publishing.refresh_aggregate(discover_aggregates()[name], self.settings)

    def get_rows(self, name="notional_aggregation", table="rows"):
        result = self.refresh_aggregate(name)
        assert result.payload, result.detail
        return result.payload.table(table)

    def get_column(self, column, name="notional_aggregation", table="rows"):
        return [row[column] for row in self.get_rows(name, table)]


def assert_rows_match(rows, expected):
    """Compare `rows` with `expected` in the expected columns only, to six decimal places."""
    columns = expected[0] if expected else ()
    assert [{name: row[name] for name in columns} for row in rows] == approximate_rows(
        expected, absolute=1e-6
    )
