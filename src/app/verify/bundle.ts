import { type Audited, SubagentClaims } from "../../audit/audited.js";
import { parseCheckpoint, verifyCheckpoint } from "../../evidence/checkpoint.js";
import type { Trust } from "../../evidence/trust.js";
import { UserError } from "../../model/errors.js";
import type { Fault } from "../../model/verdict.js";
import type { Checking } from "../checking.js";
import { BundledSession } from "./bundled-session.js";
import { AFTER_ROTATION } from "./checkpoint-claims.js";
import { readBundle } from "./read-bundle.js";
import { faultReport, LIMITS, type Report, sessionReport } from "./report.js";

/** Needs no database, network or HMAC secret. Without `trust`, the proofs are checked, and the signatures are not. */
export async function verifyBundle(path: string, trust: Trust | undefined, checking: Checking): Promise<Report> {
  const damaged = (cause: string) => new UserError(`${path} is not a whole acs-trail bundle: ${cause}.`);
  const lines = readBundle(path, damaged);
  const { value: first } = await lines.next();
  const checkpoint = first?.type === "bundle" ? parseCheckpoint(first.checkpoint) : undefined;
  if (first?.type !== "bundle" || !checkpoint) throw damaged("it does not start with a checkpoint");
  const signed = trust && verifyCheckpoint(first.checkpoint, trust);
  const logFaults: Fault[] = [];
  if (!signed) logFaults.push({ code: "no_trusted_keys", count: 1 });
  else if ("reason" in signed) {
    const detail = signed.problem === "untrusted" ? `${signed.reason} ${AFTER_ROTATION}` : signed.reason;
    logFaults.push({ code: "checkpoint_invalid", count: 1, detail });
  }

  const claims = new SubagentClaims();
  const sessions = new Map<string, Audited>();
  let session: BundledSession | undefined;
  let [records, anchors, ended] = [0, 0, false];
  for await (const line of lines) {
    if (ended || line.type === "bundle") throw damaged("it goes on after its end");
    if (line.type === "session" || line.type === "end") {
      if (session) sessions.set(session.sessionId, session.finish(logFaults));
      ended = line.type === "end";
      if (line.type === "end") {
        const [due, held] = [contents(line), contents({ sessions: sessions.size, records, anchors })];
        if (due !== held) throw damaged(`it should hold ${due}, and holds ${held}`);
      }
      if (line.type !== "session") continue;
      if (sessions.has(line.session_id)) throw damaged("it holds a session twice");
      session = new BundledSession(line.session_id, checking, claims);
    } else if (!session) throw damaged("a record comes before any session");
    else if (line.type === "anchor") {
      anchors++;
      session.checkAnchor(line, checkpoint);
    } else {
      records++;
      if (!session.addRecord(line)) throw damaged("a record is not in base64");
    }
  }
  if (!ended) throw damaged("it is cut short");
  claims.check(sessions);

  const proven = signed !== undefined && "checkpoint" in signed;
  return {
    sessions: [...sessions.values()].map(sessionReport).map((report) => {
      const whole =
        report.checks.anchor === "verified" && !report.faults.some(({ code }) => code === "records_withheld");
      return whole && report.verdict !== "broken" ? { ...report, verdict: "anchored" } : report;
    }),
    unreadable: 0,
    log: {
      origin: checkpoint.origin,
      batches: checkpoint.size,
      signed: proven ? checkpoint.size : 0,
      countersigned: proven && Boolean(signed.key.mlDsa65),
      extends: [],
      faults: logFaults.map(faultReport),
      notes: [],
    },
    limits: [LIMITS.decision, LIMITS.receipt, LIMITS.bundleEnd],
  };
}

const contents = ({ sessions, records, anchors }: Record<"sessions" | "records" | "anchors", number>) =>
  `${records} records and ${anchors} anchors of ${sessions} sessions`;
