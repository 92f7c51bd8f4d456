rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - series: breaker_state{breaker="down", state="closed"}
        values: 1 0x20
      - series: breaker_state{breaker="down", state="open"}
        values: 0 1 1 0 1 0 1x20
      - series: breaker_state{breaker="down", state="half_open"}
        values: 0 0 0 1 0 1 0x20
      - series: breaker_state{breaker="down in one worker", state="closed"}
        values: 1x20
      - series: breaker_state{breaker="down in one worker", state="open"}
        values: 0 1x20
      - series: breaker_state{breaker="recovered", state="closed"}
        values: 1 0 0 0 1x20
      - series: breaker_state{breaker="recovered", state="open"}
        values: 0 1 1 1 0x20
      - series: breaker_rejections_total{breaker="full", reason="bulkhead", dry_run="false"}
        values: 0+5x20
      - series: breaker_rejections_total{breaker="on trial", reason="bulkhead", dry_run="true"}
        values: 0+5x20
      - series: breaker_store_up{instance="cut-off"}
        values: 1 0x20
      - series: breaker_store_up{instance="back"}
        values: 1 0 0 0 1x20
    alert_rule_test:
      - alertname: CircuitStaysOpen
        eval_time: 7m
        exp_alerts:
          - exp_labels: { breaker: down, severity: page }
            exp_annotations: { summary: The circuit down has not closed for 5 minutes }
          - exp_labels: { breaker: down in one worker, severity: page }
            exp_annotations: { summary: The circuit down in one worker has not closed for 5 minutes }
      - alertname: BreakerRejectsCalls
        eval_time: 20m
        exp_alerts:
          - exp_labels: { breaker: full, reason: bulkhead, severity: ticket }
            exp_annotations: { summary: "full has rejected calls for 15 minutes: bulkhead" }
      - alertname: BreakerStoreIsDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: { instance: cut-off, severity: ticket }
            exp_annotations: { summary: cut-off has not reached its fleet's store for 5 minutes }
