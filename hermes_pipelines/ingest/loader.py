"""Store the user's files in `raw/` and load them into the lake, or unload them.

`raw/` is updated before the lake, so `reconcile_lake` can complete a change after a crash.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest import READER_VERSION, discovery
from hermes_pipelines.ingest.reports import LoadReport, ProgressCallback, ignore_progress
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.lake.manifest import (
    FORMAT_VERSION,
    LakeSnapshot,
    LakeSource,
    LoadOptions,
    RejectedFile,
    lock_lake,
    read_snapshot,
)
from hermes_pipelines.stores.raw_files import RawFile, RawFileStore, compute_content_id, format_path

_MIN_ID_PREFIX_LENGTH = 6
_DEFAULT_OPTIONS = LoadOptions()


def load_files(
    paths: Iterable[Path],
    settings: Settings,
    options: LoadOptions = _DEFAULT_OPTIONS,
    progress: ProgressCallback = ignore_progress,
    *,
    replace_tied: bool = False,
) -> list[LoadReport]:
    """Load `paths` and return one report per file. A rejected file does not block the others.

    A file that ties with an earlier one is rejected, unless `replace_tied` unloads the earlier one.
    """
    raw_store, manifest = RawFileStore(settings), read_snapshot(settings).manifest
    raw_store.delete_abandoned_files()
    input_paths, reports = _expand_paths(paths, settings)
    new_raw_files: dict[str, RawFile] = {}
    paths_by_id: dict[str, list[Path]] = {}
    with ExitStack() as cleanup:
        for index, path in enumerate(input_paths):
            progress("Copying raw files", index / len(input_paths))
            try:
                raw_file = _stage_raw_file(path, options, raw_store)
            except InvalidDataError as error:
                reports.append(LoadReport(path, "refused", reason=str(error)))
                continue
            cleanup.callback(raw_store.discard_staged_file, raw_file)
            source, rejection = (
                manifest.sources.get(raw_file.id),
                manifest.rejected_files.get(raw_file.id),
            )
            if raw_file.options == _DEFAULT_OPTIONS:
                raw_file = _apply_earlier_load(raw_file, source, raw_store)
            if source and raw_file.options == source.options and not rejection:
                is_restored = _restore_raw_file(raw_file, raw_store, settings)
                reports.append(
                    LoadReport(path, "restored" if is_restored else "already loaded", source)
                )
            else:
                new_raw_files.setdefault(raw_file.id, raw_file)
                paths_by_id.setdefault(raw_file.id, []).append(path)
        for source_id, report in _ingest_raw_files(
            list(new_raw_files.values()), settings, progress, replace_tied
        ):
            first_path, *duplicate_paths = paths_by_id[source_id]
            duplicate_status = "already loaded" if report.source else report.status
            reports.append(replace(report, path=first_path))
            reports += [
                replace(report, path=duplicate_path, status=duplicate_status)
                for duplicate_path in duplicate_paths
            ]
    return sorted(reports, key=lambda report: report.path)


def unload_sources(name: str, settings: Settings) -> Sequence[LakeSource | RejectedFile]:
    """Unload the sources matching `name`: a file name, path, id prefix or directory."""
    from hermes_pipelines.stores.lake.commit import commit_changes

    with lock_lake(settings) as lake:
        lake.verify_files()
        if _is_unloaded_id(name, lake, settings):
            return []
        sources = _resolve_rejected_files(name, lake) or _resolve_sources(name, lake, settings)
        raw_store = RawFileStore(settings)
        for source in sources:
            raw_store.mark_unloaded(source.id)
        commit_changes(lake, remove=[source.id for source in sources])
    return sources


def reconcile_lake(
    settings: Settings, progress: ProgressCallback = ignore_progress
) -> list[LoadReport]:
    """Make the lake match `raw/` after a crash, a reader upgrade, or damage to the lake."""
    raw_store = RawFileStore(settings)
    with lock_lake(settings, reset_if_corrupt=True) as lake:
        manifest, damaged_files = lake.manifest, lake.list_damaged_files()
        known_ids = {*manifest.sources, *manifest.rejected_files}
        has_unloaded_files = not known_ids.isdisjoint(raw_store.list_unloaded_ids())
        last_reads = (manifest.sources | manifest.rejected_files).values()
        up_to_date_ids = {file.id for file in last_reads if file.reader_version >= READER_VERSION}
        up_to_date_ids -= manifest.find_sources_of(damaged_files)
        stale_ids = sorted(raw_store.list_stored_ids() - up_to_date_ids)
    is_outdated = manifest.format_version < FORMAT_VERSION
    if not (stale_ids or damaged_files or has_unloaded_files or is_outdated):
        return []
    from hermes_pipelines.ingest.rebuild import rebuild_sources

    return rebuild_sources(stale_ids, settings, progress)


def _apply_earlier_load(
    raw_file: RawFile, source: LakeSource | None, raw_store: RawFileStore
) -> RawFile:
    """Reuse the name and options that the same content was loaded with: both affect its rows."""
    if source:
        return raw_store.relabel_staged_file(raw_file, source.name, source.options)
    if stored_file := raw_store.get_file(raw_file.id):
        return raw_store.relabel_staged_file(raw_file, stored_file.path.name, stored_file.options)
    return raw_file


def _restore_raw_file(raw_file: RawFile, raw_store: RawFileStore, settings: Settings) -> bool:
    """Store a loaded source's staged copy if `raw/` lacks an intact one. Return whether it did."""
    if raw_store.has_intact_file(raw_file.id):
        return False
    with lock_lake(settings):
        raw_store.store_file(raw_file)
    return True


