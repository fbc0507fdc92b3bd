import { SUBAGENT_STOP } from "../acs/protocol.js";
import type { Fact } from "../model/fact.js";
import type { Point, Session } from "../model/session.js";
import type { Fault } from "../model/verdict.js";
import { inOrder } from "./chain.js";
import { weighed } from "./dossier.js";
import { isRejected } from "./exchange.js";
import { assess, isSealed, stepsOf } from "./verdict.js";

/** What is kept of a session once all its records have been folded. */
export interface Audited {
  sessionId: string;
  agentId?: string;
  steps: number;
  entries: number;
  head?: string;
  /** On a sealed session, the head before sessionEnd. */
  beforeEnd?: string;
  sealed: boolean;
  signatures: { present: number; valid: number };
  outcomes: Session["outcomes"];
  faults: Fault[];
  notes: string[];
  /** Set when the records came from a ledger or a bundle. */
  coverage?: Coverage;
}

export interface Coverage {
  /** Counting acs-trail's own findings. */
  records: number;
  anchored: number;
  /** By the worker's clock, in epoch milliseconds. */
  firstReceivedAt?: number;
  lastReceivedAt?: number;
  /** When the batches that hold its first and last anchors were written. */
  firstAnchoredAt?: number;
  lastAnchoredAt?: number;
}

export function conclude(session: Session): Audited {
  const evidence = weighed(session.dossier);
  const segments = inOrder(evidence.chain);
  const notes = evidence.caveat ? [evidence.caveat] : [];
  if (evidence.deviating > 0) notes.push(`${evidence.deviating} of its exchanges break the ACS schema.`);
  if (evidence !== session.dossier.all) notes.push("Badly signed records from another sender were left out.");
  return {
    sessionId: session.id,
    agentId: session.agentId,
    steps: stepsOf(session),
    entries: segments.reduce((sum, { from, entries }) => sum + entries - (from === null ? 1 : 0), 0),
    head: segments.at(-1)?.to,
    beforeEnd: segments.at(-1)?.beforeEnd,
    sealed: isSealed(session),
    signatures: { present: evidence.signed, valid: evidence.validSignatures },
    outcomes: session.outcomes,
    faults: assess(session).faults,
    notes,
  };
}

/** Where parents say that their subagents' chains end. */
export class SubagentClaims {
  readonly #claims: (Point & { parent: string; child: string; head: string; signed: boolean })[] = [];

  note(fact: Fact): void {
    if (fact.kind !== "exchange" || fact.request.method !== SUBAGENT_STOP || !fact.answer || isRejected(fact)) return;
    const { subagent, signature, requestId, time, where } = fact.request;
    if (subagent?.finalHead === undefined || signature.status === "invalid") return;
    this.#claims.push({
      parent: fact.sessionId,
      child: subagent.sessionId,
      head: subagent.finalHead,
      signed: signature.status === "valid",
      requestId,
      time,
      where,
    });
  }

  /** Either side can be the one at fault, so both get the fault. An unsealed chain may simply lack its tail. */
  check(sessions: ReadonlyMap<string, Audited>): void {
    const seen = new Set<string>();
    for (const { parent: parentId, child: childId, head, signed, ...at } of this.#claims) {
      const [parent, child] = [sessions.get(parentId), sessions.get(childId)];
      if (seen.size === seen.add(`${parentId}\0${childId}\0${head}\0${signed}`).size) continue;
      if (child?.head === undefined) parent?.notes.push(`The chain of its subagent ${childId} is not in the evidence.`);
      else if (child.sealed && head !== child.head && head !== child.beforeEnd) {
        const detail = `Session ${parentId} says that ${childId} ends at ${head}; it ends at ${child.head}.`;
        // Anyone can write an unsigned claim, so one cannot break a signed session.
        for (const session of [parent, child].filter((one) => signed || one?.signatures.valid === 0))
          session?.faults.push({ code: "subagent_head_mismatch", count: 1, detail, ...at });
      }
    }
  }
}
