import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { startWorker } from "../support/cli.js";
import { delivered, produceTraffic, spansIn, workerSetup } from "../support/pipeline.js";
import { freshDatabase, freshTopic, startCollector } from "../support/services.js";

test("the worker's own spans count every record, and do not carry its command line", async () => {
  const [topic, url, collector] = [await freshTopic(), await freshDatabase(), await startCollector()];
  onTestFinished(() => collector.remove());
  const sent = await produceTraffic(topic, { sessions: 3, steps: 60, seed: "own spans" });
  const { args, env } = workerSetup(topic, url, collector.endpoint);
  const worker = startWorker(args, { env: { ...env, ACS_TRAIL_SELF_TELEMETRY: "true" } });
  await delivered(url, sent.records, 2);
  expect(await worker.stop()).toBe(0);

  async function recordsInCommits() {
    let records = 0;
    for await (const { name, attributes } of spansIn(collector.file)) {
      if (name !== "acs-trail.commit") continue;
      records += Number(attributes.find(({ key }) => key === "acs_trail.records").value.intValue);
    }
    return records;
  }
  await expect.poll(recordsInCommits, { timeout: 30_000, interval: 200 }).toBe(sent.records);
  expect(readFileSync(collector.file, "utf8")).not.toContain("postgres://");
});
