import pytest

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.server import trigger_validation


@pytest.mark.anyio
async def test_validator_finds_new_job_once_cached_names_expire(settings, monkeypatch):
    now = 0
    monkeypatch.setattr(trigger_validation, "monotonic", lambda: now)
    validator = trigger_validation.TriggerValidator(settings)
    assert (await validator.validate_trigger(b"holdings_graph")).job == "holdings_graph"

    (settings.ensure_directory("jobs") / "weekly.yaml").write_text("prompt: Summarize the week.\n")
    now = 29
    with pytest.raises(InvalidDataError, match="weekly"):
        await validator.validate_trigger(b"weekly")
    now = 31
    assert (await validator.validate_trigger(b"weekly")).job == "weekly"
