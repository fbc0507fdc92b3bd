import type { Claims, Pair, StepFields } from "../model/pair.js";
import { isAccepted } from "./outcome.js";

export function claimsOf(pair: Pair, about: StepFields): Claims {
  pair.claims ??= { about, result: undefined, unanswered: undefined };
  return pair.claims;
}

/** Of several results the first by id is kept, so that order does not matter. */
export function noteResultIn({ attempts }: Pair, claims: Claims, requestId = ""): void {
  if (attempts.some((one) => one.answerMark && isAccepted(one))) return;
  if (claims.resultIn === undefined || requestId < claims.resultIn) claims.resultIn = requestId;
}
