#!/bin/sh
# Steps exchange values through DAGSTER_HOME, so it must be on the shared volume.
# Resolving the path also rewrites its dagster.yaml from this image.
set -eu
DAGSTER_HOME=$(python -c '
from hermes_pipelines.defs.instance import ensure_dagster_home
from hermes_pipelines.settings import load_settings_lenient, read_environment
print(ensure_dagster_home(load_settings_lenient(read_environment())[0]))')
export DAGSTER_HOME
exec "$@"
