import { GENESIS } from "../acs/chain.js";
import { asObject, extended } from "../acs/json.js";
import { isStep } from "../acs/protocol.js";
import { type Decoded, decode } from "../decode/decode.js";
import { AMBIGUOUS, UNPAIRED } from "../decode/log-pairing.js";
import type { Message, WholeExchange } from "../decode/message.js";
import { Pairing } from "../decode/pairing.js";
import type { CheckedRequest, Depth, Exchange, Fact, Problem, ReadAhead, Reading, Report } from "../model/fact.js";
import { markOf } from "../model/mark.js";
import type { Context, Raw } from "../model/raw.js";
import { LOG_SESSION, type Statement } from "../model/testimony.js";
import { asLabel } from "../model/text.js";
import { checkAnswer, quotedDigest } from "./check/answer.js";
import { checkEntries } from "./check/entries.js";
import { checkIds, requestIdOf, rpcIdOf, UNUSABLE_REQUEST_ID } from "./check/ids.js";
import type { Keyring } from "./check/keyring.js";
import { checkRequest, type Setting } from "./check/request.js";
import { keepEnvelope, takeEnvelope } from "./open-envelopes.js";
import { isRefusal } from "./outcome.js";

/** Where a host's line is filed when it names no session, so that the failure on it still reaches the SIEM. */
const NO_SESSION = "unknown-session";

interface Scene extends Setting {
  raw: Raw;
  reading: Reading & { context: Context };
  pairing: Pairing;
  lane: string;
  seq?: number;
}

/** Decodes, pairs and checks one record. It needs no session state, and it never throws. */
export function read(raw: Raw, pairing: Pairing, keyring: Keyring, depth: Depth = "full"): Reading {
  const { ahead } = raw;
  if (!ahead) return readDecoded(raw, () => decode(raw), pairing, keyring, depth);
  raw.ahead = undefined;
  if (ahead.host !== undefined) raw.origin.host = ahead.host;
  const { facts, problem, resendMark, repeatMark } = ahead;
  const context = { log: logOf(raw, pairing), jumpedFrom: raw.context?.jumpedFrom };
  return { raw, facts, problem, resendMark, repeatMark, context };
}

const NO_STREAM = new Pairing();

/** What `read` would find in native exchanges, which need nothing from their stream. Undefined for any other record. */
export function readAlone(raw: Raw, keyring: Keyring, depth: Depth): ReadAhead | undefined {
  const onlyNative = () => {
    const decoded = decode(raw);
    return decoded.isNative ? decoded : { messages: [] };
  };
  const { facts, problem, resendMark, repeatMark } = readDecoded(raw, onlyNative, NO_STREAM, keyring, depth);
  if (facts.length === 0 || !facts.every((fact) => fact.kind === "exchange")) return undefined;
  return { facts, problem, resendMark, repeatMark, host: raw.origin.host };
}

const logOf = ({ context }: Raw, pairing: Pairing) => (context ? context.log : pairing.logName);

