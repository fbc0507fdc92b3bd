import type { Rule } from "./rule.js";
import { WHOLE_SESSION, worded } from "./step-rule.js";

export const pingMasksFailure: Rule = {
  name: "ping_masks_failure",
  severity: "low",
  title: "Pings succeed while hooks fail",
  advice: "A health check that pings will not see this outage. Watch the failure rate, and check the policy engine.",

  review({ pulse }) {
    if (!pulse?.masked) return undefined;
    const description = worded(
      pulse.masked.count,
      "A ping was answered while decisions were failing.",
      "pings were answered while decisions were failing.",
    );
    return [{ episode: WHOLE_SESSION, description, ...pulse.masked }];
  },
};
