# A stock instance: Dagster's own storage class, run launcher and run coordinator.
storage:
  postgres:
    postgres_url:
      env: DAGSTER_POSTGRES_URL

telemetry:
  enabled: false
