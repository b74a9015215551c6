"""Enforce autonomy levels: L3 publishes, L2 waits for `approve`, L1 only reports."""

from collections.abc import Collection
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.operations import versioned_json
from hermes_pipelines.operations.monitoring import alerts
from hermes_pipelines.operations.state.document import AutonomyLevel
from hermes_pipelines.operations.state.job_record import (
    JobRecord,
    list_job_names,
    open_job_record,
    read_job_record,
)
from hermes_pipelines.operations.state.job_status import PendingApproval
from hermes_pipelines.operations.state.run_results import DeliveryStatus
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores import published
from hermes_pipelines.stores.files import write_atomically
from hermes_pipelines.stores.lake.manifest import InputTable, read_snapshot
from hermes_pipelines.stores.lake_integrity import read_verified_snapshot
from hermes_pipelines.stores.published import Publication
from hermes_pipelines.stores.redis_connection import connect_redis, translate_redis_errors
from hermes_pipelines.stores.redis_ownership import acquire_ownership

FORMAT_VERSION = 1


class JobOutput(Struct, frozen=True):
    """Everything that one run submits for publication."""

    version: str
    """Identifies the content.

    An output with the same version as the pending one does not replace it.
    """
    summary: str
    publications: list[Publication] = msgspec.field(name="releases", default=[])
    files: dict[str, bytes] = {}
    """File contents by name, written to `reports/<job>/`."""
    report: str = ""
    """The text that `approve` sends to the job's channels. Defaults to the summary."""
    written_by_job: bool = False
    """See `require_approval`."""
    format_version: int = FORMAT_VERSION

    @property
    def revision(self) -> int:
        return max((publication.revision for publication in self.publications), default=0)

    def format_preview(self) -> str:
        """Render the complete output for the approver."""
        values = (
            key_value
            for publication in self.publications
            for key_value in publication.values.items()
        )
        contents = {key: msgspec.json.format(value) for key, value in values} | self.files
        sections = [
            f"== {name}\n{text.decode(errors='replace')}" for name, text in contents.items()
        ]
        return "\n\n".join([f"Version {self.version[:12]}. {self.summary}", *sections])


def deliver_output(
    settings: Settings, job_name: str, output: JobOutput, *, is_new: bool = True
) -> DeliveryStatus:
    """Publish `output`, save it for approval or only report it, per the current autonomy level.

    A job that was paused during the run only reports. If `is_new` is false, the output is
    republished without approval and discards any pending output.
    """
    with open_job_record(settings, job_name) as record:
        if _is_report_only(record):
            return "reported"
        if record.state.level == "L2" and is_new:
            return _save_pending_output(record, output)
        if not _publish_output(settings, job_name, output):
            return "superseded"
        _clear_pending_approval(record)
        return "published"


def require_approval(
    settings: Settings, job_name: str, version: str, summary: str
) -> Literal["held", "reported"] | None:
    """Gate an output that only the job can write, such as a graph. Return None if it may write.

    At L2 only `version` is pending: `approve` authorizes that version and reruns the job.
    """
    with open_job_record(settings, job_name) as record:
        pending = record.job_status.pending_approval
        if _is_report_only(record):
            return "reported"
        if record.state.level == "L3" or (
            pending and pending.approved and pending.version == version
        ):
            return None
        _save_pending_output(record, JobOutput(version, summary, written_by_job=True))
        return "held"


def read_pending_output(settings: Settings, job_name: str) -> JobOutput:
    with open_job_record(settings, job_name) as record:
        return _load_pending_output(record)


