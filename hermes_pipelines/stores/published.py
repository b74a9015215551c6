"""Publish keys to Redis. All keys under one name change in one transaction."""

import hashlib
from collections.abc import Callable
from typing import Any, cast

import msgspec
from msgspec import Struct
from redis import Redis
from redis.client import Pipeline

from hermes_pipelines.errors import NotPublished
from hermes_pipelines.schemas import Payload
from hermes_pipelines.stores.redis_ownership import OWNER_KEY


class Publication(Struct, frozen=True):
    """A checked result, ready to publish. Empty `values` delete the published keys."""

    name: str
    revision: int
    """The lake revision that it was computed from."""
    data_version: str | None = None
    values: dict[str, bytes] = {}
    ttl: int | None = None
    replaced_keys: list[str] = []
    """Deleted unless they are in `values`, even if Redis has evicted the publication record."""


class PublicationRecord(Struct, frozen=True):
    """Describes the last publication under a name, without its values."""

    revision: int
    data_version: str | None
    digests: dict[str, str]


def get_record_key(name: str) -> str:
    return f"hermes:receipt:{name}"


def get_meta_key(key: str) -> str:
    return f"{key}:meta"


def read_publication_record(redis: Redis, name: str) -> PublicationRecord | None:
    encoded_record = cast(bytes | None, redis.get(get_record_key(name)))
    return msgspec.json.decode(encoded_record, type=PublicationRecord) if encoded_record else None


def publish_atomically(
    redis: Redis,
    publication: Publication,
    get_lake_revision: Callable[[], int],
    check_ownership: Callable[[], None] = lambda: None,
) -> bool:
    """Publish, unless a run on a later lake revision already has. Return whether it did.

    `check_ownership` is called again if the database's owner changes before the commit.
    """

    def run_transaction(pipeline: Pipeline) -> Any:  # returns a bool, which redis-py types as None
        check_ownership()
        last_record = read_publication_record(pipeline, publication.name)
        # A record newer than the lake's revision predates a restore, and must not block this run.
        if last_record and publication.revision < last_record.revision <= get_lake_revision():
            return False
        pipeline.multi()
        previous_keys = {*publication.replaced_keys, *(last_record.digests if last_record else ())}
        for key in previous_keys - publication.values.keys():
            pipeline.delete(key)
        for key, value in publication.values.items():
            pipeline.set(key, value, ex=publication.ttl)
        digests = {key: _compute_digest(value) for key, value in publication.values.items()}
        new_record = PublicationRecord(publication.revision, publication.data_version, digests)
        pipeline.set(get_record_key(publication.name), msgspec.json.encode(new_record))
        return True

    return bool(
        redis.transaction(
            run_transaction, get_record_key(publication.name), OWNER_KEY, value_from_callable=True
        )
    )


def read_intact_values(redis: Redis, name: str, data_version: str) -> dict[str, bytes] | None:
    """Return the values under `name` if they have `data_version` and match their digests."""
    last_record = read_publication_record(redis, name)
    if not last_record or last_record.data_version != data_version:
        return None
    values = dict(
        zip(last_record.digests, cast(list[bytes], redis.mget(last_record.digests)), strict=True)
    )
    digests = {key: _compute_digest(value) for key, value in values.items() if value is not None}
    return values if digests == last_record.digests else None


def read_published_value(redis: Redis, key: str) -> tuple[bytes, bytes | None]:
    """Read the value of `key` and, for a bare array, its envelope, atomically."""
    value, meta = cast(list[bytes | None], redis.mget(key, get_meta_key(key)))
    if value is None:
        raise NotPublished(
            f"Nothing is published at {key}. Run `hermes-pipelines refresh`, which also reports "
            "if data must be loaded first."
        )
    return value, meta


def decode_payload(value: bytes, meta: bytes | None) -> Payload:
    document: Any = msgspec.json.decode(value)
    if isinstance(document, list):
        if meta is None:
            raise NotPublished(
                "The envelope (`:meta` key) of a published array is missing. Run "
                "`hermes-pipelines refresh`."
            )
        document = {**msgspec.json.decode(meta), "rows": document}
    return Payload.from_document(document)


def _compute_digest(value: bytes) -> str:
    return hashlib.sha256(value).hexdigest()[:16]
