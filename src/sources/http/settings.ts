import { z } from "zod";

const file = z.string().min(1).optional();

const httpSettings = z.strictObject({
  max_buffered_megabytes: z.number().positive().max(65_536).default(128),
  receive_timeout_seconds: z.int().min(1).max(3600).default(60),
  store_timeout_seconds: z.number().positive().max(3600).default(8),
  tls: z
    .strictObject({ cert_file: file, key_file: file, client_ca_file: file })
    .refine(
      ({ cert_file, key_file, client_ca_file }) =>
        (cert_file && key_file) || !(cert_file ?? key_file ?? client_ca_file),
      "needs both cert_file and key_file",
    )
    .prefault({}),
});

export type HttpSettings = z.infer<typeof httpSettings>;

export const httpKeys = {
  host: z.string().min(1).default("127.0.0.1"),
  port: z.int().min(0).max(65_535).optional(),
  http: httpSettings.prefault({}),
};
