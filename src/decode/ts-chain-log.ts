import { entryContent, entryHash, GENESIS, isHash, sha256Hex } from "../acs/chain.js";
import type { JsonObject } from "../acs/json.js";
import type { LoggedEntry } from "../model/testimony.js";
import { asLabel } from "../model/text.js";
import { parseTime } from "../model/time.js";
import type { Format } from "./message.js";

const ZEROS = "0".repeat(64);

/** The TypeScript Guardian's `session-context.jsonl`: one chain entry for each governed step. */
export const tsChainLog: Format = {
  name: "ts_chain_log",
  holds: "entries",
  recognises: (line) => line.prev_hash !== undefined && line.hash !== undefined,

  decode(line) {
    const { prev_hash: previous, hash } = line;
    const from = isHash(previous) && previous !== ZEROS ? previous : GENESIS;
    const [method, tool] = [asLabel(line.method), asLabel(line.tool_name)];
    const wellFormed = isHash(hash) && (previous === null || isHash(previous));
    const entry: LoggedEntry = {
      from,
      to: isHash(hash) ? hash : releasedHash(line),
      hash: wellFormed ? checkHash(line, from) : "differs",
      method,
      tool,
    };
    const { session_id: sessionId, request_id: requestId } = line;
    return [
      {
        kind: "statement",
        format: this.name,
        sessionId,
        requestId,
        method,
        tool,
        time: parseTime(line.recorded_at),
        entry,
      },
    ];
  },
};

function checkHash(line: JsonObject, from: string): LoggedEntry["hash"] {
  if (releasedHash(line) === line.hash || signingBranchHash(line, from) === line.hash) return "matches";
  // The released build also hashes `findings`, in a form that it does not document.
  return line.findings === undefined ? "differs" : "unknown";
}

const releasedHash = (line: JsonObject) =>
  sha256Hex(
    JSON.stringify([
      line.prev_hash,
      line.session_id,
      line.seq,
      line.recorded_at,
      line.method,
      line.request_id,
      line.tool_name,
    ]),
  );

/** ACS §8.2, over an entry that the line's members make up. */
function signingBranchHash(line: JsonObject, from: string): string {
  const entry = {
    entry_id:
      typeof line.session_id === "string" && typeof line.seq === "number" ? `${line.session_id}:${line.seq}` : null,
    step_id: line.request_id,
    step_type: line.method,
    timestamp: line.recorded_at,
    findings: line.findings,
    request_id_ref: line.request_id_ref,
  };
  return entryHash(entryContent(entry), from);
}
