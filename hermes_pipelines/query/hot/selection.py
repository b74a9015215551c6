"""Select and run the queries whose precomputation saves the most time. Publishes nothing."""

import asyncio
from dataclasses import dataclass, field, replace

from hermes_pipelines.errors import HermesError, InvalidDataError, NotPublished, ServiceDown
from hermes_pipelines.query.cache import QueryCache
from hermes_pipelines.query.contract import CacheEntry, get_error_kind
from hermes_pipelines.query.hot.statistics import HotQueryCandidate, read_candidates
from hermes_pipelines.query.sources import SOURCES, build_cache_key, build_request
from hermes_pipelines.query.workers.pool import WorkerPool
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.async_redis import connect_redis_async
from hermes_pipelines.stores.data_versions import StoreName
from hermes_pipelines.stores.lake_integrity import read_verified_snapshot
from hermes_pipelines.stores.query_database import read_database_version
from hermes_pipelines.stores.redis_connection import connect_redis, translate_redis_errors

_STORES: tuple[StoreName, ...] = ("graph", "query_database")


@dataclass(frozen=True)
class PrecomputedQuery:
    candidate: HotQueryCandidate
    store: StoreName
    cache_key: str
    entry: CacheEntry


@dataclass
class HotQuerySelection:
    only_name: str | None
    lake_revision: int
    has_graph: bool = True
    reuse_cache: bool = True
    epochs: dict[StoreName, bytes] = field(default_factory=dict)
    selected: list[PrecomputedQuery] = field(default_factory=list)
    """Sorted by expected saving, descending."""
    skipped: dict[str, str] = field(default_factory=dict)
    """The error message of each skipped query, by name."""
    costs: dict[str, float] = field(default_factory=dict)
    """The measured execution time in seconds, by name."""
    candidate_count: int = 0


def select_hot_queries(
    settings: Settings, only_name: str | None = None, force: bool = False
) -> HotQuerySelection:
    """Select the top `AGG_AGENT_HOT_LIMIT` queries, or just `only_name` regardless of its rank.

    With `force`, reuse no cached result.
    """
    lake = read_verified_snapshot(settings, ["holdings"])
    selection = HotQuerySelection(only_name, lake.revision, reuse_cache=not force)
    if not settings.neo4j_uri and not read_database_version(settings):
        return replace(selection, has_graph=False)
    limit = 1 if only_name else settings.agg_agent_hot_limit
    with translate_redis_errors(settings), connect_redis(settings) as redis:
        candidates = read_candidates(redis, only_name)
        selection.candidate_count = len(candidates)
        if candidates and limit:
            try:
                # With a loop factory, the runner does not replace this thread's event loop.
                with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
                    runner.run(_populate_selection(selection, settings, candidates, limit))
            except NotPublished:
                return HotQuerySelection(only_name, selection.lake_revision, has_graph=False)
    return selection


async def _populate_selection(
    selection: HotQuerySelection,
    settings: Settings,
    candidates: list[HotQueryCandidate],
    limit: int,
) -> None:
    workers = WorkerPool(settings)
    async with connect_redis_async(settings) as redis:
        cache = QueryCache(settings, redis)
        selection.epochs = {store: await cache.get_epoch(store) for store in _STORES}
        runner = _CandidateRunner(selection, settings, cache, workers)
        try:
            # A query that another application registered has no cost until it has run here once.
            measured = await runner.run_top_candidates(
                limit, [candidate for candidate in candidates if candidate.cost_secs is None]
            )
            costed_candidates = [
                candidate for candidate in candidates if candidate.cost_secs is not None
            ] + [query.candidate for query in measured]
            costed_candidates.sort(key=lambda candidate: candidate.saving_secs, reverse=True)
            selection.selected = await runner.run_top_candidates(limit, costed_candidates)
        finally:
            await workers.close()


class _CandidateRunner:
    """Runs each candidate at most once, sequentially, so that costs are measured in isolation."""

    def __init__(
        self,
        selection: HotQuerySelection,
        settings: Settings,
        cache: QueryCache,
        workers: WorkerPool,
    ) -> None:
        self._selection = selection
        self._settings = settings
        self._cache = cache
        self._workers = workers
        self._results_by_name: dict[str, PrecomputedQuery | None] = {}

    async def run_top_candidates(
        self, count: int, ranked_candidates: list[HotQueryCandidate]
    ) -> list[PrecomputedQuery]:
        """Run candidates in order until `count` have succeeded, skipping those that fail."""
        results: list[PrecomputedQuery] = []
        for candidate in ranked_candidates:
            if len(results) == count:
                break
            if candidate.name not in self._results_by_name:
                self._results_by_name[candidate.name] = await self._run_or_skip_candidate(candidate)
            results += filter(None, [self._results_by_name[candidate.name]])
        return results

    async def _run_or_skip_candidate(self, candidate: HotQueryCandidate) -> PrecomputedQuery | None:
        try:
            return await self._run_candidate(candidate)
        except HermesError as error:
            match get_error_kind(error):
                case "no_data":
                    raise NotPublished(str(error)) from None
                case "unavailable":
                    raise ServiceDown(str(error)) from None
                case "timeout" | "failed":
                    self._selection.costs[candidate.name] = 0
            self._selection.skipped[candidate.name] = str(error)
            return None

    async def _run_candidate(self, candidate: HotQueryCandidate) -> PrecomputedQuery:
        if candidate.cost_secs == 0 and not self._selection.only_name:
            raise HermesError(
                "The query was stopped last time, and is skipped until a caller runs it "
                "successfully."
            )
        request = build_request(self._settings, candidate.build_task())
        cache_key = build_cache_key(self._settings, request)
        if not (cache_key and (store := SOURCES[request.source].store)):
            raise InvalidDataError(f"The results of {request.text} cannot be precomputed.")
        entry = await self._cache.get_entry(cache_key) if self._selection.reuse_cache else None
        if not (entry and entry.long_ttl):
            entry = await self._workers.run_request(request)
        if not candidate.cost_secs:
            self._selection.costs[candidate.name] = entry.cost_secs
        return PrecomputedQuery(
            replace(candidate, cost_secs=candidate.cost_secs or entry.cost_secs),
            store,
            cache_key,
            entry,
        )
