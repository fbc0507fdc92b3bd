import { isStep, SESSION_END } from "../../acs/protocol.js";
import type { Session } from "../../model/session.js";
import type { Rule } from "./rule.js";
import { isTrusted, sightingOf } from "./step-rule.js";

const NAME = "failures_underreported";
const WITH_ID = "_failed";
const WITHOUT_ID = "_failed_unnamed";
const MAX_REPORTED = 2 ** 31 - 1;

/** Undefined if sessionEnd gave no totals. Each counts one more than its totals, so that a zero is kept. */
export function reportedFailures({ tallies }: Session): number | undefined {
  const totals = tallies?.[NAME];
  return totals && Math.min(totals.count - totals.pairs, MAX_REPORTED);
}

export const failuresUnderreported: Rule = {
  name: NAME,
  severity: "medium",
  title: "The agent reported fewer failures than were seen",
  advice: "Compare acs-trail failures with the host's own log. An agent that hides these failures may hide others.",

  count({ attempts, rows }) {
    const ends = attempts.filter((one) => one.traits?.totals !== undefined && isTrusted(one));
    if (ends.length > 0) return { [NAME]: 1 + Math.max(...ends.map(({ traits }) => traits?.totals ?? 0)) };
    // The totals are written before sessionEnd itself can fail.
    const failed = rows.find(({ failure, method = "" }) => failure && isStep(method) && method !== SESSION_END);
    return failed && { [failed.requestId === undefined ? WITHOUT_ID : WITH_ID]: 1 };
  },

  review(session) {
    const reported = reportedFailures(session);
    if (reported === undefined) return undefined;
    // A report that names no request may be of a failure that another log names.
    const seen = Math.max(session.tallies?.[WITH_ID]?.count ?? 0, session.tallies?.[WITHOUT_ID]?.count ?? 0);
    const describe = () => `Decision failures: sessionEnd reports ${reported}, and the records show at least ${seen}.`;
    const sighting = seen > reported ? sightingOf(session, NAME, describe) : undefined;
    return sighting && [{ ...sighting, count: seen - reported }];
  },
};
