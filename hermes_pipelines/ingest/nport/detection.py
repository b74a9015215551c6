"""Detect N-PORT files and define their size limits. This module has no slow imports."""

import json
from pathlib import Path, PurePath

MAX_FILING_BYTES = 2 * 1024**3
MAX_DATA_SET_BYTES = 16 * 1024**3
"""Applies to the zip, and separately to the inflated size of the tables that are read."""

REQUIRED_TABLES = (
    "SUBMISSION",
    "REGISTRANT",
    "FUND_REPORTED_INFO",
    "FUND_REPORTED_HOLDING",
    "IDENTIFIERS",
    "DEBT_SECURITY",
    "FUT_FWD_NONFOREIGNCUR_CONTRACT",
    "FWD_FOREIGNCUR_CONTRACT_SWAP",
    "NONFOREIGN_EXCHANGE_SWAP",
    "SWAPTION_OPTION_WARNT_DERIV",
    "OTHER_DERIV_NOTIONAL_AMOUNT",
)

OPTIONAL_TABLES = (
    "BORROWER",
    "DERIVATIVE_COUNTERPARTY",
    "DESC_REF_INDEX_BASKET",
    "DESC_REF_OTHER",
    "FUND_VAR_INFO",
    "INTEREST_RATE_RISK",
    "MONTHLY_TOTAL_RETURN",
    "OTHER_DERIV",
    "SECURITIES_LENDING",
)
USED_TABLES = REQUIRED_TABLES + OPTIONAL_TABLES

_UNUSED_TABLES = (
    "BORROW_AGGREGATE",
    "CONVERTIBLE_SECURITY_CURRENCY",
    "DEBT_SECURITY_REF_INSTRUMENT",
    "DESC_REF_INDEX_COMPONENT",
    "EXPLANATORY_NOTE",
    "FLOATING_RATE_RESET_TENOR",
    "MONTHLY_RETURN_CAT_INSTRUMENT",
    "REPURCHASE_AGREEMENT",
    "REPURCHASE_COLLATERAL",
    "REPURCHASE_COUNTERPARTY",
)
ALL_TABLES = USED_TABLES + _UNUSED_TABLES
_DOCUMENTATION_FILES = ("nport_metadata.json", "nport_readme.htm")


def detect_unicode_encoding(head: bytes) -> str:
    """Detect UTF-8, -16 or -32 from the byte order mark or zeros in the first four bytes."""
    return json.detect_encoding(head)


def is_filing(head: bytes) -> bool:
    """Return whether `head` starts a markup file, which the XML reader loads or rejects."""
    text = head.decode(detect_unicode_encoding(head), "replace").lstrip()
    if text.startswith("<"):
        # Stooq's price files start with `<TICKER>,<PER>,...`.
        return not text.partition(">")[2].startswith((",", ";", "\t<"))
    return "<edgarSubmission" in text or "<SEC-DOCUMENT>" in text


def parse_table_name(path: PurePath) -> str | None:
    """Return the table name for a `.tsv` file, or None for any other file."""
    return path.stem.upper() if path.suffix.lower() == ".tsv" else None


def list_data_set_files(directory: Path) -> list[Path]:
    """List the data set's files directly in `directory`, including the unused ones."""
    files = sorted(path for path in directory.iterdir() if path.is_file())
    tables = [path for path in files if parse_table_name(path) in ALL_TABLES]
    return tables and tables + [path for path in files if path.name.lower() in _DOCUMENTATION_FILES]
