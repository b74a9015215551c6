"""Plan a load so that it creates no tie: refuse the later file, or replace the earlier one."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from hermes_pipelines.ingest.market_versions import find_earlier_versions
from hermes_pipelines.stores.lake.commit import CommitPlan, plan_commit
from hermes_pipelines.stores.lake.manifest import NEO4J_ID_PREFIX, LakeSnapshot, LakeSource


@dataclass(frozen=True)
class LoadPlan:
    commit_plan: CommitPlan
    refusals: dict[str, str]
    """The reason, by the id of each new source that is refused."""
    replacements: dict[str, list[LakeSource]]
    """The sources to unload, by the id of the new source that replaces them."""


def plan_load(
    lake: LakeSnapshot, sources: Sequence[LakeSource], filings: pa.Table | None, replace_tied: bool
) -> LoadPlan:
    """Plan to add `sources`, which are in the order that the user gave them."""
    load_order = {source.id: index for index, source in enumerate(sources)}
    refusals: dict[str, str] = {}
    lake.verify_files()
    replacements = {source.id: find_earlier_versions(lake, source) for source in sources}
    dropped_ids = {earlier.id for versions in replacements.values() for earlier in versions}
    while True:  # dropping one file of a tie can expose another tie
        added_sources = [source for source in sources if source.id not in dropped_ids]
        plan = plan_commit(lake, added_sources, filings, remove=dropped_ids)
        dropped_count = len(dropped_ids)
        for tie in (tie for period in plan.periods.values() if period for tie in period.ties):
            earlier_id, later_id = sorted(tie.source_ids, key=lambda id_: load_order.get(id_, -1))
            earlier, later = plan.sources[earlier_id], plan.sources[later_id]
            if (
                later_id not in load_order
                or not dropped_ids.isdisjoint(tie.source_ids)
                or not _is_replaceable(earlier, later)
            ):
                continue
            if replace_tied:
                dropped_ids.add(earlier_id)
                replacements[later_id].append(earlier)
            else:
                dropped_ids.add(later_id)
                refusals[later_id] = (
                    f"{later.name}: {tie.message} To unload {earlier.label} and use this file, "
                    "run `hermes-pipelines load --replace` with it."
                )
        if len(dropped_ids) == dropped_count:
            return LoadPlan(plan, refusals, replacements)


def _is_replaceable(earlier: LakeSource, later: LakeSource) -> bool:
    """Return whether both are single filings, or both data sets.

    One filing must never block or unload a whole data set, so such a tie is only reported.
    """
    return (
        earlier.id != later.id
        and not earlier.id.startswith(NEO4J_ID_PREFIX)
        and bool(earlier.fund_count) == bool(later.fund_count)
    )
