telemetry:
  enabled: false

nux:
  enabled: false

# SQLite in the data directory, or Postgres if DAGSTER_POSTGRES_URL is set.
storage:
  custom:
    module: hermes_pipelines.defs.storage
    class: StorageFromSettings

# `cycle_sensor` ends the runs whose process has died, or has not started within this timeout.
run_monitoring:
  enabled: true
  start_timeout_seconds: 90

run_coordinator:
  module: dagster
  class: QueuedRunCoordinator
  config:
    dequeue_interval_seconds: 1
    max_concurrent_runs: -1
    # One concurrent run per data directory and queue (cycle, graph, trigger). File locks then
    # limit the jobs to HERMES_JOB_CONCURRENCY.
    tag_concurrency_limits:
      - key: hermes/queue
        value:
          applyLimitPerUniqueValue: true
        limit: 1

retention:
  schedule:
    purge_after_days: 7
  sensor:
    purge_after_days:
      skipped: 1
      failure: 30
      success: 30
