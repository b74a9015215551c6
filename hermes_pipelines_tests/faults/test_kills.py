"""Send SIGKILL at seeded random times. FAULT_KILLS and FAULT_SEED configure the extended run."""

import multiprocessing
import os
import random
import time

import pytest

from hermes_pipelines.operations.state.job_record import read_job_record
from hermes_pipelines_tests.faults import steps
from hermes_pipelines_tests.pipeline_harness import build_holding

KILL_COUNT = int(os.environ.get("FAULT_KILLS", 30))
TIMEOUT_SECS = 60 * KILL_COUNT  # each kill is followed by a full recovery
LESSON = "- Ask before the month's end."
# Preloaded, so that kills land in the step and not in interpreter start-up.
PRELOADED_MODULES = [
    steps.__name__,
    "hermes_pipelines.ingest.batch_reader",
    "hermes_pipelines.ingest.nport.xml",
    "hermes_pipelines.analytics.workspace",
    "pandas",
]


def run_step_in_subprocess(step, settings, path, kill_after_secs=None):
    """Run `step` in a subprocess. Return its duration in seconds, or None if it was killed."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED_MODULES)
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=steps.signal_and_run_step, args=(step, settings, path, sender))
    process.start()
    sender.close()
    receiver.recv()
    start_time = time.monotonic()
    process.join(kill_after_secs)
    process.kill()
    process.join()
    assert process.exitcode in (0, -9)
    return None if process.exitcode else time.monotonic() - start_time


@pytest.mark.parametrize(
    "kill_count",
    [5, pytest.param(KILL_COUNT, marks=[pytest.mark.extended, pytest.mark.timeout(TIMEOUT_SECS)])],
)
def test_killed_step_leaves_old_or_new_state_and_next_run_recovers(kill_count, pipeline, redis):
    settings, rng = (
        pipeline.settings,
        random.Random(int(os.environ.get("FAULT_SEED", 1)) + kill_count),
    )
    redis.ping()  # start Redis from this process, so that a kill affects only the step
    first_filing = pipeline.write_filing(build_holding(1), build_holding(2), fund=0)
    baseline_secs = {
        step: run_step_in_subprocess(step, settings, first_filing) for step in steps.STEPS
    }
    state_file = read_job_record(settings, steps.AGGREGATES[0]).state_path
    text = state_file.read_text()
    state_file.write_text(text.replace("## Lessons Learned\n", f"## Lessons Learned\n{LESSON}\n"))

    total, fund_count, killed_count = 3, 1, 0
    while killed_count < kill_count:
        target_step, value = steps.STEPS[killed_count % len(steps.STEPS)], rng.randrange(1, 10**6)
        path = pipeline.write_filing(build_holding(value), build_holding(5), fund=fund_count)
        old_total, new_total = total, total + value + 5
        for step in dict.fromkeys([*steps.STEPS[:3], target_step]):
            if step is target_step and not run_step_in_subprocess(
                step, settings, path, rng.uniform(0, baseline_secs[step])
            ):
                killed_count += 1
                assert set(steps.read_published_totals(redis)) <= {old_total, new_total}
                assert steps.read_graph_total(settings) in (old_total, new_total)
                assert steps.count_lake_positions(settings) in (2 * fund_count, 2 * fund_count + 2)
                assert len(set(redis.mget(steps.KEY_PAIR))) == 1
                assert LESSON in state_file.read_text()
            step(settings, path)

        total, fund_count = new_total, fund_count + 1
        assert steps.read_published_totals(redis) == [total, total]
        assert steps.read_graph_total(settings) == total
        assert steps.count_lake_positions(settings) == 2 * fund_count
        for job_name in (*steps.AGGREGATES, "holdings_graph", "fund_documents"):
            job_status = read_job_record(settings, job_name).job_status
            assert (job_status.open_runs, job_status.corruption_count, job_status.error) == (
                {},
                0,
                None,
            )
