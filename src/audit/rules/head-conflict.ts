import { weighed } from "../dossier.js";
import { isHeadMark } from "../recorders.js";
import { breakOf } from "./integrity.js";
import type { Rule } from "./rule.js";
import { isTrusted, provisional, sightingOf, worded } from "./step-rule.js";

const NAME = "head_conflict";

export const headConflict: Rule = {
  name: NAME,
  severity: "high",
  title: "One request has two chain heads or two verdicts",
  advice:
    "Compare the two records in a bundle of this session. Either one was altered, or the Guardian forked its chain.",

  count({ attempts }) {
    if (attempts.length < 2) return undefined;
    const chained = attempts.filter((one) => isHeadMark(one.placeMark) && isTrusted(one));
    const twice = chained.some((a) =>
      chained.some((b) => a.requestMark === b.requestMark && a.placeMark !== b.placeMark),
    );
    return twice ? { [NAME]: 1 } : undefined;
  },

  review(session) {
    const { remarks, chain } = weighed(session.dossier);
    const conflict = remarks.head_conflict && breakOf(session, ({ code }) => code === "head_conflict");
    if (conflict) return [conflict];
    // On one whole chain, two heads are a request that was replayed.
    if (chain.segments.length < 2) return undefined;
    const describe = (count: number) =>
      worded(
        count,
        "A request has two heads, and no chain leads to both.",
        "requests have two heads each, and no chain leads to both.",
      );
    return provisional(session, NAME, sightingOf(session, NAME, describe));
  },
};
