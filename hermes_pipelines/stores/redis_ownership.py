"""Restrict each Redis database to one publishing data directory.

The directory's id is stored in `raw/`, so that it survives a rebuild, a move and a restore. So is
a record of its claim, because Redis can evict the owner key and retain the published values.
"""

import asyncio
import hashlib
import secrets
import socket
from contextlib import suppress
from pathlib import Path
from typing import cast

import msgspec
from msgspec import Struct
from redis import OutOfMemoryError, Redis
from redis.asyncio import Redis as AsyncRedis

from hermes_pipelines.errors import FatalError
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.files import write_atomically
from hermes_pipelines.stores.lake.manifest import MANIFEST_FILE_NAME, read_snapshot
from hermes_pipelines.stores.redis_connection import connect_redis, get_redacted_url, reject_cluster

OWNER_KEY = "hermes:owner"
_ID_FILE_NAME = ".directory-id"
_CLAIM_FILE_NAME = ".redis-claim"
_PUBLISHED_KEY_PATTERNS = ("pre_agg:*", "analytics:*:meta")


class RedisOwner(Struct, frozen=True):
    id: str
    host: str
    data_directory: str

    def __str__(self) -> str:
        return f"the data directory {self.data_directory} on {self.host}"


def read_owner(redis: Redis) -> RedisOwner | None:
    return _decode_owner(cast(bytes | None, redis.get(OWNER_KEY)))


def read_other_owner(settings: Settings, redis: Redis) -> RedisOwner | None:
    """Return the owner if it is another data directory. An embedded server has no other owner."""
    owner = read_owner(redis) if settings.redis_url else None
    return owner if owner and owner.id != _read_directory_id(settings) else None


def acquire_ownership(settings: Settings, redis: Redis) -> None:
    """Claim the database if it has no owner. Raise FatalError if another directory owns it."""
    reject_cluster(redis)
    candidate, owner = _build_owner(settings), read_owner(redis)
    if not owner or owner.id != candidate.id:
        if not owner and settings.redis_url:
            _reject_foreign_keys(settings, redis)
        if not redis.set(OWNER_KEY, msgspec.json.encode(candidate), nx=bool(settings.redis_url)):
            _reject_other_owner(settings, redis)
    _save_claim(settings)


def renew_ownership(settings: Settings, redis: Redis) -> None:
    """Restore this directory's claim after a flush or an eviction, before another one claims."""
    if settings.redis_url and _read_claim(settings) == _build_claim(settings):
        with suppress(FatalError):  # the jobs and `status` report another owner
            acquire_ownership(settings, redis)


def transfer_ownership(settings: Settings, redis: Redis) -> None:
    """Make this data directory the owner, replacing the current owner."""
    reject_cluster(redis)
    redis.set(OWNER_KEY, msgspec.json.encode(_build_owner(settings)))
    _save_claim(settings)


def reject_foreign_data(settings: Settings, redis: Redis) -> None:
    """Raise FatalError if this directory has data and another directory owns the database."""
    if has_local_data(settings):
        _reject_other_owner(settings, redis)


def has_local_data(settings: Settings) -> bool:
    return settings.data_dir.joinpath("lake", MANIFEST_FILE_NAME).exists()


def get_required_owner_id(settings: Settings) -> str:
    """Return the owner id under which the database's cache and agents serve this directory.

    It is empty for a directory without data, which reads the results of any owner.
    """
    if not (settings.redis_url and has_local_data(settings)):
        return ""
    return _ensure_directory_id(settings)


async def may_share_results(settings: Settings, redis: AsyncRedis, *, claim: bool = False) -> bool:
    """Return whether this directory may use the database's query cache and query agents.

    With `claim`, a directory that has data becomes the owner of a database that has none.
    """
    if not (required_id := get_required_owner_id(settings)):
        return True
    if owner := _decode_owner(cast(bytes | None, await redis.get(OWNER_KEY))):
        return owner.id == required_id
    return claim and await asyncio.to_thread(_try_acquire_ownership, settings)


