# For scrape jobs whose names start with "acs-trail", one job for each ledger. See docs/metrics.md.
# Every worker reports the ledger's gauges, so those are combined with max or min, and never summed.
groups:
  - name: acs-trail-workers
    rules:
      - alert: AcsTrailNoWorker
        expr: max by (job) (up{job=~"acs-trail.*"}) == 0 or absent(up{job=~"acs-trail.*"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker answers, so nothing is known to be audited.
          action: Start a worker. If one is running, check Prometheus's token, which needs the read right.

      - alert: AcsTrailWorkerDown
        expr: up{job=~"acs-trail.*"} == 0 and on (job) max by (job) (up) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The worker {{ $labels.instance }} does not answer.
          action: Read its log and start it again. The others take over its partitions and sinks.

      - alert: AcsTrailLedgerUnreachable
        expr: acs_trail_ledger_up == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The worker {{ $labels.instance }} cannot read the ledger.
          action: Bring Postgres back before Kafka's retention runs out. Records wait at their sources.

      - alert: AcsTrailWritesFailing
        expr: increase(acs_trail_task_failures_total{task="write"}[2m]) > 0 and on (job, instance) acs_trail_ledger_up == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The worker {{ $labels.instance }} can read the ledger, and cannot write to it.
          action: Its log gives the reason. Look for a full disk, a read-only replica or a missing grant.

  - name: acs-trail-sources
    rules:
      - alert: AcsTrailSourceUnreachable
        expr: acs_trail_source_up == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The worker {{ $labels.instance }} cannot reach Kafka.
          action: Run acs-trail check with its settings, and mend the brokers, the network or the credentials.

      - alert: AcsTrailPartitionStalled
        expr: >-
          max by (job, topic, partition) (acs_trail_partition_lag) > 0
          and max by (job, topic, partition) (acs_trail_partition_offset)
            == max by (job, topic, partition) (acs_trail_partition_offset offset 2m)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Partition {{ $labels.partition }} of {{ $labels.topic }} has records waiting, and none is being stored.
          action: Find the partition's worker in the logs, and restart it. Check that the partition has a leader.

      - alert: AcsTrailPartitionLagging
        expr: max by (job, topic, partition) (acs_trail_partition_lag) > 100000
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Partition {{ $labels.partition }} of {{ $labels.topic }} is over 100,000 offsets behind.
          action: Add workers, up to one for each partition, and make sure that Kafka's retention outlasts the backlog.

      - alert: AcsTrailRecordsLost
        expr: min by (job, name) (acs_trail_notice_age_seconds{name=~"offsets_expired|topic_remade|partition_rewound"}) < 3600
        labels: { severity: critical }
        annotations:
          summary: Kafka may have lost records before they were stored ({{ $labels.name }}).
          action: The alarm in the SIEM names the offsets. Ingest the producers' own logs for that time.

      - alert: AcsTrailSourceQuiet
        expr: min by (job) (acs_trail_notice_age_seconds{name="source_quiet"}) < 3600
        labels: { severity: warning }
        annotations:
          summary: A source went quiet within the last hour.
          action: The alarm in the SIEM names it. Check that its Guardian and its shipper are running.

      - alert: AcsTrailRecordsQuarantined
        expr: max by (job) (acs_trail_ledger_quarantined) > min by (job) (min_over_time(acs_trail_ledger_quarantined[15m]))
        labels: { severity: warning }
        annotations:
          summary: Records could not be read, and are not audited.
          action: Run acs-trail quarantine for the reasons, and mend the producer.

  - name: acs-trail-evidence
    rules:
      # The checkpoint's own age is no sign of trouble: an idle ledger needs no new one.
      - alert: AcsTrailNotAnchored
        expr: max by (job) (acs_trail_unanchored_age_seconds) > 60
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Records are under no checkpoint, so a change to them would not show.
          action: The workers' logs say why signing stopped. If the database went back, run acs-trail verify --all first.

      - alert: AcsTrailSigningFails
        expr: increase(acs_trail_task_failures_total{task="anchor"}[2m]) > 0 and on (job, instance) acs_trail_ledger_up == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The worker {{ $labels.instance }} cannot sign checkpoints.
          action: Its log gives the reason. Most often it lacks the keys.json that the other workers have.

  - name: acs-trail-sinks
    rules:
      - alert: AcsTrailSinkHeld
        expr: max by (job, sink) (acs_trail_sink_held) == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The sink {{ $labels.sink }} refuses everything.
          action: Run acs-trail status for its error, and mend its credentials or settings. Its events wait in the ledger.

      - alert: AcsTrailSinkBehind
        expr: max by (job, sink) (acs_trail_sink_lag_seconds) > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The sink {{ $labels.sink }} is over five minutes behind.
          action: Run acs-trail status for its last error. It catches up by itself once the backend keeps up.

      - alert: AcsTrailEventsSetAside
        expr: max by (job, sink) (acs_trail_sink_set_aside_events) > 0
        labels: { severity: warning }
        annotations:
          summary: The sink {{ $labels.sink }} refused some events for good.
          action: Mend the cause, then run acs-trail replay --sink {{ $labels.sink }} --set-aside.

  - name: acs-trail-agents
    rules:
      - alert: AcsTrailCriticalFinding
        expr: time() - max by (job, rule) (max_over_time(acs_trail_finding_timestamp_seconds{severity="critical"}[15m])) < 900
        labels: { severity: critical }
        annotations:
          summary: The rule {{ $labels.rule }} raised a critical finding.
          action: Run acs-trail findings --rule {{ $labels.rule }}, which names the sessions and what to check.

      - alert: AcsTrailFailingOpen
        expr: sum by (job) (increase(acs_trail_failures_total{outcome="failed_open"}[5m])) >= 10
        labels: { severity: warning }
        annotations:
          summary: Steps are going ahead with no decision.
          action: Check the Guardian. acs-trail failures lists what ran unguarded.
