// The traffic that every contestant gets. It is counted by reading its text alone.
import { closeSync, openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { isWrappedMcp } from "../src/acs/protocol.js";
import { simulate } from "../src/simulate/traffic.js";
import { audit } from "../test/support/audit.js";
import { scratch } from "../test/support/cli.js";
import { checkingWith } from "../test/support/ledger.js";
import { KEY, keyOption, produce } from "../test/support/pipeline.js";
import { freshTopic } from "../test/support/services.js";
import { lazily, STEPS, table } from "./measure.js";
import { linesOf } from "./tail.js";

/** Only some hooks can fail, so this is 1% of all steps. */
export const FAILURE_RATE = 0.0125;
const STEPS_PER_SESSION = 100;
const PARTITIONS = 6;

export const SESSIONS = Math.ceil(STEPS / STEPS_PER_SESSION);

export type Workload = ReturnType<typeof saveWorkload>;

export function* traffic(steps: number, sessions: number, seed: string) {
  const options = { steps, sessions, seed, concurrency: sessions, key: KEY };
  for (const { text } of simulate({ ...options, failureRate: FAILURE_RATE, largeSteps: true })) yield text;
}

/** The audit's events of these lines. */
export const eventsOf = (lines: Iterable<string>) =>
  audit([...lines], { keys: checkingWith(KEY.secret).keyring.keys }).events;

/** `keys` are the options with which acs-trail can check every signature. */
export function saveWorkload(lines: Iterable<string>, keys = keyOption()) {
  const file = join(scratch(), "workload.jsonl");
  const output = openSync(file, "w");
  const count = { steps: 0, bytes: 0, largest: 0, wrapped: 0, objections: 0, failures: 0 };
  const methods = new Set<string>();
  /** For each record, its session, and the head that it publishes if it is a step. */
  const records: { session: string; method?: string; head?: string }[] = [];
  for (const text of lines) {
    const bytes = writeSync(output, `${text}\n`) - 1;
    const { request, response, failure, session_id: session = request.params.metadata.session_id } = JSON.parse(text);
    const head = response?.result?.chain_hash;
    records.push({ session, method: request?.method, head });
    count.bytes += bytes;
    count.largest = Math.max(count.largest, bytes);
    if (failure) count.failures++;
    if (!head) continue;
    count.steps++;
    methods.add(request.method);
    if (response.result.decision !== "allow") count.objections++;
    if (isWrappedMcp(request.method)) count.wrapped++;
  }
  closeSync(output);

  function* messages() {
    let index = 0;
    for (const value of linesOf(file)) yield { key: records[index++]!.session, value };
  }
  const topic = lazily(async () => {
    const name = await emptyTopic();
    await produce(name, messages());
    return name;
  });
  const sessions = new Set(records.map(({ session }) => session)).size;
  return { ...count, file, keys, records, sessions, methods: methods.size, messages, topic };
}

export const emptyTopic = () => freshTopic(PARTITIONS);

export function described(title: string, load: Workload): Workload {
  const { steps, sessions, methods, records, bytes, largest, objections, failures } = load;
  table(title, [
    ["Steps", "Sessions", "Methods", "Records", "Bytes/step", "Largest, bytes", "Not allowed, %", "Failures, %"],
    [
      steps,
      sessions,
      methods,
      records.length,
      bytes / steps,
      largest,
      (100 * objections) / steps,
      (100 * failures) / steps,
    ],
  ]);
  return load;
}

export const workload = lazily(() => described("The workload", saveWorkload(traffic(STEPS, SESSIONS, "bench"))));
