"""A fake Dagster daemon that tests advance step by step, on a real Dagster instance."""

import contextvars

import dagster as dg
from dagster._core.test_utils import create_run_for_test

from hermes_pipelines.defs import tags

RunStatus = dg.DagsterRunStatus


class FakeDaemon:
    def __init__(self, definitions, instance=None):
        self.instance = instance or dg.DagsterInstance.ephemeral()
        self._definitions = definitions
        self._run_keys = set()

    def evaluate_sensor(self, sensor_name):
        """Return one tick's run requests without launching them, as if the daemon had crashed."""
        # Dagster leaves the instance in a context variable, which would break later tests once it
        # is disposed.
        return contextvars.copy_context().run(self._evaluate_sensor, sensor_name)

    def _evaluate_sensor(self, sensor_name):
        with dg.build_sensor_context(
            instance=self.instance,
            definitions=self._definitions,
            resources=self._definitions.resources,
        ) as context:
            return (
                self._definitions.resolve_sensor_def(sensor_name)
                .evaluate_tick(context)
                .run_requests
            )

    def evaluate_schedule(self, schedule_name):
        return contextvars.copy_context().run(self._evaluate_schedule, schedule_name)

    def _evaluate_schedule(self, schedule_name):
        definitions = self._definitions
        repository = definitions.get_repository_def()
        with dg.instance_for_test() as instance:  # schedules require a persistent instance
            context = dg.build_schedule_context(
                instance, resources=definitions.resources, repository_def=repository
            )
            return (
                definitions.resolve_schedule_def(schedule_name).evaluate_tick(context).run_requests
            )

    def run_sensor_tick(self, sensor_name):
        return [
            run
            for request in self.evaluate_sensor(sensor_name)
            if (run := self.launch_run(request))
        ]

    def launch_run(self, request):
        run_key = (request.tags.get(tags.DATA_DIRECTORY), request.run_key)
        if run_key in self._run_keys:  # Dagster silently drops a location's duplicate run keys
            return None
        self._run_keys.add(run_key)
        selection = request.asset_selection
        return create_run_for_test(
            self.instance,
            job_name=request.job_name,
            tags=request.tags,
            status=RunStatus.STARTING,
            asset_selection=selection and frozenset(selection),
        )

    def start_run(self, run):
        self._report_event(run, dg.DagsterEventType.RUN_START)

    def start_step(self, run):
        self._report_event(run, dg.DagsterEventType.STEP_START)

    def complete_runs(self, *runs):
        for run in runs:
            self._report_event(run, dg.DagsterEventType.RUN_SUCCESS)

    def fail_run(self, run):
        self.instance.add_run_tags(run.run_id, {"dagster/failure_reason": "STEP_FAILURE"})
        self._report_event(run, dg.DagsterEventType.RUN_FAILURE)

    def kill_run(self, run):
        self.instance.report_run_failed(run)

    def _report_event(self, run, event_type):
        self.instance.report_dagster_event(
            dg.DagsterEvent(event_type.value, run.job_name), run.run_id
        )
