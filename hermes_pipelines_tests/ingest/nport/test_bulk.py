import random
import zipfile
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest.nport.bulk import files, reader, table_reader
from hermes_pipelines.schemas import FILINGS, HOLDINGS
from hermes_pipelines_tests.ingest.nport.builders import (
    FIRST_ACCESSION,
    HOLDING_TABLE,
    SECOND_ACCESSION,
    THIRD_ACCESSION,
    DataSetBuilder,
    load_bulk,
    write_zip,
)

ALL_ACCESSIONS = [FIRST_ACCESSION, SECOND_ACCESSION, THIRD_ACCESSION]


def build_three_filings():
    """Build a data set in which filing n has holdings n1, n2 and n3, each valued at its id."""
    data_set = DataSetBuilder(*ALL_ACCESSIONS)
    for number, accession in enumerate(ALL_ACCESSIONS, 1):
        for holding_id in range(number * 10 + 1, number * 10 + 4):
            data_set.add_holding(accession, holding_id, CURRENCY_VALUE=holding_id)
            data_set.add_row("IDENTIFIERS", holding_id, holding_id, "", f"T{holding_id}", "")
    return data_set


@pytest.fixture
def data_set():
    return build_three_filings()


def summarize_holdings(loaded):
    accessions = {row["filing_key"]: row["accession"] for row in loaded.filings}
    return sorted(
        (accessions[row["filing_key"]], row["value_usd"], row["ticker"]) for row in loaded.holdings
    )


def build_expected_holdings(*accessions):
    return [
        (accession, holding_id, f"T{holding_id}")
        for accession in accessions
        for holding_id in (ALL_ACCESSIONS.index(accession) * 10 + n for n in (11, 12, 13))
    ]


def get_error_message(path):
    with pytest.raises(InvalidDataError, match=rf"^{path.name}: ") as error:
        load_bulk(path)
    return str(error.value)


def test_read_bulk_returns_lake_schemas(tmp_path, data_set):
    loaded = load_bulk(data_set.write_archive(tmp_path))
    (chunk,) = loaded.chunks
    assert (chunk.filings.schema, chunk.holdings.schema) == (
        FILINGS.to_arrow_schema(),
        HOLDINGS.to_arrow_schema(),
    )
    assert (summarize_holdings(loaded), loaded.exclusions) == (
        build_expected_holdings(*ALL_ACCESSIONS),
        [],
    )


def test_read_bulk_reads_directory_like_zip(tmp_path, data_set):
    for name, content in data_set.encode_files().items():
        (tmp_path / name).write_bytes(content)
    assert load_bulk(tmp_path).holdings == load_bulk(data_set.write_archive(tmp_path)).holdings


def _reverse_columns(content):
    return b"\n".join(b"\t".join(line.split(b"\t")[::-1]) for line in content.splitlines())


FORMAT_VARIANTS = {
    "crlf": lambda name, content: (name, content.replace(b"\n", b"\r\n")),
    "byte order mark": lambda name, content: (name, b"\xef\xbb\xbf" + content),
    "empty lines": lambda name, content: (name, content.replace(b"\n", b"\n\n \n\t\t\n")),
    "no last line end": lambda name, content: (name, content.removesuffix(b"\n")),
    "subdirectory": lambda name, content: (f"2025q2_nport/{name}", content),
    "lower case": lambda name, content: (name.lower(), content.lower()),
    "column order": lambda name, content: (name, _reverse_columns(content)),
    "stray quote": lambda name, content: (name, content.replace(b"Widget common", b'"5 pipe')),
    "bad bytes, unread": lambda name, content: (name, content.replace(b"Malvern", b"\xe9")),
}


