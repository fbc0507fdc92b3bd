import { PRE_TRUST_REFUSALS } from "../acs/protocol.js";
import type { Answer } from "../model/event.js";

/** Named from the code alone: an error's own text can quote the request. */
export const rejectionReason = (answer: Answer | undefined): string =>
  PRE_TRUST_REFUSALS.get(answer?.errorCode ?? 0) ?? "unknown";
