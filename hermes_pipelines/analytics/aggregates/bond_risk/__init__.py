"""Rank the bonds and loans that funds currently hold by credit risk.

Scoring pipeline: `bonds`, `measures`, `ranking`. Training pipeline: `history`, `window_records`,
`examples`, `training`; `model_store` caches the result. Only `schema`, `checks`, `history`, `model`
and `model_store` are light enough to import at module level here.
"""

from typing import TYPE_CHECKING

from hermes_pipelines.analytics import columns
from hermes_pipelines.analytics.aggregates.bond_risk.checks import CHECKS
from hermes_pipelines.analytics.aggregates.bond_risk.history import select_training_history
from hermes_pipelines.analytics.aggregates.bond_risk.model_store import load_or_train_model
from hermes_pipelines.analytics.aggregates.bond_risk.schema import (
    RANKING_TABLE,
    UNIVERSE_FACTS,
    UNRANKED_FACTS,
    VALIDATION_FACTS,
)
from hermes_pipelines.analytics.declaration import (
    Aggregate,
    Chart,
    DeliveryOptions,
    FilingBreakdown,
    Result,
)

if TYPE_CHECKING:
    from hermes_pipelines.analytics.workspace import Workspace

MODEL_ASSET = "bond_risk_model"


def _create_debt_view(workspace: "Workspace") -> None:
    workspace.db.execute(workspace.read_sql("debt.sql"))


def compute(workspace: "Workspace") -> Result:
    from hermes_pipelines.analytics.aggregates.bond_risk.ranking import rank_bonds

    model, _ = load_or_train_model(workspace.lake)
    _create_debt_view(workspace)
    workspace.by_filing("debt_by_filing", "debt_by_filing.sql")
    periods = workspace.current_view("SELECT filing_key FROM debt_by_filing WHERE is_long")
    workspace.by_filing("unranked_by_filing", "unranked_by_filing.sql")
    [unranked_totals] = workspace.rows("unranked.sql")
    facts = model.to_facts() | unranked_totals | workspace.summarize_current_filings()
    if not periods:
        empty_totals = {fact.name: 0.0 if fact.kind == "usd" else 0 for fact in UNIVERSE_FACTS}
        return {"rows": []} | empty_totals | facts
    return rank_bonds(workspace, periods, model) | facts


AGGREGATE = Aggregate(
    name="bond_risk_aggregation",
    description="The riskiest bonds and loans that funds hold, each with its reasons.",
    key="analytics:bond_risk_rankings",
    inputs=("holdings",),
    rows=RANKING_TABLE,
    facts=(*VALIDATION_FACTS, *UNIVERSE_FACTS, *UNRANKED_FACTS, *columns.CURRENT_VIEW_FACTS),
    bare_array=True,
    compute=compute,
    breakdowns=(
        FilingBreakdown(
            "rows", "breakdown.sql", {"market_value_usd": "value_usd"}, _create_debt_view
        ),
    ),
    checks=CHECKS,
    chart=Chart(
        "What funds hold of the riskiest bonds, riskiest first",
        "ranking",
        label="issuer",
        value="market_value_usd",
        details=("price", "risk_score"),
    ),
    upstream_assets=(MODEL_ASSET,),
    get_variant=lambda _, lake: select_training_history(lake).version,
    get_delivery_options=lambda settings: DeliveryOptions(
        settings.bond_risk_ui_key, settings.bond_risk_ttl
    ),
)
