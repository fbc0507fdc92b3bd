import { extended } from "../../acs/json.js";
import { isTrusted, standingRule } from "./step-rule.js";

/** ACS §10.3. */
const DEFAULT_WINDOW_MS = 300_000;
/** Less than this could be the network's, and is not kept. */
const LEAST_SKEW_MS = 1000;

export const clockSkew = standingRule({
  name: "clock_skew",
  severity: "medium",
  title: "A request outside the skew window got a decision",
  advice: "Check the clocks of the agent and the Guardian, and why the Guardian did not refuse it with -32006.",
  describe: (where) => `Requests from ${where} were decided although their timestamps were outside the skew window.`,

  /** Our own time of receipt says nothing here: a backlog or an import would look like skew. */
  observe({ exchange: { request, answer, entries, observedAt }, attempt }) {
    const decidedAt = entries?.writtenAt ?? observedAt;
    if (decidedAt === undefined || !answer || request.undated) return;
    const elapsed = decidedAt - request.time;
    const skewMs = elapsed < 0 ? elapsed : Math.max(0, elapsed - (attempt.elapsedMs ?? 0));
    if (Math.abs(skewMs) > Math.max(LEAST_SKEW_MS, Math.abs(attempt.traits?.skewMs ?? 0)))
      attempt.traits = extended(attempt.traits ?? {}, { skewMs });
  },

  shownBy({ attempts }, { terms }) {
    const window = terms?.skewWindowMs ?? DEFAULT_WINDOW_MS;
    const stale = attempts.find((one) => Math.abs(one.traits?.skewMs ?? 0) > window && one.decision && isTrusted(one));
    return stale && { time: stale.time + (stale.traits?.skewMs ?? 0), host: stale.host, agentId: stale.agentId };
  },
});
