import { z } from "zod";

const file = z.string().min(1).optional();

const httpSettings = z.strictObject({
  enabled: z.boolean().default(true),
  max_queries: z.int().min(1).max(6).default(4),
  query_timeout_seconds: z.number().positive().max(3600).default(10),
  evidence_timeout_seconds: z.number().positive().max(3600).default(120),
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

/** Ends in a slash. Its path goes into a page, and all of it into events, so it is kept plain. */
const publicUrl = z
  .string()
  .refine(
    (url) => URL.canParse(url) && /^https?:\/\/[^\s/\\@?#]+(\/[\w~-][\w.~-]*)*\/?$/.test(url),
    "must look like https://host or https://host/path, with no user, query or fragment",
  )
  .overwrite((url) => url.replace(/\/?$/, "/"));

export const httpKeys = {
  public_url: publicUrl.optional(),
  host: z.string().min(1).default("127.0.0.1"),
  port: z.int().min(0).max(65_535).optional(),
  http: httpSettings.prefault({}),
};
