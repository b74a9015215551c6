"""The staging directory and workspace in which a projection is built before it is published."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING

from hermes_pipelines import stores
from hermes_pipelines.analytics.versions import compute_code_version
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.data_versions import StoreName
from hermes_pipelines.stores.lake.manifest import LakeSnapshot, compute_fingerprint

if TYPE_CHECKING:
    from hermes_pipelines.analytics.workspace import Workspace

_PACKAGE_PATH = Path(__file__).with_name("__init__.py")


@contextmanager
def create_staging_directory(settings: Settings, store: StoreName) -> Iterator[Path]:
    """Acquire the lock for `store` and yield an empty temporary directory.

    Read the lake snapshot only inside this context, so that a slow run never overwrites a newer
    result.
    """
    from filelock import FileLock

    with FileLock(settings.ensure_directory("locks") / f"{store}.lock"):
        for stale_directory in settings.ensure_directory(store).glob("staged-*"):
            shutil.rmtree(stale_directory, ignore_errors=True)
        with tempfile.TemporaryDirectory(
            prefix="staged-", dir=settings.ensure_directory(store)
        ) as directory:
            yield Path(directory)


def compute_projection_code_version(store: StoreName) -> str:
    """Return a fingerprint of the projection code and of the package that writes `store`."""
    store_package_path = Path(stores.__file__).with_name(store) / "__init__.py"
    return compute_fingerprint(
        compute_code_version(_PACKAGE_PATH), compute_code_version(store_package_path)
    )


def render_sql(file_name: str, **identifiers: object) -> str:
    """Return a SQL file of this package, with each `$name` replaced. Never pass users' text."""
    return Template(_PACKAGE_PATH.with_name(file_name).read_text()).substitute(identifiers)


@contextmanager
def open_projection_workspace(lake: LakeSnapshot) -> Iterator["Workspace"]:
    from hermes_pipelines.analytics.workspace import Workspace

    with Workspace(lake, _PACKAGE_PATH, cache_salt=version("duckdb")) as workspace:
        workspace.db.execute("SET preserve_insertion_order = false")
        workspace.db.execute(workspace.read_sql("macros.sql"))
        try:
            yield workspace
        except Exception:
            workspace.delete_cached_partitions()
            raise
