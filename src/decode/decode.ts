import { isObject, type Json } from "../acs/json.js";
import { type Flaw, parseStrict } from "../acs/strict-json.js";
import { MAX_RECORD_BYTES, type Raw } from "../model/raw.js";
import { gatewayTranscript } from "./gateway-transcript.js";
import { type Format, type Message, membersOf, problem } from "./message.js";
import { native } from "./native.js";

const FORMATS: Format[] = [gatewayTranscript, native];

export function decode(raw: Raw): { messages: Message[]; flaw?: Flaw } {
  const size = raw.oversize?.bytes ?? raw.bytes.length;
  if (size > MAX_RECORD_BYTES) {
    return { messages: [problem("oversize", `The record has ${size} bytes; the limit is ${MAX_RECORD_BYTES}.`)] };
  }
  const parsed = parseStrict(raw.bytes);
  if ("problem" in parsed) return { messages: [problem(parsed.problem, parsed.reason)] };
  const messages = membersOf(parsed.value).flatMap(decodeRecord);
  return { messages: messages.length > 0 ? messages : [UNKNOWN_FORMAT], flaw: parsed.flaw };
}

const UNKNOWN_FORMAT = problem(
  "unknown_format",
  'The JSON is not a native record (with "request" or "failure") or a gateway transcript line (with "dir").',
);

function decodeRecord(record: Json): Message[] {
  if (!isObject(record)) return [UNKNOWN_FORMAT];
  return FORMATS.find((format) => format.recognises(record))?.decode(record) ?? [UNKNOWN_FORMAT];
}
