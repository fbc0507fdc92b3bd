import { describeFault } from "../../model/verdict.js";
import { sourceGapOf } from "../verdict.js";
import type { Rule } from "./rule.js";
import { WHOLE_SESSION } from "./step-rule.js";

export const sourceGap: Rule = {
  name: "source_gap",
  severity: "low",
  title: "A producer's log has a gap",
  advice: "Check whether the Guardian restarted or dropped log lines at that time. Neither is tampering.",

  review(session) {
    const gap = sourceGapOf(session);
    if (!gap) return undefined;
    const { requestId, count, time = session.touchedAt } = gap;
    return [{ episode: WHOLE_SESSION, description: describeFault(gap), requestId, count, time }];
  },
};
