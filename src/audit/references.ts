import type { Exchange } from "../model/fact.js";
import { pairKey } from "../model/mark.js";
import type { Attempt, Claims, Pair } from "../model/pair.js";
import { claimsOf, noteResultIn } from "./claims.js";
import { isAccepted } from "./outcome.js";
import type { Workbench } from "./workbench.js";

const MAX_UNANSWERED_RESULTS = 16;

/** A result tells that its call ran; a request that carries an approval tells how a held call ended. */
export function foldReferences(bench: Workbench, { request }: Exchange, attempt: Attempt, record: number): void {
  const { result, approves, time, mark } = request;
  const claims = (requestId: string, change: (claims: Claims, pair: Pair) => void) => {
    const pair = bench.pair(pairKey(requestId));
    if (!isAccepted(attempt) && !pair.claims) return;
    change(claimsOf(pair, { requestId, time, record }), pair);
    bench.rejudge(pair);
  };
  if (result) {
    claims(result.of, (known, pair) => {
      noteResult(known, mark, result.ran ? "ran" : "blocked", attempt);
      if (!isAccepted(attempt)) return;
      noteResultIn(pair, known, request.requestId);
      // A failure report rarely names the tool, and the call itself may never have reached the Guardian.
      if (!pair.attempts.some(isAccepted)) known.about.tool ??= request.summary.tool;
    });
  }
  const { decision } = attempt;
  if (approves !== undefined && decision && decision !== "ask" && decision !== "defer") {
    claims(approves, (known) => {
      if (known.approval !== "granted") known.approval = decision === "deny" ? "refused" : "granted";
    });
  }
}

function noteResult(claims: Claims, mark: string, result: "ran" | "blocked", attempt: Attempt): void {
  const others = claims.unanswered ? Object.entries(claims.unanswered).filter(([other]) => other !== mark) : [];
  if (attempt.answerMark === undefined && others.length < MAX_UNANSWERED_RESULTS) others.push([mark, result]);
  else if (isAccepted(attempt) && claims.result !== "ran") claims.result = result;
  claims.unanswered = others.length > 0 ? Object.fromEntries(others) : undefined;
}
