# Alert rules for muster: add this file to Prometheus's rule_files. docs/metrics.md describes them.
groups:
  - name: muster
    rules:
      # A rollout, or a Consul that lost its state, writes each entry once or twice.
      - alert: MusterRegistrationChurn
        expr: |
          sum without (operation, reason) (increase(muster_catalog_writes_total{operation="register"}[15m]))
            > 10 + 5 * max_over_time(muster_catalog_entries[15m])
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} keeps registering the same services in {{ $labels.registry }}"

      - alert: MusterRegistrationDrift
        expr: sum without (operation, reason) (rate(muster_catalog_writes_total{reason="repair"}[5m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Something keeps changing the entries of {{ $labels.instance }} in {{ $labels.registry }}"

      - alert: MusterBreakerOpen
        expr: muster_catalog_open_breakers > 0
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has entries in {{ $labels.registry }} that are wrong again after each repair"

      - alert: MusterCheckFlapping
        expr: increase(muster_check_flaps_total[15m]) > 3
        labels:
          severity: warning
        annotations:
          summary: "Check {{ $labels.check }} of {{ $labels.service }} is flapping: muster why {{ $labels.alloc_id }}"

      # It needs publish_allocation_metrics. An allocation that fails is replaced, so its successors count
      # too; and a restart of every instance, once, stays below the limit.
      - alert: MusterTaskFlapping
        expr: |
          sum without (alloc_id, instance, host) (increase(nomad_client_allocs_restart[30m]))
            > 3 * count without (alloc_id, instance, host) (nomad_client_allocs_cpu_allocated)
        labels:
          severity: warning
        annotations:
          summary: "Task {{ $labels.task }} of group {{ $labels.task_group }} keeps restarting"

      - alert: MusterChecksRestartTasks
        expr: increase(muster_task_restarts_total{cause="check"}[30m]) > 3
        labels:
          severity: warning
        annotations:
          summary: "check_restart keeps restarting tasks on {{ $labels.instance }}: is a grace too short?"

      - alert: MusterRegistryOutage
        expr: muster_catalog_outage == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot use {{ $labels.registry }}, so its entries are going stale"

      - alert: MusterStoreFailing
        expr: increase(muster_store_write_failures_total[2m]) > 0
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot write to its {{ $labels.store }} store"
