"""Dagster resources. A field that is set overrides its setting; an unset one follows it.

Settings are read at run start, so no secret enters the run config. Pass secrets as `dg.EnvVar`.
"""

from collections.abc import Mapping
from typing import Any, ClassVar

import dagster as dg
from pydantic import ConfigDict, Field

from hermes_pipelines.errors import FatalError
from hermes_pipelines.settings import (
    Settings,
    get_variable_name,
    load_settings_lenient,
    read_environment,
)


def _declare_field(description: str, is_secret: bool = False) -> Any:
    return Field(
        default=None, description=description, json_schema_extra={"dagster__is_secret": is_secret}
    )


class _SettingsResource(dg.ConfigurableResource):  # type: ignore[type-arg]
    model_config = ConfigDict(extra="forbid")  # Dagster's default ignores a misspelled field
    setting_names: ClassVar[Mapping[str, str]]
    """Maps each field to the `Settings` field that it overrides."""

    def get_overrides(self) -> dict[str, str]:
        """Return the values of the fields that are set, by environment variable name."""
        return {
            get_variable_name(setting_name): value
            for field_name, setting_name in self.setting_names.items()
            if (value := getattr(self, field_name))
        }


class LakeResource(_SettingsResource):
    """The data directory: raw files, the lake, job state and the embedded stores."""

    data_directory: str | None = _declare_field("Defaults to HERMES_DATA_DIR.")
    setting_names: ClassVar[Mapping[str, str]] = {"data_directory": "data_dir"}


class RedisResource(_SettingsResource):
    """The Redis database that aggregates are published to."""

    url: str | None = _declare_field("Defaults to REDIS_URL, else a private server.", True)
    setting_names: ClassVar[Mapping[str, str]] = {"url": "redis_url"}


class GraphResource(_SettingsResource):
    """The Neo4j server that receives the graph. Without one, the graph is embedded."""

    uri: str | None = _declare_field("Defaults to NEO4J_URI.", True)
    username: str | None = _declare_field("Defaults to NEO4J_USERNAME.")
    password: str | None = _declare_field("Defaults to NEO4J_PASSWORD.", True)
    database: str | None = _declare_field("Defaults to NEO4J_DATABASE.")
    setting_names: ClassVar[Mapping[str, str]] = {
        name: f"neo4j_{name}" for name in ("uri", "username", "password", "database")
    }


class DocumentStoreResource(_SettingsResource):
    """The Couchbase bucket that receives the documents. Without one, they are in SQLite."""

    connection_string: str | None = _declare_field("Defaults to COUCHBASE_CONNECTION_STRING.", True)
    username: str | None = _declare_field("Defaults to COUCHBASE_USERNAME.")
    password: str | None = _declare_field("Defaults to COUCHBASE_PASSWORD.", True)
    bucket: str | None = _declare_field("Defaults to COUCHBASE_BUCKET.")
    setting_names: ClassVar[Mapping[str, str]] = {
        name: f"couchbase_{name}"
        for name in ("connection_string", "username", "password", "bucket")
    }


LAKE_KEY = "hermes_lake"
_RESOURCE_CLASSES: dict[str, type[_SettingsResource]] = {
    LAKE_KEY: LakeResource,
    "hermes_redis": RedisResource,
    "hermes_graph": GraphResource,
    "hermes_documents": DocumentStoreResource,
}
RESOURCE_KEYS = set(_RESOURCE_CLASSES)


def build_default_resources() -> dict[str, Any]:
    return {key: resource_class() for key, resource_class in _RESOURCE_CLASSES.items()}


def load_resource_settings(resources: Any) -> tuple[Settings, FatalError | None]:
    """Load the settings under the overrides of a context's `resources`.

    The result is that of `load_settings_lenient`: only a run can record and alert on the error.
    """
    overrides: dict[str, str] = {}
    for key in _RESOURCE_CLASSES:
        if resource := getattr(resources, key, None):
            overrides |= resource.get_overrides()
    settings, error = load_settings_lenient(read_environment() | overrides)
    if settings.is_sample and (ignored := overrides.keys() - {get_variable_name("data_dir")}):
        error = FatalError(
            f"{settings.data_dir} holds sample data, which is never written to a configured "
            f"store, but a resource overrides {min(ignored)}. Remove that resource argument."
        )
    return settings, error


def load_definition_settings(
    resources: Mapping[str, Any], instance: dg.DagsterInstance | None = None
) -> Settings:
    """Load the settings outside a step or a tick, resolving the `EnvVar`s in `resources`."""
    own_resources = {key: resources[key] for key in RESOURCE_KEYS & resources.keys()}
    with dg.build_resources(own_resources, instance) as initialized:
        return load_resource_settings(initialized)[0]


def load_lake_settings(lake: LakeResource) -> Settings:
    """Load the settings at definition time, when only the data directory is needed."""
    overrides = lake.process_config_and_initialize().get_overrides()
    return load_settings_lenient(read_environment() | overrides)[0]
