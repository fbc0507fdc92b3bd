import { SUBAGENT_STOP } from "../acs/protocol.js";
import type { Fact, FinalHead } from "../model/fact.js";
import type { Fault } from "../model/verdict.js";
import { isRefusal } from "./outcome.js";

export function finalHeadOf(fact: Fact): FinalHead | undefined {
  if (fact.kind !== "exchange" || fact.request.method !== SUBAGENT_STOP || !fact.answer) return undefined;
  const { subagent, signature, requestId, time, where } = fact.request;
  if (!subagent?.finalHead || signature.status === "invalid" || isRefusal(fact.answer.summary.errorCode))
    return undefined;
  const { sessionId: child, finalHead: head } = subagent;
  return { parent: fact.sessionId, child, head, signed: signature.status === "valid", at: { requestId, time, where } };
}

/** `end` is of the subagent's sealed chain. An unsealed one may simply lack its tail. */
export function headMismatch(
  { parent, child, head, at }: FinalHead,
  end: { head?: string; beforeEnd?: string },
): Fault | undefined {
  if (head === end.head || head === end.beforeEnd) return undefined;
  const detail = `Session ${parent} says that ${child} ends at ${head}; it ends at ${end.head}.`;
  return { code: "subagent_head_mismatch", count: 1, detail, ...at };
}

/** Anyone can write an unsigned claim, so one cannot break a signed session. */
export const binds = ({ signed }: FinalHead, validSignatures: number): boolean => signed || validSignatures === 0;
