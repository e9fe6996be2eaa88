# For `promtool test rules`. In each case, "bad" must fire and the others must not. A sample is a minute.
rule_files: [../../examples/prometheus/alerts.yml]
tests:
  - name: churn, but not a rollout or a quiet node
    interval: 1m
    input_series:
      - {series: 'muster_catalog_writes_total{instance="bad",registry="consul",operation="register",reason="new"}', values: 0+6x40}
      - {series: 'muster_catalog_entries{instance="bad",registry="consul"}', values: 3x40}
      - {series: 'muster_catalog_writes_total{instance="rollout",registry="consul",operation="register",reason="new"}', values: 0+60x40}
      - {series: 'muster_catalog_entries{instance="rollout",registry="consul"}', values: 1000x40}
      - {series: 'muster_catalog_writes_total{instance="scripts",registry="consul",operation="update_check",reason="result"}', values: 0+60x40}
      - {series: 'muster_catalog_writes_total{instance="scripts",registry="consul",operation="register",reason="new"}', values: 3x40}
      - {series: 'muster_catalog_entries{instance="scripts",registry="consul"}', values: 3x40}
    alert_rule_test:
      - {alertname: MusterRegistrationChurn, eval_time: 5m, exp_alerts: []}
      - alertname: MusterRegistrationChurn
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, registry: consul, severity: warning}
            exp_annotations: {summary: bad keeps registering the same services in consul}

  - name: steady repairs, but not those after Consul lost its state once
    interval: 1m
    input_series:
      - {series: 'muster_catalog_writes_total{instance="bad",registry="consul",operation="register",reason="repair"}', values: 0+1x40}
      - {series: 'muster_catalog_writes_total{instance="once",registry="consul",operation="register",reason="repair"}', values: 0x16 6000x24}
    alert_rule_test:
      - {alertname: MusterRegistrationDrift, eval_time: 10m, exp_alerts: []}
      - alertname: MusterRegistrationDrift
        eval_time: 19m
        exp_alerts:
          - exp_labels: {instance: bad, registry: consul, severity: warning}
            exp_annotations: {summary: Something keeps changing the entries of bad in consul}

  - name: a breaker that stays open, but not one that closes
    interval: 1m
    input_series:
      - {series: 'muster_catalog_open_breakers{instance="bad",registry="consul"}', values: 0 1x9 0x5}
      - {series: 'muster_catalog_open_breakers{instance="brief",registry="consul"}', values: 0x3 1 1 0x10}
    alert_rule_test:
      - alertname: MusterBreakerOpen
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: bad, registry: consul, severity: critical}
            exp_annotations: {summary: bad has entries in consul that are wrong again after each repair}
      - {alertname: MusterBreakerOpen, eval_time: 12m, exp_alerts: []}

  - name: a check that flaps, but not one that failed twice or flapped long ago
    interval: 1m
    input_series:
      - {series: 'muster_check_flaps_total{service="bad",check="alive",alloc_id="a"}', values: _x20 1+1x10}
      - {series: 'muster_check_flaps_total{service="twice",check="alive",alloc_id="b"}', values: _x20 1x5 2x5}
      - {series: 'muster_check_flaps_total{service="past",check="alive",alloc_id="c"}', values: 50x30}
    alert_rule_test:
      - alertname: MusterCheckFlapping
        eval_time: 28m
        exp_alerts:
          - exp_labels: {service: bad, check: alive, alloc_id: a, severity: warning}
            exp_annotations: {summary: "Check alive of bad is flapping: muster why a"}

  - name: a task that fails wherever it goes, but not four that were each restarted once
    interval: 1m
    input_series:
      - {series: 'nomad_client_allocs_restart{task="bad",task_group="g",alloc_id="a",instance="n1"}', values: 0 0 1 2 2 stale}
      - {series: 'nomad_client_allocs_restart{task="bad",task_group="g",alloc_id="b",instance="n2"}', values: _x5 0 0 1 2 2 2}
      - {series: 'nomad_client_allocs_cpu_allocated{task="bad",task_group="g",alloc_id="a",instance="n1"}', values: 100x3 stale}
      - {series: 'nomad_client_allocs_cpu_allocated{task="bad",task_group="g",alloc_id="b",instance="n2"}', values: _x5 100x5}
      - {series: 'nomad_client_allocs_restart{task="ok",task_group="g",alloc_id="c"}', values: 0x5 1x5}
      - {series: 'nomad_client_allocs_restart{task="ok",task_group="g",alloc_id="d"}', values: 0x5 1x5}
      - {series: 'nomad_client_allocs_restart{task="ok",task_group="g",alloc_id="e"}', values: 0x5 1x5}
      - {series: 'nomad_client_allocs_restart{task="ok",task_group="g",alloc_id="f"}', values: 0x5 1x5}
      - {series: 'nomad_client_allocs_cpu_allocated{task="ok",task_group="g",alloc_id="c"}', values: 100x10}
      - {series: 'nomad_client_allocs_cpu_allocated{task="ok",task_group="g",alloc_id="d"}', values: 100x10}
      - {series: 'nomad_client_allocs_cpu_allocated{task="ok",task_group="g",alloc_id="e"}', values: 100x10}
      - {series: 'nomad_client_allocs_cpu_allocated{task="ok",task_group="g",alloc_id="f"}', values: 100x10}
    alert_rule_test:
      - {alertname: MusterTaskFlapping, eval_time: 3m, exp_alerts: []}
      - alertname: MusterTaskFlapping
        eval_time: 9m
        exp_alerts:
          - exp_labels: {task: bad, task_group: g, severity: warning}
            exp_annotations: {summary: Task bad of group g keeps restarting}

  - name: restarts by checks, but not one, nor those that were asked for
    interval: 1m
    input_series:
      - {series: 'muster_task_restarts_total{instance="bad",cause="check"}', values: 0+1x10}
      - {series: 'muster_task_restarts_total{instance="once",cause="check"}', values: 0x5 1x5}
      - {series: 'muster_task_restarts_total{instance="asked",cause="operator"}', values: 0+9x10}
    alert_rule_test:
      - alertname: MusterChecksRestartTasks
        eval_time: 8m
        exp_alerts:
          - exp_labels: {instance: bad, cause: check, severity: warning}
            exp_annotations: {summary: "check_restart keeps restarting tasks on bad: is a grace too short?"}

  - name: lasting faults, but not passing ones
    interval: 1m
    input_series:
      - {series: 'muster_catalog_outage{instance="bad",registry="consul"}', values: 0 1x9}
      - {series: 'muster_catalog_outage{instance="brief",registry="consul"}', values: 0x5 1 0x3}
      - {series: 'muster_store_write_failures_total{instance="bad",store="server"}', values: 0+4x10}
      - {series: 'muster_store_write_failures_total{instance="brief",store="server"}', values: 0x5 1x5}
    alert_rule_test:
      - alertname: MusterRegistryOutage
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: bad, registry: consul, severity: critical}
            exp_annotations: {summary: "bad cannot use consul, so its entries are going stale"}
      - alertname: MusterStoreFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: bad, store: server, severity: critical}
            exp_annotations: {summary: bad cannot write to its server store}
