"""The code location: the definitions of Hermes Pipelines, merged with the team's own."""

from typing import Any

import dagster as dg

from fund_reports import assets
from hermes_pipelines.defs import build_definitions


def build_team_definitions(**hermes_resources: Any) -> dg.Definitions:
    team_definitions = dg.Definitions(
        assets=[assets.currency_weights, assets.regional_weight],
        jobs=[dg.define_asset_job("regional_report", dg.AssetSelection.groups("reports"))],
        executor=dg.multiprocess_executor,
    )
    return dg.Definitions.merge(build_definitions(resources=hermes_resources), team_definitions)


defs = build_team_definitions()
