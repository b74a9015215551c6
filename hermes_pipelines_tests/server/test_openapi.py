import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.extended
@pytest.mark.parametrize("token_attribute", ["token", "read_token"])
def test_openapi_document_passes_schemathesis(server, tmp_path, token_attribute):
    process = subprocess.run(
        [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"),
            *("--header", f"Authorization: Bearer {getattr(server, token_attribute)}"),
            *("--seed", "1", "--max-examples", "40", "--generation-database", "none"),
            # A schema cannot express valid Cypher or job names, so some 400 responses are correct.
            *("--checks", "all", "--exclude-checks", "positive_data_acceptance"),
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stdout.replace(
        getattr(server, token_attribute), "TOKEN"
    )
