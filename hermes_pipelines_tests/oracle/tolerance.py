"""Define the tolerance for comparing results with the oracle."""

import pytest


def approximate_rows(rows: list[dict], *, absolute: float = 1e-9) -> list[dict]:
    """Wrap floats in `pytest.approx`: within 1e-9 relative, and USD amounts within a cent."""

    def approximate_value(column, value):
        if not isinstance(value, float):
            return value
        return pytest.approx(value, rel=1e-9, abs=0.01 if column.endswith("_usd") else absolute)

    return [
        {column: approximate_value(column, value) for column, value in row.items()} for row in rows
    ]
