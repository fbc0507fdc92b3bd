import { ALARM_NAMES } from "../../src/model/alarms.js";
import { chart, dashboard, stat, table } from "./parts.js";
import { JOB, ledgerWide, perSecond } from "./promql.js";
import { notices } from "./sql.js";

const PARTITION_LAG = ledgerWide("partition_lag", "topic", "partition");
const RATE = { unit: "cps", width: 8 };
const nonZero = ({ promql, legend }: ReturnType<typeof perSecond>) => ({ promql: `${promql} > 0`, legend });
const commitTime = (quantile: number) => ({
  promql: `histogram_quantile(${quantile / 100}, ${perSecond("commit_duration_seconds_bucket", "le").promql})`,
  legend: `p${quantile}`,
});
const byWorker = (title: string, promql: string, unit: string) =>
  chart(title, [{ promql, legend: "{{instance}}" }], { unit, width: 8 });

export const pipeline = dashboard({
  name: "pipeline",
  title: "ACS pipeline health",
  description: "Whether records are getting in, and events out.",
  consolePath: "/",
  panels: [
    stat("Workers up", { promql: `sum(up{${JOB}})` }),
    stat("Workers without the ledger", { promql: `sum(1 - acs_trail_ledger_up{${JOB}})` }, { alarmAt: 1 }),
    stat("Records stored", ledgerWide("ledger_records")),
    stat("Quarantined", ledgerWide("ledger_quarantined"), { description: "Since the ledger was made." }),
    stat("Kafka lag", { promql: `sum(${PARTITION_LAG.promql})` }, { description: "Offsets that are not stored yet." }),
    stat("Slowest sink", ledgerWide("sink_lag_seconds"), { unit: "s", alarmAt: 300 }),
    table(
      "Alerts that are firing",
      {
        promql: `max without (__name__, job, alertstate) (ALERTS{alertstate="firing", alertname=~"AcsTrail.*", ${JOB}})`,
      },
      { description: "docs/metrics.md says what to do about each." },
    ),
    table("Alarms of loss upstream", notices(`name in (${ALARM_NAMES.map((name) => `'${name}'`).join(", ")})`)),
    chart(
      "Records in",
      [
        { ...perSecond("records_total"), legend: "stored" },
        { ...perSecond("records_resent_total"), legend: "sent again" },
        { ...perSecond("records_quarantined_total"), legend: "quarantined" },
      ],
      RATE,
    ),
    chart("Lag by partition", [PARTITION_LAG], { unit: "short", width: 8 }),
    chart("Time to commit a batch", [commitTime(50), commitTime(99)], { unit: "s", width: 8 }),
    chart("Events waiting, by sink", [ledgerWide("sink_lag_events", "sink")], { unit: "short", width: 8 }),
    chart("Lag by sink", [ledgerWide("sink_lag_seconds", "sink")], { unit: "s", width: 8 }),
    chart("Events set aside, by sink", [ledgerWide("sink_set_aside_events", "sink")], { unit: "short", width: 8 }),
    chart("Failure reports by class", [nonZero(perSecond("failures_total", "class"))], RATE),
    chart("Findings by rule", [nonZero(perSecond("findings_total", "rule"))], RATE),
    chart("Retries", [perSecond("task_failures_total", "task")], RATE),
    byWorker("CPU", `rate(process_cpu_seconds_total{${JOB}}[$__rate_interval])`, "percentunit"),
    byWorker("Memory", `process_resident_memory_bytes{${JOB}}`, "bytes"),
    byWorker("Event loop delay, p99", `nodejs_eventloop_lag_p99_seconds{${JOB}}`, "s"),
  ],
});
