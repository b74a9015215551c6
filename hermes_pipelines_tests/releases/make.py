"""Archive a small data directory of this release.

Run once per release: `python -m hermes_pipelines_tests.releases.make`.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path

from hermes_pipelines.sample import SampleGenerator
from hermes_pipelines.settings import SAMPLE_MARKER, Settings
from hermes_pipelines.stores.redis_connection import connect_redis
from hermes_pipelines_tests.servers import wait_until

LESSON = "- 2027-01-04: Amendments come in late."
QUESTION = "How many filings are kept?"
CYPHER = "MATCH (g:Filing) RETURN count(g) AS filings"
PENDING_JOB = "asset_holdings_trend"
LATE_FILE = "late.zip"
EXCLUDED_DIRECTORIES = {
    "dagster",
    "locks",
    "logs",
    "processes",
}  # Dagster's own format, and working files


def _populate_directory(directory, files):
    def run_command(*arguments):
        command = [sys.executable, "-m", "hermes_pipelines", *map(str, arguments)]
        subprocess.run(command, env=os.environ | {"HERMES_DATA_DIR": str(directory)}, check=True)

    sample = SampleGenerator(seed=1, fund_count=6, quarter_count=3, mean_positions=20)
    *early, late = (sample.write_quarter(files, quarter) for quarter in sample.quarter_names)
    retained, unloaded, *_ = sample.write_xml(files, sample.quarter_names[0], funds=2)
    run_command("load", *early, retained, unloaded, *sample.write_market_files(files))
    run_command("unload", unloaded.name)
    run_command("refresh")
    state_path = directory / "reports" / PENDING_JOB / "STATE.md"
    heading = "## Lessons Learned\n"
    state_path.write_text(state_path.read_text().replace(heading, f"{heading}{LESSON}\n"))
    run_command("level", PENDING_JOB, "L2")
    run_command("load", late.rename(late.with_name(LATE_FILE)))
    run_command("questions", "remember", QUESTION, CYPHER)
    run_command("query", CYPHER, "--name", "filings")
    run_command("refresh")
    run_command("trigger", "notional_aggregation")
    with connect_redis(Settings(data_dir=directory)) as redis:  # nothing that names this machine
        for key in redis.scan_iter("registry:*"):
            redis.delete(key)
        redis.bgrewriteaof()
        wait_until(lambda: not redis.info("persistence")["aof_rewrite_in_progress"])
    run_command("down")


def strip_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch, "data")
        directory.mkdir(mode=0o700)
        (directory / SAMPLE_MARKER).touch()
        _populate_directory(directory, Path(scratch, "files"))
        path = Path(__file__).with_name(f"{version('hermes-pipelines')}.tar.xz")
        with tarfile.open(path, "x:xz") as archive:
            for entry in sorted(set(os.listdir(directory)) - EXCLUDED_DIRECTORIES):  # noqa: PTH208
                archive.add(directory / entry, entry, filter=strip_owner)
