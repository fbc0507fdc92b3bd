import { asObject, isObject, type Json } from "../acs/json.js";
import { type Flaw, MAX_CANONICAL_VALUES, parseStrict } from "../acs/strict-json.js";
import { asName } from "../map/values.js";
import { MAX_RECORD_BYTES, type Raw } from "../model/raw.js";
import { acsAudit } from "./acs-audit.js";
import { agtAudit } from "./agt.js";
import { envelopeLog, guardianFinding } from "./envelope-log.js";
import { gatewayTranscript } from "./gateway-transcript.js";
import { goEventLog } from "./go-event-log.js";
import { type Format, type Message, membersOf, problem } from "./message.js";
import { native } from "./native.js";
import { otlpTraces } from "./otlp.js";
import { fromOtlpProtobuf } from "./otlp-protobuf.js";
import { tsChainLog } from "./ts-chain-log.js";
import { tsHostAudit } from "./ts-host-audit.js";

const OTLP: Format = { name: "otlp", holds: "statements", ...otlpTraces };

/** The first that recognises a record's keys decodes it. */
const FORMATS: Format[] = [
  native,
  gatewayTranscript,
  envelopeLog,
  acsAudit,
  OTLP,
  { name: "agt", holds: "entries", ...agtAudit },
  tsChainLog,
  tsHostAudit,
  goEventLog,
  guardianFinding,
];

/** In one JSON-RPC batch, array or export request. They are all folded in one transaction. */
const MAX_MESSAGES = 50_000;

/** What producers write before the JSON on a line that shares stderr with others. */
const PREFIXES = ["ACS_AUDIT ", "acs-finding "].map((prefix) => Buffer.from(prefix));

export interface Decoded {
  /** Empty for a trace with no ACS span. */
  messages: Message[];
  flaw?: Flaw;
  /** Of the first member that is in a known format. */
  format?: Format;
  /** The line's number in a log that numbers them. */
  seq?: number;
  /** The agent's host, where a native record names it. */
  host?: string;
  /** Every member is a native record. */
  isNative?: boolean;
}

export function decode({ bytes, oversize, encoding }: Pick<Raw, "bytes" | "oversize" | "encoding">): Decoded {
  const size = oversize?.bytes ?? bytes.length;
  if (size > MAX_RECORD_BYTES) {
    return { messages: [problem("oversize", `The record has ${size} bytes; the limit is ${MAX_RECORD_BYTES}.`)] };
  }
  if (encoding === "otlp_protobuf") {
    const request = fromOtlpProtobuf(bytes);
    return request ? { messages: OTLP.decode(request), format: OTLP } : { messages: [NOT_OTLP] };
  }
  const prefix = PREFIXES.find((one) => one[0] === bytes[0] && one.equals(bytes.subarray(0, one.length)));
  const parsed = parseStrict(prefix ? bytes.subarray(prefix.length) : bytes);
  if ("problem" in parsed) return { messages: [problem(parsed.problem, parsed.reason)] };

  const decoded: Decoded = { messages: [], flaw: parsed.flaw };
  const members = membersOf(parsed.value);
  for (const member of members.length > 0 ? members : [null]) {
    const format = formatOf(member);
    if (parsed.isDense && format?.holds === "messages") return { messages: [TOO_DENSE], format };
    decoded.format ??= format;
    decoded.isNative = format === native && decoded.isNative !== false;
    for (const message of format?.decode(asObject(member)) ?? [UNKNOWN_FORMAT]) decoded.messages.push(message);
  }
  if (decoded.messages.length > MAX_MESSAGES) return { messages: [TOO_MANY] };
  const { seq, host } = asObject(parsed.value);
  if (decoded.format === native) decoded.host = asName(host);
  if (decoded.format?.numbered && typeof seq === "number" && Number.isSafeInteger(seq)) decoded.seq = seq;
  return decoded;
}

const formatOf = (record: Json) => (isObject(record) ? FORMATS.find((format) => format.recognises(record)) : undefined);

const TOO_MANY = problem("too_dense", `The record holds more than ${MAX_MESSAGES} messages.`);
const TOO_DENSE = problem("too_dense", `The ACS messages are made of more than ${MAX_CANONICAL_VALUES} values.`);
const NOT_OTLP = problem("unknown_format", "The bytes are not an OTLP export request in protobuf.");
const UNKNOWN_FORMAT = problem(
  "unknown_format",
  "The JSON has the keys of no format that acs-trail reads; see docs/producers.md.",
);

/** Whether a file that starts with these records is in a format that acs-trail reads. */
export const isLog = (firstRecords: Buffer[]): boolean => firstRecords.some((bytes) => decode({ bytes }).format);
