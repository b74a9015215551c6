"""The home directory of the Dagster instance that stores this data directory's run history."""

import os
from pathlib import Path

from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.embedded_redis import create_short_symlink
from hermes_pipelines.stores.files import write_atomically

_PACKAGED_CONFIG_PATH = Path(__file__).with_name("dagster.yaml")
_SPECIAL_CHARACTERS = frozenset("?%*[")


def ensure_dagster_home(settings: Settings) -> Path:
    """Return DAGSTER_HOME if it has a `dagster.yaml`, otherwise set up `<data_dir>/dagster`."""
    user_home = None if settings.is_sample else os.environ.get("DAGSTER_HOME")
    if user_home and (Path(user_home).expanduser() / _PACKAGED_CONFIG_PATH.name).exists():
        return get_plain_path(Path(user_home).expanduser().absolute())
    home = settings.ensure_directory("dagster")
    config_path = home / _PACKAGED_CONFIG_PATH.name
    if not config_path.exists() or config_path.read_bytes() != _PACKAGED_CONFIG_PATH.read_bytes():
        write_atomically(config_path, _PACKAGED_CONFIG_PATH.read_bytes())
    return get_plain_path(home)


def get_plain_path(directory: Path) -> Path:
    """Return `directory`, or a symlink to it if Dagster would misread its path.

    Dagster inserts paths into glob patterns and database URLs without escaping them.
    """
    has_special_character = not _SPECIAL_CHARACTERS.isdisjoint(str(directory))
    return create_short_symlink(directory) if has_special_character else directory
