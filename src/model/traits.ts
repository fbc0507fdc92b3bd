/** What only the rules need of an exchange, as its attempt keeps it. Most steps have none of it. */
export interface Traits {
  /** A mark of the tool and its arguments, on a call that is or may yet be held. */
  input?: string;
  /** A short mark for each of its provenance ids, joined. */
  provenance?: string;
  /** On sessionEnd: the sum of its `decision_failures`. */
  totals?: number;
  /** When the Guardian got the request, less the request's own timestamp. */
  skewMs?: number;
  allowsOnTimeout?: true;
  extendsUnapproved?: true;
  invalidModification?: true;
  /** On postCompact: the summary does not derive from all that it replaces. */
  dropsLineage?: true;
  untrusted?: true;
  sensitive?: true;
  outward?: true;
}

/** What the rules need of a request. Its content is gone: only marks of it are left. */
export interface RequestTraits extends Pick<Traits, "input" | "provenance" | "totals"> {
  nonce?: string;
  /** On postCompact: the keys of the steps that it replaces, and the marks of the ids that its summary derives from. */
  compaction?: { steps: string[]; lineage: string };
}

export type AnswerTraits = Pick<Traits, "allowsOnTimeout" | "extendsUnapproved" | "invalidModification">;
