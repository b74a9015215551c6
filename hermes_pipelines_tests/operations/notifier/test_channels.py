import pytest

from hermes_pipelines.operations.notifier.channels import parse_channels
from hermes_pipelines.operations.notifier.message import NotificationMessage
from hermes_pipelines.operations.notifier.senders import find_url_error

URLS = "a://all reports=b://r alerts,progress=c://ap desk=d://d briefing,alerts=e://j"


@pytest.mark.parametrize(
    ("job_name", "kind", "job_channels", "expected"),
    [
        ("job", "report", [], "ab"),
        ("job", "alert", [], "ac"),
        ("job", "recovery", [], "ac"),
        ("job", "progress", [], "ac"),
        ("job", "report", ["desk"], "d"),
        ("job", "alert", ["desk"], "acd"),
        ("job", "report", ["b"], "b"),
        ("job", "report", ["log"], ""),
        ("job", "report", ["typo"], ""),
        ("briefing", "report", [], "ab"),
        ("briefing", "alert", [], "ace"),
    ],
)
def test_accepts_message_routes_by_label_and_kind(
    make_notify_settings, job_name, kind, job_channels, expected
):
    message = NotificationMessage(
        id="1", created_at=0, job_name=job_name, kind=kind, title="", text="", channels=job_channels
    )
    target_services = [
        channel.service
        for channel in parse_channels(make_notify_settings(URLS))
        if channel.accepts_message(message)
    ]
    assert "".join(target_services) == expected


@pytest.mark.parametrize("separator", [" ", ",", ", ", ";", "\n", "\r\n  "])
@pytest.mark.parametrize("labels", ["alerts,desk=", "Alerts, Desk = ", "desk,alert="])
def test_parse_channels_accepts_separator_and_label_variants(
    make_notify_settings, separator, labels
):
    urls = ["tgram://1:a/2?api=http://h", "mailto://u:p@h?to=a@h,b@h", "feishu://t?secret=a+b="]
    setting_value = separator.join([urls[0], labels + urls[1], urls[2], ""])
    first, second, third = parse_channels(make_notify_settings(setting_value))
    assert [channel.url.reveal() for channel in (first, second, third)] == urls
    assert (second.kinds, second.names) == ({"alert", "recovery"}, {"desk"})


@pytest.mark.parametrize("url", ["oops", "tgram://nochat", "github://acme/data", "nosuch://x"])
def test_find_url_error_describes_invalid_url(make_notify_settings, url):
    [channel] = parse_channels(make_notify_settings(url))
    assert "The URL is not valid" in find_url_error(channel)


@pytest.mark.parametrize(
    "url", ["feishu://a-b", "lark://a?secret=s", "tgram://bot1:a/@news", "github://t@a/b.c/"]
)
def test_find_url_error_accepts_documented_urls(make_notify_settings, url):
    [channel] = parse_channels(make_notify_settings(url))
    assert find_url_error(channel) is None
