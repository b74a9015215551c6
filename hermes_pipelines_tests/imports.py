"""Trace the imports of a new Python process."""

import os
import subprocess
import sys


def list_imported_modules(*arguments, data_dir=None):
    variables = os.environ | ({"HERMES_DATA_DIR": str(data_dir)} if data_dir else {})
    command = [sys.executable, "-X", "importtime", *arguments]
    process = subprocess.run(command, env=variables, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
