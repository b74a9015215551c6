import pytest

from hermes_pipelines.operations.notifier.senders import feishu, github, telegram
from hermes_pipelines.settings import load_settings
from hermes_pipelines_tests.operations.notifier.fake_servers import run_notification_server


@pytest.fixture
def fake_services():
    with run_notification_server() as server:
        yield server


@pytest.fixture(autouse=True)
def no_rate_limits(monkeypatch, no_redis):
    for sender_class in (feishu.FeishuSender, telegram.TelegramSender, github.GitHubIssueSender):
        monkeypatch.setattr(sender_class, "min_interval_secs", 0)


@pytest.fixture
def make_notify_settings(monkeypatch):
    def make_settings(*urls):
        monkeypatch.setenv("HERMES_NOTIFY_URLS", " ".join(urls))
        return load_settings()

    return make_settings
