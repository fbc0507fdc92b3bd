// Only the library calls that the whole job cannot do without. It checks no schema, follows no session, anchors nothing
// and maps nothing: its OCSF events and spans are made beforehand, and are only serialised and sent.
import { hash } from "node:crypto";
import { open } from "node:fs/promises";
import kafkajs from "kafkajs";
import { canonical, canonicalAround } from "../src/acs/canonical.js";
import { entryContent, entryHash } from "../src/acs/chain.js";
import { deriveSessionKey, hmacValue } from "../src/acs/hmac.js";
import { isWrappedMcp } from "../src/acs/protocol.js";
import { BlockWriter } from "../src/ledger/blocks.js";
import { CopyRows } from "../src/ledger/copy-rows.js";
import { connectPostgres } from "../src/ledger/postgres.js";
import { toOcsf } from "../src/map/ocsf.js";
import { type Span, toSpans } from "../src/map/spans.js";
import { openOtlpSink } from "../src/sinks/otlp.js";
import { KEY } from "../test/support/pipeline.js";
import { eventsOf, traffic } from "./workload.js";

const BATCH_RECORDS = 3000;
const { brokers, topic, databaseUrl, ocsfFile, records } = JSON.parse(process.argv[2]!);

const ready = eventsOf(traffic(1000, 10, "ready"))
  .filter((event) => event.kind === "step" && event.answer?.decision)
  .map((event) => ({ ocsf: toOcsf(event, { allowClass: 6002 }), spans: toSpans(event) }))
  .filter(({ ocsf, spans }) => ocsf.length === 2 && spans.length === 1);

const database = await connectPostgres(databaseUrl);
await database.transaction((sql) =>
  sql.script(`create schema ledger;
    create table ledger.blocks (received_at timestamptz, batch bigint, block integer, body bytea);
    alter table ledger.blocks alter body set storage external;
    create table ledger.steps (request uuid primary key, session uuid, batch bigint, block integer, digest bytea)`),
);
const [file, otlp] = [await open(ocsfFile, "a"), await openOtlpSink()];
const sessionKeys = new Map<string, Buffer>();

function isVerified({ request, response, entries }): boolean {
  const session = request.params.metadata.session_id;
  if (!sessionKeys.has(session)) sessionKeys.set(session, deriveSessionKey(KEY.secret, session));
  const isSigned = (envelope, holder: string, text: string) =>
    hmacValue(sessionKeys.get(session)!, canonicalAround(envelope, holder)(text)) === envelope[holder].signature.value;
  const params = canonicalAround(request.params, "signature");
  return (
    isSigned(request, "params", params()) &&
    isSigned(response, "result", canonicalAround(response.result, "signature")()) &&
    hash("sha256", params(canonical(request.params.signature))) === entries?.[0].request_hash &&
    entries.every((entry) => entryHash(entryContent(entry), entry.previous_hash ?? "") === entry.entry_hash)
  );
}

let [batch, taken, steps] = [0, 0, 0];

async function pass(values: Buffer[]): Promise<void> {
  const [blocks, rows] = [new BlockWriter(), new CopyRows("ledger.steps (request, session, batch, block, digest)")];
  const [lines, spans]: [Buffer[], Span[]] = [[], []];
  batch++;
  for (const value of values) {
    const { block, digest } = blocks.add("", value);
    const record = JSON.parse(value.toString());
    if (!record.request || !isVerified(record)) continue;
    const { method, params } = record.request;
    rows.row().uuid(params.request_id).uuid(params.metadata.session_id).bigint(batch).integer(block).hex(digest);
    const made = ready[steps++ % ready.length]!;
    for (const event of made.ocsf) lines.push(Buffer.from(`${JSON.stringify(event)}\n`));
    if (!isWrappedMcp(method)) spans.push(made.spans[0]!);
  }
  const sendSpans = async () => {
    while (spans.length > 0) await otlp.send(spans.splice(0, otlp.limits.items), undefined);
  };
  await Promise.all([
    database.transaction((sql) => blocks.send(sql, batch, Date.now()).then(() => rows.send(sql))),
    file.writev(lines).then(() => file.datasync()),
    sendSpans(),
  ]);
}

const consumer = new kafkajs.Kafka({ brokers, logLevel: kafkajs.logLevel.NOTHING }).consumer({ groupId: databaseUrl });
await consumer.subscribe({ topic, fromBeginning: true });
const cpuBefore = process.cpuUsage();
const pending: Buffer[] = [];
await consumer.run({
  autoCommit: false,
  async eachBatch({ batch: { messages } }) {
    for (const { value } of messages) pending.push(value!);
    taken += messages.length;
    if (pending.length >= BATCH_RECORDS || taken === records) await pass(pending.splice(0));
    if (taken < records) return;
    const { user, system } = process.cpuUsage(cpuBefore);
    console.log(JSON.stringify({ steps, cpu: (user + system) / steps }));
    process.exit(0);
  },
});
