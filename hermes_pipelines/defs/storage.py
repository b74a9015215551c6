"""Dagster storage selected by the settings, which a static `dagster.yaml` cannot do."""

import re
from collections.abc import Mapping
from typing import Any

from filelock import FileLock

from hermes_pipelines.defs.instance import get_plain_path
from hermes_pipelines.defs.runtime.internals import CompositeStorage
from hermes_pipelines.settings import load_settings_lenient, read_environment


class StorageFromSettings(CompositeStorage):
    """A storage factory. Dagster records only its class path, so no password reaches a file."""

    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Mapping[str, Any]) -> Any:
        settings, _ = load_settings_lenient(read_environment())  # the steps report invalid settings
        # Table creation fails if two processes run it concurrently.
        with FileLock(settings.ensure_directory("locks") / "dagster.lock"):
            if not settings.dagster_postgres_url:
                from hermes_pipelines.defs.runtime.sqlite_storage import open_sqlite_storage

                return open_sqlite_storage(
                    get_plain_path(settings.ensure_directory("dagster", "history")), inst_data
                )
            from dagster_postgres.storage import DagsterPostgresStorage

            # SQLAlchemy 2.1 defaults to psycopg 3, but dagster-postgres installs psycopg2.
            url = settings.dagster_postgres_url.reveal()
            url = re.sub(r"^postgres(ql)?://", "postgresql+psycopg2://", url)
            return DagsterPostgresStorage(url, inst_data=inst_data)
