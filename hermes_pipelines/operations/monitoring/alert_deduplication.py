"""Deduplicate alerts across jobs.

An outage fails every job with the same message, so only the first job notifies.
"""

from hermes_pipelines.operations.error_classification import ClassifiedError
from hermes_pipelines.operations.notifier import channels
from hermes_pipelines.operations.state.job_record import JobRecord, read_all_job_statuses
from hermes_pipelines.operations.state.job_status import JobStatus


def is_error_already_alerted(record: JobRecord, error: ClassifiedError) -> bool:
    return any(
        _has_alerted(peer_status, error, record)
        for peer_status in _get_peer_statuses(record, error)
    )


def is_retry_already_notified(record: JobRecord, error: ClassifiedError) -> bool:
    return any(
        _has_alerted(peer_status, error, record)
        or any(run.notified_retry_cause == error.message for run in peer_status.open_runs.values())
        for peer_status in _get_peer_statuses(record, error)
    )


def _has_alerted(peer_status: JobStatus, error: ClassifiedError, record: JobRecord) -> bool:
    """Check for a matching alert. One that predates this job's last success is another outage."""
    is_recent = peer_status.last_run is not None and peer_status.last_run.finished_at > (
        record.job_status.succeeded_at or 0
    )
    return (
        is_recent and peer_status.error is not None and peer_status.notified_error == error.message
    )


def _get_peer_statuses(record: JobRecord, error: ClassifiedError) -> list[JobStatus]:
    """Return the statuses of the other jobs that may have notified about `error`.

    A job with dedicated channels has no peers, because its recipients may not receive other jobs'
    messages.
    """
    label_matches = (
        record.job_name.lower() in channel.names
        for channel in channels.parse_channels(record.settings)
    )
    is_shared_error = error.kind in ("service down", "authentication")
    if not is_shared_error or record.job_status.channels or any(label_matches):
        return []
    return [
        job_status
        for job_name, job_status in read_all_job_statuses(record.settings).items()
        if job_name != record.job_name
    ]
