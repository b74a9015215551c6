import threading
from contextlib import ExitStack

import pytest
from filelock import FileLock, Timeout
from msgspec.structs import replace

from hermes_pipelines.operations.locks import acquire_concurrency_slot
from hermes_pipelines_tests.servers import wait_until


def test_concurrency_slot_goes_to_waiter_before_previous_holder(settings):
    execution_order = []

    def run_triggered_job():
        with acquire_concurrency_slot(settings):
            execution_order.append("trigger")

    waiter = threading.Thread(target=run_triggered_job)
    with acquire_concurrency_slot(settings):
        waiter.start()
        wait_until(lambda: has_waiter(settings))
        execution_order.append("cycle, first job")
    with acquire_concurrency_slot(settings):
        execution_order.append("cycle, second job")
    waiter.join()
    assert execution_order == ["cycle, first job", "trigger", "cycle, second job"]


def test_concurrency_groups_do_not_block_each_other(settings):
    is_acquired = threading.Event()

    def run_main_job():
        with acquire_concurrency_slot(settings, "main"):
            is_acquired.set()

    main_job = threading.Thread(target=run_main_job, daemon=True)
    with acquire_concurrency_slot(settings, "graph"):
        main_job.start()
        assert is_acquired.wait(timeout=10)
    main_job.join()


def start_job(settings, job_name):
    """Return an event that is set once `job_name` has acquired a slot, in a new thread."""
    is_acquired = threading.Event()

    def run_job():
        with acquire_concurrency_slot(settings, "main", job_name):
            is_acquired.set()

    threading.Thread(target=run_job, daemon=True).start()
    return is_acquired


@pytest.mark.parametrize("slot_count", [1, 2, 3])
def test_concurrency_slots_admit_job_concurrency_jobs(settings, slot_count):
    settings = replace(settings, job_concurrency=slot_count)
    with ExitStack() as stack:
        for index in range(slot_count):
            stack.enter_context(acquire_concurrency_slot(settings, "main", f"job_{index}"))
        is_acquired = start_job(settings, "extra_job")
        assert not is_acquired.wait(timeout=0.3)
    assert is_acquired.wait(timeout=10)


def test_concurrency_slot_serializes_runs_of_one_job_without_blocking_others(settings):
    settings = replace(settings, job_concurrency=2)
    with acquire_concurrency_slot(settings, "main", "ingest"):
        is_second_run_started = start_job(settings, "ingest")
        assert not is_second_run_started.wait(timeout=0.3)
        assert start_job(settings, "other_job").wait(timeout=10)
    assert is_second_run_started.wait(timeout=10)


def has_waiter(settings):
    try:
        with FileLock(settings.ensure_directory("locks") / "main-line.lock", blocking=False):
            return False
    except Timeout:
        return True
