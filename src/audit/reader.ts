import { asObject } from "../acs/json.js";
import { isStep } from "../acs/protocol.js";
import { decode } from "../decode/decode.js";
import type { Message, WholeExchange } from "../decode/message.js";
import type { Pairing } from "../decode/pairing.js";
import type { CheckedRequest, Exchange, Fact, FailureReport, Problem, Reading } from "../model/fact.js";
import { markOf } from "../model/mark.js";
import type { Raw } from "../model/raw.js";
import { asLabel } from "../model/text.js";
import { checkAnswer } from "./check/answer.js";
import { checkEntries } from "./check/entries.js";
import { checkIds, rpcIdOf } from "./check/ids.js";
import type { Keyring } from "./check/keyring.js";
import { checkRequest, type Setting } from "./check/request.js";

/** Decodes, pairs and checks one record. It needs no session state, and it never throws. */
export function read(raw: Raw, pairing: Pairing, keyring: Keyring): Reading {
  const reading: Reading = { raw, facts: [] };
  try {
    const { messages, flaw } = decode(raw);
    const { stream, position, file, line } = raw.origin;
    const setting: Setting = { keyring, where: { stream, position, file, line }, flaw };
    if (raw.resendable && messages.every(standsAlone)) reading.resendMark = markOf(raw.bytes);
    for (const message of messages) {
      for (const outcome of interpret(message, reading, pairing, setting)) {
        if ("kind" in outcome) reading.facts.push(outcome);
        else reading.problem ??= outcome;
      }
    }
    return reading;
  } catch (error) {
    // One record must not stall its stream. The error's message could quote the record, so only its name is kept.
    const reason = `Reading the record raised ${error instanceof Error ? error.name : "an error"}. Please report this.`;
    return { raw, facts: [], problem: { code: "internal_error", reason } };
  }
}

/** Two lines of a transcript can be equal and still be different records. */
const standsAlone = ({ kind }: Message) => kind === "exchange" || kind === "report";

const UNPAIRED: Problem = {
  code: "unpaired",
  reason: "No request before it in its stream is waiting for this answer.",
};

function interpret(message: Message, reading: Reading, pairing: Pairing, setting: Setting): (Fact | Problem)[] {
  const { origin, receivedAt } = reading.raw;
  const lane = origin.key ?? "";
  switch (message.kind) {
    case "problem":
      return [message.problem];
    case "exchange":
      return [wholeExchange(message, receivedAt, setting)];
    case "report":
      return [failureReport(message, reading)];
    case "request": {
      const request = checkRequest(message.envelope, receivedAt, setting);
      if ("code" in request) {
        // Its answer must not be taken for that of an earlier request.
        pairing.answer(lane, undefined);
        return [request];
      }
      pairing.remember({ lane, request });
      return [transcribed(request)];
    }
    case "response": {
      const { envelope, failure } = message;
      const id = envelope?.id ?? null;
      const requests = pairing.answer(lane, id === null ? undefined : rpcIdOf(id));
      if (requests.length === 0) return [UNPAIRED];
      return requests.map((request) => ({
        ...transcribed(request),
        answer: envelope && checkAnswer(envelope, request, setting),
        failure,
      }));
    }
    case "withdrawal": {
      const request = pairing.latest(lane, message.requestId);
      if (!request) return [UNPAIRED];
      const { sessionId, requestId, method, time, mark } = request;
      return [{ kind: "failure", sessionId, requestId, method, time, mark, failure: message.failure }];
    }
  }
}

const transcribed = (request: CheckedRequest): Exchange => ({
  kind: "exchange",
  sessionId: request.sessionId,
  request,
  transcript: true,
});

function wholeExchange(message: WholeExchange, receivedAt: number, setting: Setting): Exchange | Problem {
  const { response, failure, observedAt } = message;
  const request = checkRequest(message.request, observedAt ?? receivedAt, setting);
  if ("code" in request) return request;
  const answer = response === undefined ? undefined : checkAnswer(asObject(response), request, setting);
  if (response !== undefined && !answer) request.deviations = [...request.deviations, "response: no result or error"];
  const chained = message.entries.length > 0 && isStep(request.method);
  const entries = chained ? checkEntries(message.entries, request, answer?.head) : undefined;
  return { kind: "exchange", sessionId: request.sessionId, request, answer, entries, failure, observedAt };
}

function failureReport(message: Extract<Message, { kind: "report" }>, reading: Reading): FailureReport | Problem {
  const ids = checkIds(message.sessionId, message.requestId);
  if ("code" in ids) return ids;
  const { origin, receivedAt } = reading.raw;
  return {
    kind: "failure",
    ...ids,
    method: asLabel(message.method),
    agentId: asLabel(message.agentId),
    time: message.observedAt ?? receivedAt,
    failure: message.failure,
    mark: markOf(
      `${reading.resendMark ?? [origin.stream, origin.position]}:${reading.facts.length}${JSON.stringify([message.failure, message.observedAt])}`,
    ),
  };
}
