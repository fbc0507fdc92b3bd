import { canonical } from "../acs/canonical.js";
import type { Session, Summary } from "../model/session.js";
import { reportedFailures } from "./rules/failures-underreported.js";
import { assess, hasVerdict, headOf, isSealed, stepsOf } from "./verdict.js";

export const summarise = (session: Session): Summary => ({
  agentId: session.agentId,
  firstAt: session.seen?.[0],
  lastAt: session.seen?.[1],
  steps: stepsOf(session),
  reportedFailures: reportedFailures(session),
  verdict: hasVerdict(session) ? assess(session).verdict : undefined,
  head: headOf(session),
  sealed: isSealed(session),
  outcomes: canonical(session.outcomes),
});
