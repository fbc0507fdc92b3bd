import type { Session } from "../../model/session.js";
import { describeFault, FAULTS, type Fault } from "../../model/verdict.js";
import { assess, isPlainlyIntact } from "../verdict.js";
import type { Sighting } from "./rule.js";
import { WHOLE_SESSION } from "./step-rule.js";

/** The faults that make a session broken and that no late record is expected to mend, as one sighting. */
export function breakOf(session: Session, isWanted: (fault: Fault) => boolean = () => true): Sighting | undefined {
  if (isPlainlyIntact(session)) return undefined;
  const faults = assess(session).faults.filter(
    (fault) =>
      FAULTS[fault.code].verdict === "broken" && (fault.provisionalSince ?? 0) <= session.settledAt && isWanted(fault),
  );
  // By time, and not by place: which of two streams was read first must not matter.
  const [first] = faults.sort((a, b) => (a.time ?? Number.MAX_VALUE) - (b.time ?? Number.MAX_VALUE));
  return (
    first && {
      episode: WHOLE_SESSION,
      description: `${first.code}: ${describeFault(first)}`,
      requestId: first.requestId,
      count: faults.reduce((sum, { count }) => sum + count, 0),
      time: first.time ?? session.root?.time ?? session.touchedAt,
    }
  );
}
