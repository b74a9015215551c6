"""Write filings as an SEC quarterly data set: a zip of tab-separated tables."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from hermes_pipelines.sample.bulk_layout import TABLE_COLUMNS
from hermes_pipelines.sample.funds import REGISTRANT_ADDRESS
from hermes_pipelines.sample.instrument_kinds import OPTION_CATEGORIES, has_kind_value
from hermes_pipelines.sample.issuers import expand_counts
from hermes_pipelines.sample.string_arrays import StringArray, choose_where, format_dates

_TSV_OPTIONS = csv.WriteOptions(
    include_header=False, delimiter="\t", quoting_style="none", batch_size=8192
)
_FIRST_HOLDING_ID = 140_000_000
_IDENTIFIER_COLUMNS = ("IDENTIFIER_ISIN", "IDENTIFIER_TICKER", "OTHER_IDENTIFIER")
_ZERO_AMOUNTS = {
    f"{creditor}_PAY_{term}_1YR": "0.00"
    for creditor in ("CTRLD_COMPANIES", "OTHER_AFFILIA", "OTHER")
    for term in ("WITHIN", "AFTER")
}


def write_zip(
    path: Path, batches: Iterable[tuple[pa.Table, pa.Table]], holding_id_offset: int = 0
) -> None:
    with ExitStack() as stack:
        # Zip members are written one at a time, but each batch appends to all, so spool them.
        spools = {
            name: stack.enter_context(tempfile.TemporaryFile(dir=path.parent))
            for name in TABLE_COLUMNS
        }
        for name, spool in spools.items():
            spool.write("\t".join(TABLE_COLUMNS[name]).encode() + b"\n")
        next_id = _FIRST_HOLDING_ID + holding_id_offset
        for filings, holdings in batches:
            holding_ids = pa.array(next_id + np.arange(len(holdings)))
            next_id += len(holdings)
            for name, rows in _build_tables(
                filings, holdings.append_column("HOLDING_ID", holding_ids)
            ):
                csv.write_csv(rows, spools[name], _TSV_OPTIONS)
        _write_archive(path, spools)


def _write_archive(path: Path, members: Mapping[str, IO[bytes]]) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            needs_zip64 = content.tell() > zipfile.ZIP64_LIMIT // 2
            content.seek(0)
            # A member opened by name is dated 1980, which makes the archive reproducible.
            with archive.open(f"{name}.tsv", "w", force_zip64=needs_zip64) as member:
                shutil.copyfileobj(content, member, 2**20)


def _build_tables(filings: pa.Table, holdings: pa.Table) -> Iterator[tuple[str, pa.Table]]:
    yield _build_table("SUBMISSION", filings)
    yield _build_table(
        "REGISTRANT", filings, FILE_NUM=filings["REGISTRANT_FILE_NUM"], **REGISTRANT_ADDRESS
    )
    yield _build_table("FUND_REPORTED_INFO", filings, IS_NON_CASH_COLLATERAL="N", **_ZERO_AMOUNTS)
    yield _build_table("FUND_VAR_INFO", filings)
    for name in ("INTEREST_RATE_RISK", "BORROWER", "MONTHLY_TOTAL_RETURN"):
        yield _build_group_table(name, filings)
    yield _build_table("FUND_REPORTED_HOLDING", holdings)
    yield _build_identifiers_table(holdings)
    debt = holdings.select(TABLE_COLUMNS["DEBT_SECURITY"])
    yield _build_table("DEBT_SECURITY", debt.filter(debt["COUPON_TYPE"].is_valid()))
    yield _build_table(
        "SECURITIES_LENDING",
        holdings,
        IS_CASH_COLLATERAL="N",
        IS_NON_CASH_COLLATERAL="N",
        IS_LOAN_BY_FUND=pc.if_else(holdings["LOAN_VALUE"].is_valid(), "Y", "N"),
    )
    yield from _build_derivative_tables(holdings.filter(holdings["DERIVATIVE_CAT"].is_valid()))


def _build_group_table(name: str, filings: pa.Table) -> tuple[str, pa.Table]:
    """Build one row per element of the list column `name`."""
    groups = filings[name].combine_chunks()
    filing, ordinal = expand_counts(pc.list_value_length(groups).to_numpy())
    accessions = filings["ACCESSION_NUMBER"].take(filing)
    # The accession's last digits identify the filing within the data set.
    serial = pc.utf8_slice_codeunits(pc.replace_substring(accessions, "-", ""), 7).cast(pa.int64())
    return _build_table(
        name,
        pa.Table.from_struct_array(groups.flatten()),
        ACCESSION_NUMBER=accessions,
        **{f"{name}_ID": pa.array(serial.to_numpy() * 100 + ordinal)},
    )


def _build_identifiers_table(holdings: pa.Table) -> tuple[str, pa.Table]:
    """Build one row per holding and non-null identifier."""
    is_present = np.column_stack(
        [holdings[name].is_valid().to_numpy() for name in _IDENTIFIER_COLUMNS]
    )
    holding_index, identifier_index = np.nonzero(is_present)
    rows = holdings.select(["HOLDING_ID", *_IDENTIFIER_COLUMNS]).take(holding_index)
    return _build_table(
        "IDENTIFIERS",
        rows,
        IDENTIFIERS_ID=pa.array(
            rows["HOLDING_ID"].to_numpy() * len(_IDENTIFIER_COLUMNS) + identifier_index
        ),
        OTHER_IDENTIFIER_DESC=choose_where(identifier_index == 2, "Internal"),
        **{
            name: choose_where(identifier_index == index, rows[name])
            for index, name in enumerate(_IDENTIFIER_COLUMNS)
        },
    )


def _build_derivative_tables(rows: pa.Table) -> Iterator[tuple[str, pa.Table]]:
    """Build the derivative tables, omitting contracts nested in options as the SEC does."""
    for name in ("EXPIRATION_DATE", "SETTLEMENT_DATE", "TERMINATION_DATE"):
        rows = rows.append_column(name, rows["MATURITY_DATE"])
    rows = rows.append_column("UNREALIZED_APPRECIATION", rows["CURRENCY_VALUE"])
    yield _build_table(
        "DERIVATIVE_COUNTERPARTY", rows, DERIVATIVE_COUNTERPARTY_ID=rows["HOLDING_ID"]
    )
    kind = rows["kind"].to_numpy()
    is_option = has_kind_value(kind, "derivative", *OPTION_CATEGORIES)
    direct = rows.filter(~is_option | has_kind_value(kind, "contract", "shares"))
    yield _build_table("DESC_REF_INDEX_BASKET", direct.filter(direct["INDEX_NAME"].is_valid()))
    on_issues = direct.filter(direct["ISSUE_TITLE"].is_valid())
    yield _build_table(
        "DESC_REF_OTHER",
        on_issues,
        DESC_REF_OTHER_ID=on_issues["HOLDING_ID"],
        ISSUER_NAME=on_issues["reference_issuer"],
        TICKER=on_issues["reference_ticker"],
        OTHER_IDENTIFIER="",
    )
    currency_contracts, futures, swaps, other_contracts = (
        rows.filter(~is_option & has_kind_value(kind, "contract", contract))
        for contract in ("exchange", "future", "swap", "other")
    )
    yield _build_table("SWAPTION_OPTION_WARNT_DERIV", rows.filter(is_option), CURRENCY_CODE="")
    yield _build_table("FWD_FOREIGNCUR_CONTRACT_SWAP", currency_contracts)
    yield _build_table("FUT_FWD_NONFOREIGNCUR_CONTRACT", futures, PAYOFF_PROFILE=futures["side"])
    yield _build_table("NONFOREIGN_EXCHANGE_SWAP", swaps, SWAP_FLAG="Y")
    yield _build_table("OTHER_DERIV", other_contracts, OTHER_DESC="Variance")
    first_id = pc.multiply(other_contracts["HOLDING_ID"], 2)
    yield _build_table(
        "OTHER_DERIV_NOTIONAL_AMOUNT", other_contracts, OTHER_DERIV_NOTIONAL_AMOUNT_ID=first_id
    )
    yield _build_table(
        "OTHER_DERIV_NOTIONAL_AMOUNT",
        other_contracts,
        OTHER_DERIV_NOTIONAL_AMOUNT_ID=pc.add(first_id, 1),
        NOTIONAL_AMOUNT=other_contracts["CURRENCY_SOLD_AMOUNT"],
        CURRENCY_CODE=other_contracts["DESC_CURRENCY_SOLD"],
    )


def _build_table(name: str, rows: pa.Table, **overrides: StringArray | str) -> tuple[str, pa.Table]:
    """Build table `name`, taking each column from `overrides`, then `rows`, else empty."""
    available_columns = dict(zip(rows.column_names, rows.columns, strict=True)) | overrides
    columns = []
    for column in (available_columns.get(header, "") for header in TABLE_COLUMNS[name]):
        if isinstance(column, str):
            columns.append(pa.repeat(pa.scalar(column, pa.string()), len(rows)))
        elif column.type == pa.date32():
            columns.append(format_dates(column.combine_chunks(), "%d-%b-%Y"))
        else:
            columns.append(column)
    return name, pa.table(columns, TABLE_COLUMNS[name])
