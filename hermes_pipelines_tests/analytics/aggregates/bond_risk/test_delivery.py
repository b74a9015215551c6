import json

import pytest
from msgspec.structs import replace

from hermes_pipelines.analytics.aggregates.bond_risk import AGGREGATE, ranking
from hermes_pipelines.settings import load_settings
from hermes_pipelines_tests.analytics.aggregates.bond_risk.builders import (
    BOND_RISK,
    build_bond,
    build_peer_bonds,
)
from hermes_pipelines_tests.analytics.test_publishing import delete_lake_row

KEY, ALIAS_KEY = "analytics:bond_risk_rankings", "ui:bonds"


@pytest.fixture
def pipeline(pipeline):
    pipeline.load_filing(
        build_bond("Bad", 20, default=True), build_bond("Weak", 80), *build_peer_bonds()
    )
    return pipeline


def test_ranking_key_holds_bare_array_without_ttl(pipeline, redis):
    pipeline.refresh_aggregate(BOND_RISK)
    assert " ".join(json.loads(redis.get(KEY))[0]) == (
        "rank security_id issuer title as_of maturity_date coupon_pct price yield_pct spread_bp "
        "risk_score method reasons funds market_value_usd"
    )
    assert json.loads(redis.get(f"{KEY}:meta"))["method"] == "spread"
    assert redis.ttl(KEY) == -1


def test_refresh_applies_alias_and_ttl_settings_when_data_is_unchanged(
    pipeline, redis, monkeypatch
):
    pipeline.refresh_aggregate(BOND_RISK)
    monkeypatch.setenv("BOND_RISK_UI_KEY", ALIAS_KEY)
    monkeypatch.setenv("BOND_RISK_TTL", "9000")
    pipeline.settings = load_settings()
    keys = [KEY, ALIAS_KEY, f"{KEY}:meta", f"{ALIAS_KEY}:meta"]
    for _ in range(2):
        assert pipeline.refresh_aggregate(BOND_RISK).status == "unchanged"
        assert redis.get(ALIAS_KEY) == redis.get(KEY)
        for key in keys:
            assert 8000 < redis.ttl(key) <= 9000
            redis.expire(key, 1000)  # simulate elapsed time

    pipeline.settings = replace(pipeline.settings, bond_risk_ui_key=None, bond_risk_ttl=None)
    pipeline.refresh_aggregate(BOND_RISK)
    assert [redis.ttl(key) for key in keys] == [-1, -2, -1, -2]


def test_refresh_republishes_expired_ranking(pipeline, redis):
    original_rows = pipeline.get_rows(BOND_RISK)
    redis.delete(KEY, f"{KEY}:meta")
    assert pipeline.refresh_aggregate(BOND_RISK).status == "published"
    assert json.loads(redis.get(KEY)) == original_rows


def test_reconciliation_fails_on_missing_position(pipeline, redis):
    delete_lake_row(pipeline.settings, "2025-03-31")
    assert "off by -200,000" in str(
        pipeline.refresh_aggregate(BOND_RISK).differences["reconciles_with_source"]
    )
    assert redis.get(AGGREGATE.key) is None


def make_column_swapper(column):
    def swap_values(rows):
        rows[0][column], rows[1][column] = rows[1][column], rows[0][column]

    return swap_values


@pytest.mark.parametrize(
    ("corrupt_rows", "check_name"),
    [
        (make_column_swapper("security_id"), "rows_match_their_holdings"),
        (make_column_swapper("risk_score"), "riskiest_first"),
        (list.pop, "riskiest_first"),
        (lambda rows: rows[3]["reasons"].clear(), "riskiest_first"),
        (lambda rows: rows[1].update(yield_pct=float("nan")), "matches_schema"),
    ],
)
def test_ranking_checks_detect_corrupted_rows(
    pipeline, redis, monkeypatch, corrupt_rows, check_name
):
    def rank_with_corruption(*arguments, original_rank=ranking.rank_bonds):
        result = original_rank(*arguments)
        corrupt_rows(result["rows"])
        return result

    monkeypatch.setattr(ranking, "rank_bonds", rank_with_corruption)
    differences = pipeline.refresh_aggregate(BOND_RISK).differences
    assert [name for name, messages in differences.items() if messages] == [check_name]
    assert redis.get(KEY) is None
