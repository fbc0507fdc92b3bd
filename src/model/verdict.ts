import type { Where } from "./fact.js";

/** From worst to best: a session takes the first that applies. */
export const VERDICTS = ["broken", "unverifiable", "incomplete", "verified"] as const;
export type Verdict = (typeof VERDICTS)[number];

export const worse = (a: Verdict, b: Verdict): Verdict => (VERDICTS.indexOf(a) <= VERDICTS.indexOf(b) ? a : b);

export const CHECKS = ["chain", "signatures", "seal", "anchor"] as const;
export type Check = (typeof CHECKS)[number];

interface FaultKind {
  check: Check;
  verdict: Exclude<Verdict, "verified">;
  says: string;
}

const broken = (check: Check, says: string): FaultKind => ({ check, verdict: "broken", says });
const unverifiable = (check: Check, says: string): FaultKind => ({ check, verdict: "unverifiable", says });
const incomplete = (check: Check, says: string): FaultKind => ({ check, verdict: "incomplete", says });

/** Every reason why a session is not verified. The codes are public. */
export const FAULTS = {
  signature_invalid: broken("signatures", "A signature does not match the message that carries it."),
  signature_missing: broken("signatures", "A message has no signature, in a session that must be signed."),
  binding_mismatch: broken("signatures", "An answer does not belong to the request that it is recorded with."),
  duplicate_key: broken("signatures", "A signed record repeats a key, so readers can disagree on what it says."),
  request_hash_mismatch: broken("chain", "A request is not the one that its chain entry records."),
  entry_hash_mismatch: broken("chain", "A chain entry does not hash to its own entry_hash."),
  entry_mismatch: broken("chain", "The chain entries on a record are not those of its step."),
  link_mismatch: broken("chain", "A chain entry does not follow the entry before it."),
  head_mismatch: broken("chain", "The published chain_hash is not the hash of the step's last entry."),
  head_conflict: broken("chain", "Two records disagree on the chain head or the answer for one request."),
  step_missing: broken("chain", "The entry that this step follows is not in the evidence: a step is missing."),
  chain_mismatch: broken(
    "chain",
    "The published chain_hash cannot be reached: this request was changed, or a step before it is missing.",
  ),
  refusal_contradicted: broken("chain", "A request is recorded as refused, yet the chain includes it."),
  out_of_order: broken("chain", "The transcript's order is not the order of the chain."),
  subagent_head_mismatch: broken("chain", "A subagent's chain does not end at the head that its parent recorded."),

  record_altered: broken("anchor", "A stored record is not the one that was received."),
  record_missing: broken("anchor", "A record that was received is no longer stored."),
  anchor_mismatch: broken(
    "anchor",
    "The stored records are not those that were anchored: changed, added or reordered.",
  ),
  anchor_missing: broken("anchor", "The log anchors records of this session that are no longer stored."),
  session_removed: broken("anchor", "The log anchors this session, but the ledger no longer holds it."),
  derived_mismatch: broken("anchor", "A row that queries read does not follow from the stored records."),
  finding_altered: broken("anchor", "The stored findings are not those that were raised."),
  batch_altered: broken("anchor", "Something that a leaf of the log commits to was changed or removed."),
  notice_altered: broken("anchor", "The stored notices, tombstones and holds are not those in the log."),
  log_altered: broken("anchor", "The Merkle log is not the one that was signed."),
  log_rolled_back: broken(
    "anchor",
    "The log does not extend a checkpoint kept outside it: history was lost or replaced.",
  ),
  checkpoint_invalid: broken("anchor", "A checkpoint is not signed by the trusted keys."),
  proof_invalid: broken("anchor", "The bundle's proofs do not lead from its records to its checkpoint."),

  unsigned: unverifiable(
    "signatures",
    "The session has no signatures, so nothing protects its decisions. Turn on signing in the Guardian and the agent.",
  ),
  signature_unchecked: unverifiable("signatures", "A signature could not be checked."),
  answer_unsigned: unverifiable(
    "signatures",
    "A ServerHello or an error is unsigned, as some Guardians leave them, so nothing protects it.",
  ),
  answer_unbound: unverifiable(
    "signatures",
    "An answer under a public key lacks x_acs_lab_request_sha256, so it could have been given to another request.",
  ),
  no_trusted_keys: unverifiable(
    "anchor",
    "There are no trusted keys to check the checkpoints with. Give the output of `keys export` with --trust.",
  ),
  content_erased: unverifiable("chain", "The session was erased, so only its digests can be checked."),
  content_expired: unverifiable("chain", "Records have expired, so only their digests can be checked."),
  records_erased: unverifiable(
    "chain",
    "Records that also held an erased session's messages are kept as digests alone.",
  ),
  tombstone_unsigned: unverifiable(
    "anchor",
    "Content is gone, and no trusted checkpoint covers its tombstone yet. A worker with the keys signs it.",
  ),
  erasure_unfinished: unverifiable("anchor", "Erased records are still stored. Run the same erase again to finish it."),
  not_canonical: unverifiable("chain", "A record has no single canonical form, so no hash or signature can prove it."),
  no_such_session: unverifiable("chain", "The ledger holds no step or failure under this session id."),
  no_exchanges: unverifiable(
    "chain",
    "Only reports name this session, and no ACS messages. Add the Guardian's records.",
  ),
  no_heads: unverifiable("chain", "The Guardian published no chain_hash, so there is no head to recompute."),
  head_unpublished: unverifiable("seal", "The chain is recomputed, but no chain_hash was published to hold it to."),
  entry_unchecked: unverifiable("chain", "A chain entry is in a form whose hash its producer does not document."),
  entries_unavailable: unverifiable(
    "chain",
    "The published heads do not follow from the requests alone. Add the Guardian's chain entries to the records.",
  ),
  chain_unsettled: unverifiable(
    "chain",
    "Too many requests before this step went unanswered to work out which were chained. Add the Guardian's records.",
  ),
  too_scattered: unverifiable(
    "chain",
    "The chain fell into too many pieces to join. Give the session's records in the order in which they were written.",
  ),

  start_missing: incomplete("chain", "The start of the chain is not in the evidence."),
  source_gap: incomplete("chain", "The producer's record has a gap, which is routine and not tampering."),
  exchange_missing: incomplete("chain", "The chain log has an entry whose request is not in the evidence."),
  entry_missing: incomplete("chain", "A decided step has no entry in the chain log."),
  session_start_missing: incomplete(
    "seal",
    "No decided sessionStart opens the chain, so earlier steps may be missing.",
  ),
  chain_interrupted: incomplete("chain", "The entry before this step is missing, after a request with no answer."),
  unanchored: incomplete("anchor", "Records are not under a signed checkpoint, so a change to them would not show."),
  records_withheld: incomplete("chain", "The bundle gives only the digest of some records, so they cannot be judged."),
  answer_missing: incomplete("seal", "A request has no answer: it is unresolved."),
  end_missing: incomplete("seal", "No answered sessionEnd closes the chain, so later steps may be missing."),
} as const satisfies Record<string, FaultKind>;

export type FaultCode = keyof typeof FAULTS;

export interface Fault {
  code: FaultCode;
  /** How often the session has this fault; the place is that of the first. */
  count: number;
  requestId?: string;
  where?: Where;
  time?: number;
  /** The record's number in its session's trail. */
  record?: number;
  detail?: string;
  /** Set on faults that a late record can still mend: when the fault was received. */
  provisionalSince?: number;
}

export const describeFault = (fault: Fault): string =>
  fault.detail ? `${FAULTS[fault.code].says} ${fault.detail}` : FAULTS[fault.code].says;

export interface Assessment {
  verdict: Verdict;
  /** Worst first, then earliest first. */
  faults: Fault[];
}

export const verdictOf = (faults: Fault[]): Verdict =>
  faults.reduce<Verdict>((verdict, fault) => worse(verdict, FAULTS[fault.code].verdict), "verified");
