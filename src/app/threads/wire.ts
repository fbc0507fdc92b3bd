import type { Answer } from "../../model/event.js";
import type {
  CheckedAnswer,
  CheckedEntries,
  CheckedRequest,
  Exchange,
  ReadAhead,
  SignatureCheck,
  Where,
} from "../../model/fact.js";
import type { Origin } from "../../model/raw.js";
import type { DecisionSummary, PolicyReference, RequestSummary } from "../../model/step.js";

// How a reading crosses between threads: as JSON lists, without the members' names. That is half the text, and what
// is unpacked always has one shape, so the audit stays compiled. What a record's origin says is not sent at all.

/** Makes the compiler refuse a member that is left out. */
type Whole<Value> = Record<keyof Value, unknown>;
type Packed<Pack extends (...values: never[]) => unknown> = ReturnType<Pack>;

/** JSON writes null for what is undefined. No member here can be null itself. */
function revived<List extends readonly unknown[]>(list: List): List {
  const values = list as unknown as unknown[];
  for (let index = 0; index < values.length; index++) values[index] ??= undefined;
  return list;
}

const VALID: SignatureCheck = { status: "valid" };
const NONE: never[] = [];
const unlessValid = (check: SignatureCheck) => (check.status === "valid" && !check.detail ? undefined : check);
const unlessEmpty = <Item>(items: Item[]) => (items.length > 0 ? items : undefined);

// biome-ignore format: a list to a line, so that it can be compared with its twin
const packSummary = (s: RequestSummary) => [
  s.agentId, s.agentName, s.platform, s.platformVersion, s.environment, s.tenantId, s.userId, s.turnId, s.tool,
  s.details, s.provenance, s.provenanceOmitted,
] as const;

// biome-ignore format: as above
function summaryFrom(packed: Packed<typeof packSummary>): RequestSummary {
  const [
    agentId, agentName, platform, platformVersion, environment, tenantId, userId, turnId, tool,
    details, provenance, provenanceOmitted,
  ] = revived(packed);
  return {
    agentId, agentName, platform, platformVersion, environment, tenantId, userId, turnId, tool,
    details, provenance, provenanceOmitted,
  } satisfies Whole<RequestSummary>;
}

// biome-ignore format: as above
const packRequest = (r: CheckedRequest) => [
  r.sessionId, r.requestId, r.standIn, r.method, r.time, r.undated, r.mark, unlessValid(r.signature), r.flaw,
  unlessEmpty(r.deviations), r.recipeContent, r.payloadBytes, packSummary(r.summary), r.traits, r.exhibit, r.uses,
  r.result, r.approves, r.approver, r.subagent,
] as const;

// biome-ignore format: as above
function requestFrom(packed: Packed<typeof packRequest>, where: Where): CheckedRequest {
  const [
    sessionId, requestId, standIn, method, time, undated, mark, signature = VALID, flaw,
    deviations = NONE, recipeContent, payloadBytes, summary, traits, exhibit, uses,
    result, approves, approver, subagent,
  ] = revived(packed);
  return {
    sessionId, requestId, standIn, method, time, undated, where, mark, signature, flaw, deviations,
    // These serve to check the answer and the entries, which is done.
    rpcId: "", hmacKeyId: undefined, signedDigest: "", requestHash: "",
    recipeContent, payloadBytes, summary: summaryFrom(summary), traits, exhibit, uses,
    result, approves, approver, subagent, unvalidated: undefined,
  } satisfies Whole<CheckedRequest>;
}

const packPolicy = (p: PolicyReference) => [p.policy_id, p.policy_version, p.policy_name, p.rule_id] as const;

function policyFrom(packed: Packed<typeof packPolicy>): PolicyReference {
  const [policy_id, policy_version, policy_name, rule_id] = revived(packed);
  return { policy_id, policy_version, policy_name, rule_id } satisfies Whole<PolicyReference>;
}

// biome-ignore format: as above
const packDecision = (d: DecisionSummary) => [
  d.decision, d.reasoning, d.reason_codes, d.policy_references?.map(packPolicy), d.cited_provenance_ids, d.chain_hash,
  d.metadata, d.ask,
] as const;

// biome-ignore format: as above
function decisionFrom(packed: Packed<typeof packDecision>): DecisionSummary {
  const [decision, reasoning, reason_codes, policies, cited_provenance_ids, chain_hash, metadata, ask] = revived(packed);
  return {
    decision, reasoning, reason_codes, policy_references: policies?.map(policyFrom), cited_provenance_ids, chain_hash,
    metadata, ask,
  } satisfies Whole<DecisionSummary>;
}

// biome-ignore format: as above
const packAnswer = (a: CheckedAnswer) => [
  a.mark, unlessValid(a.signature), a.flaw, unlessEmpty(a.deviations),
  a.summary.decision && packDecision(a.summary.decision), a.summary.decision ? undefined : a.summary,
  a.traits, a.exhibit, a.head, unlessEmpty(a.defects),
] as const;

// biome-ignore format: as above
function answerFrom(packed: Packed<typeof packAnswer>, where: Where): CheckedAnswer {
  const [
    mark, signature = VALID, flaw, deviations = NONE,
    decision, other = {},
    traits, exhibit, head, defects = NONE,
  ] = revived(packed);
  const summary: Answer = decision ? { decision: decisionFrom(decision) } : other;
  return { where, mark, signature, flaw, deviations, summary, traits, exhibit, head, defects } satisfies Whole<CheckedAnswer>;
}

// biome-ignore format: as above
const packEntries = (e: CheckedEntries, head: string | undefined) => [
  e.from, e.to === head ? undefined : e.to, e.count, e.writtenAt, e.extendsUnapproved, e.unhashed,
  unlessEmpty(e.defects), unlessEmpty(e.deviations),
] as const;

// biome-ignore format: as above
function entriesFrom(packed: Packed<typeof packEntries>, head = ""): CheckedEntries {
  const [from, to = head, count, writtenAt, extendsUnapproved, unhashed, defects = NONE, deviations = NONE] = revived(packed);
  return { from, to, count, writtenAt, extendsUnapproved, unhashed, defects, deviations } satisfies Whole<CheckedEntries>;
}

// biome-ignore format: as above
const packExchange = ({ request, answer, entries, failure, observedAt }: Exchange) => [
  packRequest(request), answer && packAnswer(answer), entries && packEntries(entries, answer?.head), failure, observedAt,
] as const;

function exchangeFrom(packed: Packed<typeof packExchange>, where: Where): Exchange {
  const [asked, answered, entered, failure, observedAt] = revived(packed);
  const request = requestFrom(asked, where);
  const answer = answered && answerFrom(answered, where);
  const entries = entered && entriesFrom(entered, answer?.head);
  const { sessionId } = request;
  type Native = Omit<Exchange, "transcript">;
  return {
    kind: "exchange" as const,
    sessionId,
    request,
    answer,
    entries,
    failure,
    observedAt,
  } satisfies Whole<Native>;
}

export const packReading = ({ facts, problem, resendMark, repeatMark, host }: ReadAhead) =>
  [facts.map(packExchange), problem, resendMark, repeatMark, host] as const;

export type PackedReading = Packed<typeof packReading>;

export function readingFrom(packed: PackedReading, { stream, position, file, line }: Origin): ReadAhead {
  const [exchanges, problem, resendMark, repeatMark, host] = revived(packed);
  const where = { stream, position, file, line };
  const facts = exchanges.map((exchange) => exchangeFrom(exchange, where));
  return { facts, problem, resendMark, repeatMark, host } satisfies Whole<ReadAhead>;
}
