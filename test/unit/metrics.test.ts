import { expect, test } from "vitest";
import { DASHBOARDS } from "../../scripts/dashboards/index.js";
import { gaugesOf } from "../../src/service/metrics/gauges.js";
import { probe } from "../../src/service/metrics/probe.js";
import { dashboards } from "../support/grafana.js";

const seriesOf = async (readings: any, duties = { sinks: ["siem"], anchors: true }) =>
  (await gaugesOf(readings, duties).metrics()).split("\n").filter((line) => line.startsWith("acs_trail_"));

test("lag has a series for each Kafka partition, and none for other streams", async () => {
  const others = Array.from({ length: 1000 }, (_, n): [string, number] => [`${n % 2 ? "follow" : "http"}:a:${n}`, 5]);
  const ends = new Map([["kafka:t:0", 10], ["kafka:t:1", 4], ["kafka:t:2", 3], ...others]);
  const positions = new Map([
    ["kafka:t:0", 7],
    ["kafka:t:2", 5],
  ]);
  const series = await seriesOf({ sourceUp: true, progress: { ends, positions } });
  expect(series.filter((line) => line.includes("_lag"))).toEqual(
    [3, 4, 0].map((lag, partition) => `acs_trail_partition_lag{topic="t",partition="${partition}"} ${lag}`),
  );
});

test("a sink that is no longer configured, and anchoring that is off, are not behind", async () => {
  const sink = { waiting: 9, lag_seconds: 400, delivered: 1, set_aside: 0, failing_since: null, held: false };
  const sinks = [
    { ...sink, name: "siem" },
    { ...sink, name: "removed" },
  ];
  const totals = { records: 5, quarantined: 0, batches: 3, checkpoint: { size: 1 } };
  const vitals = { ...totals, sinks, notices: [], ages: { checkpoint: 90, unanchored: 80 } };
  const behind = async (duties?: any) =>
    (await seriesOf({ vitals }, duties)).filter((line) => /lag_seconds|unanchored/.test(line));
  expect(await behind()).toEqual([
    "acs_trail_unanchored_batches 2",
    "acs_trail_unanchored_age_seconds 80",
    'acs_trail_sink_lag_seconds{sink="siem"} 400',
  ]);
  expect(await behind({ sinks: [], anchors: false })).toEqual([]);
});

test("a service that hangs delays no scrape, and is asked again only once it has answered", async () => {
  const questions: ((answer: string) => void)[] = [];
  const ask = probe(
    () => (questions.length > 0 ? Promise.resolve("fresh") : new Promise((r) => questions.push(r))),
    10,
  );
  expect([await ask(), await ask()]).toEqual([undefined, undefined]);
  questions[0]!("late");
  await expect.poll(ask, { timeout: 60_000 }).toBe("fresh");
});

test("the committed dashboards are those that their source gives: npx tsx scripts/dashboards/generate.ts", () => {
  expect(dashboards).toEqual(JSON.parse(JSON.stringify(Object.values(DASHBOARDS))));
});
