# Each rule fires for the scope that has its trouble, after its time, and for no other.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a stalled watermark
    interval: 1m
    input_series:
      - { series: 'corrflow_scope_watermark_timestamp_seconds{scope="stuck"}', values: 0+60x10 600x30 }
      - series: 'corrflow_scope_watermark_timestamp_seconds{scope="unborn"}'
        values: -Inf -Inf -Inf -Inf -Inf -Inf -Inf -Inf -Inf -Inf -Inf -Inf -Inf -Inf -Inf -Inf
          -Inf -Inf -Inf -Inf -Inf -Inf -Inf -Inf -Inf -Inf -Inf -Inf -Inf -Inf -Inf
      - { series: 'corrflow_scope_watermark_timestamp_seconds{scope="moving"}', values: 0+60x40 }
      - { series: 'corrflow_scope_watermark_timestamp_seconds{scope="quiet"}', values: 600x40 }
      - { series: 'corrflow_scope_events_total{scope="stuck",outcome="admitted"}', values: 0+10x40 }
      - { series: 'corrflow_scope_events_total{scope="unborn",outcome="unmatched"}', values: 0+10x40 }
      - { series: 'corrflow_scope_events_total{scope="moving",outcome="admitted"}', values: 0+10x40 }
      - { series: 'corrflow_scope_events_total{scope="quiet",outcome="admitted"}', values: 7x40 }
      - { series: 'corrflow_scope_held_by{scope="stuck",source="cards",partition="1"}', values: 1x40 }
      - { series: 'corrflow_scope_held_by{scope="unborn",source="calls",partition="0"}', values: 1x40 }
      - { series: 'corrflow_scope_held_by{scope="moving",source="cards",partition="0"}', values: 1x40 }
      - { series: 'corrflow_scope_held_by{scope="quiet",source="cards",partition="0"}', values: 1x40 }
    alert_rule_test:
      - alertname: CorrflowWatermarkStalled
        eval_time: 20m
        exp_alerts:
          - &unborn
            exp_labels: { severity: warning, scope: unborn, source: calls, partition: "0" }
            exp_annotations:
              summary: Scope unborn gets events, but waits for partition 0 of calls
              description: &stalled Check what writes to that partition. If it is just quiet, give the source an idle_timeout.
      - alertname: CorrflowWatermarkStalled
        eval_time: 30m
        exp_alerts:
          - *unborn
          - exp_labels: { severity: warning, scope: stuck, source: cards, partition: "1" }
            exp_annotations:
              summary: Scope stuck gets events, but waits for partition 1 of cards
              description: *stalled

  - name: many scopes that are held back, and shed
    interval: 1m
    input_series:
      - { series: 'corrflow_diagnosis{code="stalled_partition",source="windows"}', values: 1x20 }
      - { series: 'corrflow_diagnosis{code="stalled_partition",source="cards",scope="own"}', values: 1x20 }
      - { series: 'corrflow_scope_held_by{scope="own",source="cards",partition="1"}', values: 1x20 }
      - { series: 'corrflow_diagnosis{code="shed"}', values: 1x20 }
    alert_rule_test:
      - alertname: CorrflowScopesHeldBack
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, code: stalled_partition, source: windows }
            exp_annotations:
              summary: Scopes wait for a partition of windows
              description: corrflow status names it. If it is just quiet, give the source an idle_timeout.
      - alertname: CorrflowScopeShedding
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, code: shed }
            exp_annotations:
              summary: Many scopes give up events or correlations
              description: The audit output says why, and dlq.shed which.

  - name: persistent lateness
    interval: 1m
    input_series:
      - { series: 'corrflow_scope_events_total{scope="hasty",outcome="late"}', values: 0+5x30 }
      - { series: 'corrflow_scope_events_total{scope="hasty",outcome="admitted"}', values: 0+95x30 }
      - { series: 'corrflow_scope_events_total{scope="hasty",outcome="unmatched"}', values: 0+9000x30 }
      - { series: 'corrflow_scope_events_total{scope="rarely",outcome="late"}', values: 0+1x30 }
      - { series: 'corrflow_scope_events_total{scope="rarely",outcome="admitted"}', values: 0+999x30 }
      - { series: 'corrflow_scope_events_total{scope="once",outcome="late"}', values: 0x17 500x12 }
      - { series: 'corrflow_scope_events_total{scope="once",outcome="admitted"}', values: 0+100x30 }
    alert_rule_test:
      - { alertname: CorrflowPersistentLateness, eval_time: 10m }
      - alertname: CorrflowPersistentLateness
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, scope: hasty }
            exp_annotations:
              summary: 5% of the events of scope hasty come too late
              description: corrflow status names the allowed_lateness that would keep them.

  - name: a suspended scope
    interval: 1m
    input_series:
      - { series: 'corrflow_scope_suspended{scope="greedy"}', values: 0 0 1 1 1 0 }
      - { series: 'corrflow_scope_suspended{scope="modest"}', values: 0x5 }
    alert_rule_test:
      - alertname: CorrflowScopeSuspended
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: critical, scope: greedy }
            exp_annotations:
              summary: Scope greedy is suspended, and takes no events
              description: The audit output says whether its state_budget or overload is the cause.
      - { alertname: CorrflowScopeSuspended, eval_time: 5m }

  - name: input near retention, overload and shedding
    interval: 1m
    input_series:
      - { series: 'corrflow_diagnosis{code="retention",source="cards"}', values: 1x20 }
      - { series: 'corrflow_diagnosis{code="shed",scope="greedy"}', values: 1x20 }
      - { series: 'corrflow_overload_step{pipeline="slow"}', values: 1x20 }
      - { series: 'corrflow_overload_step{pipeline="bursty"}', values: 1x5 0x14 }
    alert_rule_test:
      - alertname: CorrflowInputNearRetention
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, code: retention, source: cards }
            exp_annotations:
              summary: Unread input of source cards has used half of its topic's retention
              description: Raise the topic's retention before that input is deleted, and add workers if the backlog is not shrinking.
      - alertname: CorrflowScopeShedding
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, code: shed, scope: greedy }
            exp_annotations:
              summary: Scope greedy gives up events or correlations
              description: The audit output says why, and dlq.shed which.
      - alertname: CorrflowOverloaded
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: slow }
            exp_annotations:
              summary: Pipeline slow does not keep up with its input
              description: Add workers or processes. Results are late meanwhile.

  - name: unusable input, and a run that is not ready
    interval: 1m
    input_series:
      - { series: 'corrflow_diagnosis{code="wrong_format",source="cards"}', values: 1x12 }
      - { series: 'corrflow_diagnosis{code="late",scope="hasty"}', values: 1x12 }
      - { series: 'corrflow_ready{pipeline="stuck"}', values: 0x12 }
      - { series: 'corrflow_ready{pipeline="recovered"}', values: 0x3 1x8 }
    alert_rule_test:
      - alertname: CorrflowInputUnusable
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical, code: wrong_format, source: cards }
            exp_annotations:
              summary: Most records of source cards are set aside (wrong_format)
              description: corrflow status shows one of them, and what to try.
      - alertname: CorrflowNotReady
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: critical, pipeline: stuck }
            exp_annotations:
              summary: Pipeline stuck commits nothing
              description: It is still recovering, or its brokers, disk or peers do not answer.
