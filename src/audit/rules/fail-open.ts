import { isStep } from "../../acs/protocol.js";
import { denyViolated } from "./deny-violated.js";
import type { Counts, Rule } from "./rule.js";
import { sightingOf } from "./step-rule.js";

const NAME = "fail_open";
const OVER_DENY = "fail_open:denied";

export const failOpen: Rule = {
  name: NAME,
  severity: "high",
  title: "A step ran without a decision",
  advice: "Run acs-trail failures on this session to see what ran, and failures --incidents to see who else was hit.",

  count({ rows }): Counts | undefined {
    const open = rows.filter(({ outcome, method = "" }) => outcome === "failed_open" && isStep(method));
    if (open.length === 0) return undefined;
    return open.some(({ decision }) => decision === "deny") ? { [NAME]: 1, [OVER_DENY]: 1 } : { [NAME]: 1 };
  },

  review(session) {
    const all = sightingOf(session, NAME, (count) => `A decision failed, and the step went ahead: ${count} in all.`);
    const denied = all && sightingOf(session, OVER_DENY, (count) => ` The Guardian had denied ${count} of them`);
    if (!denied) return all && [all];
    const first = denied.requestId === undefined ? "." : `, first request ${denied.requestId}.`;
    return [{ ...all, description: all.description + denied.description + first, asSevereAs: denyViolated }];
  },
};
