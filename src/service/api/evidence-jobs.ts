import { createHash } from "node:crypto";
import { writeSync } from "node:fs";
import { parentPort } from "node:worker_threads";
import { ContentGone } from "../../app/bundle.js";
import { loadChecking } from "../../app/checking.js";
import { writeProvenBundle } from "../../app/proven-bundle.js";
import { loadTrust } from "../../app/trust.js";
import { verifyLedger } from "../../app/verify/ledger.js";
import { exitStatus } from "../../app/verify/report.js";
import type { Sql } from "../../ledger/database.js";
import type { BundleCaveat } from "../../model/answers/caveats.js";
import type { Verification } from "../../model/answers/evidence.js";
import { EXIT, UserError } from "../../model/errors.js";
import { Refusal } from "../../sources/http/refusal.js";
import { errorOf, type FromThread, type Jobs, pack, type ToThread, troubleOf, unpack } from "./thread-messages.js";

// What runs on an evidence thread.

const send = (message: FromThread) => parentPort?.postMessage(pack(message));
const asked = new Map<number, (answer: Extract<ToThread, { query: number }>) => void>();
let queries = 0;

const readOnly = () => Promise.reject(new Error("an evidence thread only queries"));
const sql: Sql = {
  query: <Row>(text: string, values?: unknown[]) =>
    new Promise<Row[]>((resolve, reject) => {
      const query = ++queries;
      asked.set(query, (answer) =>
        "rows" in answer ? resolve(answer.rows as Row[]) : reject(errorOf(answer.trouble)),
      );
      send({ query, text, values });
    }),
  script: readOnly,
  copy: readOnly,
};

/** A job starts no reading threads: they would outlive it, and take the cores that ingest needs. */
const keysOf = async (config: Jobs["verify"]["input"]["config"]) =>
  [await loadChecking({ ...config, threads: 1 }), await loadTrust(config.data_dir)] as const;

async function verify({ config, sessionId, outside }: Jobs["verify"]["input"]): Promise<Verification> {
  const [checking, trust] = await keysOf(config);
  const report = await verifyLedger(sql, { sessionIds: [sessionId], checking, trust, outside });
  const { sessions, log, limits } = report;
  const session = sessions.find(({ session_id: id }) => id === sessionId);
  if (!session || !log) {
    throw new Refusal(409, 'The ledger is broken: its tables are not as a worker leaves them. Run "acs-trail verify".');
  }
  return { passed: exitStatus(report) === EXIT.passed, session, log, limits };
}

async function bundle({ config, fd, partial, ...wanted }: Jobs["bundle"]["input"]): Promise<Jobs["bundle"]["result"]> {
  const [checking, trust] = await keysOf(config);
  const caveats = new Set<BundleCaveat>();
  const log = { info() {}, warn: () => void caveats.add("left_out"), error() {} };
  const hash = createHash("sha256");
  let bytes = 0;
  async function write(lines: AsyncIterable<Buffer>) {
    for await (const line of lines) {
      // Not in the background: when this thread has been ended, the descriptor must be free to close.
      // By position, since on macOS the check reads from this descriptor's own offset.
      for (let done = 0; done < line.length; ) done += writeSync(fd, line, done, undefined, bytes + done);
      hash.update(line);
      bytes += line.length;
    }
  }
  const draft = { path: `/dev/fd/${fd}`, write };
  const { report, ledgerFault } = await writeProvenBundle(sql, { ...wanted, checking, trust, log }, draft).catch(
    explain,
  );
  if (ledgerFault && !partial) {
    throw new Refusal(409, `The ledger is broken. ${ledgerFault.message} Add partial=true for what is still proven.`);
  }
  if (ledgerFault) caveats.add("ledger_broken");
  if (report.sessions.some(({ faults }) => faults.some(({ code }) => code === "records_withheld"))) {
    caveats.add("withheld");
  }
  const sessionIds = report.sessions.map(({ session_id: id }) => id);
  return { sessionIds, bytes, sha256: hash.digest("hex"), caveats: [...caveats] };
}

function explain(error: unknown): never {
  throw error instanceof UserError ? new Refusal(error instanceof ContentGone ? 410 : 409, error.message) : error;
}

parentPort?.on("message", (bytes) => {
  const message = unpack<ToThread>(bytes);
  if ("query" in message) {
    asked.get(message.query)?.(message);
    asked.delete(message.query);
    return;
  }
  (message.job === "verify" ? verify(message.input) : bundle(message.input)).then(
    (result) => send({ result }),
    (error) => send({ trouble: troubleOf(error) }),
  );
});
