import { Gauge, Registry } from "prom-client";
import type { SinkStatus } from "../../ledger/status.js";
import type { Vitals } from "../../ledger/vitals.js";

type Labels = Record<string, string>;
type Sample = [value: number, labels?: Labels];

/** What was learnt for one scrape. A figure that could not be read is left out, so that none is ever stale. */
export interface Readings {
  vitals: Vitals | undefined;
  sourceUp: boolean;
  progress: Progress | undefined;
}

/** Where each stream of the sources ends, and how far the ledger has got in it. */
type Progress = Record<"ends" | "positions", Map<string, number>>;

export interface Duties {
  /** The ledger also remembers sinks that are no longer configured, which fall behind for ever. */
  sinks: string[];
  anchors: boolean;
}

const KAFKA_STREAM = /^kafka:([^:]+):(\d+)/;

const SINK_GAUGES: [name: string, help: string, read: (sink: SinkStatus) => number][] = [
  ["lag_events", "Events that wait for the sink.", ({ waiting }) => waiting],
  ["lag_seconds", "Age of the oldest event that waits for the sink.", (sink) => (sink.waiting ? sink.lag_seconds : 0)],
  ["delivered_events", "Events that the sink has taken. A replay lowers it.", ({ delivered }) => delivered],
  ["set_aside_events", "Events that the sink refused for good.", ({ set_aside }) => set_aside],
  ["failing", "1 while deliveries fail.", ({ failing_since }) => Number(failing_since !== null)],
  ["held", "1 while the sink refuses everything until someone mends it.", ({ held }) => Number(held)],
];

/** Figures of the whole ledger, which every worker reports alike. */
export function gaugesOf({ vitals, sourceUp, progress }: Readings, duties: Duties): Registry {
  const registry = new Registry();
  const gauge = (name: string, help: string, ...samples: Sample[]) => {
    if (samples.length === 0) return;
    const labelNames = Object.keys(samples[0]?.[1] ?? {});
    const metric = new Gauge({ name: `acs_trail_${name}`, help, labelNames, registers: [registry] });
    for (const [value, labels = {}] of samples) metric.set(labels, Math.max(0, value));
  };

  gauge("ledger_up", "1 if this worker could read the ledger.", [Number(vitals !== undefined)]);
  gauge("source_up", "1 if this worker could ask its sources where they end.", [Number(sourceUp)]);
  if (progress) {
    const partitions = partitionsOf(progress);
    gauge(
      "partition_lag",
      "Offsets of the partition that are not stored yet.",
      ...partitions.map(({ end, position, labels }): Sample => [end - position, labels]),
    );
    gauge(
      "partition_offset",
      "The partition's next offset to store.",
      ...partitions.map(({ position, labels }): Sample => [position, labels]),
    );
  }
  if (!vitals) return registry;

  gauge("ledger_records", "Records in the ledger.", [vitals.records]);
  gauge("ledger_quarantined", "Records ever quarantined.", [vitals.quarantined]);
  gauge("ledger_batches", "Batches in the ledger.", [vitals.batches]);
  if (duties.anchors) {
    gauge("unanchored_batches", "Batches that no checkpoint covers.", [
      vitals.batches - (vitals.checkpoint?.size ?? 0),
    ]);
    gauge("unanchored_age_seconds", "Age of the oldest batch that no checkpoint covers.", [
      vitals.ages?.unanchored ?? 0,
    ]);
  }
  const checkpointAge = vitals.ages?.checkpoint ?? undefined;
  if (checkpointAge !== undefined) {
    gauge("checkpoint_age_seconds", "Age of the newest checkpoint. It grows on an idle ledger.", [checkpointAge]);
  }
  const sinks = vitals.sinks.filter(({ name }) => duties.sinks.includes(name));
  for (const [name, help, read] of SINK_GAUGES) {
    gauge(`sink_${name}`, help, ...sinks.map((sink): Sample => [read(sink), { sink: sink.name }]));
  }
  gauge(
    "notice_age_seconds",
    "Age of the latest alarm or other notice of this name, for one day.",
    ...vitals.notices.map(({ name, age }): Sample => [age, { name }]),
  );
  return registry;
}

/** Files and HTTP senders make streams without limit, so only Kafka's get a series. */
function partitionsOf({ ends, positions }: Progress) {
  return [...ends].flatMap(([stream, end]) => {
    const [, topic, partition] = KAFKA_STREAM.exec(stream) ?? [];
    const position = positions.get(stream) ?? 0;
    return topic && partition ? [{ end, position, labels: { topic, partition } }] : [];
  });
}
