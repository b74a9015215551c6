"""Parse unquoted, delimited lines into string columns."""

from collections.abc import Mapping, Sequence

import pyarrow as pa
from pyarrow import csv

from hermes_pipelines.ingest.nport.parsers import PLACEHOLDERS


def parse_lines(
    lines: bytes, delimiter: str, header: Sequence[str], selected_columns: Mapping[str, str]
) -> pa.Table:
    """Return one row per line, including empty lines, with `selected_columns` renamed.

    Raises ArrowInvalid if a line has the wrong field count or a selected field is not UTF-8.
    """
    table = csv.read_csv(
        pa.BufferReader(lines),
        csv.ReadOptions(column_names=header, use_threads=False, block_size=len(lines) + 1),
        csv.ParseOptions(delimiter=delimiter, quote_char=False, ignore_empty_lines=False),
        csv.ConvertOptions(
            include_columns=list(selected_columns),
            column_types=dict.fromkeys(selected_columns, pa.string()),
            null_values=PLACEHOLDERS,
            strings_can_be_null=True,
        ),
    )
    return table.rename_columns(list(selected_columns.values()))
