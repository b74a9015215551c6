"""Match holdings to the rows of company files, by identifier and by name."""

from pathlib import Path
from typing import TYPE_CHECKING

from hermes_pipelines.analytics.versions import compute_code_version
from hermes_pipelines.reference import sectors

if TYPE_CHECKING:
    from hermes_pipelines.analytics.workspace import Workspace

_SQL_DIRECTORY = Path(__file__).parent / "sql"


def create_company_name_macros(workspace: "Workspace") -> None:
    """Create the macro `normalize_company_name`."""
    workspace.db.execute((_SQL_DIRECTORY / "company_names.sql").read_text())


def create_sector_macros(workspace: "Workspace") -> bool:
    """Create the table macros `attach_sectors` and `match_security_sectors`.

    Returns False, and creates nothing, if no company file has a sector.
    """
    any_sector_query = "SELECT 1 FROM companies WHERE sector IS NOT NULL LIMIT 1"
    if not (workspace.lake.has_table("companies") and workspace.rows(any_sector_query)):
        return False
    create_company_name_macros(workspace)
    workspace.create_table_from_rows(
        "sector_name_words",
        [{"word": word, "sector": sector} for word, sector in sectors.list_name_words()],
        {"word": "VARCHAR", "sector": "VARCHAR"},
    )
    workspace.create_table_from_rows(
        "industry_vintages",
        [
            {"industry": industry, "vintage": vintage}
            for industry, vintage in sectors.list_industry_vintages()
        ],
        {"industry": "VARCHAR", "vintage": "INTEGER"},
    )
    for name in ("match_keys.sql", "name_matching.sql", "sector_lookup.sql", "sector_macros.sql"):
        workspace.db.execute((_SQL_DIRECTORY / name).read_text())
    version = compute_code_version(Path(__file__)) + workspace.lake.get_table_version("companies")
    for view in ("company_lines", "company_keys", "company_prefix_keys"):
        workspace.cache_view(view, version)
    return True
