"""Read JSON files that declare their `format_version`."""

from pathlib import Path
from typing import TypeVar

import msgspec

from hermes_pipelines.errors import FatalError

T = TypeVar("T")


class CorruptFileError(Exception):
    pass


class _VersionHeader(msgspec.Struct):
    format_version: int


def read_versioned_json(path: Path, target_type: type[T], max_format_version: int) -> T:
    content = path.read_bytes()
    try:
        if msgspec.json.decode(content, type=_VersionHeader).format_version > max_format_version:
            raise FatalError(f"{path} is from a later release. Upgrade hermes-pipelines.")
        return msgspec.json.decode(content, type=target_type)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise CorruptFileError from None
