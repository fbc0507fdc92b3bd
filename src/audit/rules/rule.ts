import type { Finding, Severity } from "../../model/event.js";
import type { Exchange } from "../../model/fact.js";
import type { Attempt, Pair } from "../../model/pair.js";
import type { Session } from "../../model/session.js";
import type { Needs, Workbench } from "../workbench.js";

/** What a rule sees now. Telling that from what was exported before is not the rule's job. */
export interface Sighting extends Pick<Finding, "episode" | "description" | "requestId" | "count" | "time"> {
  /** It is at least as severe as this other rule. */
  asSevereAs?: Rule;
  /** Set if a late record can still explain it: when it was received. It is raised once its grace has run out. */
  provisionalSince?: number;
}

/**
 * How often each tally applies to one pair. A key is the rule's name, with any detail after a colon. One that starts
 * with `_` only counts, and says nothing against the step.
 */
export type Counts = Record<string, number>;

/** An exchange that has just been filed, before its pair is judged. */
export interface Filed {
  exchange: Exchange;
  pair: Pair;
  attempt: Attempt;
  /** The request was not known before. */
  isNew: boolean;
  /** The attempt has just got its answer. */
  isAnswer: boolean;
}

export interface Rule extends Pick<Finding, "severity" | "title" | "advice"> {
  name: string;
  /** A function of the pair and the session's terms alone, so that order cannot matter. Totals are in `tallies`. */
  count?(pair: Pair, session: Session): Counts | undefined;
  /** The step that a finding names for a pair, where that is not the pair itself. */
  subject?(pair: Pair): string | undefined;
  /** For a rule that relates one step to others: what `observe` reads, and what it keeps of an exchange. */
  needs?(exchange: Exchange, needs: Needs): void;
  observe?(filed: Filed, bench: Workbench): void;
  /**
   * Called after every change to a session, so it must be quick when there is nothing to see. A finding is raised
   * when its episode first appears, and retracted when it no longer does.
   */
  review(session: Session): Sighting[] | undefined;
}

export interface RuleSetting {
  enabled?: boolean;
  severity?: Severity;
}

/** Each list holds whole values, or the start of one followed by `*`. */
export interface RuleOfTwo {
  untrusted_origins: string[];
  sensitive_capabilities: string[];
  sensitive_tools: string[];
  outward_capabilities: string[];
  outward_tools: string[];
}

export type RuleSettings = Partial<Record<string, RuleSetting>> & { rule_of_two?: RuleSetting & RuleOfTwo };
