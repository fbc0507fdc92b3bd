import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { acsTrail, eventually, scratch, startWorker } from "../cli.js";
import { freePorts } from "../services.js";
import { longSession, plantedSessions } from "./planted.js";

/** The demo, serving a ledger that also holds the planted sessions, whose OCSF events link to it. */
export async function startDemo() {
  const folder = scratch();
  const key = { id: "demo", secret: Buffer.from("5a".repeat(32)) };
  const keyFile = join(folder, "demo-hmac.key");
  writeFileSync(keyFile, key.secret);

  const startTime = Date.now() - 600_000;
  const planted = plantedSessions(key, startTime);
  const long = longSession(key, startTime, 600);
  const records = join(folder, "planted.jsonl");
  writeFileSync(records, [...planted.records, ...long.records].map((one) => `${JSON.stringify(one)}\n`).join(""));

  const { port } = await freePorts("port");
  const origin = `http://127.0.0.1:${port}`;
  const alerts = join(folder, "alerts.jsonl");
  const store = ["--data-dir", folder];
  const hmacKey = ["--hmac-key", `demo=${keyFile}`];
  const env = { ACS_TRAIL_PUBLIC_URL: origin };
  const ingested = await acsTrail(["ingest", records, "--ocsf-file", alerts, ...store, ...hmacKey], { env });
  if (ingested.status !== 0) throw new Error(ingested.stderr);

  const demo = startWorker([...store, "--port", `${port}`], {}, "demo");
  const [, token] = await eventually(() => /http\S+#token=(\S+)/.exec(demo.log()), "the demo's link").catch(() => {
    throw new Error(demo.log());
  });
  const events = readFileSync(alerts, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const since = new Date(startTime).toISOString();
  return { ...demo, origin, since, token: token!, store, hmacKey, planted, long, events };
}
