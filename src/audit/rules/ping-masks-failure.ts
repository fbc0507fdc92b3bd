import { PING } from "../../acs/protocol.js";
import { notePing } from "../pulse.js";
import type { Rule } from "./rule.js";
import { isTrusted, WHOLE_SESSION, worded } from "./step-rule.js";

export const pingMasksFailure: Rule = {
  name: "ping_masks_failure",
  severity: "low",
  title: "Pings succeed while hooks fail",
  advice: "A health check that pings will not see this outage. Watch the failure rate, and check the policy engine.",

  observe({ attempt, isAnswer }, { session }) {
    if (attempt.method === PING && isAnswer && attempt.errorCode === undefined && isTrusted(attempt))
      notePing(session, attempt.time);
  },

  review({ pulse, outcomes }) {
    // A handshake that comes late can show that errors were no failures, and bursts are never taken back.
    if (!outcomes.failed_open && !outcomes.failed_closed) return undefined;
    const masked = pulse?.bursts.filter(({ pings }) => pings > 0);
    if (!masked?.[0]) return undefined;
    const count = masked.reduce((sum, { pings }) => sum + pings, 0);
    const description = worded(
      count,
      "A ping was answered while decisions were failing.",
      "pings were answered while decisions were failing.",
    );
    return [{ episode: WHOLE_SESSION, description, count, requestId: masked[0].requestId, time: masked[0].from }];
  },
};