async def reject_foreign_data_async(settings: Settings, redis: AsyncRedis) -> None:
    """Perform the check of `reject_foreign_data` on an asyncio client."""
    if required_id := get_required_owner_id(settings):
        owner = _decode_owner(cast(bytes | None, await redis.get(OWNER_KEY)))
        if owner and owner.id != required_id:
            raise _build_ownership_error(settings, owner)


def _try_acquire_ownership(settings: Settings) -> bool:
    with suppress(FatalError, OutOfMemoryError), connect_redis(settings) as redis:
        acquire_ownership(settings, redis)
        return True
    return False


def _reject_foreign_keys(settings: Settings, redis: Redis) -> None:
    """Raise FatalError if a database without an owner has values from another directory."""
    claim = _read_claim(settings)
    if claim == _build_claim(settings):
        return
    if claim is None and read_snapshot(settings).manifest.has_untimed_commits():
        return  # release 0.1.0 published without a claim
    for pattern in _PUBLISHED_KEY_PATTERNS:
        for key in redis.scan_iter(pattern, count=10_000, _type="string"):
            # A concurrent job of this directory may have claimed and published in the meantime.
            if _has_payload(redis, key) and not read_owner(redis):
                raise FatalError(
                    f"The Redis database at {get_redacted_url(settings)} has lost its {OWNER_KEY} "
                    f"key, and {key.decode(errors='replace')!r} was published by another data "
                    f"directory. {_format_remedy(settings)}"
                )


def _has_payload(redis: Redis, key: bytes) -> bool:
    return b'"data_version"' in cast(bytes, redis.getrange(key, 0, 1024))  # the envelope is first


def _reject_other_owner(settings: Settings, redis: Redis) -> None:
    if owner := read_other_owner(settings, redis):
        if _read_claim(settings) == _build_claim(settings):
            _write_claim(settings, b"")  # a former owner must not take over after an eviction
        raise _build_ownership_error(settings, owner)


def _build_ownership_error(settings: Settings, owner: RedisOwner) -> FatalError:
    return FatalError(
        f"The Redis database at {get_redacted_url(settings)} is owned by {owner} (id "
        f"{owner.id[:8]}). {_format_remedy(settings)}"
    )


def _format_remedy(settings: Settings) -> str:
    return (
        "Set REDIS_URL to another database, or run `hermes-pipelines claim` to make "
        f"{settings.data_dir} the owner."
    )


def _get_claim_path(settings: Settings) -> Path:
    return settings.data_dir / "raw" / _CLAIM_FILE_NAME


def _build_claim(settings: Settings) -> bytes:
    identity = f"{_read_directory_id(settings)} {get_redacted_url(settings)}"
    return hashlib.sha256(identity.encode(errors="replace")).hexdigest().encode()


def _read_claim(settings: Settings) -> bytes | None:
    with suppress(FileNotFoundError):
        return _get_claim_path(settings).read_bytes()
    return None


def _save_claim(settings: Settings) -> None:
    if settings.redis_url and _read_claim(settings) != (claim := _build_claim(settings)):
        _write_claim(settings, claim)


def _write_claim(settings: Settings, claim: bytes) -> None:
    with suppress(OSError):  # the next call writes it, and the jobs report a full disk
        write_atomically(_get_claim_path(settings), claim)


def _decode_owner(encoded_owner: bytes | None) -> RedisOwner | None:
    return msgspec.json.decode(encoded_owner, type=RedisOwner) if encoded_owner else None


def _build_owner(settings: Settings) -> RedisOwner:
    directory = str(settings.data_dir).encode(errors="replace").decode()
    return RedisOwner(_ensure_directory_id(settings), socket.gethostname(), directory)


def _read_directory_id(settings: Settings) -> str:
    try:
        return settings.data_dir.joinpath("raw", _ID_FILE_NAME).read_bytes().decode().strip()
    except (FileNotFoundError, UnicodeDecodeError):
        return ""


def _ensure_directory_id(settings: Settings) -> str:
    if directory_id := _read_directory_id(settings):
        return directory_id
    from filelock import FileLock

    with FileLock(settings.ensure_directory("locks") / "directory-id.lock"):
        if not _read_directory_id(settings):
            path = settings.ensure_directory("raw") / _ID_FILE_NAME
            write_atomically(path, secrets.token_hex(16).encode())
    return _read_directory_id(settings)
