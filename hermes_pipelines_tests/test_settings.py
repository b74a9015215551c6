import re
from pathlib import Path

import msgspec
import pytest

from hermes_pipelines.errors import FatalError
from hermes_pipelines.settings import Settings, create_demo_settings, load_settings


def test_load_settings_prefers_environment_over_dotenv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text("AGG_AGENT_HOT_LIMIT=3\nBOND_RISK_TTL=60\nREDIS_URL=\n")
    monkeypatch.setenv("BOND_RISK_TTL", "90")
    settings = load_settings()
    assert (settings.agg_agent_hot_limit, settings.bond_risk_ttl, settings.redis_url) == (
        3,
        90,
        None,
    )


@pytest.mark.parametrize("value", ["soon", "0", "-5"])
def test_load_settings_names_invalid_variable(value):
    with pytest.raises(FatalError, match="BOND_RISK_TTL is not valid"):
        load_settings({"BOND_RISK_TTL": value})


def test_settings_repr_masks_secrets(data_dir):
    settings = load_settings({"HERMES_DATA_DIR": str(data_dir), "REDIS_URL": "redis://:hush@db"})
    assert "hush" not in repr(settings)


def test_load_settings_ignores_other_variables_in_sample_directory(data_dir, monkeypatch):
    monkeypatch.setenv("REDIS_URL", "redis://127.0.0.1:1")
    monkeypatch.setenv("BOND_RISK_TTL", "broken")
    demo = create_demo_settings()
    assert demo == Settings(data_dir=data_dir / "demo")
    monkeypatch.setenv("HERMES_DATA_DIR", str(demo.data_dir))
    assert load_settings() == demo


def test_settings_are_all_documented():
    documentation = (Path(__file__).parents[1] / "docs" / "settings.md").read_text()
    names = {field.encode_name for field in msgspec.structs.fields(Settings)}
    assert names - set(re.findall(r"`(\w+)`", documentation)) == set()
