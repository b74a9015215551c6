"""Test training on generated credit histories.

These tests verify the method; they do not measure its accuracy on real bonds.
"""

import os
import shutil

import pytest
from msgspec.structs import replace

from hermes_pipelines.analytics import staging
from hermes_pipelines.analytics.aggregates.bond_risk import AGGREGATE, training
from hermes_pipelines.analytics.aggregates.bond_risk.model_store import load_or_train_model
from hermes_pipelines.ingest import loader
from hermes_pipelines.sample import SampleGenerator
from hermes_pipelines.settings import SAMPLE_MARKER, load_settings
from hermes_pipelines.stores.lake.manifest import read_snapshot
from hermes_pipelines_tests.analytics.aggregates.bond_risk.builders import (
    BOND_RISK,
    build_bond,
    build_peer_bonds,
)
from hermes_pipelines_tests.pipeline_harness import build_holding

QUARTER_ENDS = [
    f"{year}-{month_day}"
    for year in (2023, 2024)
    for month_day in ("03-31", "06-30", "09-30", "12-31")
]
SAMPLE = SampleGenerator(seed=3, quarter_count=10)


def load_sample(sample, directory):
    (directory / SAMPLE_MARKER).touch()
    settings = load_settings({"HERMES_DATA_DIR": str(directory)})
    zip_paths = [
        sample.write_quarter(directory / "files", quarter) for quarter in sample.quarter_names
    ]
    loader.load_files(zip_paths, settings)
    return settings


def stage_ranking(settings):
    result = staging.stage_aggregate(
        staging.plan_aggregate(AGGREGATE, read_snapshot(settings), settings)
    )
    assert result.passed, result.differences
    return result


@pytest.fixture(scope="module")
def trained_lake(tmp_path_factory):
    settings = load_sample(SAMPLE, tmp_path_factory.mktemp("signal"))
    assert load_or_train_model(read_snapshot(settings))[1] == "trained"
    return settings, stage_ranking(settings).document


@pytest.fixture
def copied_settings(trained_lake, data_dir):
    """Copy the trained lake, age its cached files by one day, and return its settings."""
    shutil.copytree(trained_lake[0].data_dir, data_dir, dirs_exist_ok=True)
    for path in get_cache_inodes(data_dir):
        os.utime(path, (0, path.stat().st_mtime - 86_400))
    return replace(trained_lake[0], data_dir=data_dir)


def get_cache_inodes(data_dir):
    """Return the inode of each partition and window record. `all-*` files have no period."""
    paths = data_dir.glob("lake/partials/*/[0-9]*")
    return {path: path.stat().st_ino for path in paths if path.suffix in (".parquet", ".npz")}


def load_filing_and_list_recomputed(pipeline, settings, period):
    """Load one filing. Return the training status and each recomputed (directory, file prefix)."""
    inodes_before = get_cache_inodes(settings.data_dir)
    pipeline.load_filing(build_bond("New"), on=period, regName="Hermes sample data trust")
    status = load_or_train_model(read_snapshot(settings))[1]
    stage_ranking(settings)
    recomputed = get_cache_inodes(settings.data_dir).items() - inodes_before.items()
    return status, sorted((path.parent.name, path.stem[:10]) for path, _ in recomputed)


def test_ranking_uses_model_when_it_outperforms_spread(trained_lake):
    _, result = trained_lake
    assert result["model_auc"] > result["spread_auc"] > 0.5
    assert result["events"] >= result["event_issuers"] >= 20
    assert {row["method"] for row in result["rows"]} == {result["method"]} == {"model"}
    performing_rows = [row for row in result["rows"] if row["risk_score"] < 50]
    assert all("Ranked by the model" in str(row["reasons"]) for row in performing_rows)
    spreads = [row["spread_bp"] for row in performing_rows]
    assert spreads != sorted(spreads, reverse=True)
    assert "has widened" in str([row["reasons"] for row in performing_rows[:20]])


def test_ranking_uses_spread_when_model_does_not_outperform_it(tmp_path):
    result = stage_ranking(
        load_sample(SampleGenerator(seed=2, quarter_count=10, credit_signal=False), tmp_path)
    ).document
    assert {row["method"] for row in result["rows"]} == {result["method"]} == {"spread"}
    assert result["model_auc"] == pytest.approx(result["spread_auc"], abs=0.02)
    assert result["event_issuers"] >= 20
    spreads = [row["spread_bp"] for row in result["rows"] if row["risk_score"] < 50]
    assert spreads == sorted(spreads, reverse=True)


def test_filing_in_newest_quarter_recomputes_one_period_without_retraining(
    copied_settings, pipeline
):
    assert load_filing_and_list_recomputed(pipeline, copied_settings, "2026-09-30") == (
        "unchanged",
        [
            (view, "2026-09-30")
            for view in (
                "bond_issuers",
                "bond_lots",
                "debt_by_filing",
                "unranked_by_filing",
                "window_rates",
            )
        ],
    )


def test_late_filing_retrains_and_recomputes_only_its_period(copied_settings, pipeline):
    status, recomputed = load_filing_and_list_recomputed(pipeline, copied_settings, "2025-02-28")
    assert status == "trained"
    assert [day for directory_name, day in recomputed if directory_name != "bond_records"] == [
        "2025-02-28"
    ] * 5
    assert len(recomputed) == 6


def test_load_or_train_model_retrains_identically_after_file_corruption(copied_settings):
    lake = read_snapshot(copied_settings)
    model, _ = load_or_train_model(lake)
    (lake.root / "models" / "bond_risk.json").write_text("{")
    assert load_or_train_model(lake) == (model, "trained")


def test_train_model_uses_only_labels_complete_before_test_period(copied_settings, monkeypatch):
    examples_by_quarter, fold_inputs = {}, []

    def record_examples(quarter, *args, original=training.build_examples):
        examples_by_quarter[quarter] = original(quarter, *args)
        return examples_by_quarter[quarter]

    def record_folds(train_set, test_set, original=training.split_folds_by_issuer):
        fold_inputs.extend([train_set, test_set])
        return original(train_set, test_set)

    monkeypatch.setattr(training, "build_examples", record_examples)
    monkeypatch.setattr(training, "split_folds_by_issuer", record_folds)
    shutil.rmtree(copied_settings.ensure_directory("lake") / "models")
    load_or_train_model(read_snapshot(copied_settings))
    train_set, test_set = fold_inputs
    june_2024, june_2025 = 2024 * 12 + 6, 2025 * 12 + 6
    assert test_set is examples_by_quarter[june_2025]
    assert (
        train_set.security.tolist() == examples_by_quarter[june_2024].security.tolist()
    )  # horizon ends June 2025


def test_ranking_with_short_history_uses_spread_and_explains_why(pipeline):
    pipeline.load_files(
        *(pipeline.write_filing(*build_peer_bonds(), on=period) for period in QUARTER_ENDS[:7])
    )
    facts = pipeline.refresh_aggregate(BOND_RISK).payload.extras
    assert (facts["method"], facts["model_auc"], facts["events"]) == ("spread", None, None)
    assert "needs 7 quarters" in facts["verdict"]


@pytest.mark.parametrize(
    "positions", [[build_holding(1)], build_peer_bonds()], ids=["no bonds", "no events"]
)
def test_train_model_skips_history_without_events(pipeline, positions):
    pipeline.load_files(*(pipeline.write_filing(*positions, on=period) for period in QUARTER_ENDS))
    facts = pipeline.refresh_aggregate(BOND_RISK).payload.extras
    assert (facts["method"], facts["events"]) == ("spread", 0)
    assert facts["verdict"].startswith("Too few events")
