import { z } from "zod";
import { count, time } from "./common.js";

const instant = time.nullable();

/** A sink's last error is left out: a backend may quote the event that it refused, with its content. */
export const statusAnswer = z.object({
  records: count,
  resent: count,
  quarantined: count,
  events: count,
  batches: count,
  checkpoint: z.object({ origin: z.string(), size: count, signed_at: instant }).nullable(),
  sinks: z.array(
    z.object({
      name: z.string(),
      delivered: count,
      set_aside: count,
      filtered: count,
      waiting: count,
      lag_seconds: count,
      active: z.boolean().describe("A worker is delivering to it, or trying to"),
      held: z.boolean().describe("It needs an operator"),
      failing_since: instant,
    }),
  ),
});
export type Status = z.infer<typeof statusAnswer>;
