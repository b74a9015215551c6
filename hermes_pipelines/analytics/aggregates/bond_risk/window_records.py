"""The features and credit state of every bond in a past window.

Each record is cached on disk until the filings of its window change.
"""

import io
from contextlib import suppress
from enum import IntEnum
from typing import NamedTuple
from zipfile import BadZipFile

import duckdb
import numpy as np

from hermes_pipelines.analytics.aggregates.bond_risk import history
from hermes_pipelines.analytics.aggregates.bond_risk.bonds import read_bonds
from hermes_pipelines.analytics.aggregates.bond_risk.features import WindowFeatures
from hermes_pipelines.analytics.aggregates.bond_risk.measures import compute_risk_measures
from hermes_pipelines.analytics.aggregates.bond_risk.yields import Array
from hermes_pipelines.analytics.workspace import Workspace
from hermes_pipelines.stores.files import write_atomically
from hermes_pipelines.stores.lake.manifest import LakeSnapshot

_LATEST_FILINGS_QUERY = (
    "SELECT arg_max(filing_key, period_end_date) AS filing_key FROM filings "
    "WHERE period_end_date BETWEEN $first AND $last GROUP BY fund_id"
)


class CreditState(IntEnum):
    UNKNOWN = 0
    PERFORMING = 1
    IMPAIRED = 2


class WindowRecord(NamedTuple):
    features: WindowFeatures
    state: Array
    maturity_month: Array
    issuer: Array
    issuer_name: Array


def load_window_record(lake: LakeSnapshot, last_month: int) -> WindowRecord | None:
    """Load or build the record for the three months that end with `last_month`.

    Uses each fund's latest filing in the window. Returns None if the window has no filings.
    """
    if not history.list_window_periods(lake, last_month):
        return None
    version = f"{history.compute_window_version(lake, last_month)} {duckdb.__version__}"
    path = lake.root / "partials" / "bond_records" / f"{last_month}.npz"
    with suppress(FileNotFoundError, BadZipFile), path.open("rb") as file:
        archive = np.lib.npyio.NpzFile(file)
        if archive["version"] == version:
            features = WindowFeatures(*(archive[name] for name in WindowFeatures._fields))
            return WindowRecord(features, *(archive[name] for name in WindowRecord._fields[1:]))

    record = _build_window_record(lake, last_month)
    columns = record._asdict() | record.features._asdict()
    del columns["features"]
    buffer = io.BytesIO()
    np.savez(buffer, version=version, **columns)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, buffer.getvalue())
    return record


def _build_window_record(lake: LakeSnapshot, last_month: int) -> WindowRecord:
    periods = history.list_window_periods(lake, last_month)
    with Workspace(lake, history.PACKAGE_PATH) as workspace:
        workspace.db.execute(workspace.read_sql("debt.sql"))
        workspace.create_table(
            "window_filings", _LATEST_FILINGS_QUERY, first=periods[0], last=periods[-1]
        )
        bonds = read_bonds(workspace, "window_filings", periods)
    measures = compute_risk_measures(bonds)
    state = np.select(
        [bonds.is_immaterial, measures.is_impaired, measures.is_performing],
        [CreditState.UNKNOWN, CreditState.IMPAIRED, CreditState.PERFORMING],
    )
    maturity_months = bonds.maturity_date.astype("datetime64[M]") - np.datetime64("0000-01")
    return WindowRecord(
        WindowFeatures.from_bonds(bonds, measures),
        state.astype(np.int8),
        maturity_months / np.timedelta64(1, "M") + 1,
        bonds.issuer,
        bonds.issuer_name,
    )
