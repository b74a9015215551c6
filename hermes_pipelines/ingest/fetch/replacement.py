"""Load a download that supersedes its earlier versions."""

import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from hermes_pipelines.ingest import loader
from hermes_pipelines.ingest.reports import LoadReport
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.lake.manifest import LakeSource, LoadOptions


def load_replacement(
    file: Path, previous_sources: Iterable[LakeSource], settings: Settings, options: LoadOptions
) -> LoadReport:
    """Load and delete `file`. If it loads, delete `previous_sources` with their raw files."""
    (report,) = loader.load_files([file], settings, options)
    file.unlink()
    for source in previous_sources:
        if report.source and source.id != report.source.id:
            loader.unload_sources(source.id, settings)
            shutil.rmtree(
                settings.ensure_directory("raw", "unloaded", source.id), ignore_errors=True
            )
    return replace(report, replaced=())
