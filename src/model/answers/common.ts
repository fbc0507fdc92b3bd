import { z } from "zod";
import { DECISIONS, FAILURE_CLASSES } from "../../acs/protocol.js";
import { SEVERITIES } from "../event.js";
import { MAX_PROSE_LENGTH } from "../text.js";
import { VERDICTS } from "../verdict.js";
import { OUTCOMES, STORED_VERDICTS } from "./names.js";

export const outcome = z.enum(OUTCOMES);
export const verdict = z.enum(VERDICTS);
export const storedVerdict = z.enum(STORED_VERDICTS);
export const severity = z.enum(SEVERITIES);
export const decision = z.enum(DECISIONS);
export const failureClass = z.enum(FAILURE_CLASSES);
export const ran = z.enum(["yes", "no", "unknown"]);

export const time = z.string().describe("RFC 3339, in UTC");
export const count = z.number();
export const text = z.string().nullable();
export const rate = z.number().nullable().describe("From 0 to 1. Null when there are no steps");

/** A value to look for. */
export const term = z
  .string()
  .min(1)
  .max(MAX_PROSE_LENGTH)
  .refine((value) => !value.includes("\0"), "must not hold a NUL");

const moment = z.string().max(64);
export const period = {
  since: moment.optional().describe("Included. An RFC 3339 time, a date, an age such as 2h, today or yesterday"),
  until: moment.optional().describe("Not included. Written as since is"),
};

export const interval = z.string().max(16).optional().describe("Whole minutes, such as 5m, 1h or 1d");

export const MAX_PAGE = 5000;
export const limit = (usual: number) => z.coerce.number().int().min(1).max(MAX_PAGE).default(usual);
export const paging = (usual: number) => ({
  limit: limit(usual),
  cursor: z.string().max(8192).optional().describe("The `next` of the page before"),
});

export const pageOf = <Item extends z.ZodType>(item: Item) =>
  z.object({ items: z.array(item), next: text.describe("The cursor of the next page; null on the last") });

export interface Page<Item> {
  items: Item[];
  next: string | null;
}
