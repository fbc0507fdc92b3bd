import { stepRule } from "./step-rule.js";

export const unguardedSession = stepRule({
  name: "unguarded_session",
  severity: "high",
  title: "The handshake failed, and the session went on",
  advice: "Run acs-trail show on this session to see what ran, and consider the start-up posture refuse.",
  describe: () => "No terms were agreed with a Guardian, so no decision governs the session's steps.",

  applies: ({ rows }, { terms, unguarded }) =>
    rows.some(
      ({ outcome, failure }) =>
        outcome === "failed_open" &&
        failure?.class === "handshake_failure" &&
        // The agent knows whether it went on unguarded. The Guardian knows only that no handshake has succeeded.
        (failure.reported_by === "guardian" ? !terms : unguarded),
    ),
});
