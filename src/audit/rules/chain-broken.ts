import { breakOf } from "./integrity.js";
import type { Rule } from "./rule.js";

/** Every broken session raises this, whatever else names the fault more closely. */
export const chainBroken: Rule = {
  name: "chain_broken",
  severity: "critical",
  title: "The session's record is broken",
  advice: "Run acs-trail verify on this session, and compare its first fault with the Guardian's own records.",

  review(session) {
    const broken = breakOf(session);
    return broken && [broken];
  },
};
