"""Cache small, expensive values in `cache/`, which may be deleted at any time."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import msgspec

from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.files import write_atomically
from hermes_pipelines.stores.lake.manifest import compute_fingerprint

FORMAT_VERSION = 1

T = TypeVar("T")


def get_or_compute(
    settings: Settings,
    name: str,
    cache_key_inputs: object,
    value_type: type[T],
    compute: Callable[[], T],
) -> T:
    """Return the value cached under `name`, recomputing it if `cache_key_inputs` changed."""
    path = settings.ensure_directory("cache") / f"{name}.json"
    version = compute_fingerprint(FORMAT_VERSION, cache_key_inputs)
    with suppress(FileNotFoundError, msgspec.DecodeError):
        cached_version, cached_json = msgspec.json.decode(
            path.read_bytes(), type=tuple[str, msgspec.Raw]
        )
        if cached_version == version:
            return msgspec.json.decode(cached_json, type=value_type)
    value = compute()
    write_atomically(path, msgspec.json.encode([version, value]))
    return value
