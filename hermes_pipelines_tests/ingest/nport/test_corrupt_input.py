"""For any corrupt file, a reader returns valid rows or raises InvalidDataError.

A generated input may have either outcome (`should_load` is None). The explicit examples require
one outcome each, so that a reader that rejects or accepts everything fails.
"""

from hypothesis import example, given
from hypothesis import strategies as st

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines_tests.ingest.nport.builders import (
    build_filing_xml,
    build_position_xml,
    build_submission,
    load_bulk,
    load_xml,
    write_zip,
)
from hermes_pipelines_tests.ingest.nport.test_bulk import (
    ALL_ACCESSIONS,
    build_expected_holdings,
    build_three_filings,
    summarize_holdings,
)

NOISE = st.sampled_from([b"", b"\t", b"\n", b"\r", b"\0", b"\xff", b"<", b">", b"&", b'"', b"9"])
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 30), NOISE), min_size=1, max_size=3)


def corrupt_content(content, edits):
    for relative_offset, length, noise in edits:
        start = int(relative_offset * len(content))
        content = content[:start] + noise + content[start + length :]
    return content


def try_load(load, should_load):
    """Return the result of `load`, or None if it rejects the input as `should_load` allows."""
    try:
        loaded = load()
    except InvalidDataError:
        if should_load:
            raise
        return None
    assert should_load is not False, "The reader accepted input that it must reject."
    return loaded


@given(edits=EDITS, wrap=st.sampled_from([str, build_submission]), should_load=st.none())
@example(edits=[(1.0, 0, b"\n")], wrap=str, should_load=True)
@example(edits=[(1.0, 0, b"\xff")], wrap=build_submission, should_load=True)
@example(edits=[(0.5, 0, b"\0")], wrap=str, should_load=False)
def test_read_xml_loads_or_rejects_corrupt_filing(tmp_path_factory, edits, wrap, should_load):
    content = corrupt_content(wrap(build_filing_xml(build_position_xml())).encode(), edits)
    if loaded := try_load(lambda: load_xml(tmp_path_factory.mktemp("xml"), content), should_load):
        assert len(loaded.holdings) == 1


@given(
    edits=EDITS,
    file_name=st.sampled_from(["SUBMISSION.tsv", "FUND_REPORTED_HOLDING.tsv", "IDENTIFIERS.tsv"]),
    should_load=st.none(),
)
@example(edits=[(1.0, 0, b"\n")], file_name="IDENTIFIERS.tsv", should_load=True)
@example(edits=[(0.5, 0, b"\t")], file_name="FUND_REPORTED_HOLDING.tsv", should_load=True)
@example(edits=[(0.0, 5, b"")], file_name="SUBMISSION.tsv", should_load=False)
def test_read_bulk_loads_or_rejects_corrupt_table(tmp_path_factory, edits, file_name, should_load):
    tables = build_three_filings().encode_files()
    path = write_zip(
        tmp_path_factory.mktemp("zip"),
        tables | {file_name: corrupt_content(tables[file_name], edits)},
    )
    if loaded := try_load(lambda: load_bulk(path), should_load):
        assert loaded.exclusions or loaded.accessions == ALL_ACCESSIONS
        if should_load:
            assert loaded.accessions


@given(offset=st.integers(0, 2**16), xor_mask=st.integers(1, 255), should_load=st.none())
@example(offset=10, xor_mask=1, should_load=True)  # the first member's modification time
@example(offset=0, xor_mask=1, should_load=False)  # the first member's header signature
def test_read_bulk_loads_or_rejects_corrupt_zip(tmp_path_factory, offset, xor_mask, should_load):
    path = build_three_filings().write_archive(tmp_path_factory.mktemp("zip"))
    content = bytearray(path.read_bytes())
    content[offset % len(content)] ^= xor_mask
    path.write_bytes(content)
    if loaded := try_load(lambda: load_bulk(path), should_load):
        assert summarize_holdings(loaded) == build_expected_holdings(*ALL_ACCESSIONS)
