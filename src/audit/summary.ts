import { canonical } from "../acs/canonical.js";
import type { Session, Summary } from "../model/session.js";
import { weighed } from "./dossier.js";
import { assess, hasVerdict, headOf, isSealed } from "./verdict.js";

export const summarise = (session: Session): Summary => ({
  agentId: session.agentId,
  firstAt: session.seen?.[0],
  lastAt: session.seen?.[1],
  steps: weighed(session.dossier).steps,
  verdict: hasVerdict(session) ? assess(session).verdict : undefined,
  head: headOf(session),
  sealed: isSealed(session),
  outcomes: canonical(session.outcomes),
});