def approve_output(
    settings: Settings, job_name: str, version: str = "", input_tables: Collection[InputTable] = ()
) -> JobOutput:
    """Publish the pending output byte for byte.

    A non-empty `version` must be a prefix of its own. The output is retained, and not published,
    while the lake is incomplete or a file of `input_tables` is rejected.
    """
    with open_job_record(settings, job_name) as record:
        output = _load_pending_output(record)
        if not output.version.startswith(version):
            raise InvalidDataError(
                f"The pending version of {job_name} is now {output.version[:12]}, not {version}. "
                f"Review it with `hermes-pipelines approve {job_name} --show`."
            )
        if record.state.level == "L1":
            raise InvalidDataError(
                f"{job_name} is at L1 and cannot publish. Resume it or raise its autonomy level."
            )
        if output.written_by_job and record.job_status.pending_approval:
            record.job_status.pending_approval = replace(
                record.job_status.pending_approval, approved=True
            )
            return output
        read_verified_snapshot(settings, input_tables)
        if is_published := _publish_output(settings, job_name, output):
            files = [record.state_path.with_name(name) for name in output.files]
            record.notifier.post_report("approved", output.report or output.summary, files=files)
            record.state.set_run_field("Last result", f"approved. {output.summary}")
        _clear_pending_approval(record)
    if not is_published:
        raise InvalidDataError(
            f"A newer result of {job_name} is already published, so the pending output was "
            "discarded."
        )
    return output


def set_autonomy_level(settings: Settings, job_name: str, level: AutonomyLevel) -> None:
    with open_job_record(settings, job_name) as record:
        record.state.level = level
        record.job_status.demotion = None
        alerts.send_alert_changes(record, f"An operator set the job to {level}.")


def resume_job(settings: Settings, job_name: str) -> AutonomyLevel:
    """Undo a pause and a demotion to L1, and acknowledge the job's alerts."""
    with open_job_record(settings, job_name) as record:
        if demotion := record.job_status.demotion:
            record.state.level = demotion.former_level
        record.job_status.acknowledge_alerts()
        record.reset_status()
        alerts.send_alert_changes(
            record,
            "An operator resumed the job. Its next run will show whether the error is resolved.",
        )
    return record.state.level


def list_alerting_jobs(settings: Settings) -> list[str]:
    """List the jobs that have active alerts, excluding paused jobs."""
    records = (read_job_record(settings, job_name) for job_name in list_job_names(settings))
    return [
        record.job_name
        for record in records
        if alerts.get_active_alerts(record) and record.state.status != "paused"
    ]


def _is_report_only(record: JobRecord) -> bool:
    return record.state.level == "L1" or record.state.status == "paused"


def _publish_output(settings: Settings, job_name: str, output: JobOutput) -> bool:
    with translate_redis_errors(settings), connect_redis(settings) as redis:
        publish_results = [
            published.publish_atomically(
                redis,
                publication,
                lambda: read_snapshot(settings).revision,
                lambda: acquire_ownership(settings, redis),
            )
            for publication in output.publications
        ]
    if not all(publish_results):
        return False
    for name, content in output.files.items():
        write_atomically(settings.ensure_directory("reports", job_name) / name, content)
    return True


def _save_pending_output(record: JobRecord, output: JobOutput) -> DeliveryStatus:
    pending = record.job_status.pending_approval
    if pending and pending.version == output.version and _get_pending_output_path(record).exists():
        return "held"
    if pending and output.revision < pending.revision <= read_snapshot(record.settings).revision:
        return "superseded"
    write_atomically(_get_pending_output_path(record), msgspec.json.encode(output))
    record.job_status.pending_approval = PendingApproval(
        output.version, output.revision, output.summary, output.written_by_job
    )
    return "held"


def _load_pending_output(record: JobRecord) -> JobOutput:
    if not (record.job_status.pending_approval and _get_pending_output_path(record).exists()):
        raise InvalidDataError(f"{record.job_name} has no output pending approval.")
    try:
        return versioned_json.read_versioned_json(
            _get_pending_output_path(record), JobOutput, FORMAT_VERSION
        )
    except versioned_json.CorruptFileError:
        _get_pending_output_path(record).unlink()
        raise InvalidDataError(
            f"The pending output of {record.job_name} is corrupt. The next run recreates it."
        ) from None


def _clear_pending_approval(record: JobRecord) -> None:
    record.job_status.pending_approval = None
    _get_pending_output_path(record).unlink(missing_ok=True)


def _get_pending_output_path(record: JobRecord) -> Path:
    return record.settings.ensure_directory("state") / f"{record.job_name}.held"
