import type { Finding } from "../../model/event.js";
import type { Pair } from "../../model/pair.js";
import type { Session } from "../../model/session.js";

/** What a rule sees now. Telling that from what was exported before is not the rule's job. */
export type Sighting = Pick<Finding, "episode" | "description" | "requestId" | "count" | "time">;

export interface Rule extends Pick<Finding, "severity" | "title" | "advice"> {
  name: string;
  /** How often the rule applies to one pair. The session's total is kept in `tallies`, as its pairs change. */
  count?(pair: Pair): number;
  /**
   * Called after every change to a session, so it must be quick when there is nothing to see. A finding is raised
   * when its episode first appears, and retracted when it no longer does.
   */
  review(session: Session): Sighting[];
}
