"""Store the user's files unmodified in `raw/<content hash>/`. All else is rebuilt from them."""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.files import fsync_path, write_atomically
from hermes_pipelines.stores.lake.manifest import LoadOptions

_ID_LENGTH = 32
_OPTIONS_FILE_NAME = ".options.json"
_STAGING_MAX_AGE_SECS = 24 * 3600


@dataclass(frozen=True)
class RawFile:
    id: str
    path: Path
    """The file, or a data set's directory. Its parent directory holds no other source."""
    options: LoadOptions
    loaded_from: str = ""


def format_path(path: Path) -> str:
    """Return `path` as text, replacing non-UTF-8 bytes, which JSON and terminals cannot hold."""
    return os.fsencode(path).decode(errors="replace")


def compute_content_id(files: Sequence[Path]) -> str:
    digests = []
    for path in files:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    if len(digests) > 1:
        digests = [hashlib.sha256("".join(sorted(digests)).encode()).hexdigest()]
    return digests[0][:_ID_LENGTH]


class RawFileStore:
    """`store_file` and `mark_unloaded` require the lake's write lock."""

    def __init__(self, settings: Settings) -> None:
        self._root = settings.ensure_directory("raw")
        self._incoming_directory = settings.ensure_directory("raw", ".incoming")
        self._unloaded_directory = settings.ensure_directory("raw", "unloaded")

    def stage_file(self, path: Path, files: Sequence[Path], options: LoadOptions) -> RawFile:
        """Copy `files` to the staging area.

        Readers parse the copy, so it matches what is stored.
        """
        staged_path = Path(tempfile.mkdtemp(dir=self._incoming_directory)) / format_path(
            Path(path.name)
        )
        try:
            targets = (
                [staged_path / file.name for file in files] if path.is_dir() else [staged_path]
            )
            for file, target in zip(files, targets, strict=True):
                target.parent.mkdir(exist_ok=True)
                shutil.copyfile(file, target)
            _write_options(staged_path.parent, options)
            return RawFile(compute_content_id(targets), staged_path, options, format_path(path))
        except BaseException:
            shutil.rmtree(staged_path.parent)
            raise

    def relabel_staged_file(self, raw_file: RawFile, name: str, options: LoadOptions) -> RawFile:
        """Give a staged copy without options the `name` and `options` of an earlier load."""
        _write_options(raw_file.path.parent, options)
        path = raw_file.path.rename(raw_file.path.with_name(name))
        return replace(raw_file, path=path, options=options)

    def discard_staged_file(self, raw_file: RawFile) -> None:
        """Delete a staged copy that was not stored."""
        if raw_file.path.parent.parent == self._incoming_directory:
            shutil.rmtree(raw_file.path.parent, ignore_errors=True)

    def store_file(self, raw_file: RawFile) -> None:
        staged_directory, stored_directory = raw_file.path.parent, self._root / raw_file.id
        if staged_directory == stored_directory:
            return
        for path in [*staged_directory.rglob("*"), staged_directory]:
            fsync_path(path)
        if stored_directory.exists():  # with different options, or damaged
            self.mark_unloaded(raw_file.id)
        staged_directory.rename(stored_directory)
        fsync_path(self._root)
        shutil.rmtree(self._unloaded_directory / raw_file.id, ignore_errors=True)

    def mark_unloaded(self, source_id: str) -> None:
        stored_directory, unloaded_directory = (
            self._root / source_id,
            self._unloaded_directory / source_id,
        )
        if stored_directory.exists():
            shutil.rmtree(unloaded_directory, ignore_errors=True)
            stored_directory.rename(unloaded_directory)
            fsync_path(self._root)

    def list_stored_ids(self) -> set[str]:
        return _list_source_ids(self._root)

    def list_unloaded_ids(self) -> set[str]:
        return _list_source_ids(self._unloaded_directory) - self.list_stored_ids()

    def get_file(self, source_id: str) -> RawFile | None:
        """Return the stored file without verifying it, or None if it or its options are lost."""
        with suppress(InvalidDataError):
            if paths := self._list_entries(source_id):
                return RawFile(source_id, paths[0], self._read_options(source_id))
        return None

    def get_verified_file(self, source_id: str) -> RawFile:
        """Return the stored file. Raise InvalidDataError unless its content hash is `source_id`."""
        paths = self._list_entries(source_id)
        for path in paths:  # a file manager or an editor may have added other files
            files = list(path.glob("[!.]*")) if path.is_dir() else [path]
            if files and all(map(Path.is_file, files)) and compute_content_id(files) == source_id:
                return RawFile(source_id, path, self._read_options(source_id))
        raise InvalidDataError(
            f"{format_path(paths[0])} no longer matches its content hash"
            if paths
            else f"its raw file is missing from {format_path(self._root / source_id)}"
        )

    def has_intact_file(self, source_id: str) -> bool:
        with suppress(InvalidDataError):
            return bool(self.get_verified_file(source_id))
        return False

    def _list_entries(self, source_id: str) -> list[Path]:
        paths = (self._root / source_id).glob("*")
        return sorted(path for path in paths if path.name not in (_OPTIONS_FILE_NAME, ".DS_Store"))

    def _read_options(self, source_id: str) -> LoadOptions:
        path = self._root / source_id / _OPTIONS_FILE_NAME
        try:
            return msgspec.json.decode(path.read_bytes(), type=LoadOptions)
        except FileNotFoundError:
            return LoadOptions()
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise InvalidDataError(f"its load options in {format_path(path)} are corrupt") from None

    def delete_abandoned_files(self) -> None:
        """Delete the staged copies that a killed load left behind."""
        for entry in os.scandir(self._incoming_directory):
            with suppress(FileNotFoundError):
                if entry.stat().st_mtime < time.time() - _STAGING_MAX_AGE_SECS:
                    shutil.rmtree(entry.path)


def _write_options(directory: Path, options: LoadOptions) -> None:
    if options != LoadOptions():
        write_atomically(directory / _OPTIONS_FILE_NAME, msgspec.json.encode(options))


def _list_source_ids(directory: Path) -> set[str]:
    with os.scandir(directory) as entries:
        return {entry.name for entry in entries if len(entry.name) == _ID_LENGTH and entry.is_dir()}
