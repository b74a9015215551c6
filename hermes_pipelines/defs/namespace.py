"""Name and tag this project's assets, so that they coexist with a host project's."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import dagster as dg

_JOB_TAG = "hermes/job"
_STAGE_TAG = "hermes/stage"

StageName = Literal["ingest", "aggregates", "graph", "hot_queries", "briefing", "own_jobs"]


@dataclass(frozen=True)
class AssetNamespace:
    key_prefix: tuple[str, ...] = ()

    def build_key(self, name: str) -> dg.AssetKey:
        return dg.AssetKey([*self.key_prefix, name])

    def build_keys(self, names: Collection[str]) -> list[dg.AssetKey]:
        return [self.build_key(name) for name in names]

    def build_op_name(self, name: str) -> str:
        """Prefix an op or graph name too, because it must be unique in a code location."""
        return self.build_key(name).to_python_identifier()


def build_asset_tags(job_name: str, stage: StageName) -> dict[str, str]:
    return {_JOB_TAG: job_name, _STAGE_TAG: stage}


def select_stages(stage: StageName, *other_stages: StageName) -> dg.AssetSelection:
    """Select by tag, since a host project may use the same group names."""
    selection: dg.AssetSelection = dg.AssetSelection.tag(_STAGE_TAG, stage)
    return selection | select_stages(*other_stages) if other_stages else selection


OWN_ASSETS = select_stages("ingest", "aggregates", "graph", "hot_queries", "briefing", "own_jobs")
"""Every materializable asset of this project."""


def is_own_asset(assets: dg.AssetsDefinition) -> bool:
    return any(_JOB_TAG in spec.tags for spec in assets.specs)


def get_job_name(assets: dg.AssetsDefinition) -> str:
    """Return the name of the supervised job, which has no key prefix."""
    return next(iter(assets.specs)).tags.get(_JOB_TAG, assets.node_def.name)


def is_lake_follower(assets: dg.AssetsDefinition) -> bool:
    """Return False for ingest, which writes the lake, and users' jobs, which no cycle runs."""
    return all(spec.tags.get(_STAGE_TAG) not in ("ingest", "own_jobs") for spec in assets.specs)
