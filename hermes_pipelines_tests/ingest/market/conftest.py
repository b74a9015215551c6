from datetime import date

import openpyxl
import pytest

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest.market.reader import read_market_file
from hermes_pipelines.stores.lake.manifest import LoadOptions


class MarketFileHarness:
    """Write and read back a market file given as text, bytes or a dict of worksheets."""

    def __init__(self, directory):
        self.directory = directory

    def __call__(self, content, file_name="table.csv", **options):
        path = self.directory / file_name
        if isinstance(content, dict):
            workbook = openpyxl.Workbook(write_only=True)
            for name, rows in content.items():
                sheet = workbook.create_sheet(name)
                for row in rows:
                    sheet.append(row)
            workbook.save(path := path.with_suffix(".xlsx"))
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_market_file(path, LoadOptions(**options))

    def read_column(self, column, content, **options):
        return self(content, **options).rows[column].to_pylist()

    def read_rows(self, content, *columns, **options):
        """Return `columns`, or all columns, as tuples with dates in ISO format."""
        table = self(content, **options).rows
        return [
            tuple(str(value) if isinstance(value, date) else value for value in row.values())
            for row in (table.select(columns) if columns else table).to_pylist()
        ]

    def get_error(self, content, **options):
        with pytest.raises(InvalidDataError) as exc_info:
            self(content, **options)
        return str(exc_info.value)


@pytest.fixture
def reader(tmp_path):
    return MarketFileHarness(tmp_path)
