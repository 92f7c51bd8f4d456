groups:
  - name: libbreaker
    rules:
      # A circuit whose probes fail moves between open and half-open, which would restart an alert on "open".
      # Among several workers, "closed" reads 1 while any of them is closed, so the alert looks at the other states.
      - alert: CircuitStaysOpen
        expr: max without (state) (breaker_state{state!="closed"}) == 1
        for: 5m
        labels:
          severity: page
        annotations:
          summary: "The circuit {{ $labels.breaker }} has not closed for 5 minutes"

      - alert: BreakerRejectsCalls
        expr: sum by (breaker, reason) (rate(breaker_rejections_total{reason!="open", dry_run="false"}[5m])) > 0
        for: 15m
        labels:
          severity: ticket
        annotations:
          summary: "{{ $labels.breaker }} has rejected calls for 15 minutes: {{ $labels.reason }}"

      # Calls go on meanwhile, but this process decides alone and no operator's change reaches it.
      - alert: BreakerStoreIsDown
        expr: breaker_store_up == 0
        for: 5m
        labels:
          severity: ticket
        annotations:
          summary: "{{ $labels.instance }} has not reached its fleet's store for 5 minutes"
