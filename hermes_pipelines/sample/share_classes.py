"""Generate the funds' share classes, and the SEC's file of their tickers."""

import json
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from hermes_pipelines.sample.funds import SampleFunds
from hermes_pipelines.sample.identifiers import generate_tickers
from hermes_pipelines.sample.instrument_kinds import IssuerGroup
from hermes_pipelines.sample.issuers import expand_counts
from hermes_pipelines.sample.rng import NumpyArray
from hermes_pipelines.sample.securities import SampleSecurities
from hermes_pipelines.sample.string_arrays import (
    StringArray,
    choose_where,
    concat_strings,
    format_integers,
)
from hermes_pipelines.schemas import SAMPLE_DATA_LABEL

_MAX_CLASS_COUNT = 3
_FIRST_CLASS = 990_000_000  # far above real class ids


def list_share_classes(funds: SampleFunds, fund: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
    """Return the index into `fund` and the ordinal of each share class."""
    return expand_counts(np.where(funds.has_series_id[fund], 1 + fund % _MAX_CLASS_COUNT, 1))


def format_class_ids(funds: SampleFunds, fund: NumpyArray, ordinal: NumpyArray) -> StringArray:
    """Format class ids, which are null for a fund without a series id."""
    serial = format_integers(_FIRST_CLASS + _MAX_CLASS_COUNT * fund + ordinal)
    return choose_where(funds.has_series_id[fund], concat_strings("C", serial))


def write_fund_tickers(path: Path, funds: SampleFunds) -> Path:
    """Write the share classes in the format of the SEC's `company_tickers_mf.json`."""
    listed_funds = np.flatnonzero(funds.has_series_id)
    index, ordinal = list_share_classes(funds, listed_funds)
    fund = listed_funds[index]
    identity = funds.build_identity_columns(fund)
    rows = zip(
        map(int, identity["CIK"].to_pylist()),
        identity["SERIES_ID"].to_pylist(),
        format_class_ids(funds, fund, ordinal).to_pylist(),
        _generate_class_tickers(fund, ordinal).to_pylist(),
        strict=True,
    )
    content = {
        "fields": ["cik", "seriesId", "classId", "symbol"],
        "data": list(rows),
        "description": SAMPLE_DATA_LABEL,
    }
    path.write_text(json.dumps(content, separators=(",", ":")), encoding="utf-8")
    return path


def link_held_funds(
    funds: SampleFunds, securities: SampleSecurities, columns: dict[str, StringArray]
) -> dict[str, StringArray]:
    """Return `columns` with every second fund issuer replaced by one of the sample's own funds.

    The others stay unknown, like a held fund whose filings are not loaded.
    """
    issuers = funds.market.issuers
    target_index, is_odd = np.divmod(issuers.rank[securities.issuer], 2)
    is_linked = (
        (issuers.group[securities.issuer] == IssuerGroup.FUND)
        & (is_odd == 1)
        & (target_index < len(funds.investable_funds))
    )
    fund = funds.investable_funds[target_index[is_linked]]
    identity = funds.build_identity_columns(fund)
    replacements = {
        "ISSUER_NAME": identity["SERIES_NAME"],
        "ISSUER_TITLE": concat_strings(identity["SERIES_NAME"], " INSTITUTIONAL SHARES"),
        "ISSUER_LEI": identity["SERIES_LEI"],
        "IDENTIFIER_TICKER": _generate_class_tickers(fund, np.zeros_like(fund)),
    }
    return columns | {
        name: pc.replace_with_mask(columns[name], is_linked, values)
        for name, values in replacements.items()
    }


def _generate_class_tickers(fund: NumpyArray, ordinal: NumpyArray) -> StringArray:
    return concat_strings(generate_tickers(_MAX_CLASS_COUNT * fund + ordinal), "X")
