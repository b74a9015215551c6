"""Run a program with a timeout, no shell and no secrets in its environment."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hermes_pipelines.errors import InvalidDataError

MAX_OUTPUT_BYTES = 200_000
_INHERITED_VARIABLES = ("PATH", "LANG", "LC_ALL", "TZ", "DISPLAY")
_POLL_INTERVAL_SECS = 0.02


def run_subprocess(command: Sequence[str], working_directory: Path, timeout_secs: float) -> str:
    """Run `command` and return its stdout. Its whole process group is killed afterwards."""
    environment = {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ}
    deadline = time.monotonic() + timeout_secs
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            command,
            cwd=working_directory,
            env=environment | {"HOME": str(working_directory)},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            while True:
                has_exited = process.poll() is not None
                if os.fstat(output.fileno()).st_size > MAX_OUTPUT_BYTES:
                    raise InvalidDataError(
                        f"{command[0]} printed more than {MAX_OUTPUT_BYTES:,} bytes."
                    )
                if has_exited:
                    break
                if time.monotonic() > deadline:
                    raise InvalidDataError(
                        f"{command[0]} timed out after {timeout_secs:g} seconds."
                    )
                time.sleep(_POLL_INTERVAL_SECS)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        if process.returncode:
            raise InvalidDataError(f"{command[0]} failed with exit code {process.returncode}.")
        output.seek(0)
        return output.read().decode(errors="replace")
