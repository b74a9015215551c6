"""Load settings from the environment or `.env`, at run time and never at import."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from dotenv import dotenv_values
from msgspec import Meta, Struct, field
from platformdirs import user_data_path

from hermes_pipelines.errors import FatalError

SAMPLE_MARKER = "SAMPLE-DATA"
"""Name of the marker file that identifies a sample data directory."""

PositiveInt = Annotated[int, Meta(gt=0)]
PositiveSeconds = Annotated[float, Meta(gt=0, le=10**9)]

_URL_SCHEME_PATTERN = re.compile(r"\s*([A-Za-z][A-Za-z0-9+.-]+):/")
_UNPREFIXED_GROUPS = (
    "redis_",
    "neo4j_",
    "couchbase_",
    "dagster_",
    "agg_agent_",
    "bond_risk_",
    "sec_",
)


class SecretValue:
    """A string that is masked in reprs, logs and tracebacks. `reveal` returns the value."""

    def __init__(self, value: str) -> None:
        self._value = value

    def reveal(self) -> str:
        return self._value

    def __repr__(self) -> str:
        return "***"


def get_variable_name(field_name: str) -> str:
    return (
        field_name if field_name.startswith(_UNPREFIXED_GROUPS) else f"hermes_{field_name}"
    ).upper()


class Settings(Struct, frozen=True, kw_only=True, rename=get_variable_name):
    """All settings. Each is documented in docs/settings.md."""

    data_dir: Path = field(default_factory=lambda: user_data_path("hermes-pipelines"))

    redis_url: SecretValue | None = None
    neo4j_uri: SecretValue | None = None
    neo4j_username: str = "neo4j"
    neo4j_password: SecretValue | None = None
    neo4j_database: str | None = None
    couchbase_connection_string: SecretValue | None = None
    couchbase_username: str | None = None
    couchbase_password: SecretValue | None = None
    couchbase_bucket: str = "hermes"
    dagster_postgres_url: SecretValue | None = None
    executor: Literal["in_process", "celery"] = "in_process"
    job_concurrency: PositiveInt = 1

    neo4j_source_query: Path | None = None
    neo4j_source_uri: SecretValue | None = None
    neo4j_source_username: str = "neo4j"
    neo4j_source_password: SecretValue | None = None
    neo4j_source_database: str | None = None
    graph_quarters: PositiveInt | None = None

    sec_user_agent: str | None = None
    sec_base_url: str | None = None
    index_base_url: str | None = None
    fetch: str | None = None
    pe_file: str | None = None
    bond_risk_ui_key: str | None = None
    bond_risk_ttl: PositiveInt | None = None

    agg_agent_interval_secs: PositiveInt = 3600
    agg_agent_hot_limit: Annotated[int, Meta(ge=0)] = 20
    agg_agent_inbox: str = "agent:aggregation_agent:inbox"

    query_timeout_secs: PositiveSeconds = 30
    query_concurrency: PositiveInt = 4
    query_queue_limit: PositiveInt = 1000
    query_row_limit: PositiveInt = 10_000
    query_byte_limit: PositiveInt = 8_000_000
    query_memory_mb: PositiveInt = 4096
    query_cache_mb: PositiveInt = 256

    maker_model: str | None = None
    maker_base_url: SecretValue | None = None
    maker_api_key: SecretValue | None = None
    maker_proxy: SecretValue | None = None
    checker_model: str | None = None
    checker_base_url: SecretValue | None = None
    checker_api_key: SecretValue | None = None
    checker_proxy: SecretValue | None = None
    model_timeout_secs: PositiveSeconds = 300

    api_token: SecretValue | None = None
    api_read_token: SecretValue | None = None
    api_rate_limit: PositiveInt = 200_000
    notify_urls: SecretValue | None = None

    @property
    def is_sample(self) -> bool:
        return (self.data_dir / SAMPLE_MARKER).exists()

    def ensure_directory(self, *parts: str) -> Path:
        """Return a subdirectory of the data directory, creating it with mode 0700 if missing."""
        path = self.data_dir
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        for part in parts:
            path /= part
            path.mkdir(mode=0o700, exist_ok=True)
        return path

    def get_secret_values(self) -> list[str]:
        values = msgspec.structs.astuple(self)
        return [value.reveal() for value in values if isinstance(value, SecretValue)]


def read_environment() -> dict[str, str]:
    """Merge `os.environ` over `.env` in the working directory, dropping empty values."""
    merged = {**dotenv_values(".env"), **os.environ}
    return {name: value for name, value in merged.items() if value}


def load_settings(variables: Mapping[str, str] | None = None) -> Settings:
    variables = read_environment() if variables is None else variables
    directory_settings = _load_data_directory_setting(variables)
    # A sample directory ignores all other settings, so sample data cannot reach a real store or
    # user.
    return directory_settings if directory_settings.is_sample else _convert_variables(variables)


def create_demo_settings() -> Settings:
    """Return settings for the `demo/` sample directory, creating it if missing.

    A data directory that is already a sample directory is used as is.
    """
    parent_settings = _load_data_directory_setting(read_environment())
    demo_settings = (
        parent_settings
        if parent_settings.is_sample
        else Settings(data_dir=parent_settings.ensure_directory("demo"))
    )
    (demo_settings.data_dir / SAMPLE_MARKER).touch()
    return demo_settings


def _load_data_directory_setting(variables: Mapping[str, str]) -> Settings:
    return _convert_variables(
        {name: value for name, value in variables.items() if name == get_variable_name("data_dir")}
    )


def _convert_variables(variables: Mapping[str, str]) -> Settings:
    try:
        return msgspec.convert(variables, Settings, strict=False, dec_hook=_decode_value)
    except msgspec.ValidationError as error:
        cause, _, name = str(error).partition(" - at `$.")
        raise FatalError(f"The setting {name.rstrip('`')} is not valid: {cause}.") from None


def _decode_value(target_type: type, value: str) -> Any:
    if target_type is not Path:
        return target_type(value)
    if url_scheme := _URL_SCHEME_PATTERN.match(value):
        raise ValueError(f"Expected a local or mounted path, got a URL ({url_scheme[1]}://)")
    return Path(value).expanduser().absolute()


def load_settings_lenient(variables: Mapping[str, str]) -> tuple[Settings, FatalError | None]:
    """Load settings with defaults in place of invalid variables.

    The validation error, if any, is returned too, so that it can be recorded and alerted using the
    valid settings. An invalid HERMES_DATA_DIR is raised: the default is another deployment's data.
    """
    _load_data_directory_setting(variables)
    try:
        return load_settings(variables), None
    except FatalError as error:
        valid_variables: dict[str, str] = {}
        for setting_field in msgspec.structs.fields(Settings):  # data_dir is the first field
            if (name := setting_field.encode_name) in variables:
                with suppress(FatalError):
                    load_settings(valid_variables | {name: variables[name]})
                    valid_variables[name] = variables[name]
        return load_settings(valid_variables), error
