import { GENESIS } from "../acs/chain.js";
import type { Evidence, Policy, Segment, Session } from "../model/session.js";
import { type Assessment, FAULTS, type Fault, type FaultCode, VERDICTS, verdictOf } from "../model/verdict.js";
import { heldBetween, inOrder, MAX_SUBSET } from "./chain.js";
import { weighed } from "./dossier.js";
import { binds, headMismatch } from "./subagents.js";

/** The verdict on what a session holds now. Gaps count at once: only findings wait out a grace period. */
export function assess(session: Session): Assessment {
  const evidence = weighed(session.dossier);
  const faults = [
    ...remarkFaults(evidence, session),
    ...chainFaults(evidence, session.policy),
    ...parentFaults(evidence, session),
  ];
  // A chain that is proven from start to end has lost nothing to a jump in its log.
  const gap = sourceGapOf(session);
  if (gap && (faults.length > 0 || restarts(evidence).length > 0)) faults.push(gap);
  return { verdict: verdictOf(faults), faults: ranked(faults) };
}

function parentFaults(evidence: Evidence, { finalHeads }: Session): Fault[] {
  const [whole, ...others] = evidence.chain.segments;
  if (!finalHeads || !whole?.endsSession || others.length > 0) return [];
  const end = { head: whole.to, beforeEnd: whole.beforeEnd };
  return finalHeads.flatMap((claim) => (binds(claim, evidence.validSignatures) && headMismatch(claim, end)) || []);
}

const restarts = ({ chain }: Evidence): Segment[] =>
  chain.segments.length < 2 ? [] : inOrder(chain).filter(({ from }, index) => index > 0 && from === GENESIS);

/** Where the producer began its chain again, or else where its log skipped numbers. */
export function sourceGapOf(session: Session): Fault | undefined {
  const again = restarts(weighed(session.dossier));
  const detail = "The chain starts again here, as it does when a Guardian restarts.";
  const first = again[0] ? { ...again[0].first, detail } : session.jumps?.samples[0];
  if (!first) return undefined;
  const { requestId, where, time } = first;
  return {
    code: "source_gap",
    count: again.length + (session.jumps?.count ?? 0),
    requestId,
    where,
    time,
    detail: first.detail,
  };
}

const NEVER_BROKEN = new Set(["answer_missing", "signature_unchecked", "exchange_missing"]);

/** A quick test for the usual case. When it is false, the session may still be far from broken. */
export function isPlainlyIntact(session: Session): boolean {
  const { chain, remarks, signed } = weighed(session.dossier);
  if (session.finalHeads || chain.segments.length > 1 || chain.disorder || chain.segments[0]?.from === null)
    return false;
  const unsigned = signed === 0 && !session.policy.requireSignatures;
  for (const code in remarks) {
    if (!NEVER_BROKEN.has(code) && !(unsigned && code === "signature_missing")) return false;
  }
  return true;
}

/** Worst first, then in the order of the evidence. */
export function ranked(faults: Fault[]): Fault[] {
  const rank = ({ code }: Fault) => VERDICTS.indexOf(FAULTS[code].verdict);
  return faults.sort(
    (a, b) =>
      rank(a) - rank(b) ||
      (a.where && a.where.stream === b.where?.stream
        ? a.where.position - b.where.position
        : (a.time ?? Number.MAX_VALUE) - (b.time ?? Number.MAX_VALUE)),
  );
}

/** The newest head, whether or not the chain leads to it. */
export const headOf = (session: Session): string | undefined => inOrder(weighed(session.dossier).chain).at(-1)?.to;

/** The steps in its ACS messages; with none, those that other logs tell of. */
export function stepsOf(session: Session): number {
  const { steps } = weighed(session.dossier);
  const { rejected: _, ...counted } = session.outcomes;
  return steps > 0 ? steps : Object.values(counted).reduce((sum, count) => sum + (count ?? 0), 0);
}

export function isSealed(session: Session): boolean {
  return sealed(weighed(session.dossier));
}

/** A session that only pings, rejected requests or a parent's subagentStart name has no verdict. */
export const hasVerdict = (session: Session): boolean =>
  session.dossier.all.exchanges > 0 ||
  Boolean(session.reported ?? session.outcomes.failed_open ?? session.outcomes.failed_closed ?? session.root?.failures);

const sealed = ({ ended, chain }: Evidence): boolean =>
  Boolean(ended) && (chain.segments.length !== 1 || chain.heads === 0 || Boolean(chain.segments[0]?.endsSession));

