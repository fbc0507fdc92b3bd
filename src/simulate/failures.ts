import { verdict } from "./policy.js";
import type { Format, Request } from "./records.js";
import type { FailureReport, SessionBuilder } from "./session-builder.js";

interface Sender {
  session: SessionBuilder;
  conditions: { format: Format };
}

/** The request never arrives. Only a transcript, which the sender writes, shows the request itself. */
export function unreachable({ session, conditions }: Sender, request: Request): void {
  const failure: FailureReport = { class: "unreachable", detail: "connection refused" };
  if (conditions.format === "transcript") session.deliver(request, { unanswered: true, failure });
  else session.reportFailure(request, failure);
}

/** The Guardian chains and allows the step, but the agent stops waiting first. */
export function timeOut({ session, conditions }: Sender, request: Request): void {
  const { random, timeoutMs } = session;
  const failure: FailureReport = { class: "timeout", timeout_ms: timeoutMs, elapsed_ms: timeoutMs };
  const overrunMs = random.skewed(50, 3000);
  const late = verdict(random, "allow", undefined, timeoutMs + overrunMs);
  const reported = conditions.format === "transcript" ? "on" : random.pick(["before", "on", "after"]);
  if (reported === "on") session.deliver(request, { ...late, failure });
  else if (reported === "before") {
    session.now += timeoutMs;
    session.reportFailure(request, failure);
    session.deliver(request, { ...late, latencyMs: overrunMs });
  } else {
    // The Guardian was prompt, and its answer was lost on the way back.
    session.deliver(request, verdict(random, "allow"));
    session.now += timeoutMs;
    session.reportFailure(request, failure);
  }
}
