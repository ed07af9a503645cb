# A job is one deployment.
groups:
  - name: vacancy
    rules:
      # The process ended, or Prometheus has the wrong token or address. Cure: read its last log lines, and the error on
      # Prometheus's targets page.
      - alert: VacancyProcessDown
        expr: up{job=~"vacancy.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      # Every process is gone, so no other rule can fire, while a permanent slot may be keeping WAL. Cure: start Vacancy. If you
      # are done with it, run vacancy detach, and remove these rules.
      - alert: VacancyAbsent
        expr: absent(up{job=~"vacancy.*"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Vacancy process is being scraped; its slot or publication may still be in Postgres.

      # A published table has lost its replica identity, and no worker can turn updates off. Cure: run the statement that status gives.
      - alert: VacancyHarming
        expr: max by (job) (vacancy_fleet_state{state="harming"}) == 1
        labels: {severity: critical}
        annotations:
          summary: The publication makes the application's writes fail; vacancy status gives the cure.

      # Postgres is down, a grant or the column is gone, or every API node has died. Cure: do as status says.
      - alert: VacancyFailing
        expr: max by (job) (vacancy_fleet_state{state="failing"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Checks get a 503, or no API node is left; vacancy status says why.

      # These two have alerts of their own.
      # Cure: do as the warning in status says.
      - alert: VacancyWarning
        expr: max by (job, code) (vacancy_fleet_warning{code!~"slot_uncapped|worker_held_up"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "vacancy status warns of {{ $labels.code }}."

      # A resting node's staleness passes the bound by design. It stays fresh while its tokens come back.
      # No worker, NATS or Redis; a long rebuild; writes outrunning the worker; settings that differ from the worker's. Cure:
      # mend what status names. If healthy nodes only just miss the bound, raise --max-staleness.
      - alert: VacancyNodeStale
        expr: vacancy_node_fresh == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} is stale, so its checks go to Postgres."

      # A node is fresh while any of its namespaces is. In Kubernetes, the label is renamed exported_namespace.
      # Its table cannot be streamed, or the active worker lacks it. Cure: do as its line in status says.
      - alert: VacancyNamespaceStale
        expr: |
          max by (job, namespace, exported_namespace) (vacancy_namespace_state{state="falling_back", namespace!=""}) == 1
            unless on (job) vacancy_node_fresh == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Checks of {{ or $labels.exported_namespace $labels.namespace }} go to Postgres; vacancy status says why."

      # Only a fleet with filters needs a worker, and a dead one exports nothing.
      # All workers are down or held up, or a dead one's connection still holds the slot. Cure: start one. End a leftover
      # connection: pg_terminate_backend(active_pid) from pg_replication_slots.
      - alert: VacancyNoActiveWorker
        expr: count by (job) (vacancy_filter_generation) unless max by (job) (vacancy_worker_active) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker holds the slot, so every check goes to Postgres, and a permanent slot keeps WAL.

      # The worker cannot reach Postgres or NATS, the table cannot be streamed, or it would be a synchronous standby. Cure: do
      # as status or vacancy doctor says. It retries by itself.
      - alert: VacancyWorkerHeldUp
        expr: vacancy_worker_held_up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The worker at {{ $labels.instance }} is held up; vacancy status says why."

      # NATS is too small for your transactions, or rows are too large to send. Cure: give NATS more storage, or move the large
      # values to another table.
      - alert: VacancyStreamRestarting
        expr: sum by (job) (increase(vacancy_stream_restarts_total[1h])) > 2.5
        labels: {severity: warning}
        annotations:
          summary: The slot keeps getting stuck, and each time costs a rebuild; the worker's log has the cause.

      # The worker is behind or cannot publish, or a write transaction is still open. Cure: end the transaction, or mend NATS.
      # If the disk is in danger, stop the workers and drop the slot, at the cost of one rebuild.
      - alert: VacancyRetainedWAL
        expr: max by (job) (vacancy_slot_retained_bytes) > 2 ^ 30
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The slot retains {{ $value | humanize1024 }}B of WAL."

      # --failover-slot makes the slot permanent, and max_slot_wal_keep_size is -1. Cure: set it to what the disk can spare.
      - alert: VacancySlotUncapped
        expr: max by (job) (vacancy_slot_uncapped) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: max_slot_wal_keep_size is unlimited, so a stopped worker could fill the disk.

      # Bad memory, a stray writer to NATS or Redis, or a bug. Cure: the filter is replaced by itself. Run vacancy verify, check
      # the machine, and report it with the logs.
      - alert: VacancyAuditMiss
        expr: increase(vacancy_audit_misses_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The node at {{ $labels.instance }} called a stored name available."

      # Postgres is down or too slow for the look-ups; or Redis is down, for signups. Cure: the API's log has the error. Check
      # with doctor that the query has an index; raise --lookup-connections if Postgres has room.
      - alert: VacancyUnavailable
        expr: |
          sum by (job) (rate(vacancy_http_request_duration_seconds_count{code="503"}[5m]))
            / sum by (job) (rate(vacancy_http_request_duration_seconds_count[5m])) > 0.01
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests get a 503."

      # The table outgrew the filter, and the rebuild is blocked or failing. Cure: end the transaction that status names, or see
      # VacancyRebuildsFailing.
      - alert: VacancyFilterOverfull
        expr: |
          max by (job) (vacancy_filter_expected_false_positive_ratio)
            > 2 * max by (job) (vacancy_filter_target_false_positive_ratio)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The filter's bits imply over twice the target false-positive rate, and no rebuild has cured it.

      # Fewer than 100 are too few to tell from chance.
      # Free names that the filter does hold: deleted, outside --where, left out of an update, or sharing a key; or one asked
      # over and over. Cure: vacancy rebuild clears deleted names. The rest only cost queries: raise the threshold.
      - alert: VacancyFalsePositives
        expr: |
          (sum by (job) (increase(vacancy_false_positives_total[1h])) >= 100)
            / (sum by (job) (increase(vacancy_false_positives_total[1h]))
              + sum by (job) (increase(vacancy_checks_total{reason="absent"}[1h])))
            > 2 * max by (job) (vacancy_filter_target_false_positive_ratio)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of free names cost a query, over twice the target."

      # One failure is routine, since a scan gives way to DDL. The threshold
      # leaves room for the extrapolation in increase.
      # No spare slot or WAL sender, NATS out of space, or scans giving way to DDL. Cure: mend the error that status shows, then
      # vacancy rebuild to skip the backoff.
      - alert: VacancyRebuildsFailing
        expr: sum by (job) (increase(vacancy_rebuild_failures_total[30m])) > 2.5
        labels: {severity: warning}
        annotations:
          summary: Rebuilds keep failing; vacancy status has the last error.