@pytest.mark.parametrize("variant", FORMAT_VARIANTS)
def test_read_bulk_accepts_format_variants(tmp_path, data_set, variant):
    variant_files = dict(
        FORMAT_VARIANTS[variant](*file) for file in data_set.encode_files().items()
    )
    loaded = load_bulk(write_zip(tmp_path, variant_files))
    assert (summarize_holdings(loaded), loaded.exclusions) == (
        build_expected_holdings(*ALL_ACCESSIONS),
        [],
    )


@given(seed=st.integers(), block_bytes=st.integers(150, 900))
def test_read_bulk_is_independent_of_row_order_and_block_size(tmp_path_factory, seed, block_bytes):
    data_set = build_three_filings()
    for holding_id in (11, 22, 33):
        data_set.add_row("IDENTIFIERS", holding_id, 900 + holding_id, "", "LATER", "")
    for lines in data_set.values():
        lines[1:] = random.Random(seed).sample(lines[1:], len(lines) - 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "BLOCK_BYTES", block_bytes + 200)
        patch.setattr(reader, "CHUNK_ROWS", 2)
        loaded = load_bulk(data_set.write_archive(tmp_path_factory.mktemp("zip")))
    assert summarize_holdings(loaded) == build_expected_holdings(*ALL_ACCESSIONS)
    progress = [chunk.fraction_read for chunk in loaded.chunks]
    assert progress == sorted(progress)


def test_read_bulk_ignores_identical_duplicates(tmp_path, data_set):
    data_set["SUBMISSION"].append(data_set["SUBMISSION"][1])
    for holding_id in (11, 11):
        data_set.add_row("NONFOREIGN_EXCHANGE_SWAP", holding_id, "5", "")
    loaded = load_bulk(data_set.write_archive(tmp_path))
    assert (summarize_holdings(loaded), loaded.exclusions) == (
        build_expected_holdings(*ALL_ACCESSIONS),
        [],
    )


def test_read_bulk_retains_filing_without_holdings(tmp_path):
    loaded = load_bulk(DataSetBuilder(FIRST_ACCESSION).write_archive(tmp_path))
    assert (loaded.accessions, loaded.holdings) == ([FIRST_ACCESSION], [])


def make_line_edit(table, line_number, old, new):
    def apply_edit(data_set):
        assert old in data_set[table][line_number - 1]
        data_set[table][line_number - 1] = data_set[table][line_number - 1].replace(old, new, 1)

    return apply_edit


def make_row_append(table, *rows):
    return lambda data_set: [data_set.add_row(table, *row) for row in rows]


SECOND_FILING_CORRUPTIONS = {
    "HOLDING.tsv line 6: BALANCE is 'ten', not a number": make_line_edit(
        HOLDING_TABLE, 6, "\t10\t", "\tten\t"
    ),
    "BALANCE is 'inf', not a number": make_line_edit(HOLDING_TABLE, 6, "\t10\t", "\tinf\t"),
    "line 5: it has 19 fields, and the header has 18": make_line_edit(
        HOLDING_TABLE, 5, "Widget", "Wid\tget"
    ),
    "line 7: it has 3 fields": make_line_edit(HOLDING_TABLE, 7, "Widget", "Wid\nget"),
    "line 6: ISSUER_NAME is not UTF-8": make_line_edit(HOLDING_TABLE, 6, "Widget", "Caf\udce9"),
    "line 6: HOLDING_ID is missing": make_line_edit(HOLDING_TABLE, 6, "\t22\t", "\t\t"),
    "several holdings have the HOLDING_ID 21": make_line_edit(HOLDING_TABLE, 6, "\t22\t", "\t21\t"),
    "IDENTIFIERS.tsv line 6: it has 4 fields": make_line_edit("IDENTIFIERS", 6, "T22", "T\n22"),
    "SWAP.tsv line 2: NOTIONAL_AMOUNT is '1,000'": make_row_append(
        "NONFOREIGN_EXCHANGE_SWAP", (22, "1,000", "")
    ),
    "MATURITY_DATE is '01/02/2030'": make_row_append(
        "DEBT_SECURITY", (22, "01/02/2030", *[""] * 7)
    ),
    "HOLDING_ID 22 disagree in SWAPTION": make_row_append(
        "SWAPTION_OPTION_WARNT_DERIV", (22, 100, "", "", 1), (22, "", "", "", 1)
    ),
    "SUBMISSION.tsv line 3: REPORT_DATE is '31-FEB": make_line_edit(
        "SUBMISSION", 3, "28-MAR", "31-FEB"
    ),
    "REPORT_DATE is missing": make_line_edit("SUBMISSION", 3, "28-MAR-2025", ""),
    "SUB_TYPE is 'N-CEN'": make_line_edit("SUBMISSION", 3, "NPORT-P", "N-CEN"),
    "it has no row in REGISTRANT.tsv": lambda data_set: data_set["REGISTRANT"].pop(2),
    "line 5: it conflicts with an earlier row": make_row_append(
        "REGISTRANT", (SECOND_ACCESSION, "1", "Other", "")
    ),
}