function remarkFaults(evidence: Evidence, { policy, waiting }: Session): Fault[] {
  const mustSign = evidence.signed > 0 || policy.requireSignatures;
  const faults: Fault[] = [];
  if (evidence.signed === 0 && (evidence.exchanges > 0 ? !mustSign : evidence.logged))
    faults.push({ code: "unsigned", count: 1 });
  for (const [name, { count, samples }] of Object.entries(evidence.remarks)) {
    let code = name as FaultCode;
    // The Python Guardian signs every answer, so under its recipe an unsigned one was stripped.
    if (code === "answer_unsigned" && (!mustSign || policy.requireSignatures || followsRecipe(evidence, policy))) {
      code = "signature_missing";
    }
    if (code === "signature_missing" && !mustSign) continue;
    if (code === "exchange_missing" && evidence.exchanges === 0) continue;
    const [first] = samples;
    // A request that is still waiting may yet be refused, and then it counts for nothing.
    const open = samples.map(({ mark }) => waiting.find((step) => step.mark === mark));
    faults.push({
      code,
      count,
      requestId: first?.requestId,
      where: first?.where,
      time: first?.time,
      detail: first?.detail ?? hint(code, evidence),
      provisionalSince: count === open.length && open.every(Boolean) ? open[0]?.since : undefined,
    });
  }
  return faults;
}

const hint = (code: FaultCode, evidence: Evidence) =>
  code === "signature_invalid" && evidence.validSignatures === 0
    ? "None in this session matches, so check the key file and its encoding first."
    : undefined;

const followsRecipe = ({ chain }: Evidence, policy: Policy) => Boolean(chain.recipeProven || policy.pinRecipe);

function chainFaults(evidence: Evidence, policy: Policy): Fault[] {
  const { chain } = evidence;
  const faults = new Map<FaultCode, Fault>();
  const add = (code: FaultCode, at?: Pick<Segment, "first"> & Partial<Segment>) => {
    const known = faults.get(code);
    const { requestId, where, time } = at?.first ?? {};
    if (!known) faults.set(code, { code, count: 1, requestId, where, time, provisionalSince: at?.since });
    else {
      known.count++;
      // A new gap must not retract the finding of an old one.
      if (at?.since !== undefined) known.provisionalSince = Math.min(known.provisionalSince ?? 0, at.since);
    }
  };

  const { exchanges, decisions, logged = 0, joined = 0, unchained = 0 } = evidence;
  if (exchanges + logged === 0) add("no_exchanges");
  else if (!sealed(evidence)) add("end_missing");
  if (chain.heads === 0 && logged > 0) {
    add("head_unpublished");
    if (decisions - unchained > joined)
      faults.set("entry_missing", { code: "entry_missing", count: decisions - unchained - joined });
  } else if (chain.heads === 0 && exchanges > 0) add(decisions > 0 ? "no_heads" : "start_missing");
  const lostAnswer = chain.bridged.some(({ refused }) => refused === "as_replay");
  if (lostAnswer && !evidence.remarks.answer_missing) add("answer_missing");
  if (chain.disorder) add("out_of_order", { first: chain.disorder });
  if (chain.scattered) add("too_scattered");
  else if (chain.abandoned > 0) add(chain.recipeProven ? "too_scattered" : "entries_unavailable");
  else {
    let before: Segment | undefined;
    for (const segment of inOrder(chain)) {
      const code = gapBefore(segment, before, evidence, followsRecipe(evidence, policy));
      if (code) add(code, segment);
      before = segment;
    }
  }
  return [...faults.values()];
}

function gapBefore(
  segment: Segment,
  before: Segment | undefined,
  { chain, started, steps, logged }: Evidence,
  recipe: boolean,
): FaultCode | undefined {
  // With no sessionStart, this could be the chain that a restart began, with all before it removed.
  if (segment.from === GENESIS) return before || started ? undefined : "session_start_missing";
  if (segment.from === null && !recipe) return "entries_unavailable";
  if (logged && segment.from !== null) return before ? "step_missing" : "start_missing";
  const held = heldBetween(chain, before, segment).length;
  const forgotten = steps > chain.heads && (chain.forgottenUntil ?? -1) >= (before?.last.time ?? 0);
  if (held > MAX_SUBSET || forgotten || (held > 0 && segment.untried)) return "chain_unsettled";
  if (segment.from === null) return before || segment.startsSession ? "chain_mismatch" : "start_missing";
  if (!before) return "start_missing";
  return !recipe && held > 0 ? "chain_interrupted" : "step_missing";
}
