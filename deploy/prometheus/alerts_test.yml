# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a process stays down
    interval: 1m
    input_series:
      - {series: 'up{job="vacancy", instance="a"}', values: 1 0x9}
      - {series: 'up{job="vacancy", instance="restarted"}', values: 1 0 1x9}
      - {series: 'up{job="another", instance="b"}', values: 0x9}
    alert_rule_test:
      - {alertname: VacancyProcessDown, eval_time: 2m}
      - alertname: VacancyProcessDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, job: vacancy, instance: a}
            exp_annotations: {summary: a cannot be scraped.}

  - name: every process goes
    interval: 1m
    input_series:
      - {series: 'up{job="vacancy", instance="a"}', values: 1 1 stale}
      - {series: 'up{job="another", instance="b"}', values: 1x9}
    alert_rule_test:
      - {alertname: VacancyAbsent, eval_time: 6m}
      - alertname: VacancyAbsent
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No Vacancy process is being scraped; its slot or publication may still be in Postgres.}

  - name: the fleet fails, then harms
    interval: 1m
    input_series:
      - {series: 'vacancy_fleet_state{job="vacancy", state="healthy"}', values: 1 0x8}
      - {series: 'vacancy_fleet_state{job="vacancy", state="failing"}', values: 0 1 1 0x6}
      - {series: 'vacancy_fleet_state{job="vacancy", state="harming"}', values: 0 0 0 1x6}
    alert_rule_test:
      - {alertname: VacancyFailing, eval_time: 1m}
      - alertname: VacancyFailing
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: vacancy}
            exp_annotations: {summary: "Checks get a 503, or no API node is left; vacancy status says why."}
      - {alertname: VacancyHarming, eval_time: 2m}
      - alertname: VacancyHarming
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: vacancy}
            exp_annotations: {summary: "The publication makes the application's writes fail; vacancy status gives the cure."}

  - name: a warning stands
    interval: 1m
    input_series:
      - {series: 'vacancy_fleet_warning{job="vacancy", code="unindexed"}', values: 1x40}
      - {series: 'vacancy_fleet_warning{job="vacancy", code="slot_uncapped"}', values: 1x40}
    alert_rule_test:
      - {alertname: VacancyWarning, eval_time: 29m}
      - alertname: VacancyWarning
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: vacancy, code: unindexed}
            exp_annotations: {summary: vacancy status warns of unindexed.}

  - name: the slot is given up again and again
    interval: 1m
    input_series:
      - {series: 'vacancy_stream_restarts_total{job="vacancy"}', values: 0x60 1x5 2x5 3x5}
    alert_rule_test:
      - {alertname: VacancyStreamRestarting, eval_time: 70m}
      - alertname: VacancyStreamRestarting
        eval_time: 75m
        exp_alerts:
          - exp_labels: {severity: warning, job: vacancy}
            exp_annotations: {summary: "The slot keeps getting stuck, and each time costs a rebuild; the worker's log has the cause."}

  - name: one node stays stale and another recovers
    interval: 1m
    input_series:
      - {series: 'vacancy_node_fresh{node="a"}', values: 0x9}
      - {series: 'vacancy_node_fresh{node="b"}', values: 0x3 1x5}
    alert_rule_test:
      - {alertname: VacancyNodeStale, eval_time: 4m}
      - alertname: VacancyNodeStale
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, node: a}
            exp_annotations: {summary: "Node a is stale, so its checks go to Postgres."}

  - name: nodes rest for hours, and the tokens of one stop coming back
    interval: 1m
    input_series:
      - {series: 'up{job="vacancy"}', values: 1x130}
      - {series: 'vacancy_node_resting{job="vacancy", node="a"}', values: 1x130}
      - {series: 'vacancy_node_resting{job="vacancy", node="b"}', values: 1x130}
      - {series: 'vacancy_node_fresh{job="vacancy", node="a"}', values: 1x130}
      - {series: 'vacancy_node_fresh{job="vacancy", node="b"}', values: 1x120 0x9}
      - {series: 'vacancy_node_staleness_seconds{job="vacancy", node="a"}', values: 29x130}
      - {series: 'vacancy_node_max_staleness_seconds{job="vacancy", node="a"}', values: 1x130}
      - {series: 'vacancy_checks_total{job="vacancy", source="postgres", reason="resting"}', values: 0+600x130}
      - {series: 'vacancy_checks_total{job="vacancy", source="filter", reason="absent"}', values: 0x130}
      - {series: 'vacancy_false_positives_total{job="vacancy"}', values: 0x130}
      - {series: 'vacancy_filter_target_false_positive_ratio{job="vacancy"}', values: 0.001x130}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 2h, exp_samples: []}
    alert_rule_test:
      - alertname: VacancyNodeStale
        eval_time: 126m
        exp_alerts:
          - exp_labels: {severity: warning, job: vacancy, node: b}
            exp_annotations: {summary: "Node b is stale, so its checks go to Postgres."}

  - name: a namespace falls back by itself, or with its whole node
    interval: 1m
    input_series:
      - {series: 'vacancy_namespace_state{job="alone", namespace="orgs", state="falling_back"}', values: 1x9}
      - {series: 'vacancy_namespace_state{job="alone", namespace="users", state="falling_back"}', values: 0x9}
      - {series: 'vacancy_node_fresh{job="alone", node="a"}', values: 1x9}
      - {series: 'vacancy_namespace_state{job="whole", namespace="orgs", state="falling_back"}', values: 1x9}
      - {series: 'vacancy_node_fresh{job="whole", node="a"}', values: 0x9}
    alert_rule_test:
      - {alertname: VacancyNamespaceStale, eval_time: 4m}
      - alertname: VacancyNamespaceStale
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: alone, namespace: orgs}
            exp_annotations: {summary: Checks of orgs go to Postgres; vacancy status says why.}

  - name: workers die or idle, unless a standby takes over or there is no filter
    interval: 1m
    input_series:
      - {series: 'vacancy_filter_generation{job="dead"}', values: 1x9}
      - {series: 'vacancy_worker_active{job="dead"}', values: 1 stale}
      - {series: 'vacancy_filter_generation{job="idle"}', values: 1x9}
      - {series: 'vacancy_worker_active{job="idle"}', values: 1 0x8}
      - {series: 'vacancy_filter_generation{job="standby"}', values: 1x9}
      - {series: 'vacancy_worker_active{job="standby", instance="a"}', values: 1 0x8}
      - {series: 'vacancy_worker_active{job="standby", instance="b"}', values: 0 1x8}
      - {series: 'vacancy_node_fresh{job="no-filter"}', values: 1x9}
    alert_rule_test:
      - {alertname: VacancyNoActiveWorker, eval_time: 2m}
      - alertname: VacancyNoActiveWorker
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: dead}
            exp_annotations: &no-worker {summary: "No worker holds the slot, so every check goes to Postgres, and a permanent slot keeps WAL."}
          - exp_labels: {severity: critical, job: idle}
            exp_annotations: *no-worker

  - name: a worker stays held up
    interval: 1m
    input_series:
      - {series: 'vacancy_worker_held_up{instance="a"}', values: 1x9}
      - {series: 'vacancy_worker_held_up{instance="b"}', values: 1 1 0x7}
    alert_rule_test:
      - {alertname: VacancyWorkerHeldUp, eval_time: 4m}
      - alertname: VacancyWorkerHeldUp
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: The worker at a is held up; vacancy status says why.}

  - name: two workers see one slot grow
    interval: 1m
    input_series:
      - {series: 'vacancy_slot_retained_bytes{job="vacancy", instance="a"}', values: 1073741824x9 2147483648x20}
      - {series: 'vacancy_slot_retained_bytes{job="vacancy", instance="b"}', values: 1073741824x9 2147483648x20}
    alert_rule_test:
      - {alertname: VacancyRetainedWAL, eval_time: 19m}
      - alertname: VacancyRetainedWAL
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: vacancy}
            exp_annotations: {summary: The slot retains 2GiB of WAL.}

  - name: a slot has no cap
    interval: 1m
    input_series:
      - {series: 'vacancy_slot_uncapped{job="vacancy"}', values: 1x60}
      - {series: 'vacancy_slot_uncapped{job="capped"}', values: 0x60}
    alert_rule_test:
      - {alertname: VacancySlotUncapped, eval_time: 59m}
      - alertname: VacancySlotUncapped
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: vacancy}
            exp_annotations: {summary: "max_slot_wal_keep_size is unlimited, so a stopped worker could fill the disk."}

  - name: one audit miss fires at once, for an hour
    interval: 1m
    input_series:
      - {series: 'vacancy_audit_misses_total{instance="a"}', values: 0x4 1x70}
    alert_rule_test:
      - {alertname: VacancyAuditMiss, eval_time: 4m}
      - alertname: VacancyAuditMiss
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: The node at a called a stored name available.}
      - {alertname: VacancyAuditMiss, eval_time: 70m}

  - name: many requests get a 503
    interval: 1m
    input_series:
      - {series: 'vacancy_http_request_duration_seconds_count{job="vacancy", code="200"}', values: 0+900x10}
      - {series: 'vacancy_http_request_duration_seconds_count{job="vacancy", code="503"}', values: 0+100x10}
      - {series: 'vacancy_http_request_duration_seconds_count{job="few", code="200"}', values: 0+900x10}
      - {series: 'vacancy_http_request_duration_seconds_count{job="few", code="429"}', values: 0+100x10}
      - {series: 'vacancy_http_request_duration_seconds_count{job="few", code="503"}', values: 0+5x10}
    alert_rule_test:
      - {alertname: VacancyUnavailable, eval_time: 2m}
      - alertname: VacancyUnavailable
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: vacancy}
            exp_annotations: {summary: 10% of requests get a 503.}

  - name: a filter stays overfull
    interval: 1m
    input_series:
      - {series: 'vacancy_filter_expected_false_positive_ratio{job="vacancy"}', values: 0.0021x30}
      - {series: 'vacancy_filter_target_false_positive_ratio{job="vacancy"}', values: 0.001x30}
      - {series: 'vacancy_filter_expected_false_positive_ratio{job="rebuilt"}', values: 0.0021x10 0.0019x20}
      - {series: 'vacancy_filter_target_false_positive_ratio{job="rebuilt"}', values: 0.001x30}
    alert_rule_test:
      - {alertname: VacancyFilterOverfull, eval_time: 29m}
      - alertname: VacancyFilterOverfull
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: vacancy}
            exp_annotations: {summary: "The filter's bits imply over twice the target false-positive rate, and no rebuild has cured it."}

  - name: false positives are both many and over twice the target
    interval: 1m
    input_series:
      - {series: 'vacancy_false_positives_total{job="vacancy"}', values: 0+30x60}
      - {series: 'vacancy_checks_total{job="vacancy", reason="absent"}', values: 0+9970x60}
      - {series: 'vacancy_checks_total{job="vacancy", reason="maybe"}', values: 0+50000x60}
      - {series: 'vacancy_filter_target_false_positive_ratio{job="vacancy"}', values: 0.001x60}
      - {series: 'vacancy_false_positives_total{job="within"}', values: 0+15x60}
      - {series: 'vacancy_checks_total{job="within", reason="absent"}', values: 0+9985x60}
      - {series: 'vacancy_filter_target_false_positive_ratio{job="within"}', values: 0.001x60}
      - {series: 'vacancy_false_positives_total{job="quiet"}', values: 0+1x60}
      - {series: 'vacancy_checks_total{job="quiet", reason="absent"}', values: 0+9x60}
      - {series: 'vacancy_filter_target_false_positive_ratio{job="quiet"}', values: 0.001x60}
    alert_rule_test:
      - {alertname: VacancyFalsePositives, eval_time: 30m}
      - alertname: VacancyFalsePositives
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: vacancy}
            exp_annotations: {summary: "0.3% of free names cost a query, over twice the target."}

  - name: a third rebuild fails
    interval: 1m
    input_series:
      - {series: 'vacancy_rebuild_failures_total{job="vacancy"}', values: 0x30 1 2x8 3x40}
    alert_rule_test:
      - {alertname: VacancyRebuildsFailing, eval_time: 40m}
      - alertname: VacancyRebuildsFailing
        eval_time: 41m
        exp_alerts:
          - exp_labels: {severity: warning, job: vacancy}
            exp_annotations: {summary: Rebuilds keep failing; vacancy status has the last error.}
      - {alertname: VacancyRebuildsFailing, eval_time: 75m}
