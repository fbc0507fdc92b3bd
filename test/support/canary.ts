import { toLines } from "../../src/simulate/records.js";
import { SessionBuilder } from "../../src/simulate/session-builder.js";
import { KEY } from "./ledger.js";
import { payloads, result } from "./map-events.js";

export const SECRET = "CANARY7 launch codes are 0000";

/** A session with the canary wherever an agent or a Guardian can put content. */
export function poisoned(format: "native" | "transcript") {
  const session = new SessionBuilder({ seed: format, key: KEY, metadata: { [SECRET]: SECRET } });
  const error = (code: number) => ({ code, message: SECRET, data: { reason: SECRET, message: SECRET } });
  session.hello();
  for (const [method, payload] of Object.entries(payloads(SECRET))) {
    const send = (answer: object) =>
      session.deliver(session.request(method, { ...payload, [SECRET]: SECRET }, { [SECRET]: SECRET }), answer);
    for (const decision of ["allow", "deny", "modify", "ask", "defer"]) {
      const { chain_hash: _, ...members } = result(decision, SECRET);
      send({ decision, result: { ...members, reasoning: `Blocked "${SECRET}".`, [SECRET]: SECRET } });
    }
    send({
      error: error(-32603),
      failure: { class: "guardian_error", detail: `Unexpected token in "${SECRET}"`, [SECRET]: SECRET },
    });
    send({ error: error(-32004) });
    send({ result: { decision: SECRET } });
    send({ unanswered: true });
  }
  const lines = session.records.flatMap((record) => toLines(Object.assign(record, { [SECRET]: SECRET }), format));
  const last = lines.at(-1)!;
  const unreadable = [
    SECRET,
    `{"${SECRET}": 1}`,
    `{"request": "${SECRET}"}`,
    `{"request": {"method": 1, "params": "${SECRET}"}}`,
    `{"a": ${SECRET}}`,
    last.slice(0, -9),
  ];
  const duplicateKey = last.replace('"payload":{', `"payload":{"${SECRET}":1,`);
  return { sessionId: session.sessionId, lines: [...lines, duplicateKey, ...unreadable] };
}

/** The lines that hold the canary, cut to where it stands. */
export const leaks = (...texts: string[]) => [
  ...new Set(texts.join("\n").match(/.{0,120}(canary|launch codes).{0,20}/gi)),
];
