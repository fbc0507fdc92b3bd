import { compressSync, uncompressSync } from "snappy";
import { newSession } from "../audit/workbench.js";
import type { Session } from "../model/session.js";

// A session's row is rewritten with every batch. Compressed, its versions fit in one page, so the table does not bloat.
// Snappy, because a batch can hold thousands of sessions, and zlib takes longer to start than this takes to finish.

// `length` is that of the JSON.

export function packSession(session: Session): { packed: Buffer; length: number } {
  const text = JSON.stringify(session);
  return { packed: compressSync(text), length: text.length };
}

export function unpackSession(packed: Buffer): { session: Session; length: number } {
  const text = String(uncompressSync(packed));
  return { session: Object.assign(newSession(""), JSON.parse(text)), length: text.length };
}
