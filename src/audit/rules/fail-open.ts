import { isStep } from "../../acs/protocol.js";
import { denyViolated } from "./deny-violated.js";
import type { Counts, Rule } from "./rule.js";
import { sightingOf, withWorst, worded } from "./step-rule.js";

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
    // A Guardian's posture alone does not show that the step ran.
    const describe = (count: number) =>
      worded(
        count,
        "A decision failed, and nothing held its step back.",
        "decisions failed, and nothing held their steps back.",
      );
    const denied = sightingOf(session, OVER_DENY, () => "The Guardian had denied");
    return withWorst(sightingOf(session, NAME, describe), denied, denyViolated);
  },
};
