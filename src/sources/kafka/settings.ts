import { z } from "zod";

const text = z.string().min(1);

const tls = z.strictObject({
  /** When left out, TLS is on if any other key here is set. */
  enabled: z.boolean().optional(),
  ca_file: text.optional(),
  cert_file: text.optional(),
  key_file: text.optional(),
  key_passphrase: text.optional(),
  key_passphrase_file: text.optional(),
  /** The name that brokers' certificates must carry, where it is not the address dialled. */
  server_name: text.optional(),
});

const sasl = z.strictObject({
  mechanism: z.enum(["plain", "scram-sha-256", "scram-sha-512", "oauthbearer", "aws-msk-iam"]).optional(),
  username: text.optional(),
  password: text.optional(),
  password_file: text.optional(),
  token: text.optional(),
  token_file: text.optional(),
  token_endpoint: z.url({ protocol: /^https?$/ }).optional(),
  client_id: text.optional(),
  client_secret: text.optional(),
  client_secret_file: text.optional(),
  scope: text.optional(),
  /** OAUTHBEARER extensions, such as Confluent Cloud's `logicalCluster`. */
  extensions: z.record(z.string(), z.string()).optional(),
  aws_region: text.optional(),
});

export const kafkaSettings = z.strictObject({
  brokers: z.array(z.string().regex(/^[^\s,/:]+:\d{1,5}$/, "must be host:port")).default([]),
  topic: z
    .string()
    .regex(/^[\w.-]{1,249}$/, "must be a Kafka topic name: letters, digits, '.', '_' and '-'")
    .default("acs.decisions"),
  group: text.default("acs-trail"),
  client_id: text.default("acs-trail"),
  /** How long the group waits for a silent worker before it hands that worker's partitions to another. */
  session_timeout_ms: z.int().min(1000).default(30_000),
  tls: tls.prefault({}),
  sasl: sasl.prefault({}),
});

export type KafkaSettings = z.infer<typeof kafkaSettings>;
