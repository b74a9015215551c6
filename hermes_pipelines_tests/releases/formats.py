"""List the structs that are stored or queued, and the encoded names of their fields."""

import msgspec
from msgspec import inspect

from hermes_pipelines.analytics.aggregates.bond_risk.model import BondRiskModel
from hermes_pipelines.ingest.fetch.fetch_schedule import _FetchLog
from hermes_pipelines.operations.approval import JobOutput
from hermes_pipelines.operations.notifier.dispatcher import _RateLimitState
from hermes_pipelines.operations.notifier.message import NotificationMessage
from hermes_pipelines.operations.state.job_status import JobStatus
from hermes_pipelines.operations.triggers import DeadLetter
from hermes_pipelines.query import contract, usage
from hermes_pipelines.query.text2cypher.store import SavedTranslation
from hermes_pipelines.review.state import ReviewState
from hermes_pipelines.stores.lake.manifest import LakeManifest, LoadOptions
from hermes_pipelines.stores.published import PublicationRecord

STORED_TYPES = {
    "lake manifest": LakeManifest,
    "load options": LoadOptions,
    "job status": JobStatus,
    "pending output": JobOutput,
    "notification": NotificationMessage,
    "channel rate limit": _RateLimitState,
    "review state": ReviewState,
    "saved translation": SavedTranslation,
    "bond model": BondRiskModel,
    "fetch log": _FetchLog,
    "publication record": PublicationRecord,
    "dead letter": DeadLetter,
    "task": contract.QueryTask,
    "task result": contract.QueryResult,
    "query request": contract.QueryRequest,
    "cache entry": contract.CacheEntry,
    "cached translation": contract.CypherTranslation,
    "hot query arguments": usage.QueryArguments,
}

FILE_TYPES = {
    "state/*.json": JobStatus,
    "state/*.held": JobOutput,
    "notifications/*/*.json": NotificationMessage,
    "notifications/channels.json": dict[str, _RateLimitState],
    "reports/*/drafts/*/work.json": ReviewState,
    "reports/*/drafts/passed-*.json": JobOutput,
    "lake/manifest.json": LakeManifest,
}


def list_stored_fields():
    """Return a path for every encoded field name and literal value of `STORED_TYPES`."""
    return sorted(
        path
        for label, stored_type in STORED_TYPES.items()
        for path in _walk_fields(label, inspect.type_info(stored_type))
    )


def _walk_fields(path, node):
    if isinstance(node, inspect.LiteralType):
        yield from (f"{path}={value}" for value in node.values)
    elif hasattr(node, "fields"):
        for field in node.fields:
            yield f"{path}.{field.encode_name}"
            yield from _walk_fields(f"{path}.{field.encode_name}", field.type)
    else:
        for value in msgspec.structs.astuple(node):
            for child in value if isinstance(value, tuple) else [value]:
                if isinstance(child, inspect.Type):
                    yield from _walk_fields(path, child)
