"""Test parts, amendments, twins and identity changes together, against constructed portfolios."""

import random
from dataclasses import dataclass
from itertools import count, pairwise
from pathlib import Path

import pytest

from hermes_pipelines.analytics.workspace import Workspace
from hermes_pipelines.ingest import loader
from hermes_pipelines.stores.lake.manifest import read_snapshot
from hermes_pipelines_tests import oracle
from hermes_pipelines_tests.ingest.nport.builders import DataSetBuilder
from hermes_pipelines_tests.pipeline_harness import build_holding

FUND_COUNT, PERIOD = 12, "2025-03-31"


@dataclass
class LoanFiling:
    values_by_loan: dict[int, int]
    form: str
    filed_on: str
    net_assets: int


def generate_history(rng):
    """Return one fund's filings for one period, and the portfolio that they amount to."""

    def split_loans(loans):
        loans = rng.sample(loans, len(loans))
        bounds = sorted(rng.sample(range(1, len(loans)), rng.randrange(4)))
        return [loans[start:end] for start, end in pairwise([0, *bounds, len(loans)])]

    portfolio = {loan: rng.randrange(10**6, 10**7) for loan in range(1, 13)}
    net_assets, filings = sum(portfolio.values()), []
    parts = split_loans(list(portfolio))
    for version in range(rng.randint(1, 3)):
        filed_parts = parts
        if version:
            net_assets += rng.choice([0, 1])
            if rng.random() < 0.5:
                filed_parts = rng.sample(parts, rng.randint(1, len(parts)))
            else:
                filed_parts = parts = split_loans(list(portfolio))
        for part in filed_parts:
            portfolio[part[0]] += version
            filings.append(
                LoanFiling(
                    {loan: portfolio[loan] for loan in part},
                    "NPORT-P/A" if version else "NPORT-P",
                    f"2025-05-{10 + version}",
                    net_assets,
                )
            )
    return filings, portfolio


def write_histories(pipeline, rng):
    """Write each filing as bare XML, bulk rows or both. Return the paths and the fund totals."""
    data_set, paths, expected_totals, row_ids = DataSetBuilder(), [], {}, count(1)
    for fund in range(1, FUND_COUNT + 1):
        filings, portfolio = generate_history(rng)
        series_id, lei = f"S{fund:09}", f"5493000000000000{fund:04}"
        expected_totals[series_id] = (len(portfolio), sum(portfolio.values()))
        identity = {"fund": fund, "regCik": fund, "seriesLei": lei}
        paths.append(pipeline.write_filing(build_holding(1), on="2024-12-31", **identity))
        for filing in filings:
            formats = rng.choice([["xml"], ["bulk"], ["xml", "bulk"]])
            filed_id, filed_lei = rng.choice([(series_id, lei), ("N/A", lei), ("N/A", "N/A")])
            if "xml" in formats:
                loans = (
                    build_holding(value, cusip="N/A", identifiers=f'<other value="L{loan}"/>')
                    for loan, value in filing.values_by_loan.items()
                )
                paths.append(
                    pipeline.write_filing(
                        *loans,
                        form=filing.form,
                        signed=filing.filed_on,
                        net_assets=filing.net_assets,
                        **identity | {"seriesId": filed_id, "seriesLei": filed_lei},
                    )
                )
            if "bulk" in formats:
                accession = f"{fund:010}-25-{next(row_ids):06}"
                day = f"{filing.filed_on[-2:]}-MAY-2025"
                data_set.add_row("SUBMISSION", accession, day, filing.form, "", "31-MAR-2025")
                data_set.add_row("REGISTRANT", accession, fund, "Acme Trust", "")
                fund_fields = "Acme Fund", filed_id, filed_lei, filing.net_assets
                data_set.add_row("FUND_REPORTED_INFO", accession, *fund_fields)
                for loan, value in filing.values_by_loan.items():
                    row_id = next(row_ids)
                    data_set.add_holding(accession, row_id, CURRENCY_VALUE=value, ISSUER_CUSIP="")
                    data_set.add_row("IDENTIFIERS", row_id, row_id, "", "", f"L{loan}")
    return [*paths, data_set.write_archive(pipeline.directory)], expected_totals


def read_fund_totals(settings):
    with Workspace(read_snapshot(settings), Path(__file__)) as workspace:
        rows = workspace.db.execute(
            "SELECT fund_id, count(*), sum(value_usd) FROM holdings JOIN current_view"
            " USING (filing_key) GROUP BY fund_id"
        ).fetchall()
    return {fund_id: (position_count, value) for fund_id, position_count, value in rows}


@pytest.mark.parametrize("seed", range(2))
def test_load_reconstructs_portfolios_in_any_order(pipeline, seed):
    rng = random.Random(seed)
    paths, expected_totals = write_histories(pipeline, rng)
    rng.shuffle(paths)
    pipeline.load_files(*paths[::2])
    loader.unload_sources(paths[0].name, pipeline.settings)
    pipeline.load_files(*paths[1::2], paths[0])
    assert read_fund_totals(pipeline.settings) == expected_totals
    assert read_snapshot(pipeline.settings).list_ties() == []
    assert {
        filing.fund: (len(filing.positions), sum(position.value for position in filing.positions))
        for filing in oracle.select_effective_filings(oracle.read_filings(paths))
        if str(filing.period) == PERIOD
    } == expected_totals
