import { isStep, SESSION_END } from "../acs/protocol.js";
import type { Report } from "../model/fact.js";
import type { Pair } from "../model/pair.js";
import type { Evidence, Point, Segment } from "../model/session.js";
import type { LoggedEntry } from "../model/testimony.js";
import { addSegment, supplyEntries } from "./chain.js";
import { fileUnsigned } from "./dossier.js";
import { isAccepted } from "./outcome.js";
import { headMark, isHeadMark } from "./recorders.js";
import { addRemark, withdrawRemark } from "./remarks.js";
import type { Workbench } from "./workbench.js";

// Some producers log their chain apart from the messages. The two logs meet on the request id, in either order.

const MAX_ENTRIES_FOR_ONE_ID = 64;

/** Checks an entry and links it into the chain. `pair` has claims, and `rejoin` must follow. */
export function foldEntry(bench: Workbench, pair: Pair, report: Report, entry: LoggedEntry, sender: string): void {
  const { session } = bench;
  const evidence = fileUnsigned(session.dossier, sender);
  const point: Point = {
    requestId: report.requestId,
    time: report.time,
    where: report.where ?? { stream: "", position: 0 },
  };
  const remark = { mark: report.mark, ...point };
  if (entry.hash !== "matches")
    addRemark(evidence, entry.hash === "differs" ? "entry_hash_mismatch" : "entry_unchecked", remark);
  if (report.flaw) addRemark(evidence, "not_canonical", { ...remark, detail: `It has: ${report.flaw}.` });

  const head = headMark(entry.to);
  const known = pair.claims?.entries ?? [];
  if (!pair.claims || known.some((one) => one.head === head)) return;
  pair.claims.entries = [...known, { head, method: entry.method, tool: entry.tool, at: point }].slice(
    -MAX_ENTRIES_FOR_ONE_ID,
  );
  // The log says what was chained, so no request needs to be tried in its place.
  evidence.logged = (evidence.logged ?? 0) + 1;
  evidence.chain.held = [];

  const published = pair.attempts.find(({ placeMark }) => placeMark === head);
  if (published?.hasEntries) return;
  const segment: Segment = {
    from: entry.from,
    to: entry.to,
    entries: 1,
    first: point,
    last: point,
    startsSession: false,
    endsSession: published?.method === SESSION_END,
    since: session.touchedAt,
  };
  (published ? supplyEntries : addSegment)(evidence.chain, segment, Boolean(session.policy.pinRecipe));
}

/** Compares a pair's logged entries with its requests again, after either has changed. */
export function rejoin(evidence: Evidence, pair: Pair): void {
  const { claims } = pair;
  const entries = claims?.entries;
  if (!claims || !entries?.[0]) return;
  const attempts = pair.attempts.filter((attempt) => isAccepted(attempt) && isStep(attempt.method));
  const agrees = (entry: (typeof entries)[number]) =>
    attempts.some(
      ({ method, tool, placeMark }) =>
        method === (entry.method ?? method) &&
        (tool === undefined || tool === (entry.tool ?? tool)) &&
        (!isHeadMark(placeMark) || placeMark === entry.head),
    );
  const unmatched =
    attempts.length < entries.length ? "exchange_missing" : entries.every(agrees) ? undefined : "entry_mismatch";
  const decided = Math.min(entries.length, attempts.filter(({ decision }) => decision).length);

  const { fault, joined = 0 } = claims.join ?? {};
  evidence.joined = (evidence.joined ?? 0) + decided - joined;
  if (fault && fault !== unmatched) withdrawRemark(evidence, fault, pair.key);
  if (unmatched && fault !== unmatched) addRemark(evidence, unmatched, { mark: pair.key, ...entries[0].at });
  claims.join = { fault: unmatched, joined: decided };
}
