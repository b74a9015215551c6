"""Source assets: the files that users load, with the fields that are read from them."""

import dagster as dg

from hermes_pipelines.defs.assets.lineage import build_column_schema
from hermes_pipelines.defs.namespace import AssetNamespace
from hermes_pipelines.schemas import (
    BORROWING_ELEMENTS,
    COMPANIES,
    FILINGS,
    HOLDINGS,
    INDEX_CLOSES,
    Column,
)

_ELEMENTS_BY_FORM_ITEM = {
    "Submission header": "accessionNumber submissionType classId",
    "Item A.1": "regName regCik",
    "Item A.2": "seriesName seriesId seriesLei",
    "Item A.3": "repPdDate",
    "Item A.4": "isFinalFiling",
    "Item B.1": "totAssets totLiabs netAssets",
    "Item B.2": " ".join([*BORROWING_ELEMENTS, "cshNotRptdInCorD"]),
    "Item B.3": "curMetric creditSprdRisk",
    "Item B.4": "borrower",
    "Item B.5": "monthlyTotReturn",
    "Item B.6": "monFlow",
    "Item B.10": "nameDesignatedIndex indexIdentifier",
    "Item C.1": "name lei title cusip isin ticker other",
    "Item C.2": "balance units curCd exchangeRt valUSD pctVal",
    "Item C.3": "payoffProfile",
    "Item C.4": "assetCat issuerCat",
    "Item C.5": "invCountry",
    "Item C.6": "isRestrictedSec",
    "Item C.8": "fairValLevel",
    "Item C.9": "maturityDt couponKind annualizedRt isDefault areIntrstPmntsInArrs isPaidKind "
    "isMandatoryConvrtbl isContngtConvrtbl",
    "Item C.11": "derivCat notionalAmt amtCurPur curPur amtCurSold curSold shareNo exercisePrice "
    "counterpartyName counterpartyLei indexName issueTitle issuerName payOffProf writtenOrPur "
    "putOrCall expDate expDt settlementDt terminationDt",
    "Item C.12": "loanVal",
    "Signature": "dateSigned",
}
"""XML element names, by the item of Form N-PORT that defines them."""


def _build_nport_columns() -> list[Column]:
    columns = []
    for item, names in _ELEMENTS_BY_FORM_ITEM.items():
        for name in names.split():
            derived_columns = [
                column for column in (*HOLDINGS, *FILINGS) if f"nport.{name}" in column.sources
            ]
            # The column with the fewest source fields corresponds most closely to this field.
            closest = min(derived_columns, key=lambda column: len(column.sources))
            meaning = f"{item}. Read as `{closest.name}`: {closest.meaning}"
            columns.append(Column(name, closest.kind, meaning))
    return columns


def build_source_assets(namespace: AssetNamespace) -> list[dg.AssetSpec]:
    return [
        dg.AssetSpec(
            namespace.build_key("nport"),
            description="Funds' portfolio reports to the SEC on Form N-PORT: XML filings, EDGAR "
            "submissions and the quarterly data sets.\n\nAdd to them with `hermes-pipelines load` "
            "or `fetch`. The columns are the fields that are read, under their names in the XML.",
            group_name="sources",
            kinds={"file"},
            metadata={"dagster/column_schema": build_column_schema(_build_nport_columns())},
        ),
        dg.AssetSpec(
            namespace.build_key("market_files"),
            description="Company tables and index histories, as CSV or xlsx.\n\nAdd to them with "
            "`hermes-pipelines load` or `fetch indices`. Columns are recognized under the usual "
            "spellings of their headers, and no file needs them all.",
            group_name="sources",
            kinds={"csv"},
            metadata={"dagster/column_schema": build_column_schema([*COMPANIES, *INDEX_CLOSES])},
        ),
    ]