function readDecoded(raw: Raw, decoded: () => Decoded, pairing: Pairing, keyring: Keyring, depth: Depth): Reading {
  const reading: Scene["reading"] = {
    raw,
    facts: [],
    problem: undefined,
    resendMark: undefined,
    repeatMark: undefined,
    context: {},
  };
  try {
    const { messages, flaw, format, seq, host } = decoded();
    if (host !== undefined) raw.origin.host = host;
    const { stream, position, file, line, key } = raw.origin;
    const log = logOf(raw, pairing);
    const lane = key === undefined ? (log ?? stream) : `${log ?? stream}\n${key}`;
    reading.context.log = log;
    const scene: Scene = {
      keyring,
      depth,
      where: { stream, position, file, line },
      flaw,
      raw,
      reading,
      pairing,
      lane,
      seq,
    };
    if (raw.resendable && messages.every(standsAlone)) reading.resendMark = markOf(raw.bytes);
    // A producer that writes to Kafka itself spreads its numbers over the partitions.
    const counted = format && seq !== undefined && !raw.context && !raw.resendable ? format.name : undefined;
    if (counted) pairing.count(lane, counted, seq ?? 0);

    for (const message of messages) {
      for (const outcome of interpret(message, scene)) {
        if ("kind" in outcome) reading.facts.push(outcome);
        else reading.problem ??= outcome;
        if ("request" in outcome && outcome.request.standIn) reading.problem ??= UNUSABLE_REQUEST_ID;
      }
    }
    reading.context.jumpedFrom =
      counted && reading.facts.length > 0 ? pairing.takeJump(counted) : raw.context?.jumpedFrom;
    if (!raw.resendable && reading.facts.some((fact) => fact.kind === "exchange" && fact.answer?.head)) {
      reading.repeatMark = markOf(markOf(raw.bytes) + stream);
    }
    return reading;
  } catch (error) {
    // One record must not stall its stream. The error's message could quote the record, so only its name is kept.
    const reason = `Reading the record raised ${error instanceof Error ? error.name : "an error"}. Please report this.`;
    return { raw, facts: [], problem: { code: "internal_error", reason } };
  }
}

/** Two lines of a transcript can be equal and still be different records. */
const standsAlone = ({ kind }: Message) => kind !== "request" && kind !== "response" && kind !== "withdrawal";

const NO_REQUEST: Problem = {
  code: "unpaired",
  reason: "No request before it in its stream is waiting for this answer.",
};
const MANY_REQUESTS: Problem = {
  code: "ambiguous",
  reason: "Several requests with this JSON-RPC id were waiting, and nothing in the answer tells which is its own.",
};

function interpret(message: Message, scene: Scene): (Fact | Problem)[] {
  const { raw, pairing, lane } = scene;
  switch (message.kind) {
    case "problem":
      return [message.problem];
    case "exchange":
      return [wholeExchange(message, scene)];
    case "statement":
      return [message, ...resultIn(message)].map((statement) => report(statement, scene));
    case "request": {
      const request = checkRequest(message.envelope, raw.receivedAt, scene);
      if ("code" in request) {
        // Its answer must not be taken for that of an earlier request.
        pairing.transcript.answer(lane, undefined);
        return [request];
      }
      if (scene.depth === "full") keepEnvelope(request, message.envelope);
      pairing.transcript.remember({ lane, request });
      return [exchangeOf(request, { transcript: true })];
    }
    case "response": {
      const { envelope, failure } = message;
      const id = envelope?.id ?? null;
      const requests = pairing.transcript.answer(lane, id === null ? undefined : rpcIdOf(id), message.oneOfSeveral);
      if (requests.length === 0) return [NO_REQUEST];
      return requests.map((request) => {
        const answer = envelope && checkAnswer(envelope, request, scene, takeEnvelope(request));
        return exchangeOf(request, { transcript: true, answer, failure });
      });
    }
    case "withdrawal": {
      const request = pairing.transcript.latest(lane, message.requestId);
      if (!request) return [NO_REQUEST];
      const { sessionId, requestId, method, time, mark } = request;
      const { failure } = message;
      return [{ kind: "report", format: "gateway_transcript", sessionId, requestId, method, time, mark, failure }];
    }
    case "logged_request": {
      const checked = checkRequest(message.envelope, message.time ?? raw.receivedAt, scene);
      const request = "code" in checked ? undefined : checked;
      if (request) {
        request.unvalidated = true;
        if (scene.depth === "full") keepEnvelope(request, message.envelope);
      }
      pairing.log.remember(lane, rpcIdOf(message.rpcId), {
        position: raw.origin.position,
        seq: scene.seq,
        time: message.time,
        request,
      });
      return ["code" in checked ? checked : exchangeOf(checked)];
    }
    case "logged_response":
      return [loggedAnswer(message, scene)];
  }
}

const exchangeOf = (request: CheckedRequest, rest?: Partial<Exchange>): Exchange => ({
  kind: "exchange",
  sessionId: request.sessionId,
  request,
  ...rest,
});

