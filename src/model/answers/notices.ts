import { z } from "zod";
import { pageOf, paging, period, severity, term, text, time } from "./common.js";

export const notice = z.object({
  id: z.string(),
  at: time,
  name: z.string().describe("Such as content_read"),
  severity,
  session_id: text,
  message: z.string(),
  details: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])),
});
export type NoticeItem = z.infer<typeof notice>;

/** Newest first. */
export const noticesQuery = z.object({
  ...period,
  name: term.optional(),
  session: term.optional().describe("A whole id"),
  ...paging(100),
});
export const noticesPage = pageOf(notice);
