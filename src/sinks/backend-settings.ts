import { z } from "zod";
import { kafkaSettings } from "../sources/kafka/settings.js";

// docs/sinks.md describes each key. No key holds a secret: it names a file or a variable.

const text = z.string().min(1);
const variable = z.string().regex(/^[A-Za-z_]\w*$/, "must be the name of an environment variable");
const webUrl = z
  .url({ protocol: /^https?$/, error: "must be an http:// or https:// URL" })
  .refine((url) => !/^[^/]*\/\/[^/]*@|[?#]/.test(url), "must hold no user, password or query");

const secret = <Name extends string>(name: Name) =>
  ({ [`${name}_file`]: text.optional(), [`${name}_env`]: variable.optional() }) as Record<
    `${Name}_file` | `${Name}_env`,
    z.ZodOptional<z.ZodString>
  >;

const tls = z.strictObject({
  ca_file: text.optional(),
  cert_file: text.optional(),
  key_file: text.optional(),
  ...secret("key_passphrase"),
  server_name: text.optional(),
});

const connection = {
  url: webUrl,
  tls: tls.prefault({}),
  gzip: z.boolean().default(true),
  timeout_seconds: z.number().positive().max(600).default(30),
};

const searchEngine = {
  ...connection,
  index: z
    .string()
    .regex(/^[a-z0-9][a-z0-9_.-]{0,199}$/, "must be lower-case letters, digits, '.', '_' and '-'")
    .default("acs-trail"),
  first_month: z
    .string()
    .regex(/^2\d{3}-(0[1-9]|1[0-2])$/, "must be a month, such as 2026-01")
    .default("2026-01"),
  username: text.optional(),
  ...secret("password"),
  ...secret("token"),
};

export const opensearchSettings = z.strictObject({ type: z.literal("opensearch"), ...searchEngine });

export const elasticsearchSettings = z.strictObject({
  type: z.literal("elasticsearch"),
  ...searchEngine,
  ...secret("api_key"),
});

export const splunkSettings = z.strictObject({
  type: z.literal("splunk"),
  ...connection,
  ...secret("token"),
  index: text.optional(),
  source: text.default("acs-trail"),
  sourcetype: text.default("acs:ocsf"),
  host: text.optional(),
  acknowledge: z.boolean().default(false),
  acknowledge_timeout_seconds: z.number().positive().max(3600).default(300),
});

export const sentinelSettings = z.strictObject({
  type: z.literal("sentinel"),
  ...connection,
  rule_id: z.string().regex(/^dcr-[0-9a-f]{32}$/, "must be the rule's immutable id: dcr- and 32 hex digits"),
  stream: z
    .string()
    .regex(/^Custom-[\w-]+$/, "must start with Custom-")
    .default("Custom-AcsTrail"),
  tenant_id: z.string().regex(/^\w[\w.-]*$/, "must be a tenant's id or domain"),
  client_id: text,
  ...secret("client_secret"),
  cloud: z.enum(["public", "us_government", "china"]).default("public"),
  authority_url: webUrl.optional(),
});

const source = kafkaSettings.shape;

export const kafkaSinkSettings = z.strictObject({
  type: z.literal("kafka"),
  topic: source.topic.unwrap(),
  brokers: source.brokers.unwrap().min(1).optional(),
  tls: tls.extend({ enabled: z.boolean().optional() }).optional(),
  sasl: source.sasl
    .unwrap()
    .omit({ password: true, token: true, client_secret: true })
    .extend({ ...secret("password"), ...secret("token"), ...secret("client_secret") })
    .optional(),
});

export const fileSettings = z.strictObject({
  type: z.literal("file"),
  path: text,
  rotate_megabytes: z.number().positive().optional(),
  rotate_daily: z.boolean().default(false),
  keep_files: z.int().min(1).optional(),
});

export const otlpSettings = z.strictObject({
  type: z.literal("otlp"),
  ...connection,
  tls: tls.omit({ server_name: true }).prefault({}),
  protocol: z.enum(["grpc", "http/protobuf", "http/json"]).optional(),
  ...secret("headers"),
  resource: z.record(z.string(), z.string()).default({}),
});

export type TlsSettings = z.infer<typeof tls>;
export type ConnectionSettings = z.infer<z.ZodObject<typeof connection>>;
export type SearchSettings = z.infer<typeof opensearchSettings | typeof elasticsearchSettings>;
export type SplunkSettings = z.infer<typeof splunkSettings>;
export type SentinelSettings = z.infer<typeof sentinelSettings>;
export type KafkaSinkSettings = z.infer<typeof kafkaSinkSettings>;
export type FileSettings = z.infer<typeof fileSettings>;
export type OtlpSettings = z.infer<typeof otlpSettings>;
