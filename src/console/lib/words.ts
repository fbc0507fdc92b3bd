import type { Step } from "../../model/answers/steps.js";
import type { Severity } from "../../model/event.js";
import type { Outcome, Ran } from "../../model/step.js";
import { VERDICTS, type Verdict } from "../../model/verdict.js";
import { inWords } from "./format.js";

/** Each tone has a shape of its own, so that colour is never the only sign. */
export type Tone = "bad" | "warn" | "good" | "info" | "plain";

export interface Term {
  label: string;
  tone: Tone;
  means: string;
}

const term = (label: string, tone: Tone, means: string): Term => ({ label, tone, means });

export const VERDICT_TERMS: Record<Verdict, Term> = {
  broken: term("Broken", "bad", "The evidence contradicts itself."),
  unverifiable: term("Unverifiable", "warn", "A key, the signatures or the chain's entries are not available."),
  incomplete: term(
    "Incomplete",
    "info",
    "All that is there checks out, but the start, the end or an answer is missing.",
  ),
  verified: term("Verified", "good", "The chain and every signature check out, and the session is sealed."),
};

export const OUTCOME_TERMS: Record<Outcome, Term> = {
  violated: term("Violated", "bad", "It was denied or refused, yet the evidence shows that it ran."),
  failed_open: term("Failed open", "bad", "No decision arrived that the agent could use, and it was free to go on."),
  failed_closed: term("Failed closed", "warn", "No decision arrived that the agent could use, and it was to stop."),
  ungoverned: term(
    "Ungoverned",
    "warn",
    "The Guardian did not govern it: not evaluated, in shadow mode, or unguarded.",
  ),
  rejected: term("Rejected", "warn", "The Guardian refused the request before trusting it. Its ids are only claims."),
  unresolved: term("Unresolved", "info", "No answer, approval or result is recorded."),
  decided: term("Decided", "plain", "The Guardian gave a decision, and no failure or violation of it is recorded."),
};

const ANSWERED = term("Answered", "plain", "A handshake or a ping. It is not a step, and gets no decision.");

export const outcomeTerm = ({ outcome, type }: Step): Term =>
  outcome === "decided" && type !== "step" ? ANSWERED : OUTCOME_TERMS[outcome];

export const SEVERITY_TERMS: Record<Severity, Term> = {
  critical: term("Critical", "bad", "Critical severity"),
  high: term("High", "warn", "High severity"),
  medium: term("Medium", "info", "Medium severity"),
  low: term("Low", "plain", "Low severity"),
  informational: term("Info", "plain", "For information"),
};

export const RAN_WORDS: Record<Ran, string> = { yes: "Ran", no: "Did not run", unknown: "Unknown" };

export const choicesOf = (terms: Record<string, Term>): [value: string, label: string][] =>
  Object.entries(terms).map(([value, { label }]) => [value, label]);

/** Also for what is not one of the four verdicts, such as a check that was not made. */
export function verdictTerm(verdict: string | null): Term {
  const known = VERDICTS.find((name) => name === verdict);
  if (known) return VERDICT_TERMS[known];
  if (verdict === "erased")
    return term("Erased", "plain", "Its records were erased on purpose. Only their digests remain.");
  if (verdict === null) return term("No verdict", "plain", "Only pings, rejected requests or a parent name it.");
  return term(inWords(verdict), "plain", "");
}

/** A method without the prefix that nearly all have. */
export const methodName = (method: string | null): string => method?.replace(/^steps\//, "") ?? "(no method)";

export const stepName = ({ method, tool }: Pick<Step, "method" | "tool">): string =>
  tool ? `${methodName(method)} ${tool}` : methodName(method);
