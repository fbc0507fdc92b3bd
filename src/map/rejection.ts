import { PRE_TRUST_REFUSALS } from "../acs/protocol.js";
import type { Answer, SessionEvent } from "../model/event.js";

/** Named from the code alone: an error's own text can quote the request. */
export const rejectionReason = (answer: Answer | undefined): string =>
  PRE_TRUST_REFUSALS.get(answer?.errorCode ?? 0) ?? "unknown";

/** Its ids are the claims of a sender that nobody trusted. */
export const isAboutRejection = (event: SessionEvent): boolean =>
  event.kind === "finding"
    ? event.finding.rule === "rejected_request"
    : "outcome" in event && event.outcome === "rejected";
