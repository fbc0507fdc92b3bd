# promtool test rules dashboards/prometheus/alerts.test.yml
# In each case the alert fires for the job acs-trail-ill, and not for the others, which come close.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: every worker is down, not just one
    interval: 1m
    input_series:
      - series: up{job="acs-trail-ill", instance="a"}
        values: 0x10
      - series: up{job="acs-trail-ill", instance="b"}
        values: 0x10
      - series: up{job="acs-trail-well", instance="a"}
        values: 0x10
      - series: up{job="acs-trail-well", instance="b"}
        values: 1x10
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailNoWorker"})
        eval_time: 1m
        exp_samples: []
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailNoWorker"})
        eval_time: 3m
        exp_samples: [{ labels: '{job="acs-trail-ill"}', value: 1 }]

  - name: no worker is even known
    interval: 1m
    input_series:
      - series: up{job="other"}
        values: 1x10
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailNoWorker"})
        eval_time: 3m
        exp_samples: [{ labels: "{}", value: 1 }]

  - name: one worker is down while another is up
    interval: 1m
    input_series:
      - series: up{job="acs-trail-ill", instance="a"}
        values: 0x10
      - series: up{job="acs-trail-ill", instance="b"}
        values: 1x10
      - series: up{job="acs-trail-well", instance="a"}
        values: 0x10
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailWorkerDown"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailWorkerDown"})
        eval_time: 6m
        exp_samples: [{ labels: '{job="acs-trail-ill"}', value: 1 }]

  - name: Postgres stays down, and does not just restart
    interval: 1m
    input_series:
      - series: acs_trail_ledger_up{job="acs-trail-ill"}
        values: 0x10
      - series: acs_trail_ledger_up{job="acs-trail-well"}
        values: 1 1 0 0 1x6
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailLedgerUnreachable"})
        eval_time: 3m
        exp_samples: [{ labels: '{job="acs-trail-ill"}', value: 1 }]

  - name: writes keep failing while the ledger can be read
    interval: 1m
    input_series:
      - series: acs_trail_task_failures_total{job="acs-trail-ill", instance="a", task="write"}
        values: 0+12x10
      - series: acs_trail_ledger_up{job="acs-trail-ill", instance="a"}
        values: 1x10
      - series: acs_trail_task_failures_total{job="acs-trail-well", instance="a", task="write"}
        values: 0 3x9
      - series: acs_trail_ledger_up{job="acs-trail-well", instance="a"}
        values: 1x10
      - series: acs_trail_task_failures_total{job="acs-trail-well", instance="b", task="write"}
        values: 0+12x10
      - series: acs_trail_ledger_up{job="acs-trail-well", instance="b"}
        values: 0x10
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailWritesFailing"})
        eval_time: 3m
        exp_samples: []
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailWritesFailing"})
        eval_time: 8m
        exp_samples: [{ labels: '{job="acs-trail-ill"}', value: 1 }]

  - name: signatures keep failing while the ledger can be read
    interval: 1m
    input_series:
      - series: acs_trail_task_failures_total{job="acs-trail-ill", instance="a", task="anchor"}
        values: 0+12x10
      - series: acs_trail_ledger_up{job="acs-trail-ill", instance="a"}
        values: 1x10
      - series: acs_trail_task_failures_total{job="acs-trail-well", instance="a", task="anchor"}
        values: 0 3x9
      - series: acs_trail_ledger_up{job="acs-trail-well", instance="a"}
        values: 1x10
      - series: acs_trail_task_failures_total{job="acs-trail-well", instance="b", task="anchor"}
        values: 0+12x10
      - series: acs_trail_ledger_up{job="acs-trail-well", instance="b"}
        values: 0x10
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailSigningFails"})
        eval_time: 3m
        exp_samples: []
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailSigningFails"})
        eval_time: 8m
        exp_samples: [{ labels: '{job="acs-trail-ill"}', value: 1 }]

  - name: Kafka stays down
    interval: 1m
    input_series:
      - series: acs_trail_source_up{job="acs-trail-ill"}
        values: 0x10
      - series: acs_trail_source_up{job="acs-trail-well"}
        values: 1 1 1 0 0 0 0 1x3
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailSourceUnreachable"})
        eval_time: 6m
        exp_samples: [{ labels: '{job="acs-trail-ill"}', value: 1 }]

  - name: a partition with lag stands still, unlike a busy one and an idle one
    interval: 1m
    input_series:
      - series: acs_trail_partition_lag{job="acs-trail-ill", topic="t", partition="0"}
        values: 5x10
      - series: acs_trail_partition_offset{job="acs-trail-ill", topic="t", partition="0"}
        values: 40x10
      - series: acs_trail_partition_lag{job="acs-trail-well", topic="t", partition="0"}
        values: 5x10
      - series: acs_trail_partition_offset{job="acs-trail-well", topic="t", partition="0"}
        values: 40+9x10
      - series: acs_trail_partition_lag{job="acs-trail-well", topic="t", partition="1"}
        values: 0x10
      - series: acs_trail_partition_offset{job="acs-trail-well", topic="t", partition="1"}
        values: 40x10
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailPartitionStalled"})
        eval_time: 5m
        exp_samples: []
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailPartitionStalled"})
        eval_time: 8m
        exp_samples: [{ labels: '{job="acs-trail-ill"}', value: 1 }]

  - name: lag is high, and is not summed over the workers that report it
    interval: 1m
    input_series:
      - series: acs_trail_partition_lag{job="acs-trail-ill", instance="a", topic="t", partition="0"}
        values: 110000x20
      - series: acs_trail_partition_lag{job="acs-trail-well", instance="a", topic="t", partition="0"}
        values: 60000x20
      - series: acs_trail_partition_lag{job="acs-trail-well", instance="b", topic="t", partition="0"}
        values: 60000x20
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailPartitionLagging"})
        eval_time: 14m
        exp_samples: []
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailPartitionLagging"})
        eval_time: 16m
        exp_samples: [{ labels: '{job="acs-trail-ill"}', value: 1 }]

  - name: offsets_expired is an alarm for an hour
    interval: 1m
    input_series:
      - series: acs_trail_notice_age_seconds{job="acs-trail-ill", name="offsets_expired"}
        values: 3400+60x5
      - series: acs_trail_notice_age_seconds{job="acs-trail-well", name="content_read"}
        values: 0+60x5
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailRecordsLost"})
        eval_time: 1m
        exp_samples: [{ labels: '{job="acs-trail-ill"}', value: 1 }]
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailRecordsLost"})
        eval_time: 4m
        exp_samples: []

  - name: topic_remade is an alarm for an hour
    interval: 1m
    input_series:
      - series: acs_trail_notice_age_seconds{job="acs-trail-ill", name="topic_remade"}
        values: 3400+60x5
      - series: acs_trail_notice_age_seconds{job="acs-trail-well", name="content_read"}
        values: 0+60x5
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailRecordsLost"})
        eval_time: 1m
        exp_samples: [{ labels: '{job="acs-trail-ill"}', value: 1 }]
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailRecordsLost"})
        eval_time: 4m
        exp_samples: []

  - name: partition_rewound is an alarm for an hour
    interval: 1m
    input_series:
      - series: acs_trail_notice_age_seconds{job="acs-trail-ill", name="partition_rewound"}
        values: 3400+60x5
      - series: acs_trail_notice_age_seconds{job="acs-trail-well", name="content_read"}
        values: 0+60x5
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailRecordsLost"})
        eval_time: 1m
        exp_samples: [{ labels: '{job="acs-trail-ill"}', value: 1 }]
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailRecordsLost"})
        eval_time: 4m
        exp_samples: []

  - name: a quiet source is an alarm for an hour
    interval: 1m
    input_series:
      - series: acs_trail_notice_age_seconds{job="acs-trail-ill", name="source_quiet"}
        values: 3400+60x5
      - series: acs_trail_notice_age_seconds{job="acs-trail-well", name="offsets_expired"}
        values: 0+60x5
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailSourceQuiet"})
        eval_time: 1m
        exp_samples: [{ labels: '{job="acs-trail-ill"}', value: 1 }]
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailSourceQuiet"})
        eval_time: 4m
        exp_samples: []

  - name: the quarantine grows, also across a change of workers
    interval: 1m
    input_series:
      - series: acs_trail_ledger_quarantined{job="acs-trail-ill", instance="a"}
        values: 7 7 stale
      - series: acs_trail_ledger_quarantined{job="acs-trail-ill", instance="b"}
        values: _ _ _ 8x20
      - series: acs_trail_ledger_quarantined{job="acs-trail-well"}
        values: 7x23
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailRecordsQuarantined"})
        eval_time: 4m
        exp_samples: [{ labels: '{job="acs-trail-ill"}', value: 1 }]
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailRecordsQuarantined"})
        eval_time: 20m
        exp_samples: []

  - name: batches wait for a checkpoint, unlike those of an idle ledger
    interval: 1m
    input_series:
      - series: acs_trail_unanchored_age_seconds{job="acs-trail-ill"}
        values: 0+60x10
      - series: acs_trail_unanchored_age_seconds{job="acs-trail-well"}
        values: 0x10
      - series: acs_trail_checkpoint_age_seconds{job="acs-trail-well"}
        values: 9000+60x10
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailNotAnchored"})
        eval_time: 2m
        exp_samples: []
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailNotAnchored"})
        eval_time: 5m
        exp_samples: [{ labels: '{job="acs-trail-ill"}', value: 1 }]

  - name: a sink stays held
    interval: 1m
    input_series:
      - series: acs_trail_sink_held{job="acs-trail-ill", sink="siem"}
        values: 1x5
      - series: acs_trail_sink_held{job="acs-trail-well", sink="siem"}
        values: 0 0 0 1 0
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailSinkHeld"})
        eval_time: 3m
        exp_samples: [{ labels: '{job="acs-trail-ill"}', value: 1 }]

  - name: a sink falls behind, and is not summed over the workers
    interval: 1m
    input_series:
      - series: acs_trail_sink_lag_seconds{job="acs-trail-ill", instance="a", sink="siem"}
        values: 310+60x10
      - series: acs_trail_sink_lag_seconds{job="acs-trail-well", instance="a", sink="siem"}
        values: 200x10
      - series: acs_trail_sink_lag_seconds{job="acs-trail-well", instance="b", sink="siem"}
        values: 200x10
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailSinkBehind"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailSinkBehind"})
        eval_time: 6m
        exp_samples: [{ labels: '{job="acs-trail-ill"}', value: 1 }]

  - name: events are set aside until they are replayed
    interval: 1m
    input_series:
      - series: acs_trail_sink_set_aside_events{job="acs-trail-ill", sink="siem"}
        values: 0 2 2 0
      - series: acs_trail_sink_set_aside_events{job="acs-trail-well", sink="siem"}
        values: 0x3
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailEventsSetAside"})
        eval_time: 1m
        exp_samples: [{ labels: '{job="acs-trail-ill"}', value: 1 }]
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailEventsSetAside"})
        eval_time: 3m
        exp_samples: []

  - name: a critical finding shows in a worker's only scrape
    interval: 1m
    input_series:
      - series: acs_trail_finding_timestamp_seconds{job="acs-trail-ill", rule="chain_broken", severity="critical"}
        values: _ 50 stale
      - series: acs_trail_finding_timestamp_seconds{job="acs-trail-well", rule="source_gap", severity="low"}
        values: _ 50x20
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailCriticalFinding"})
        eval_time: 10m
        exp_samples: [{ labels: '{job="acs-trail-ill"}', value: 1 }]
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailCriticalFinding"})
        eval_time: 17m
        exp_samples: []

  - name: steps fail open, summed over the workers
    interval: 1m
    input_series:
      - series: acs_trail_failures_total{job="acs-trail-ill", instance="a", outcome="failed_open"}
        values: 0+1x10
      - series: acs_trail_failures_total{job="acs-trail-ill", instance="b", outcome="failed_open"}
        values: 0+1.5x10
      - series: acs_trail_failures_total{job="acs-trail-well", instance="a", outcome="failed_open"}
        values: 0+1x10
      - series: acs_trail_failures_total{job="acs-trail-well", instance="a", outcome="failed_closed"}
        values: 0+50x10
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailFailingOpen"})
        eval_time: 1m
        exp_samples: []
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="AcsTrailFailingOpen"})
        eval_time: 8m
        exp_samples: [{ labels: '{job="acs-trail-ill"}', value: 1 }]
