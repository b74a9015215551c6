"""Names from Dagster's private modules, re-exported for use outside `runtime/`.

docs/architecture.md gives the reason for each private import.
"""

from dagster._core.storage.legacy_storage import CompositeStorage
from dagster._utils.schedules import get_latest_completed_cron_tick, is_valid_cron_string

__all__ = ["CompositeStorage", "get_latest_completed_cron_tick", "is_valid_cron_string"]
