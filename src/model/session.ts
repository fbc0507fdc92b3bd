import type { Decision } from "../acs/protocol.js";
import type { Conformance } from "./conformance.js";
import type { Finding, Source, Spawner, StepEvent } from "./event.js";
import type { FinalHead, Where } from "./fact.js";
import type { Failure, Outcome, Terms } from "./step.js";
import type { FaultCode, Verdict } from "./verdict.js";

// A session's state is plain JSON, and every list in it is bounded. What grows with the session lives in pairs.

/** The settings that change a verdict. They are stored with each record, so that it can be judged again. */
export interface Policy {
  /** Every Guardian follows the Python recipe, so even a first mismatch is broken. */
  pinRecipe?: true;
  requireSignatures?: true;
}

export interface Point {
  requestId?: string;
  time: number;
  where: Where;
  transcript?: true;
}

/** A run of entries that are known to follow one another. */
export interface Segment {
  /** The hash before the first entry; null while only `opening` is known. */
  from: string | null;
  /** The first entry as the recipe would write it, and the head published for it. */
  opening?: { content: string; hash: string };
  to: string;
  entries: number;
  first: Point;
  last: Point;
  startsSession: boolean;
  endsSession: boolean;
  /** The head before the last step. If that is sessionEnd, a subagent's parent may quote it as the last. */
  beforeEnd?: string;
  /** When the first entry was received. */
  since: number;
  /** What was last tried in order to reach this segment through unanswered requests. */
  tried?: string;
  /** That try was cut short, because the session had used up its allowance. */
  untried?: true;
}

/** A request that got no head, and so may or may not have been chained. */
export interface Held {
  mark: string;
  time: number;
  content: string;
  /** A refusal was taken for its answer. If the chain includes it, the refusal was of another use of it. */
  refused?: "as_replay" | "outright";
}

export interface Chain {
  segments: Segment[];
  held: Held[];
  /** Held requests that turned out to be chained, with their hashes and, in a transcript, the step they led to. */
  bridged: (Pick<Held, "mark" | "refused"> & { hash: string; next?: Point })[];
  /** The time of the latest request that no longer fitted among the held. */
  forgottenUntil?: number;
  /** How many subsets of held requests have been tried in large searches. */
  searched?: number;
  /** How many heads were published. */
  heads: number;
  recipeProven?: true;
  /** Heads that the recipe did not reach and that are no longer tried. */
  abandoned: number;
  scattered?: true;
  disorder?: Point;
}

export interface Remark {
  count: number;
  /** The earliest few. `mark` is the request's, so that a remark can be withdrawn when its answer comes. */
  samples: (Point & { mark: string; detail?: string })[];
}

export interface Evidence {
  exchanges: number;
  /** Exchanges other than the handshake and pings. */
  steps: number;
  decisions: number;
  signed: number;
  validSignatures: number;
  /** Exchanges that break the ACS schema. */
  deviating: number;
  /** The first caveat to a valid signature. */
  caveat?: string;
  /** Entries in a log of their own, and how many decisions have theirs. */
  logged?: number;
  joined?: number;
  /** Decisions on requests that the Guardian could not read, and so did not chain. */
  unchained?: number;
  started?: true;
  ended?: true;
  remarks: Partial<Record<FaultCode, Remark>>;
  /** The conflicts between streams, which a later record can resolve. */
  contradictions?: Remark["samples"];
  chain: Chain;
}

/** The evidence, kept so that a badly signed record from another sender can be left out of it. */
export interface Dossier {
  all: Evidence;
  /** The validly signed exchanges alone. Absent while that is all of them. */
  sound?: Evidence;
  soundSenders: string[];
  suspectSenders: string[];
}

/** Names one of a pair's `waiting` steps. */
export interface WaitingPlace {
  pair: string;
  mark?: string;
  since: number;
}

export interface Container {
  time: number;
  endTime: number;
  start?: StepEvent;
  ended?: true;
}

export interface Turn extends Container {
  id: string;
}

export interface RaisedFinding {
  /** As last exported. */
  finding: Finding;
  version: number;
  retracted?: true;
  /** When the finding first differed from what was exported. */
  staleSince?: number;
}

export interface Sample {
  /** A pair's key. */
  mark: string;
  requestId?: string;
  time: number;
  /** When it was first counted. */
  since: number;
}

export interface Tally {
  count: number;
  pairs: number;
  samples: Sample[];
}

/** The pings that were answered between failures, and the first failure of the first such run. */
export interface MaskedPings {
  count: number;
  time: number;
  requestId?: string;
}

/** How many rows are answered pings, and how many are failed hooks. */
export interface Pulse {
  pings: number;
  failures: number;
  /** As last worked out. */
  masked?: MaskedPings;
  /** When a row first changed after that. */
  staleSince?: number;
}

/** A postCompact that names steps which have not come. */
export interface Compaction {
  pair: string;
  mark: string;
  lineage: string;
  awaited: string[];
}

export interface Session {
  id: string;
  agentId?: string;
  /** The times of the earliest and the latest message. */
  seen?: [first: number, last: number];
  policy: Policy;
  terms?: Terms;
  conformance?: Conformance;
  /** The agent reported that it carried on after a failed handshake. */
  unguarded?: true;
  dossier: Dossier;
  outcomes: Partial<Record<Outcome, number>>;
  decisions: Partial<Record<Decision, number>>;
  /** Absent until a record other than a ping or a rejected request names the session. */
  root?: Container & { left?: true; failures?: Failure[] };
  spawner?: Spawner;
  /** Where its parent says that its chain ends. */
  finalHeads?: FinalHead[];
  turns: Turn[];
  waiting: WaitingPlace[];
  /** Attempts that were filed apart because their pair was full. */
  spilled: number;
  /** The latest of those that have no answer yet: the request's mark, and where it was filed. */
  spilledOpen?: { mark: string; pair: string }[];
  /** A log other than the ACS messages names the session. */
  reported?: true;
  /** Where a log's `seq` jumped. */
  jumps?: Remark;
  /** What the rules count in the session's pairs. */
  tallies?: Record<string, Tally>;
  /** When the earliest sighting that waits out its grace was received. */
  provisionalSince?: number;
  pulse?: Pulse;
  compactions?: Compaction[];
  /** The latest record. */
  source?: Source;
  findings: RaisedFinding[];
  /** When the latest record was received. */
  touchedAt: number;
  /** Gaps received up to this time are past their grace. */
  settledAt: number;
}

/** What lists and charts show of a session. */
export interface Summary {
  agentId?: string;
  firstAt?: number;
  lastAt?: number;
  steps: number;
  /** The sum of the failures that sessionEnd totals; absent if it gives none, which is not zero. */
  reportedFailures?: number;
  verdict?: Verdict;
  head?: string;
  sealed: boolean;
  /** JSON: how many steps have each outcome. */
  outcomes: string;
}
