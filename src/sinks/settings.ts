import { z } from "zod";
import { DECISIONS } from "../acs/protocol.js";
import { SEVERITIES } from "../model/event.js";
import { backendSettings } from "./backends.js";

// docs/delivery.md describes each key.

const text = z.string().min(1);
const listOf = <Item extends z.ZodType>(item: Item) =>
  z.preprocess((value) => (typeof value === "string" ? [value] : value), z.array(item).min(1));

const VITAL = ["failures", "broken_chains", "checkpoints"] as const;

const filter = z.strictObject({
  disposition: listOf(z.enum(DECISIONS)).optional(),
  /** The lowest that passes. */
  severity: z.enum(SEVERITIES).optional(),
  method: listOf(text).optional(),
  agent: listOf(text).optional(),
  host: listOf(text).optional(),
  findings_only: z.boolean().default(false),
  always: z.array(z.enum(VITAL)).default([...VITAL]),
});

const content = z.preprocess(
  (value) => (typeof value === "string" ? { mode: value } : value),
  z
    .strictObject({
      mode: z.enum(["omit", "hash", "include"]),
      key_file: text.optional(),
      key_env: z
        .string()
        .regex(/^[A-Za-z_]\w*$/, "must be the name of an environment variable")
        .optional(),
      max_bytes: z.int().min(256).max(262_144).default(16_384),
    })
    .refine(
      ({ mode, key_file, key_env }) => mode !== "hash" || (key_file === undefined) !== (key_env === undefined),
      "hash needs a key: write content: {mode: hash, key_file: FILE}, or key_env in place of key_file",
    ),
);

const policyKeys = {
  filter: filter.optional(),
  content: content.optional(),
  start: z.enum(["first", "now"]).default("first"),
};

export type FilterSettings = z.infer<typeof filter>;
export type ContentSettings = z.infer<typeof content>;
export type SinkSettings = z.infer<(typeof backendSettings)[number]> & z.infer<z.ZodObject<typeof policyKeys>>;

const withPolicy = (backend: z.ZodObject) => backend.extend(policyKeys);
const [first, ...others] = backendSettings;
const sink = z.discriminatedUnion("type", [
  withPolicy(first),
  ...others.map(withPolicy),
]) as z.ZodType as z.ZodType<SinkSettings>;

const NAME = /^[A-Za-z0-9][\w.-]{0,63}$/;

export const sinkKeys = {
  sinks: z
    .record(z.string(), sink)
    .refine(
      (sinks) => Object.keys(sinks).every((name) => NAME.test(name)),
      "a name takes up to 64 letters, digits, '.', '_' and '-'",
    )
    .default({}),
};
