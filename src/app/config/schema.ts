import { z } from "zod";
import { sinkKeys } from "../../sinks/settings.js";
import { shipKeys } from "../../sources/follow/settings.js";
import { httpKeys } from "../../sources/http/settings.js";
import { kafkaSettings } from "../../sources/kafka/settings.js";
import { retentionKeys } from "../custody/settings.js";
import { rulesSchema } from "./rules.js";

const text = z.string().min(1);
const seconds = z.number().min(0).max(31_536_000);

/** docs/configuration.md describes each key. */
export const configSchema = z.strictObject({
  data_dir: text.default(".acs-trail"),
  database_url: text.optional(),
  database_url_file: text.optional(),
  hmac_key: z.array(z.string().regex(/^[^=]+=./, "must be KEY_ID=FILE")).default([]),
  guardian_keys: z.array(text).default([]),
  guardian_fingerprint: z.array(text).default([]),
  hmac_guardians: z.array(text).default([]),
  recipe: z.enum(["auto", "python"]).default("auto"),
  require_signatures: z.boolean().optional(),
  grace_seconds: seconds.default(60),
  idle_seconds: seconds.default(900),
  threads: z.number().int().min(1).max(16).optional(),
  rules: rulesSchema,
  quiet_seconds: seconds.optional(),
  kafka: kafkaSettings.prefault({}),
  ocsf: z
    .strictObject({
      file: text.optional(),
      allow_class: z.literal([6002, 2004]).default(6002),
    })
    .prefault({}),
  checkpoint: z
    .strictObject({
      enabled: z.boolean().default(true),
      file: text.optional(),
      send_every_seconds: seconds.default(60),
    })
    .prefault({}),
  ...retentionKeys,
  ...shipKeys,
  ...httpKeys,
  ...sinkKeys,
  self_telemetry: z.boolean().default(false),
});

export type Config = z.infer<typeof configSchema>;
