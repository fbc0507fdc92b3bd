import { asObject, isObject, type Json, type JsonObject } from "../acs/json.js";
import { HELLO } from "../acs/protocol.js";
import { summariseFailure } from "../map/summary.js";
import { asLabel } from "../model/text.js";
import { parseTime } from "../model/time.js";
import { type Format, type Message, membersOf, problem, type WholeExchange } from "./message.js";

/** Our own record: a whole exchange, or a decision failure. See docs/records.md. */
export const native: Format = {
  name: "native",
  holds: "messages",
  // A host's audit line has a `failure` too, and many other files have a `request`.
  recognises: ({ request = null, failure = null, outcome, acs_audit_event: event }) =>
    request === null
      ? failure !== null && (asObject(failure).class !== undefined || (outcome ?? event) === undefined)
      : Array.isArray(request) || isEnvelope(asObject(request)),

  decode(record) {
    const observedAt = parseTime(record.observed_at);
    const { request = null, response = null, entries = null, failure: report = null } = record;
    const failure = report === null ? undefined : summariseFailure(asObject(report));
    if (request === null && failure) {
      const message: Message = {
        kind: "statement",
        format: this.name,
        sessionId: record.session_id,
        requestId: record.request_id,
        // A handshake is no step, so its failure must not count as one for want of a method.
        method: asLabel(record.method) ?? (failure.class === "handshake_failure" ? HELLO : undefined),
        tool: asLabel(record.tool),
        agentId: asLabel(record.agent_id),
        time: observedAt,
        failure,
      };
      return response === null ? [message] : [message, UNPAIRED];
    }

    const requests = membersOf(request);
    const exchanges = requests
      .filter(isObject)
      .map((envelope): WholeExchange => ({ kind: "exchange", request: envelope, entries: [], observedAt }));
    if (exchanges.length === 0) return [NOT_AN_ENVELOPE];

    const paired = response === null || shareResponses(exchanges, response);
    if (entries !== null) shareEntries(exchanges, membersOf(entries));
    if (failure) {
      const named = exchanges.filter((exchange) => requestIdOf(exchange) === record.request_id);
      for (const exchange of named.length > 0 ? named : exchanges) exchange.failure = failure;
    }
    if (exchanges.length < requests.length) return [...exchanges, NOT_AN_ENVELOPE];
    return paired ? exchanges : [...exchanges, UNPAIRED];
  },
};

const isEnvelope = ({ jsonrpc, params }: JsonObject) => jsonrpc !== undefined || params !== undefined;

const NOT_AN_ENVELOPE = problem("unknown_format", 'The record\'s "request" is not a JSON-RPC envelope.');
const UNPAIRED = problem("unpaired", "The record holds a response that answers none of its requests.");

const requestIdOf = ({ request }: WholeExchange) => asObject(request.params).request_id;

/** Gives each member of a batch its response, in whatever order they came. False if one is left over. */
function shareResponses(exchanges: WholeExchange[], response: Json): boolean {
  // A Guardian that refuses a whole batch answers with one error.
  if (isObject(response) && (exchanges.length === 1 || (response.id ?? null) === null)) {
    for (const exchange of exchanges) exchange.response = response;
    return true;
  }
  const byRequestId = claimant(exchanges, requestIdOf);
  const byRpcId = claimant(exchanges, ({ request }) => request.id);
  const inOrder = claimant(exchanges, () => true);
  const give = (find: (envelope: JsonObject) => WholeExchange | undefined) => (member: Json) => {
    const exchange = find(asObject(member));
    if (exchange) exchange.response = member;
    return exchange === undefined;
  };
  // Leftovers are paired too, so that a changed id shows as a binding fault and not as a missing answer.
  return (
    membersOf(response)
      .filter(give(({ result }) => byRequestId(asObject(result).request_id)))
      .filter(give(({ id }) => byRpcId(id)))
      .filter(give(() => inOrder(true))).length === 0
  );
}

/** Finds the first exchange with a given key that has no response yet. */
function claimant(exchanges: WholeExchange[], keyOf: (exchange: WholeExchange) => Json | undefined) {
  const queues = new Map<Json | undefined, WholeExchange[]>();
  for (const exchange of exchanges.toReversed()) {
    const queue = queues.get(keyOf(exchange));
    if (queue) queue.push(exchange);
    else queues.set(keyOf(exchange), [exchange]);
  }
  return (key: Json | undefined): WholeExchange | undefined => {
    const queue = key === undefined ? undefined : queues.get(key);
    while (queue?.at(-1)?.response !== undefined) queue.pop();
    return queue?.pop();
  };
}

/** An entry goes to the member that it names, or whose published head it reaches. */
function shareEntries(exchanges: WholeExchange[], entries: Json[]): void {
  const [first] = exchanges;
  if (!first) return;
  if (exchanges.length === 1) {
    first.entries = entries;
    return;
  }
  const byHead = new Map(exchanges.map((one) => [asObject(asObject(one.response).result).chain_hash, one]));
  const byRequestId = new Map(exchanges.map((one) => [requestIdOf(one), one]));
  byHead.delete(undefined);
  let owner = first;
  for (const entry of entries) {
    const { entry_hash, step_id, step_type } = asObject(entry);
    // An extension names the ASK that it answers, and follows the entry of the step that granted it.
    if (step_type !== "intent_extension") owner = byRequestId.get(step_id) ?? byHead.get(entry_hash) ?? owner;
    owner.entries.push(entry);
  }
}
