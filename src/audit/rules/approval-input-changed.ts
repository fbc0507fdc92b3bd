import { pairKey } from "../../model/mark.js";
import type { Pair } from "../../model/pair.js";
import { claimsOf } from "../claims.js";
import { isTrusted, stepRule, worded } from "./step-rule.js";

const MAX_SUBMISSIONS = 16;

/** The requests that claim this call's approval, and are not the call that was held. */
function changed({ attempts, claims }: Pair): string[] {
  if (!claims?.submitted) return [];
  const held = attempts.filter((one) => (one.decision === "ask" || one.decision === "defer") && isTrusted(one));
  const approved = held.flatMap(({ traits }) => traits?.input ?? []);
  if (approved.length === 0) return [];
  return Object.values(claims.submitted).flatMap(([input, requestId]) => (approved.includes(input) ? [] : requestId));
}

export const approvalInputChanged = stepRule({
  name: "approval_input_changed",
  severity: "critical",
  title: "The input submitted is not the input that was approved",
  advice: "Compare the arguments of the two requests, and find out whether the changed call ran.",
  describe: (count) =>
    worded(
      count,
      "A call came with an approval for another tool or other arguments.",
      "calls came with an approval for another tool or other arguments.",
    ),
  applies: (pair) => changed(pair).length,
  subject: (pair) => changed(pair).sort()[0] || undefined,

  observe({ exchange: { request }, attempt }, bench) {
    const { approves, traits, requestId = "", time, mark } = request;
    if (approves === undefined || traits.input === undefined) return;
    const held = bench.pair(pairKey(approves));
    const others = Object.entries(held.claims?.submitted ?? {}).filter(([other]) => other !== mark);
    // A request can be known before its refusal is.
    if (isTrusted(attempt) && others.length < MAX_SUBMISSIONS) others.push([mark, [traits.input, requestId]]);
    else if (!held.claims || attempt.requestMark !== mark) return;
    const claims = claimsOf(held, { requestId: approves, time, record: attempt.record });
    claims.submitted = others.length > 0 ? Object.fromEntries(others) : undefined;
    bench.rejudge(held);
  },
});
