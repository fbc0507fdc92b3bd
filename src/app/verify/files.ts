import { conclude, SubagentClaims } from "../../audit/audited.js";
import { MemoryDesk } from "../../audit/memory-desk.js";
import { hasVerdict } from "../../audit/verdict.js";
import type { Raw } from "../../model/raw.js";
import type { Checking } from "../checking.js";
import { type OnBytes, rawsOfFiles } from "../file-records.js";
import { LIMITS, type Report, sessionReport, type Unreadable } from "./report.js";

const MAX_LISTED = 100;
const tally = () => ({ count: 0, listed: [] as Unreadable[] });

export const verifyFiles = (paths: string[], checking: Checking, onBytes?: OnBytes): Promise<Report> =>
  verifyRaws(rawsOfFiles(paths, onBytes), checking);

export async function verifyRaws(input: AsyncIterable<Raw[]>, { keyring, policy, readers }: Checking): Promise<Report> {
  const desk = new MemoryDesk();
  const subagents = new SubagentClaims();
  const [unreadable, unpaired] = [tally(), tally()];
  for await (const raws of readers?.ahead(input, (list) => list, desk.depth) ?? input) {
    for (const raw of raws) {
      const { facts, problem } = desk.take(raw, keyring, policy);
      for (const fact of facts) subagents.note(fact);
      if (!problem) continue;
      const kind = problem.code === "unpaired" || problem.code === "ambiguous" ? unpaired : unreadable;
      if (++kind.count <= MAX_LISTED) kind.listed.push({ file: raw.origin.file, line: raw.origin.line, ...problem });
    }
  }
  const sessions = new Map([...desk.sessions()].filter(hasVerdict).map((session) => [session.id, conclude(session)]));
  subagents.check(sessions);
  return {
    sessions: [...sessions.values()].map(sessionReport),
    unreadable: unreadable.count,
    unreadable_records: unreadable.listed,
    unpaired: unpaired.count,
    unpaired_records: unpaired.listed,
    limits: [LIMITS.decision, `${LIMITS.sharedKey}; only a ledger's anchors would show that.`],
  };
}
