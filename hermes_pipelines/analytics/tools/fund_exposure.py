"""A filing's positions, grouped."""

from functools import partial

from hermes_pipelines.analytics.tools import columns, exposure
from hermes_pipelines.analytics.tools.framework.declaration import FUND, PERIOD, LakeTool

TOOL = LakeTool(
    name="fund_exposure",
    description="A fund's exposure by asset type, sector, country, issuer, currency or "
    "counterparty, largest first.",
    parameters=(FUND, PERIOD, exposure.BY),
    rows=exposure.build_table(columns.WEIGHT),
    order_by=exposure.ORDER_BY,
    setup_files=exposure.SETUP_FILES,
    facts=exposure.FACTS,
    prepare=partial(
        exposure.fill_exposures,
        positions_query="SELECT *, 1 AS scale FROM query_table($fund_positions) "
        "WHERE filing_key = $fund_filing_key",
    ),
)
