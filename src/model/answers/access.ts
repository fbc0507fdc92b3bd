import { z } from "zod";

/** None implies another. */
export const RIGHTS = ["ingest", "read", "content"] as const;
export type Right = (typeof RIGHTS)[number];

export const holderAnswer = z.object({ name: z.string(), rights: z.array(z.enum(RIGHTS)) });
export type Holder = z.infer<typeof holderAnswer>;

export const errorAnswer = z.object({ error: z.string() });
export type ErrorAnswer = z.infer<typeof errorAnswer>;