function loggedAnswer(message: Extract<Message, { kind: "logged_response" }>, scene: Scene): Exchange | Problem {
  const { envelope, rpcId, method, time } = message;
  const { context } = scene.reading;
  context.answers ??= [];
  const known = scene.raw.context && (scene.raw.context.answers?.[context.answers.length] ?? UNPAIRED);
  const clues = {
    requestId: requestIdOf(asObject(envelope.result).request_id),
    method: asLabel(method),
    time,
    jumpedTo: scene.pairing.lastJump,
  };
  const found = scene.pairing.log.answer(scene.lane, rpcIdOf(rpcId), clues, known);
  const request = typeof found === "number" ? undefined : found.request;
  context.answers.push(request?.where.position ?? (found === AMBIGUOUS ? AMBIGUOUS : UNPAIRED));
  if (!request) return found === AMBIGUOUS ? MANY_REQUESTS : NO_REQUEST;
  return exchangeOf(request, {
    answer: checkAnswer(envelope, request, scene, takeEnvelope(request)),
    observedAt: time,
  });
}

function wholeExchange(message: WholeExchange, scene: Scene): Exchange | Problem {
  const { response, failure, observedAt } = message;
  const beside = {
    entered: message.entries.length > 0,
    decision: asObject(asObject(response).result).decision,
    unquoted: quotedDigest(asObject(response)) === undefined,
  };
  const request = checkRequest(message.request, observedAt ?? scene.raw.receivedAt, scene, beside);
  if ("code" in request) return request;
  const answer = response === undefined ? undefined : checkAnswer(asObject(response), request, scene, message.request);
  if (response !== undefined && !answer) request.deviations = [...request.deviations, "response: no result or error"];
  const chained = message.entries.length > 0 && isStep(request.method);
  const entries = chained ? checkEntries(message.entries, request, answer?.head) : undefined;
  return { kind: "exchange", sessionId: request.sessionId, request, answer, entries, failure, observedAt };
}

/** A trace's toolCallResult span tells, as the request itself would, that its call ran. */
function resultIn({ format, sessionId, requestId: id, time, step }: Statement): Statement[] {
  const { "acs.request_id_ref": requestId, "acs.exit_status": status } = step?.request.details ?? {};
  if (requestId === undefined || isRefusal(step?.answer?.errorCode)) return [];
  const result = status === "blocked" ? "blocked" : "ran";
  return [{ kind: "statement", format, sessionId, requestId, time, result, resultIn: asLabel(id) ?? "" }];
}

function report(statement: Statement, scene: Scene): Report | Problem {
  const { raw, reading, flaw, where } = scene;
  const ids = checkIds(sessionOf(statement, scene), statement.requestId);
  if ("code" in ids) return ids;
  const { step, failure, note, time } = statement;
  const place = reading.resendMark ?? [raw.origin.stream, raw.origin.position];
  return extended(statement, {
    kind: "report" as const,
    sessionId: ids.sessionId,
    requestId: ids.requestId,
    time: time ?? raw.receivedAt,
    step: flaw === "duplicate_key" && step?.answer?.decision ? { ...step, answer: { ambiguous: true } } : step,
    mark: markOf(`${place}:${reading.facts.length}${time}${failure?.class}${note?.name}`),
    where,
    flaw,
  });
}

function sessionOf({ sessionId, format, entry }: Statement, { raw, reading, pairing, lane }: Scene): unknown {
  if (sessionId !== LOG_SESSION) return entry || format === "native" ? sessionId : (sessionId ?? "") || NO_SESSION;
  const found = pairing.logSession(lane, format, entry?.to ?? markOf(raw.bytes), entry?.from === GENESIS);
  // Only a record's first entry can go on from an earlier record, so one name is all that has to travel with it.
  if (reading.context.session !== undefined) return found;
  reading.context.session = raw.context?.session ?? found;
  if (reading.context.session !== found) pairing.setLogSession(lane, reading.context.session);
  return reading.context.session;
}
