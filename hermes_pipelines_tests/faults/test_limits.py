"""Run `load` under a memory limit on files that just exceed each documented limit."""

import resource
import subprocess
import sys
import zipfile

import pytest

from hermes_pipelines_tests.ingest.nport import builders
from hermes_pipelines_tests.pipeline_harness import build_holding

MB = 2**20
MEMORY_LIMIT_BYTES = 1536 * MB
CPU_LIMIT_SECS = 60


def write_sparse_file(path, prefix, size):
    with path.open("wb") as file:
        file.write(prefix.encode())
        file.truncate(size)


def write_bulk_zip(path, table, content):
    files = builders.DataSetBuilder().encode_files()
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=9) as archive:
        for name, text in files.items():
            archive.writestr(name, text + content if name == table else text)


def write_oversized_files(directory):
    """Write the files, and map each name to text that its error message must contain."""
    filing = builders.build_filing_xml(build_holding(1))
    write_sparse_file(directory / "huge.xml", filing, 2048 * MB + 1)
    write_sparse_file(directory / "huge.zip", "PK\x03\x04", 16384 * MB + 1)
    write_sparse_file(directory / "huge.csv", "Date,Close\n", 256 * MB + 1)
    (directory / "deep.xml").write_text(
        builders.build_filing_xml(build_holding(1, extra="<a>" * 65 + "</a>" * 65))
    )
    (directory / "wide.xml").write_text(
        builders.build_filing_xml(build_holding(1, title="x" * (17 * MB)))
    )
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    body = builders.build_filing_xml(build_holding(1, title="&e9;"))
    declaration = f'<!DOCTYPE edgarSubmission [<!ENTITY e0 "x">{entities}]>'
    (directory / "entities.xml").write_text(declaration + body[body.index("<edgarSubmission") :])
    write_bulk_zip(directory / "expands.zip", "IDENTIFIERS.tsv", b"\n" * (17 * MB))
    write_bulk_zip(directory / "long.zip", "IDENTIFIERS.tsv", b"x" * (9 * MB))
    (directory / "cells.csv").write_text(
        "Date,Close" + "," * 999 + "\n" + ("," * 1000 + "\n") * 10_001
    )
    return {
        "huge.xml": "is 2 GB",
        "huge.zip": "16 GB",
        "huge.csv": "256 MB",
        "deep.xml": "64",
        "wide.xml": "16 MB",
        "entities.xml": "DOCTYPE",
        "expands.zip": "200 times",
        "long.zip": "1 MB",
        "cells.csv": "10,000,000",
    }


def set_resource_limits():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_LIMIT_SECS, CPU_LIMIT_SECS))


@pytest.mark.extended
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")
def test_load_names_each_oversized_file_and_limit_and_loads_valid_file(pipeline):
    expected_errors = write_oversized_files(pipeline.directory)
    valid_file = pipeline.write_filing(build_holding(1))
    command = [sys.executable, "-m", "hermes_pipelines", "load", pipeline.directory]
    completed = subprocess.run(
        command, capture_output=True, text=True, preexec_fn=set_resource_limits, check=False
    )
    lines = (completed.stdout + completed.stderr).splitlines()
    assert completed.returncode == 1
    assert any(line.startswith(f"loaded: {valid_file.name}") for line in lines), lines
    for name, limit in expected_errors.items():
        assert any(name in line and limit in line for line in lines), (name, lines)
