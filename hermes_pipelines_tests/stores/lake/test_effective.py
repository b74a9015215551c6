from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermes_pipelines.stores.lake.effective import FilingCandidate, select_report

MAY, JUNE, JULY = (date(2025, month, 1) for month in (5, 6, 7))


class FakeContents(dict):
    def get_securities(self, filing_key):
        return set(self[filing_key])

    def get_digest(self, filing_key):
        return self[filing_key]


def make_filing(securities="abcdef", **overrides):
    """Return a filing with one position of $10 per letter, of a fund with $60 of assets."""
    count = len(securities)
    candidate = FilingCandidate(0, False, MAY, None, "a", "xml", 60, 60, count, 10 * count)
    return candidate._replace(**overrides), securities


def run_selection(filings, order=None):
    candidates = [filing._replace(filing_key=key) for key, (filing, _) in enumerate(filings)]
    contents = FakeContents(enumerate(securities for _, securities in filings))
    return select_report([candidates[key] for key in order or range(len(filings))], contents)


def make_amendment(securities, **overrides):
    return make_filing(securities, is_amendment=True, **overrides)


PARTS = [make_filing("ab"), make_filing("cd"), make_filing("ef")]
CASES = {
    "amendment": ([make_amendment("abcdex"), make_filing(filed_on=JUNE)], {0}),
    "later date": ([make_filing("abcdex", filed_on=JUNE), make_filing(accession="9")], {0}),
    "accession": ([make_filing(accession="9"), make_filing(accession="8", source_id="z")], {0}),
    "xml twin": ([make_filing(), make_filing(origin="bulk", accession="9", filed_on=JULY)], {0}),
    "other value": (
        [make_filing(value_usd=59), make_filing(origin="bulk", accession="9", filed_on=JULY)],
        {1},
    ),
    "same accession": (
        [make_filing("abcde", accession="9"), make_filing(origin="bulk", accession="9")],
        {0},
    ),
    "correction with the same totals": (
        [
            make_filing(),
            make_filing(origin="bulk", accession="8"),
            make_filing(origin="bulk", accession="9", filed_on=JULY),
        ],
        {2},
    ),
    "identical copy": ([make_filing(source_id="z"), make_filing()], {0}),
    "parts": (PARTS, {0, 1, 2}),
    "other net assets": ([PARTS[0], make_filing("cd", net_assets=61, filed_on=JUNE)], {1}),
    "two whole portfolios": ([make_filing(), make_filing("uvwxyz", filed_on=JUNE)], {1}),
    "amended part": ([*PARTS, make_amendment("cx")], {0, 2, 3}),
    "unrelated amendment": ([*PARTS, make_amendment("xy")], {3}),
    "amendment in parts": ([make_filing(), make_amendment("abc"), make_amendment("def")], {1, 2}),
}


@pytest.mark.parametrize(("filings", "expected_keys"), CASES.values(), ids=CASES)
def test_select_report_applies_rule(filings, expected_keys):
    selection = run_selection(filings)
    assert (set(selection.part_keys), selection.ties) == (expected_keys, [])


def test_select_report_reports_tie_and_uses_greater_content_hash():
    assert run_selection([make_filing("abcdex", source_id="z"), make_filing()]).ties == [(0, 1)]


@settings(derandomize=True, deadline=None)
@given(st.data())
def test_select_report_is_independent_of_order(data):
    filing_strategy = st.builds(
        make_filing,
        st.sampled_from(["ab", "cd", "bc", "abcdef", ""]),
        is_amendment=st.booleans(),
        filed_on=st.sampled_from([None, MAY, JUNE]),
        accession=st.sampled_from([None, "8", "9"]),
        origin=st.sampled_from(["xml", "bulk"]),
    )
    filings = data.draw(st.lists(filing_strategy, min_size=1, max_size=6))
    selection = run_selection(filings)
    assert sorted([*selection.part_keys, *selection.superseded_by]) == list(range(len(filings)))
    assert run_selection(filings, data.draw(st.permutations(range(len(filings))))) == selection
