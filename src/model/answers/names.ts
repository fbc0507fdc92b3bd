import { VERDICTS } from "../verdict.js";

// Apart from the schemas, so that declaring a command does not load zod.

export const STORED_VERDICTS = [...VERDICTS, "erased"] as const;

export const OUTCOMES = [
  "rejected",
  "failed_open",
  "failed_closed",
  "violated",
  "ungoverned",
  "unresolved",
  "decided",
] as const;

export const STEP_GROUPINGS = [
  "decision",
  "reason",
  "policy",
  "rule",
  "tool",
  "host",
  "agent",
  "method",
  "outcome",
  "time",
] as const;

export const FAILURE_GROUPINGS = ["class", "agent", "tool", "method", "policy", "host", "time"] as const;
