import re
import subprocess
import sys
from pathlib import Path

from hermes_pipelines_tests.pipeline_harness import build_currency_xml, build_holding

DOCS_PAGE = Path(__file__).parents[2] / "docs" / "new-aggregate.md"
# Extend the package path with the example module, to avoid writing into the source tree.
RUN_EXAMPLE_SCRIPT = """
import sys
from hermes_pipelines.analytics import aggregates
aggregates.__path__.append(sys.argv[1])

from hermes_pipelines.cli import main
from hermes_pipelines.defs import jobs
from hermes_pipelines.definitions import defs

cycle_asset_keys = jobs.AGGREGATES_STAGE.assets.resolve(defs.resolve_asset_graph())
assert ["currency_trend"] in [key.path for key in cycle_asset_keys]
main(["refresh", "currency_trend"], standalone_mode=False)
main(["show", "currency_trend", "--csv"])
"""


def test_documented_example_module_defines_working_aggregate(pipeline, tmp_path):
    [module] = re.findall(r"```python\n(.*?)```", DOCS_PAGE.read_text(), re.DOTALL)
    (tmp_path / "currencies.py").write_text(module)
    euro_fields = {"extra": build_currency_xml("EUR", 0.9), "curCd": None}
    pipeline.load_filing(
        build_holding(10), build_holding(200, **euro_fields), build_holding(3000, **euro_fields)
    )

    output = subprocess.check_output(
        [sys.executable, "-c", RUN_EXAMPLE_SCRIPT, tmp_path], text=True
    )
    assert output.splitlines()[-3:] == [
        "quarter,currency,positions,market_value_usd,funds_reporting,complete",
        "2025Q1,EUR,2,3200.0,1,True",
        "2025Q1,USD,1,10.0,1,True",
    ]