def _expand_paths(paths: Iterable[Path], settings: Settings) -> tuple[list[Path], list[LoadReport]]:
    input_paths, reports = [], []
    for path in map(discovery.make_absolute, paths):
        if not path.is_dir():
            input_paths.append(path)
            continue
        entries = list(
            discovery.walk_directory(path, excluded_directory=settings.ensure_directory("raw"))
        )
        supported_paths = list(filter(discovery.is_supported, entries))
        input_paths += supported_paths
        for unsupported_path in set(entries) - set(supported_paths):
            reports.append(LoadReport(unsupported_path, "skipped", reason="unsupported file type"))
        if not supported_paths:
            reason = f"the directory has no {', '.join(discovery.SUPPORTED_SUFFIXES)} file"
            reports.append(LoadReport(path, "refused", reason=reason))
    return list(dict.fromkeys(input_paths)), reports


def _stage_raw_file(path: Path, options: LoadOptions, raw_store: RawFileStore) -> RawFile:
    try:
        discovery.check_loadable(path)
        uses_options = discovery.detect_format(path) == "market"
    except OSError as error:
        raise InvalidDataError(f"it cannot be read ({error.strerror})") from None
    return raw_store.stage_file(
        path, discovery.list_source_files(path), options if uses_options else _DEFAULT_OPTIONS
    )


