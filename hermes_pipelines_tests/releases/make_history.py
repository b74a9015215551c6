"""Archive the Dagster home directory of this release, with its `dagster.yaml` and one run.

Run once per release: `python -m hermes_pipelines_tests.releases.make_history`.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path

from hermes_pipelines_tests.releases.make import strip_owner

ASSET_NAME = "holdings"

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        os.environ["HERMES_DATA_DIR"] = directory
        for arguments in (["refresh", ASSET_NAME], ["down"]):
            subprocess.run([sys.executable, "-P", "-m", "hermes_pipelines", *arguments], check=True)
        path = Path(__file__).with_name(f"{version('hermes-pipelines')}-history.tar.xz")
        with tarfile.open(path, "x:xz") as archive:
            for entry in ("dagster/dagster.yaml", "dagster/history"):
                archive.add(Path(directory, entry), entry, filter=strip_owner)
