// What a session's traffic shows of its profiles. It is in every session's row, so it is a few sets of bits, and
// the position of a name in each of these lists is part of the ledger's format.

/** Things that one exchange can show. */
export const SIGNS = [
  "handshake",
  "session_start",
  "trigger",
  "call_allowed",
  "call_result",
  "session_end",
  "completed",
  "deviation",
  "head",
  "headless",
  "provenance",
  "provenance_lacking",
  "entry_hashed",
  "entry_unhashed",
  "public_key_decision",
  "public_key_unchecked",
  "shared_key_decision",
  "producer_deterministic",
  "ml_dsa_offered",
  "ml_dsa_not_offered",
  "registered",
  "registration_lacking",
] as const;
export type Sign = (typeof SIGNS)[number];

/** `SIGN.head` is that sign's bit. */
export const SIGN = Object.fromEntries(SIGNS.map((sign, index) => [sign, 1 << index])) as Record<Sign, number>;

/** Names as the bits of those that ACS defines, followed by the first few others in sorted order. */
export type NameSet = [known: number, ...others: string[]];

export interface Conformance {
  /** How well its requests are signed. Exchanges that are signed less well than the session's best are left out. */
  grade: number;
  signs: number;
  /** Of the signatures on requests and answers. */
  algorithms: number;
  /** The ClientHello's methods and profiles, and the profiles that the ServerHello accepts. */
  methods?: NameSet;
  offered?: NameSet;
  accepted?: NameSet;
  /** The times of the first AgBOM snapshot, and of the first hook that carries content. */
  snapshotAt?: number;
  contentAt?: number;
}

/** What one message contributes. It is taken while the content is at hand. */
export interface Exhibit {
  signs: number;
  algorithms: number;
  methods?: NameSet;
  profiles?: NameSet;
}
