"""Map the fields of each repeating group of a filing to their XPaths, and read them."""

from itertools import chain

from pygixml import XMLNode, XPathQuery

from hermes_pipelines.ingest.nport.field_parsing import clean_records, clean_values
from hermes_pipelines.ingest.nport.groups import MONTH_NUMBERS
from hermes_pipelines.ingest.nport.xml.fields import FieldExtractor, read_field
from hermes_pipelines.schemas import Row

_TENOR_ATTRIBUTES = [f"@period{tenor}" for tenor in ("3Mon", "1Yr", "5Yr", "10Yr", "30Yr")]
_CLASS_IDS = XPathQuery("headerData/filerInfo/seriesClassInfo/classId")


class _GroupReader:
    """Reads one entry per element at `path` and per mapping in `slots` (a month or a tenor)."""

    def __init__(self, path: str, slots: list[dict[str, str]]) -> None:
        self._path = f"formData/fundInfo/{path}".rstrip("/")
        self._elements = XPathQuery(self._path)
        self._slots = slots
        self._extractor = FieldExtractor(path for slot in slots for path in slot.values())

    def read_entries(self, root: XMLNode) -> list[Row]:
        """Return the entries with their fields as text."""
        entries = []
        for match in self._elements.evaluate_node_set(root):
            values = iter(self._extractor.extract_values(match.node))
            entries += [
                dict(zip(slot, values, strict=False), filing=0, slot=slot_index)
                for slot_index, slot in enumerate(self._slots)
            ]
        return entries

    def format_path(self, entry: Row, field: str) -> str:
        return f"{self._path}/{self._slots[entry['slot']][field]}"


_GROUP_READERS = {
    "monthly_returns": _GroupReader(
        "returnInfo/monthlyTotReturns/monthlyTotReturn",
        [{"class_id": "@classId", "return_pct": f"@rtn{month}"} for month in MONTH_NUMBERS],
    ),
    "monthly_flows": _GroupReader(
        "",
        [
            {
                "sales_usd": f"mon{month}Flow/@sales",
                "reinvestment_usd": f"mon{month}Flow/@reinvestment",
                "redemptions_usd": f"mon{month}Flow/@redemption",
            }
            for month in MONTH_NUMBERS
        ],
    ),
    "interest_rate_risk": _GroupReader(
        "curMetrics/curMetric",
        [
            {
                "currency": "curCd",
                "dv01_usd": f"intrstRtRiskdv01/{tenor}",
                "dv100_usd": f"intrstRtRiskdv100/{tenor}",
            }
            for tenor in _TENOR_ATTRIBUTES
        ],
    ),
    "credit_spread_risk": _GroupReader(
        "",
        [
            {
                "investment_grade_usd": f"creditSprdRiskInvstGrade/{tenor}",
                "non_investment_grade_usd": f"creditSprdRiskNonInvstGrade/{tenor}",
            }
            for tenor in _TENOR_ATTRIBUTES
        ],
    ),
    "borrowers": _GroupReader(
        "borrowers/borrower", [{"name": "@name", "lei": "@lei", "value_usd": "@aggrVal"}]
    ),
}


def read_groups(root: XMLNode) -> tuple[dict[str, list[Row]], list[str]]:
    """Return the parsed entries of each group, and the cause for each value that is invalid."""
    groups = {name: reader.read_entries(root) for name, reader in _GROUP_READERS.items()}
    names = [name for name, entries in groups.items() for _ in entries]
    all_entries = list(chain.from_iterable(groups.values()))
    return groups, [
        f"{_GROUP_READERS[names[row_index]].format_path(all_entries[row_index], field)} {problem}"
        for row_index, field, problem in clean_records(all_entries)
    ]


def read_class_ids(root: XMLNode) -> list[str | None]:
    """Return the class ids in the filing's header."""
    matches = _CLASS_IDS.evaluate_node_set(root)
    return clean_values("class_id", [read_field(match.node, ".") for match in matches])
