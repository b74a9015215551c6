import csv
import io

import jsonschema
import pytest

from hermes_pipelines.analytics.tools.framework.catalog import discover_tools
from hermes_pipelines.server.csv_export import MAX_CONCURRENT_EXPORTS

HOLDINGS_PATH = "/tools/fund_holdings"


@pytest.fixture
def reader(server):
    with server.create_client(server.read_token) as client:
        yield lambda path, **params: client.get(server.url + path, params=params)


def test_tool_route_returns_rows_that_match_openapi_schema(reader):
    result = reader(HOLDINGS_PATH, fund="S000000001", filter='{"value_usd": {"gt": 1}}').json()
    assert ([row["value_usd"] for row in result["data"]], result["total_rows"]) == ([140.25], 1)
    paths = reader("/openapi.json").json()["paths"]
    content = paths[HOLDINGS_PATH]["get"]["responses"]["200"]["content"]
    jsonschema.validate(result, content["application/json"]["schema"])
    assert (
        {f"/tools/{tool['name']}" for tool in reader("/tools").json()}
        == {f"/tools/{name}" for name in discover_tools()}
        <= paths.keys()
    )


@pytest.mark.parametrize("output_format", ["json", "csv"])
def test_tool_route_rejects_invalid_parameters(reader, output_format):
    for _ in range(MAX_CONCURRENT_EXPORTS + 1):  # a failed export releases its slot
        response = reader(HOLDINGS_PATH, fund="Acme Fund", format=output_format)
        assert (response.status_code, "S000000002" in response.json()["error"]) == (400, True)
    assert reader("/tools/columns", format=output_format).status_code == 400


def test_tool_route_streams_csv(reader):
    for _ in range(MAX_CONCURRENT_EXPORTS + 1):
        response = reader(HOLDINGS_PATH, fund="S000000002", format="csv")
        assert response.headers["content-type"].startswith("text/csv")
        assert [row["value_usd"] for row in csv.DictReader(io.StringIO(response.text))] == ["200.0"]
