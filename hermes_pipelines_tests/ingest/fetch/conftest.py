import io
import threading
import zipfile

import pytest
import tenacity
from click.testing import CliRunner

from hermes_pipelines.cli import main
from hermes_pipelines.ingest.fetch import http_client
from hermes_pipelines.settings import load_settings
from hermes_pipelines_tests.ingest.fetch.fake_server import FakeMarketDataServer
from hermes_pipelines_tests.ingest.nport import builders


@pytest.fixture(autouse=True)
def server(monkeypatch, data_dir):
    """Point the SEC and Yahoo base URLs at a fake server, and disable delays."""
    with FakeMarketDataServer() as fake_server:
        threading.Thread(target=fake_server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("SEC_BASE_URL", fake_server.url)
        monkeypatch.setenv("HERMES_INDEX_BASE_URL", fake_server.url)
        settings = load_settings()  # a misspelled variable would target the live service
        assert settings.sec_base_url == settings.index_base_url == fake_server.url
        monkeypatch.setenv("SEC_USER_AGENT", "Example Capital data@example.com")
        monkeypatch.setattr(http_client, "RETRY_BACKOFF", tenacity.wait_none())
        monkeypatch.setattr(http_client, "REQUEST_DELAY_SECS", 0)
        yield fake_server
        fake_server.shutdown()


@pytest.fixture
def invoke_fetch():
    return lambda *arguments: CliRunner().invoke(
        main, ["fetch", *arguments], catch_exceptions=False
    )


@pytest.fixture(scope="session")
def quarter_zip():
    data_set = builders.DataSetBuilder(builders.FIRST_ACCESSION)
    data_set.add_holding(builders.FIRST_ACCESSION, 1)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, table in data_set.encode_files().items():
            archive.writestr(name, table)
    return content.getvalue()
