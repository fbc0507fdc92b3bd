import type { Fact, FinalHead } from "../model/fact.js";
import type { Session } from "../model/session.js";
import type { Fault } from "../model/verdict.js";
import { inOrder } from "./chain.js";
import { weighed } from "./dossier.js";
import { binds, finalHeadOf, headMismatch } from "./subagents.js";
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
  readonly #claims = new Map<string, FinalHead>();

  note(fact: Fact): void {
    const claim = finalHeadOf(fact);
    if (claim) this.#claims.set(`${claim.parent}\0${claim.child}\0${claim.head}\0${claim.signed}`, claim);
  }

  /** Either side can be the one at fault, so both get the fault. */
  check(sessions: ReadonlyMap<string, Audited>): void {
    for (const claim of this.#claims.values()) {
      const [parent, child] = [sessions.get(claim.parent), sessions.get(claim.child)];
      if (child?.head === undefined)
        parent?.notes.push(`The chain of its subagent ${claim.child} is not in the evidence.`);
      const fault = child?.sealed && child.head !== undefined ? headMismatch(claim, child) : undefined;
      for (const session of fault ? [parent, child] : []) {
        const known = session?.faults.some(({ detail }) => detail === fault?.detail);
        if (fault && session && !known && binds(claim, session.signatures.valid)) session.faults.push(fault);
      }
    }
  }
}
