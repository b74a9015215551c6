"""Build the repeating groups of `filings` (returns, flows, risk, borrowers), for every reader.

A reader supplies a group as a list of parsed entries. Besides the group's fields, each entry has
`filing`, the row index of its filing, and `slot`, the index of its month or tenor.
"""

from datetime import date, timedelta
from functools import cache
from operator import itemgetter

from hermes_pipelines.schemas import FILINGS, TENORS, Row

MONTH_NUMBERS = (1, 2, 3)
"""The form's numbers for the months of a report. The last is the month of the report date."""

_KEY_FIELDS = ("class_id", "currency")
_FIELD_NAMES = {column.name: [field.name for field in column.fields] for column in FILINGS}
ENTRY_FIELDS = {
    group: [name for name in names if name not in ("month", "tenor")]
    for group, names in _FIELD_NAMES.items()
    if names
}
"""The fields that a reader supplies, by group."""


def attach_group(filings: list[Row], name: str, entries: list[Row]) -> None:
    """Set the group `name` in each of `filings`, omitting the entries that have no value."""
    field_names = _FIELD_NAMES[name]
    value_names = [field for field in ENTRY_FIELDS[name] if field not in _KEY_FIELDS]
    get_values = itemgetter(*value_names)
    missing_values = get_values(dict.fromkeys(value_names))
    for filing in filings:
        filing[name] = []
    for entry in entries:
        filing = filings[entry["filing"]]
        period = filing.get("period_end_date")
        if period and get_values(entry) != missing_values:
            if "month" in field_names:
                entry["month"] = _compute_month_ends(period)[entry["slot"]]
            elif "tenor" in field_names:
                entry["tenor"] = TENORS[entry["slot"]]
            filing[name].append(entry)
    if name == "monthly_returns":
        _merge_class_ids(filings, entries)


def _merge_class_ids(filings: list[Row], returns: list[Row]) -> None:
    """Add the classes that have returns to `class_ids`: the data set lists no others."""
    class_ids = [set(filing.get("class_ids") or ()) for filing in filings]
    for entry in returns:
        class_ids[entry["filing"]].add(entry["class_id"])
    for filing, ids in zip(filings, class_ids, strict=True):
        filing["class_ids"] = sorted(filter(None, ids))


@cache
def _compute_month_ends(period: date) -> tuple[date, date, date]:
    second = period - timedelta(days=period.day)
    return second - timedelta(days=second.day), second, period
