"""Publish a hot query selection atomically, remove deselected results, and warm the cache."""

import hashlib
import re
from datetime import UTC, datetime
from typing import cast

import msgspec
from redis import Redis

from hermes_pipelines.operations.approval import JobOutput
from hermes_pipelines.operations.publishing import (
    PublishResult,
    may_delete_shared_data,
    submit_output,
)
from hermes_pipelines.query import scripts
from hermes_pipelines.query.cache import build_store_arguments
from hermes_pipelines.query.hot import statistics
from hermes_pipelines.query.hot.selection import HotQuerySelection, PrecomputedQuery
from hermes_pipelines.query.published_keys import HOT_QUERIES_JOB_NAME, HOT_RESULT_PREFIX
from hermes_pipelines.schemas import Payload, Row
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores import published
from hermes_pipelines.stores.data_versions import get_version_key
from hermes_pipelines.stores.redis_connection import connect_redis, translate_redis_errors
from hermes_pipelines.stores.redis_ownership import acquire_ownership

SCHEMA_VERSION = 1

_GENERATED_AT_PATTERN = re.compile(rb'"generated_at":"[^"]*"')


def publish_selection(selection: HotQuerySelection, settings: Settings) -> PublishResult:
    """Warm the cache and publish `selection`.

    The autonomy level governs only the published keys: a cached result is one that any caller would
    get.
    """
    with translate_redis_errors(settings), connect_redis(settings) as redis:
        if selection.has_graph:
            acquire_ownership(settings, redis)
        if any(
            selection.epochs[store] != redis.hget(get_version_key(store), "epoch")
            for store in {query.store for query in selection.selected}
        ):
            return PublishResult("superseded", "The graph changed while these queries ran.")
        for query in reversed(selection.selected):  # best last, so that LRU eviction spares them
            epoch = selection.epochs[query.store]
            arguments = build_store_arguments(settings, query.store, epoch, query.entry)
            scripts.STORE_ENTRY.run(redis, query.cache_key, *arguments)
        statistics.update_statistics(redis, selection.costs)
        current_values = _read_published_values(redis)
    values = {
        HOT_RESULT_PREFIX + query.candidate.name: _encode_payload(query, settings)
        for query in selection.selected
    }
    if selection.only_name:
        values |= {
            key: value
            for key, value in current_values.items()
            if key != HOT_RESULT_PREFIX + selection.only_name
        }
    if not (selection.has_graph or may_delete_shared_data(selection.lake_revision)):
        return PublishResult("no input", _format_summary(selection))
    return _publish_values(selection, settings, values, current_values)


def _publish_values(
    selection: HotQuerySelection,
    settings: Settings,
    values: dict[str, bytes],
    current_values: dict[str, bytes],
) -> PublishResult:
    version, summary = _compute_version(values), _format_summary(selection)
    is_changed = version != _compute_version(current_values)
    publication = published.Publication(
        HOT_QUERIES_JOB_NAME,
        selection.lake_revision,
        version,
        values if is_changed else current_values,
        replaced_keys=list(current_values),
    )
    output = JobOutput(version, summary, [publication])
    result = submit_output(settings, HOT_QUERIES_JOB_NAME, output, is_new=is_changed)
    if not selection.has_graph and result.status in ("published", "unchanged"):
        return PublishResult("no input", summary)
    return result


def _format_summary(selection: HotQuerySelection) -> str:
    if not selection.has_graph:
        return "There is no graph to query. Load filings with `hermes-pipelines load PATH`."
    if not selection.candidate_count:
        return "No graph query has been run recently."
    skipped_text = f", and {len(selection.skipped)} skipped" if selection.skipped else ""
    selected_count = len(selection.selected)
    return f"{selected_count} of {selection.candidate_count} known queries chosen{skipped_text}."


def _read_published_values(redis: Redis) -> dict[str, bytes]:
    publication_record = published.read_publication_record(redis, HOT_QUERIES_JOB_NAME)
    if publication_record:
        keys = list(publication_record.digests)
    else:  # Redis may have evicted the record
        keys = [key.decode() for key in redis.scan_iter(f"{HOT_RESULT_PREFIX}*", count=1000)]
    values = cast(list[bytes | None], redis.mget(keys)) if keys else []
    return {key: value for key, value in zip(keys, values, strict=True) if value}


def _compute_version(values: dict[str, bytes]) -> str:
    """Hash `values` without `generated_at`, so that recomputed equal results keep their version."""
    digest = hashlib.sha256()
    for key in sorted(values):
        digest.update(key.encode() + _GENERATED_AT_PATTERN.sub(b"", values[key], count=1))
    return digest.hexdigest()[:16]


def _encode_payload(query: PrecomputedQuery, settings: Settings) -> bytes:
    task, entry = query.candidate.build_task(), query.entry
    payload = Payload(
        name=query.candidate.name,
        schema_version=SCHEMA_VERSION,
        generated_at=datetime.fromtimestamp(entry.generated_at, UTC),
        data_version=entry.version or "external",
        sample=settings.is_sample,
        rows=cast(list[Row], entry.data),  # already encoded, and copied verbatim
        extras={
            "truncated": entry.truncated,
            **({"tool": task.tool} if task.tool else {"query": task.query}),
            "params": task.params or {},
            **(msgspec.structs.asdict(entry.details) if entry.details else {}),
        },
    )
    return msgspec.json.encode(payload.to_document())
