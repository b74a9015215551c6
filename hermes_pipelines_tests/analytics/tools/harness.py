"""Build a query database from small filings, and call tools on it in this process."""

from hermes_pipelines.analytics.projections.database import refresh_database
from hermes_pipelines.analytics.projections.staging import create_staging_directory
from hermes_pipelines.analytics.tools.framework.executor import run_tool
from hermes_pipelines.analytics.tools.framework.session import ToolSession
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores import embedded_redis
from hermes_pipelines.stores.lake.manifest import read_snapshot
from hermes_pipelines_tests.pipeline_harness import PipelineHarness, build_holding


def build_security(name, value, cusip, lei="N/A", ticker=None, **overrides):
    identifiers = f'<ticker value="{ticker}"/>' if ticker else ""
    fields = {"name": name, "title": name, "lei": lei, "cusip": cusip, "identifiers": identifiers}
    return build_holding(value, **fields | overrides)


class ToolHarness(PipelineHarness):
    """Use as a context manager, which also stops the directory's Redis server."""

    def __init__(self, directory):
        super().__init__(Settings(data_dir=directory / "data"), directory / "files")
        self.session = ToolSession(self.settings)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.session.close()
        for socket_path in self.settings.data_dir.rglob("redis.sock"):
            embedded_redis.stop_server(socket_path.parent)

    def refresh_database(self):
        with create_staging_directory(self.settings, "query_database") as directory:
            return refresh_database(self.settings, read_snapshot(self.settings), directory)

    def run_tool(self, tool, /, **params):
        return run_tool(self.session, tool, params)

    def get_values(self, tool, column, /, **params):
        return [row[column] for row in self.run_tool(tool, **params).rows]

    def get_mapping(self, tool, key, column, /, **params):
        return {row[key]: row[column] for row in self.run_tool(tool, **params).rows}
