# Prometheus alert rules for corrflow. docs/reference/monitoring.md explains the metrics.
# `promtool test rules alerts.test.yml` checks the rules.
groups:
  - name: corrflow
    rules:
      # Set the range above the longest time for which a source is usually silent.
      - alert: CorrflowWatermarkStalled
        expr: |
          (
            changes(corrflow_scope_watermark_timestamp_seconds[10m]) == 0
            and sum without (outcome) (increase(corrflow_scope_events_total[10m])) > 0
          ) * ignoring (source, partition) group_left (source, partition) corrflow_scope_held_by
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Scope {{ $labels.scope }} gets events, but waits for partition {{ $labels.partition }} of {{ $labels.source }}
          description: Check what writes to that partition. If it is just quiet, give the source an idle_timeout.

      # Scopes without series of their own have no watermark to watch.
      - alert: CorrflowScopesHeldBack
        expr: corrflow_diagnosis{code="stalled_partition"} unless on (pipeline, scope) corrflow_scope_held_by
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Scopes wait for a partition of {{ $labels.source }}
          description: corrflow status names it. If it is just quiet, give the source an idle_timeout.

      - alert: CorrflowPersistentLateness
        expr: |
          sum without (outcome) (rate(corrflow_scope_events_total{outcome="late"}[5m]))
            / sum without (outcome) (rate(corrflow_scope_events_total{outcome=~"late|admitted"}[5m])) > 0.01
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value | humanizePercentage }} of the events of scope {{ $labels.scope }} come too late'
          description: corrflow status names the allowed_lateness that would keep them.

      - alert: CorrflowScopeSuspended
        expr: corrflow_scope_suspended == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Scope {{ $labels.scope }} is suspended, and takes no events
          description: The audit output says whether its state_budget or overload is the cause.

      - alert: CorrflowInputNearRetention
        expr: corrflow_diagnosis{code="retention"} == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Unread input of source {{ $labels.source }} has used half of its topic's retention
          description: Raise the topic's retention before that input is deleted, and add workers if the backlog is not shrinking.

      - alert: CorrflowOverloaded
        expr: corrflow_overload_step > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Pipeline {{ $labels.pipeline }} does not keep up with its input
          description: Add workers or processes. Results are late meanwhile.

      - alert: CorrflowScopeShedding
        expr: corrflow_diagnosis{code="shed"} == 1
        labels:
          severity: critical
        annotations:
          summary: '{{ with $labels.scope }}Scope {{ . }} gives{{ else }}Many scopes give{{ end }} up events or correlations'
          description: The audit output says why, and dlq.shed which.

      - alert: CorrflowInputUnusable
        expr: corrflow_diagnosis{code=~"wrong_format|wrong_time|future_time|missing_id|wrong_key"} == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Most records of source {{ $labels.source }} are set aside ({{ $labels.code }})
          description: corrflow status shows one of them, and what to try.

      - alert: CorrflowNotReady
        expr: corrflow_ready == 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Pipeline {{ $labels.pipeline }} commits nothing
          description: It is still recovering, or its brokers, disk or peers do not answer.