@pytest.mark.parametrize("cause", SECOND_FILING_CORRUPTIONS)
def test_read_bulk_excludes_only_the_filing_with_an_invalid_row(
    tmp_path, data_set, cause, monkeypatch
):
    monkeypatch.setattr(files, "BLOCK_BYTES", 600)
    SECOND_FILING_CORRUPTIONS[cause](data_set)
    loaded = load_bulk(data_set.write_archive(tmp_path))
    assert (loaded.accessions, summarize_holdings(loaded)) == (
        [FIRST_ACCESSION, THIRD_ACCESSION],
        build_expected_holdings(FIRST_ACCESSION, THIRD_ACCESSION),
    )
    (message,) = loaded.exclusions
    assert message.startswith(f"quarter.zip: filing {SECOND_ACCESSION} is excluded: ")
    assert cause in message


def test_read_bulk_reports_unknown_filing_once(tmp_path, data_set):
    for holding_id in (41, 42):
        data_set.add_holding("0000000001-25-000009", holding_id)
    loaded = load_bulk(data_set.write_archive(tmp_path))
    assert summarize_holdings(loaded) == build_expected_holdings(*ALL_ACCESSIONS)
    (message,) = loaded.exclusions
    assert "line 11: ACCESSION_NUMBER '0000000001-25-000009' is in no other table" in message


@pytest.mark.parametrize(
    ("change", "expected_accessions"),
    [
        (
            make_line_edit(HOLDING_TABLE, 6, SECOND_ACCESSION, "garbled"),
            [FIRST_ACCESSION, THIRD_ACCESSION],
        ),
        (
            make_line_edit(HOLDING_TABLE, 6, SECOND_ACCESSION, ""),
            [FIRST_ACCESSION, THIRD_ACCESSION],
        ),
        (make_line_edit(HOLDING_TABLE, 5, f"{SECOND_ACCESSION}\t", ""), [THIRD_ACCESSION]),
        (
            lambda data_set: data_set[HOLDING_TABLE].insert(
                3, data_set[HOLDING_TABLE].pop(3) + data_set[HOLDING_TABLE].pop(3)
            ),
            [THIRD_ACCESSION],
        ),
    ],
    ids=["garbled", "empty", "between two filings", "two rows on a line"],
)
def test_read_bulk_excludes_filings_adjacent_to_keyless_row(
    tmp_path, data_set, change, expected_accessions
):
    change(data_set)
    loaded = load_bulk(data_set.write_archive(tmp_path))
    assert (loaded.accessions, summarize_holdings(loaded)) == (
        expected_accessions,
        build_expected_holdings(*expected_accessions),
    )


