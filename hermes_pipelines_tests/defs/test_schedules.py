from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest
from dagster._core.test_utils import create_run_for_test

from hermes_pipelines.defs import schedules, tags


@pytest.mark.parametrize(
    ("interval_secs", "expected"),
    [
        (3600, "0 * * * *"),
        (900, "*/15 * * * *"),
        (21600, "0 */6 * * *"),
        (86400, "0 0 * * *"),
        (60, "* * * * *"),
        (5400, "* * * * *"),
        (45, "* * * * *"),
    ],
)
def test_build_cron_expression_ticks_at_interval_start(interval_secs, expected):
    assert schedules.build_cron_expression(interval_secs) == expected


def test_prune_run_history_deletes_only_old_finished_daemon_runs():
    status, daemon_tags = dg.DagsterRunStatus, tags.build_daemon_run_tags("cycle")
    with dg.instance_for_test() as instance:
        create_run_for_test(instance, tags=daemon_tags, status=status.SUCCESS)
        active_run = create_run_for_test(instance, tags=daemon_tags, status=status.STARTED)
        manual_run = create_run_for_test(instance, status=status.SUCCESS)
        schedules.prune_run_history(instance, datetime.now(UTC) + timedelta(days=13))
        assert instance.get_runs_count() == 3
        schedules.prune_run_history(instance, datetime.now(UTC) + timedelta(days=15))
        assert set(instance.get_run_ids()) == {active_run.run_id, manual_run.run_id}
