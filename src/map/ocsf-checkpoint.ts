import type { CheckpointEvent } from "../model/event.js";
import { baseEvent, INFORMATIONAL, type OcsfEvent, stableUid } from "./ocsf-base.js";
import { ocsfTable, PRODUCT } from "./tables.js";

/** In base64, the note survives whatever a SIEM does to line breaks and dashes, and `verify --checkpoint` reads it. */
export function checkpointEvent({ time, origin, size, note }: CheckpointEvent): OcsfEvent {
  const uid = stableUid(origin, `checkpoint:${size}`);
  return {
    ...baseEvent("checkpoint", { uid }, ocsfTable.ours.activities.checkpoint, time, INFORMATIONAL),
    app: PRODUCT,
    message: `Signed checkpoint of the first ${size} batches of ${origin}`,
    unmapped: {
      acs: {
        log_origin: origin,
        log_size: size,
        checkpoint: Buffer.from(note).toString("base64"),
        ledger: { log_size: size },
      },
    },
  };
}
