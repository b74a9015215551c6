"""Load user-defined review jobs from the YAML files in the data directory's `jobs/`."""

import re
from collections.abc import Collection, Hashable
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
import yaml

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.review.facts.topics import TOPICS
from hermes_pipelines.review.job_config import ReviewJobConfig
from hermes_pipelines.settings import Settings

MAX_JOB_FILE_BYTES = 100_000
_YAML_SUFFIXES = (".yaml", ".yml")
_LIST_FIELDS = ("inputs", "channels", "web")


def list_job_files(settings: Settings) -> list[Path]:
    paths = (settings.data_dir / "jobs").glob("[!.]*")
    return sorted(path for path in paths if path.suffix.lower() in _YAML_SUFFIXES)


def derive_job_name(path: Path) -> str:
    """Derive the asset name from the file name: `News-Digest.yaml` becomes `news_digest`."""
    return re.sub(r"[^a-z0-9]+", "_", path.stem.lower()).strip("_")[:60]


def ensure_job_directory(settings: Settings, job: ReviewJobConfig) -> Path:
    """Create and return the directory for the job's input files. Its tools are confined to it."""
    return settings.ensure_directory("jobs", job.name)


def load_job_config(
    path: Path, aggregate_names: Collection[str] = tuple(TOPICS)
) -> ReviewJobConfig:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_JOB_FILE_BYTES + 1)
        if len(content) > MAX_JOB_FILE_BYTES:
            raise ValueError(f"the file is larger than {MAX_JOB_FILE_BYTES:,} bytes")
        fields = yaml.load(content, _StrictYamlLoader)
        if not isinstance(fields, dict):
            raise ValueError("the file must contain a mapping of fields, such as `prompt: ...`")
        title = re.sub("[-_]", " ", path.stem).capitalize()
        config_fields = {"title": title, **_normalize_fields(fields), "name": derive_job_name(path)}
        return _validate_job_config(
            msgspec.convert(config_fields, ReviewJobConfig, strict=False), aggregate_names
        )
    except (OSError, ValueError, RecursionError, yaml.YAMLError, msgspec.ValidationError) as error:
        raise InvalidDataError(
            f"The job file {path} is invalid: {_describe_config_error(error)}. See "
            "docs/own-jobs.md for the format."
        ) from None


class _StrictYamlLoader(yaml.SafeLoader):
    """A safe YAML loader that rejects duplicate keys and merge keys."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen_keys = set()
        for key, _ in node.value:
            if key.tag.endswith("merge") or str(key.value).lower() in seen_keys:
                cause = (
                    "`<<` is not supported" if key.value == "<<" else f"`{key.value}` is repeated"
                )
                raise yaml.MarkedYAMLError(problem=cause, problem_mark=key.start_mark)
            seen_keys.add(str(key.value).lower())
        return super().construct_mapping(node, deep)


def _normalize_fields(fields: dict[Any, Any]) -> dict[str, Any]:
    """Normalize letter case, drop empty fields and split comma-separated strings into lists."""
    normalized = {}
    for raw_name, value in fields.items():
        name = str(raw_name).lower().replace("-", "_")
        if isinstance(value, dict) and name in ("tools", "models", "budget"):
            value = _normalize_fields(value)
        elif isinstance(value, str) and name in _LIST_FIELDS:
            value = [part.strip() for part in value.split(",")]
        elif isinstance(value, str) and name in ("language", "rubric", "filler"):
            value = value.lower()
        elif value is not None and name == "level":
            value = f"L{str(value).upper().removeprefix('L')}"
        if value is not None:
            normalized[name] = value
    return normalized


def _validate_job_config(job: ReviewJobConfig, aggregate_names: Collection[str]) -> ReviewJobConfig:
    for name in job.inputs:
        if name not in aggregate_names and not Path(name).suffix:
            raise ValueError(
                f"the input {name!r} must be a file name with an extension, or one of "
                f"{', '.join(sorted(aggregate_names))}"
            )
    if any("://" in channel for channel in job.channels):
        raise ValueError("`channels` must contain labels from HERMES_NOTIFY_URLS, not URLs")
    try:
        ZoneInfo(job.timezone)
    except ZoneInfoNotFoundError:
        raise ValueError(
            f"`timezone` must be a name such as Asia/Shanghai, not {job.timezone!r}"
        ) from None
    return job


def _describe_config_error(error: Exception) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"line {error.problem_mark.line + 1}: {error.problem}"
    if isinstance(error, yaml.reader.ReaderError):
        return "the file is not valid UTF-8 text, so save it as UTF-8"
    if isinstance(error, RecursionError):
        return "the YAML is nested too deeply"
    cause = str(error).replace("`$.", "`")
    for field in msgspec.structs.fields(ReviewJobConfig):
        if cause.startswith("Invalid enum") and cause.endswith(f"`{field.name}`"):
            choices = re.findall(r"'(\w+)'", str(field.type))
            return f"`{field.name}` must be one of {', '.join(choices)}"
    return cause
