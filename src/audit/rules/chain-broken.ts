import { describeFault, FAULTS } from "../../model/verdict.js";
import { assess, isPlainlyIntact } from "../verdict.js";
import type { Rule } from "./rule.js";

export const chainBroken: Rule = {
  name: "chain_broken",
  severity: "critical",
  title: "The session's audit chain is broken",
  advice: "Run acs-trail verify on this session, and compare its first fault with the Guardian's own records.",

  review(session) {
    if (isPlainlyIntact(session)) return [];
    const faults = assess(session).faults.filter(
      ({ code, provisionalSince = 0 }) => FAULTS[code].verdict === "broken" && provisionalSince <= session.settledAt,
    );
    const [first] = faults;
    if (!first) return [];
    return [
      {
        episode: "session",
        description: `${first.code}: ${describeFault(first)}`,
        requestId: first.requestId,
        count: faults.reduce((sum, { count }) => sum + count, 0),
        time: first.time ?? session.root?.time ?? session.touchedAt,
      },
    ];
  },
};
