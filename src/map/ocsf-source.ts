import type { SessionEvent } from "../model/event.js";
import type { OcsfEvent } from "./ocsf-base.js";

const UNKNOWN_DEVICE = { type_id: 0 };
const HOST_PROFILE = "host";

/** Adds the machine and the labels of the event's record, and that record's place in the ledger. */
export function addSource(ocsf: OcsfEvent, { source, sessionId, view }: SessionEvent): void {
  if (source === undefined) return;
  const { host, labels, record, requestRecord } = source;
  const { metadata, unmapped } = ocsf;
  if (host !== undefined) {
    // A class that has no device of its own gets one only from the host profile.
    const { profiles = [] } = metadata;
    if (!ocsf.device && !profiles.includes(HOST_PROFILE)) metadata.profiles = [...profiles, HOST_PROFILE];
    ocsf.device = { ...(ocsf.device ?? UNKNOWN_DEVICE), hostname: host };
  }
  // As values, labels cannot add fields to an index.
  const pairs = labels && Object.entries(labels).map(([name, value]) => `${name}=${value}`);
  if (pairs?.length) metadata.labels = pairs;
  if (unmapped && !view?.withoutLedger) {
    unmapped.acs.ledger = { session_id: sessionId, record, request_record: requestRecord };
  }
}
