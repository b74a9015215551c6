"""A test oracle: the first three aggregates, computed directly from N-PORT files.

It uses only the standard library, is written from the definitions alone, and must never import the
product. It trusts its input and loads all of it into memory, because its only goal is to be easy to
verify.
"""

from collections.abc import Iterable
from pathlib import Path

from hermes_pipelines_tests.oracle.bulk_files import read_zip
from hermes_pipelines_tests.oracle.coverage import find_market_data_sets, select_current_filings
from hermes_pipelines_tests.oracle.model import OracleFiling
from hermes_pipelines_tests.oracle.rules import select_effective_filings, set_notionals
from hermes_pipelines_tests.oracle.tables import (
    compute_municipal_rows,
    compute_notional_rows,
    compute_trend_rows,
)
from hermes_pipelines_tests.oracle.xml_files import read_xml


def read_filings(paths: Iterable[Path]) -> list[OracleFiling]:
    """Read every filing in the .xml, .txt and .zip files of `paths`, skipping other files."""
    filings = []
    for path in paths:
        if path.suffix == ".zip":
            filings.extend(read_zip(path))
        elif path.suffix in (".xml", ".txt"):
            filings.append(read_xml(path))
    return filings


def compute_aggregates(paths: Iterable[Path]) -> dict[str, list[dict]]:
    """Return each aggregate's rows, sorted by period or quarter, then asset type. Dates are ISO."""
    all_filings = read_filings(paths)
    filings, data_sets = select_effective_filings(all_filings), find_market_data_sets(all_filings)
    set_notionals(filings)
    return {
        "notional_aggregation": compute_notional_rows(filings),
        "asset_holdings_trend": compute_trend_rows(filings, data_sets),
        "municipal_debt_summary": compute_municipal_rows(filings, data_sets),
    }


def read_current_filings(paths: Iterable[Path]) -> list[OracleFiling]:
    """Return the filings of the current view, with their notionals set."""
    all_filings = read_filings(paths)
    filings = select_effective_filings(all_filings)
    set_notionals(filings)
    return select_current_filings(filings, find_market_data_sets(all_filings))