def test_read_bulk_excludes_filings_affected_by_truncation(tmp_path, data_set):
    tables = data_set.encode_files()
    holdings = tables[f"{HOLDING_TABLE}.tsv"]
    tables[f"{HOLDING_TABLE}.tsv"] = holdings[: holdings.index(b"\t22\t") + 9]
    loaded = load_bulk(write_zip(tmp_path, tables))
    assert (loaded.accessions, summarize_holdings(loaded)) == (
        [FIRST_ACCESSION],
        build_expected_holdings(FIRST_ACCESSION),
    )
    assert "line 6: the file ends in the middle of this row" in loaded.exclusions[0]


@given(seed=st.integers(), row_count=st.integers(0, 8), is_shuffled=st.booleans())
def test_read_bulk_loads_no_partial_filing_after_cut_at_line_end(
    tmp_path_factory, seed, row_count, is_shuffled
):
    data_set = build_three_filings()
    header, *lines = data_set[HOLDING_TABLE]
    if is_shuffled:
        random.Random(seed).shuffle(lines)
    data_set[HOLDING_TABLE] = [header, *lines[:row_count]]
    loaded = load_bulk(data_set.write_archive(tmp_path_factory.mktemp("zip")))
    assert summarize_holdings(loaded) == build_expected_holdings(*loaded.accessions)
    assert "lacks holdings that the other tables describe" in loaded.exclusions[0]
    if not is_shuffled:
        assert loaded.accessions == ALL_ACCESSIONS[: max(row_count - 1, 0) // 3]


def test_read_bulk_excludes_only_filing_of_deleted_holding(tmp_path, data_set):
    del data_set[HOLDING_TABLE][5]
    loaded = load_bulk(data_set.write_archive(tmp_path))
    assert loaded.accessions == [FIRST_ACCESSION, THIRD_ACCESSION]
    assert "(1, such as HOLDING_ID 22)" in loaded.exclusions[0]


def test_read_bulk_attributes_missing_holding_among_interleaved_ids(tmp_path, data_set):
    data_set.add_row("IDENTIFIERS", 15, 15, "", "T15", "")
    data_set.add_holding(THIRD_ACCESSION, 1)
    assert load_bulk(data_set.write_archive(tmp_path)).accessions == []
    data_set.add_holding(FIRST_ACCESSION, 99)
    assert "Any filing may have lost rows" in get_error_message(data_set.write_archive(tmp_path))


@pytest.mark.parametrize(
    ("orphan_id", "is_interleaved", "expected_accessions"),
    [
        (15, False, ALL_ACCESSIONS),
        (15, True, ALL_ACCESSIONS),
        (5000, True, ALL_ACCESSIONS),
        (500, False, ALL_ACCESSIONS[:2]),  # within the ids of the third filing
        (5000, False, ALL_ACCESSIONS[:2]),  # the table's last row may be lost
    ],
)
def test_read_bulk_keeps_data_set_with_few_orphan_rows(
    tmp_path, data_set, orphan_id, is_interleaved, expected_accessions
):
    for holding_id in range(1000, 2000):
        data_set.add_holding(ALL_ACCESSIONS[holding_id % 3 if is_interleaved else 2], holding_id)
    data_set.add_row("IDENTIFIERS", orphan_id, orphan_id, "", "T", "")
    loaded = load_bulk(data_set.write_archive(tmp_path))
    assert loaded.accessions == expected_accessions
    assert f"(1, such as HOLDING_ID {orphan_id})" in loaded.chunks[-1].notes[-1]


def test_read_bulk_keeps_row_whose_optional_field_is_not_utf8(tmp_path, data_set):
    data_set.add_holding(THIRD_ACCESSION, 34)
    data_set.add_row("IDENTIFIERS", 34, 34, "", "T34", "LOAN?")
    table_files = data_set.encode_files()
    table_files["IDENTIFIERS.tsv"] = table_files["IDENTIFIERS.tsv"].replace(b"?", b"\xe9")
    loaded = load_bulk(write_zip(tmp_path, table_files))
    assert (loaded.holdings[-1]["ticker"], loaded.holdings[-1]["other_id"]) == ("T34", None)
    assert "OTHER_IDENTIFIER is not UTF-8" in loaded.chunks[-1].notes[-1]


@pytest.mark.parametrize("has_other_rows", [True, False])
def test_read_bulk_skips_late_filing_notice_with_note(tmp_path, data_set, has_other_rows):
    notice = "0000000001-25-000009"
    data_set.add_row("SUBMISSION", notice, "20-MAY-2025", "NT NPORT-P", "", "28-MAR-2025")
    if has_other_rows:
        data_set.add_row("REGISTRANT", notice, "36405", "Acme Trust", "")
        data_set.add_row("FUND_REPORTED_INFO", notice, "Acme Fund", "S000000001", "", "")
    loaded = load_bulk(data_set.write_archive(tmp_path))
    assert (loaded.accessions, loaded.exclusions) == (ALL_ACCESSIONS, [])
    assert (
        f"are skipped, because they are not reports (1, such as {notice})"
        in loaded.chunks[-1].notes[0]
    )


def test_read_bulk_rejects_keyless_row_among_noncontiguous_filings(tmp_path, data_set):
    data_set.add_holding(FIRST_ACCESSION, 14)
    make_line_edit(HOLDING_TABLE, 6, SECOND_ACCESSION, "garbled")(data_set)
    assert "Any filing may have lost rows" in get_error_message(data_set.write_archive(tmp_path))


def test_read_bulk_rejects_bonds_with_empty_debt_table(tmp_path, data_set):
    for holding_id in range(100, 200):
        data_set.add_holding(FIRST_ACCESSION, holding_id, ASSET_CAT="DBT")
    assert "DEBT_SECURITY.tsv has no rows" in get_error_message(data_set.write_archive(tmp_path))


def make_file_edit(name, change):
    return lambda tables: tables | {name: change(tables[name])}


INVALID_DATA_SETS = {
    "lacks the table DEBT_SECURITY.tsv": lambda tables: {
        name: content for name, content in tables.items() if name != "DEBT_SECURITY.tsv"
    },
    "none of the tables": lambda tables: {"photo.jpg": b""},
    "SUBMISSION.tsv twice": lambda tables: tables | {"q2/SUBMISSION.tsv": b""},
    "REGISTRANT.tsv lacks the column CIK": make_file_edit(
        "REGISTRANT.tsv", lambda c: c.replace(b"CIK", b"C")
    ),
    "repeats the column CIK": make_file_edit(
        "REGISTRANT.tsv", lambda c: c.replace(b"CITY", b"CIK")
    ),
    "tab-separated": make_file_edit("REGISTRANT.tsv", lambda c: c.replace(b"\t", b",")),
    "does not start with a line": make_file_edit("REGISTRANT.tsv", lambda c: b""),
    "is not UTF-8": make_file_edit("REGISTRANT.tsv", lambda c: c.decode().encode("utf-16")),
    "IDENTIFIERS.tsv line 10: the file ends": make_file_edit("IDENTIFIERS.tsv", lambda c: c[:-5]),
    "line 11: HOLDING_ID is 'x'": make_file_edit("IDENTIFIERS.tsv", lambda c: c + b"x\t1\t\tA\t\n"),
    "line 11: it has 4 fields": make_file_edit("IDENTIFIERS.tsv", lambda c: c + b"77\t\tA\t\n"),
    "a line of over 1 MB": make_file_edit("IDENTIFIERS.tsv", lambda c: c + b"x" * 6_000_000),
    "expands over 200 times": make_file_edit("IDENTIFIERS.tsv", lambda c: c + b"\n" * 17_000_000),
    "contains no filings": lambda tables: DataSetBuilder().encode_files(),
}


@pytest.mark.parametrize("cause", INVALID_DATA_SETS)
def test_read_bulk_rejects_invalid_data_set_with_cause(tmp_path, data_set, cause):
    assert cause in get_error_message(
        write_zip(tmp_path, INVALID_DATA_SETS[cause](data_set.encode_files()))
    )


def test_read_bulk_rejects_tables_over_size_limit(tmp_path, data_set, monkeypatch):
    monkeypatch.setattr(files, "MAX_DATA_SET_BYTES", 1000)
    assert "over the limit" in get_error_message(data_set.write_archive(tmp_path))


def test_read_bulk_rejects_too_many_invalid_rows(tmp_path, data_set, monkeypatch):
    monkeypatch.setattr(table_reader, "MAX_FIELD_ERRORS", 9)
    data_set[HOLDING_TABLE] = [
        line.replace("\t10\t", "\tten\t") for line in data_set[HOLDING_TABLE]
    ]
    assert "too many of its rows cannot be read" in get_error_message(
        data_set.write_archive(tmp_path)
    )


def test_read_bulk_rejects_truncated_zip(tmp_path, data_set):
    path = data_set.write_archive(tmp_path)
    path.write_bytes(path.read_bytes()[:-200])
    assert "not a complete zip file" in get_error_message(path)


@pytest.mark.parametrize(
    ("field", "delta", "cause"),
    [
        ("CRC", 1, "checksum is wrong"),
        ("file_size", -5, "exceeds its declared size"),
        ("compress_size", -9, "is truncated"),
    ],
)
def test_read_bulk_rejects_member_that_mismatches_zip_metadata(
    tmp_path, data_set, field, delta, cause
):
    path = data_set.write_archive(tmp_path)
    with zipfile.ZipFile(path, "a") as archive:
        member = archive.getinfo(f"{HOLDING_TABLE}.tsv")
        setattr(member, field, getattr(member, field) + delta)
        archive.comment = b"changed"  # forces the central directory to be rewritten
    assert cause in get_error_message(path)


def test_read_bulk_reads_real_submissions_and_registrants(tmp_path, shared_data):
    real_files = {
        path.name: path.read_bytes() for path in (shared_data / "bulk" / "2026q1").iterdir()
    }
    accessions = [line[:20] for line in real_files["SUBMISSION.tsv"].decode().splitlines()[1:]]
    loaded = load_bulk(write_zip(tmp_path, DataSetBuilder(*accessions).encode_files() | real_files))
    assert (loaded.accessions, loaded.exclusions) == (accessions, [])


def test_read_bulk_reads_real_contract_tables(tmp_path, shared_data):
    directory = shared_data / "bulk" / "2024q4_first_rows"
    real_files = {
        path.name: path.read_bytes()
        for path in directory.iterdir()
        if path.stem not in ("SUBMISSION", "REGISTRANT")
    }
    data_set = DataSetBuilder(FIRST_ACCESSION)
    holding_ids = sorted(
        {
            int(line.partition(b"\t")[0])
            for content in real_files.values()
            if content.startswith(b"HOLDING_ID")
            for line in content.splitlines()[1:]
        }
    )
    for holding_id in holding_ids:
        data_set.add_holding(FIRST_ACCESSION, holding_id)
    loaded = load_bulk(write_zip(tmp_path, data_set.encode_files() | real_files))
    rows = dict(zip(holding_ids, loaded.holdings, strict=True))
    future, forward, other, option = map(rows.get, (134739415, 128822048, 128779219, 128746158))
    assert (future["notional_amount"], future["notional_currency"]) == (28671315.66, "EUR")
    assert (forward["bought_amount"], forward["sold_currency"]) == (900192.49, "USD")
    assert (other["notional_amount"], option["option_shares"]) == (76, 100)
    assert (option["put_or_call"], option["expiry_date"]) == ("call", date(2024, 9, 20))
    assert (rows[135042511]["is_short"], rows[134844421]["is_short"]) == (True, True)
    assert rows[137161202]["other_id"] == "8AMMF0JA0"
