import { asLabel } from "../model/text.js";
import { parseTime } from "../model/time.js";
import type { Format } from "./message.js";
import { asWord } from "./statements.js";

/**
 * The Go Guardian's `guardian-events.jsonl`. Every line is a note: even its `failure` is answered with a signed
 * deny, so it is no decision failure.
 */
export const goEventLog: Format = {
  name: "go_event_log",
  holds: "statements",
  numbered: true,
  recognises: (line) => typeof line.kind === "string" && line.recorded_at !== undefined,

  decode(line) {
    return [
      {
        kind: "statement",
        format: this.name,
        sessionId: line.session_id,
        requestId: line.request_id,
        method: asLabel(line.method),
        time: parseTime(line.recorded_at),
        note: { name: asWord(line.kind) ?? "unknown" },
      },
    ];
  },
};
