import { Pairing } from "../decode/pairing.js";
import { type FrameParts, type Header, parseHeader } from "../evidence/frame.js";
import type { Depth, Fact, Reading, SignatureCheck } from "../model/fact.js";
import type { Raw } from "../model/raw.js";
import type { Policy } from "../model/session.js";
import type { SignatureStatus } from "../model/step.js";
import type { Keyring } from "./check/keyring.js";
import { read } from "./reader.js";

// What was derived from a record depends on the keys and settings at its receipt. Its header keeps both, so that the
// derived rows can be rebuilt later by someone who has other keys, or none.

const STATUSES: SignatureStatus[] = ["valid", "invalid", "missing", "unchecked"];

export function headerOf({ raw, facts, context }: Reading, policy: Policy): string {
  let checks = "";
  for (const fact of facts) {
    if (fact.kind === "exchange")
      checks += `${fact.request.signature.status[0]}${fact.answer?.signature.status[0] ?? "-"}`;
  }
  const { stream, position, sender, key, file, line, host, labels } = raw.origin;
  const told = context && (context.answers ?? context.jumpedFrom ?? context.session ?? context.log) !== undefined;
  const header: Header = {
    stream,
    position,
    sender,
    key,
    file,
    line,
    host,
    labels,
    encoding: raw.encoding,
    context: told ? context : undefined,
    received_at: raw.receivedAt,
    resendable: raw.resendable,
    checks,
    policy: policy.pinRecipe || policy.requireSignatures ? policy : undefined,
  };
  return JSON.stringify(header);
}

/** A stored record, ready to be read again. */
export interface Receipt {
  header: Header;
  raw: Raw;
}

/** Undefined if there is no header to read the record by. */
export function receiptOf(frame: Omit<FrameParts, "salt"> | undefined): Receipt | undefined {
  const header = frame && parseHeader(frame.header);
  return header && { header, raw: rawOf(header, frame.bytes) };
}

export function rawOf(header: Header, bytes: Buffer): Raw {
  const { stream, position, sender, key, file, line, host, labels, resendable, encoding, context = {} } = header;
  const origin = { stream, position, sender, key, file, line, host, labels };
  return { origin, receivedAt: header.received_at, bytes, resendable, encoding, context };
}

/** The reading with the signature checks that it had on receipt: itself, if they are the same. */
export function asReceived(reading: Reading, checks = ""): Reading {
  let next = 0;
  const restore = <Message extends { signature: SignatureCheck } | undefined>(message: Message): Message => {
    const status = STATUSES.find((one) => one[0] === checks[next]);
    next++;
    return !message || !status || message.signature.status === status ? message : { ...message, signature: { status } };
  };
  const facts = reading.facts.map((fact): Fact => {
    if (fact.kind !== "exchange") return fact;
    const [request, answer] = [restore(fact.request), restore(fact.answer)];
    return request === fact.request && answer === fact.answer ? fact : { ...fact, request, answer };
  });
  return facts.every((fact, index) => fact === reading.facts[index]) ? reading : { ...reading, facts };
}

/** Reads one session's stored records again, in their order. */
export class Rereader {
  readonly #pairings = new Map<string, Pairing>();

  constructor(
    private readonly keyring: Keyring,
    private readonly depth: Depth = "full",
  ) {}

  read(raw: Raw): Reading {
    const log = raw.context?.log ?? raw.origin.stream;
    const pairing = this.#pairings.get(log) ?? new Pairing();
    this.#pairings.set(log, pairing);
    return read(raw, pairing, this.keyring, this.depth);
  }
}
