"""Test which market files replace an earlier file that was loaded from the same path."""

import pytest

from hermes_pipelines.ingest import loader


def build_companies(count, earnings=100, prefix="Alder", heading="Earnings ($M)"):
    lines = [f"{prefix} {index},2000,{earnings},US\n" for index in range(count)]
    return "".join([f"Name,Market Cap ($M),{heading},Country\n", *lines])


def build_closes(days, close=5000):
    return "".join(["Date,S&P 500\n", *(f"2025-01-{day},{close}\n" for day in days)])


def load_text(pipeline, text, name="export.csv"):
    (pipeline.directory / name).write_text(text)
    return pipeline.load_files(pipeline.directory / name)[0]


def test_load_publishes_corrected_company_table(pipeline):
    earlier_report = load_text(pipeline, build_companies(10, earnings=10))
    [replaced_source] = load_text(pipeline, build_companies(9)).replaced
    assert replaced_source.id == earlier_report.source.id
    assert set(pipeline.get_column("pe", "world_pe_aggregation")) == {20}
    assert loader.unload_sources(earlier_report.source.id[:12], pipeline.settings) == []


def test_load_publishes_corrected_close(pipeline):
    load_text(pipeline, build_closes([13, 14]))
    assert load_text(pipeline, build_closes([13, 14], close=5900)).replaced
    assert pipeline.get_column("close", "wilshire_aggregation") == [5900]


@pytest.mark.parametrize(
    ("earlier_text", "text", "name"),
    [
        (build_companies(10), build_companies(10, earnings=50), "other.csv"),
        (build_companies(10), build_companies(10, prefix="Birch"), "export.csv"),
        (build_companies(10), build_companies(8), "export.csv"),
        (build_companies(10), build_companies(10, "Energy", heading="Sector"), "export.csv"),
        (build_closes([13, 14]), build_closes([14, 15]), "export.csv"),
    ],
    ids=["other path", "other companies", "fewer companies", "other columns", "later dates"],
)
def test_load_retains_file_that_new_one_does_not_cover(pipeline, earlier_text, text, name):
    load_text(pipeline, earlier_text)
    assert load_text(pipeline, text, name).replaced == ()
