"""Check that the benchmark's pandas baseline computes the same results.

This makes the timing comparison fair, and provides an independent implementation.
"""

import pandas as pd
import pytest

from benchmarks.peers import pandas_seven
from benchmarks.seven_aggregates import AGGREGATE_NAMES
from hermes_pipelines.sample import SampleGenerator
from hermes_pipelines_tests.analytics.aggregates.bond_risk.builders import BOND_RISK


def test_pandas_baseline_matches_aggregates(sample_settings, pipeline):
    sample = SampleGenerator(quarter_count=1)
    pipeline.load_files(
        sample.write_quarter(pipeline.directory, "2026Q3"),
        *sample.write_market_files(pipeline.directory),
    )
    baseline = pandas_seven.compute_aggregates(sample_settings.ensure_directory("lake"))
    assert baseline.keys() >= set(AGGREGATE_NAMES)

    identified_rows = [
        row for row in pipeline.get_rows(BOND_RISK) if not row["security_id"].startswith("H-")
    ]
    merged = pd.DataFrame(identified_rows[:200]).merge(baseline[BOND_RISK], on="security_id")
    assert len(merged) >= 190  # the baseline has no spread for a bond with few peers
    # The baseline takes exchange rates only from debt, so foreign prices differ slightly.
    for name, tolerance in {"price": 0.1, "funds": 0, "market_value_usd": 0.01}.items():
        assert merged[f"{name}_x"].tolist() == pytest.approx(
            list(merged[f"{name}_y"]), abs=tolerance
        )
    assert (merged.yield_pct_x - merged.yield_pct_y).abs().median() < 0.01

    notional = pipeline.get_column("gross_notional_usd")
    assert sum(notional) == pytest.approx(baseline["notional_aggregation"].gross_notional_usd.sum())
    positions_by_state = {
        row["state"]: row["positions"]
        for row in pipeline.get_rows("municipal_debt_summary", "by_state")
    }
    assert baseline["by_state"].set_index("group").positions.to_dict() == positions_by_state