def _ingest_raw_files(
    raw_files: Sequence[RawFile], settings: Settings, progress: ProgressCallback, replace_tied: bool
) -> Iterator[tuple[str, LoadReport]]:
    if not raw_files:
        return
    from hermes_pipelines.ingest.batch_reader import read_raw_files
    from hermes_pipelines.ingest.ties import plan_load
    from hermes_pipelines.stores.lake.commit import apply_plan

    raw_store = RawFileStore(settings)
    for batch in read_raw_files(
        raw_files, settings.ensure_directory("lake"), settings.is_sample, progress
    ):
        for raw_file, reason in batch.rejected:
            yield raw_file.id, LoadReport(raw_file.path, "refused", reason=reason)
        if not batch.accepted:
            continue
        sources_by_id = {source.id: source for _, source in batch.accepted}
        ordered_sources = [sources_by_id[file.id] for file in raw_files if file.id in sources_by_id]
        with lock_lake(settings) as lake:
            load = plan_load(lake, ordered_sources, batch.filings, replace_tied)
            for raw_file, _ in batch.accepted:
                if raw_file.id not in load.refusals:
                    raw_store.store_file(raw_file)
            for replaced_sources in load.replacements.values():
                for source in replaced_sources:
                    raw_store.mark_unloaded(source.id)
            if len(load.refusals) < len(batch.accepted):
                apply_plan(load.commit_plan)
        for raw_file, source in batch.accepted:
            if reason := load.refusals.get(source.id, ""):
                yield source.id, LoadReport(raw_file.path, "refused", reason=reason)
            else:
                replaced = tuple(load.replacements.get(source.id, ()))
                yield source.id, LoadReport(raw_file.path, "loaded", source, replaced=replaced)


def _is_unloaded_id(name: str, lake: LakeSnapshot, settings: Settings) -> bool:
    """Return whether `name` is an id prefix of a file that was already unloaded or replaced."""
    unloaded_ids = RawFileStore(settings).list_unloaded_ids()
    unloaded_ids -= {*lake.manifest.sources, *lake.manifest.rejected_files}
    return len(name) >= _MIN_ID_PREFIX_LENGTH and any(id_.startswith(name) for id_ in unloaded_ids)


def _resolve_rejected_files(name: str, lake: LakeSnapshot) -> Sequence[LakeSource | RejectedFile]:
    """Return the rejected file without rows that `name` identifies, unless it is ambiguous."""
    files = (lake.manifest.rejected_files | lake.manifest.sources).values()
    matches = [file for file in files if _matches_id_or_name(file, name)]
    return matches if len(matches) == 1 and isinstance(matches[0], RejectedFile) else []


def _resolve_sources(name: str, lake: LakeSnapshot, settings: Settings) -> list[LakeSource]:
    """Return the sources matching a name, path or id: exactly one unless it is a directory."""
    sources, path = lake.manifest.sources, Path(name)
    matches = [source for source in sources.values() if source.name == name]
    if not matches and name and path.exists():
        candidate_paths = (
            discovery.walk_directory(path, settings.ensure_directory("raw"))
            if path.is_dir()
            else [path]
        )
        content_ids = {
            compute_content_id(discovery.list_source_files(candidate_path))
            for candidate_path in candidate_paths
            if _is_readable(candidate_path)
        }
        if loaded_sources := [source for source in sources.values() if source.id in content_ids]:
            return loaded_sources
    matches = matches or [source for source in sources.values() if _matches_name(source, name)]
    if not matches:
        raise InvalidDataError(
            f"No loaded file is called {name}. Run `hermes-pipelines files` to list them."
        )
    if len(matches) > 1:
        choices = "".join(
            f"\n  {source.id[:12]}  {source.summary}, loaded {source.loaded_at:%Y-%m-%d %H:%M} UTC"
            for source in sorted(matches, key=lambda source: source.loaded_at)[:20]
        )
        raise InvalidDataError(
            f"{len(matches)} loaded files are called {name}. Specify one by its id:{choices}"
        )
    return matches


def _is_readable(path: Path) -> bool:
    return path.is_file() or path.is_dir()


def _matches_name(source: LakeSource, name: str) -> bool:
    path = Path(name)
    if path.name != name:
        # Never match a path by its base name: on EDGAR, every filing is primary_doc.xml.
        return source.loaded_from == format_path(discovery.make_absolute(path))
    return _matches_id_or_name(source, name)


def _matches_id_or_name(source: LakeSource | RejectedFile, name: str) -> bool:
    matches_id = len(name) >= _MIN_ID_PREFIX_LENGTH and source.id.startswith(name)
    return matches_id or source.name.casefold() == name.casefold()
