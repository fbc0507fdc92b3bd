import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { parentPort } from "node:worker_threads";
import { bundleLines, ContentGone } from "../../app/bundle.js";
import { loadChecking } from "../../app/checking.js";
import { loadTrust } from "../../app/trust.js";
import { verifyLedger } from "../../app/verify/ledger.js";
import { EXIT, exitStatus } from "../../app/verify/report.js";
import type { Sql } from "../../ledger/database.js";
import type { Verification } from "../../model/answers/evidence.js";
import { UserError } from "../../model/errors.js";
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

async function verify({ config, sessionId, outside }: Jobs["verify"]["input"]): Promise<Verification> {
  const [checking, trust] = [await loadChecking(config), await loadTrust(config.data_dir)];
  const report = await verifyLedger(sql, { sessionIds: [sessionId], checking, trust, outside });
  const { sessions, log, limits } = report;
  const session = sessions.find(({ session_id: id }) => id === sessionId);
  if (!session || !log) {
    throw new Refusal(409, 'The ledger is broken: its tables are not as a worker leaves them. Run "acs-trail verify".');
  }
  return { passed: exitStatus(report) === EXIT.passed, session, log, limits };
}

async function bundle({ sessionId, subagents, fd }: Jobs["bundle"]["input"]): Promise<Jobs["bundle"]["result"]> {
  const hash = createHash("sha256");
  const sessionIds: string[] = [];
  let bytes = 0;
  // The bundle itself says which sessions and records it holds.
  const silent = { info() {}, warn() {}, error() {} };
  try {
    for await (const line of bundleLines(sql, sessionId, subagents, silent)) {
      if (line.type === "session") sessionIds.push(line.session_id);
      const text = Buffer.from(`${JSON.stringify(line)}\n`);
      // Not in the background: when this thread has been ended, the descriptor must be free to close.
      writeFileSync(fd, text);
      hash.update(text);
      bytes += text.length;
    }
  } catch (error) {
    throw error instanceof UserError ? new Refusal(error instanceof ContentGone ? 410 : 409, error.message) : error;
  }
  return { sessionIds, bytes, sha256: hash.digest("hex") };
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
