import type { z } from "zod";
import { type Limits, parseInput } from "../../app/query/ask.js";
import { parsePeriod } from "../../model/period.js";
import type { Call } from "../declare/shared.js";
import type { Format } from "./listing.js";

export type QueryCall<Options = object> = Call<
  Options & Format & { from?: string[]; timeout: number; since?: string; until?: string }
>;

/** The options as a query's input. They are checked before any file is read, and an age is taken once for all pages. */
export function inputOf<Input extends z.ZodType>(schema: Input, { options }: QueryCall, more = {}): z.output<Input> {
  const { since, until } = parsePeriod(options);
  const [from, to] = [since, until].map((time) => (time === undefined ? undefined : new Date(time).toISOString()));
  return parseInput(schema, { ...options, ...more, since: from, until: to, limit: undefined });
}

export const limitsOf = ({ options }: QueryCall): Limits => ({ timeoutMs: options.timeout * 1000 });
