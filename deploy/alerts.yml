# Prometheus rules over the query service's /metrics. docs/monitoring.md explains each metric.
groups:
  # The notifier sends these by itself, with the same thresholds.
  - name: hermes-pipelines-thresholds
    rules:
      - alert: HermesRunFail
        expr: hermes_run_fail_last_day > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_name }} failed {{ $value }} times in a day."
      - alert: HermesRetryCount
        expr: hermes_retry_count_last_run > 3
        labels: {severity: warning}
        annotations:
          summary: "The last run of {{ $labels.job_name }} took {{ $value }} retries."
      - alert: HermesCheckerPassRate
        expr: hermes_checker_pass_rate < 0.5
        labels: {severity: warning}
        annotations:
          summary: "The Checker passes {{ $value | humanizePercentage }} of the drafts of {{ $labels.job_name }}."
      - alert: HermesMakerLatency
        expr: hermes_maker_latency_last_run_seconds > 300
        labels: {severity: warning}
        annotations:
          summary: "A draft of {{ $labels.job_name }} took {{ $value | humanizeDuration }}."
      - alert: HermesStateWriteCorrupt
        expr: hermes_state_write_corrupt_last_day > 0
        labels: {severity: warning}
        annotations:
          summary: "A state file of {{ $labels.job_name }} was corrupt, and is kept aside."
      - alert: HermesHumanEscalation
        expr: hermes_human_escalation_last_week > 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_name }} called for a person {{ $value }} times in a week."

  - name: hermes-pipelines-faults
    rules:
      - alert: HermesJobDropped
        expr: hermes_job_dropped == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job_name }} met a fatal error, and publishes nothing until it is resumed."
      - alert: HermesJobFailing
        expr: hermes_job_failing == 1
        labels: {severity: warning}
        annotations:
          summary: "The last run of {{ $labels.job_name }} failed."
      - alert: HermesJobStale
        expr: hermes_job_stale == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job_name }} has not caught up with the lake within two cycles."
      - alert: HermesSensorSilent
        expr: hermes_sensor_silent == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sensor }} is switched off or failing, or its daemon hangs."

  # Conditions that the notifier cannot report.
  - name: hermes-pipelines-silence
    rules:
      - alert: HermesAgentDown
        expr: hermes_agent_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.agent }} has no heartbeat."
      - alert: HermesRedisDown
        expr: hermes_redis_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Redis does not answer."
      - alert: HermesKeyGone
        expr: hermes_key_age_seconds == Inf
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.key }} has expired or been removed."
      - alert: HermesNotificationsUnsent
        expr: hermes_notifications_unsent > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} notifications cannot be sent."
