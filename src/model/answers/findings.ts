import { z } from "zod";
import { count, pageOf, paging, period, severity, term, text, time } from "./common.js";

export const finding = z.object({
  rule: z.string(),
  severity,
  session_id: z.string().describe("Of a standing finding, the earliest"),
  request_id: text.describe("The first affected"),
  count,
  at: time.describe("When it was first seen"),
  episode: z.string(),
  standing: z.boolean().describe("One condition of a host on one day, however many sessions have it"),
  sessions: count,
  agent_id: text,
  title: z.string(),
  description: z.string().describe("What the rule saw"),
  advice: z.string().describe("What to check next"),
});
export type Finding = z.infer<typeof finding>;

/** Newest first. */
export const findingsQuery = z.object({
  ...period,
  session: term.optional(),
  agent: term.optional(),
  rule: term.optional(),
  severity: severity.optional().describe("This or worse"),
  ...paging(100),
});
export type FindingsQuery = z.input<typeof findingsQuery>;
export const findingsPage = pageOf(finding);
