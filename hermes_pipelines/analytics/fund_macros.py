"""Give aggregates the macros that they share with the fund tools."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hermes_pipelines.analytics.workspace import Workspace

_SQL_DIRECTORY = Path(__file__).parent / "sql"

CURRENT_SELECTION = "SELECT *, [filing_key] AS input_keys FROM current_filings"
"""A selection for `Workspace.by_selected_filing`."""


def create_fund_macros(workspace: "Workspace") -> None:
    workspace.db.execute((_SQL_DIRECTORY / "fund_figures.sql").read_text())


def create_position_change_macros(workspace: "Workspace") -> None:
    workspace.db.execute((_SQL_DIRECTORY / "position_changes.sql").read_text())
