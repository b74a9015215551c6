"""Test the metadata of the lake's assets."""

from hermes_pipelines.defs.assets.lake import _build_table_metadata
from hermes_pipelines.stores.lake.manifest import read_snapshot
from hermes_pipelines_tests.pipeline_harness import build_holding


def test_table_metadata_names_only_filings_far_from_stated_assets(pipeline):
    for fund, value in ((1, 1000), (2, 100)):
        path = pipeline.write_filing(build_holding(value), fund=fund, net_assets=1000)
        xml = path.read_text().replace("<netAssets>", "<totAssets>1000</totAssets><netAssets>")
        path.write_text(xml)
        pipeline.load_files(path)
    metadata = _build_table_metadata(read_snapshot(pipeline.settings), "holdings")
    warning = metadata["far from stated assets"]
    assert "(S000000002), 2025-03-31: its positions total $100 (10.0% of net assets)" in warning
    assert "S000000001" not in warning and "ties" not in metadata
