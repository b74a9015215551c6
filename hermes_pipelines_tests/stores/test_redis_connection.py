import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from hermes_pipelines.errors import AuthenticationError, ServiceDown
from hermes_pipelines.settings import SecretValue, Settings
from hermes_pipelines.stores import embedded_redis
from hermes_pipelines.stores.redis_connection import connect_redis, translate_redis_errors
from hermes_pipelines_tests.servers import REDIS_PASSWORD, find_free_port


def test_connect_redis_starts_one_embedded_server_for_concurrent_callers(settings):
    with ThreadPoolExecutor(4) as pool:
        process_ids = pool.map(lambda _: connect_redis(settings).info()["process_id"], range(4))
    assert len(set(process_ids)) == 1


def test_embedded_server_is_inaccessible_to_other_users(settings, redis):
    assert redis.info()["tcp_port"] == 0
    assert stat.S_IMODE(settings.ensure_directory("redis").stat().st_mode) == 0o700
    assert stat.S_IMODE(settings.data_dir.stat().st_mode) == 0o700


def test_embedded_server_retains_data_across_restart_into_valkey(settings, redis, monkeypatch):
    redis.set("key", "value")
    assert embedded_redis.stop_server(settings.ensure_directory("redis"))
    assert not embedded_redis.stop_server(settings.ensure_directory("redis"))
    monkeypatch.setattr(shutil, "which", lambda _: None)
    assert redis.get("key") == b"value"
    assert redis.info()["server_name"] == "valkey"


def test_embedded_server_supports_long_data_directory_path(tmp_path):
    assert connect_redis(Settings(data_dir=tmp_path / ("x" * 120))).ping()


def test_translate_redis_errors_reports_outage_without_password(data_dir):
    url = SecretValue(f"redis://:{REDIS_PASSWORD}@127.0.0.1:{find_free_port()}/0")
    settings = Settings(data_dir=data_dir, redis_url=url)
    with (
        pytest.raises(ServiceDown, match="cannot be reached") as error,
        translate_redis_errors(settings),
    ):
        connect_redis(settings).ping()
    assert REDIS_PASSWORD not in str(error.value)
    assert not (data_dir / "redis").exists()


def test_translate_redis_errors_distinguishes_wrong_password_from_outage(data_dir, redis_url):
    settings = Settings(
        data_dir=data_dir, redis_url=SecretValue(redis_url.replace("planted", "wrong"))
    )
    with pytest.raises(AuthenticationError), translate_redis_errors(settings):
        connect_redis(settings).ping()
