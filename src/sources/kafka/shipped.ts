import { z } from "zod";
import { extended } from "../../acs/json.js";
import type { Arriving } from "../../model/intake.js";
import { MAX_RECORD_BYTES, type Raw } from "../../model/raw.js";
import { isStorableId, MAX_PROSE_LENGTH } from "../../model/text.js";
import { hostName, labels } from "../follow/settings.js";
import type { Message } from "./fetched.js";

/** docs/shipping.md describes them. */
export const HEADERS = {
  stream: "acs-trail-stream",
  position: "acs-trail-position",
  host: "acs-trail-host",
  file: "acs-trail-file",
  line: "acs-trail-line",
  labels: "acs-trail-labels",
  context: "acs-trail-context",
  part: "acs-trail-part",
  oversize: "acs-trail-oversize",
} as const;

export const MAX_HEADER_BYTES = 64 * 1024;

const count = z.int().min(0);
const sha256 = z.string().regex(/^[0-9a-f]{64}$/);

const claims = z.object({
  stream: z.string().regex(/^[\w-]{1,64}$/),
  position: count,
  host: hostName,
  file: z
    .string()
    .max(MAX_PROSE_LENGTH)
    .refine((text) => !text.includes("\0")),
  line: count.min(1).max(2 ** 31 - 1),
  labels: labels.optional(),
  context: z
    .object({
      answers: z.array(z.int().min(-2)).optional(),
      jumpedFrom: z.number().optional(),
      session: z.string().refine(isStorableId).optional(),
    })
    .optional(),
  part: z.object({ offset: count, bytes: count.max(MAX_RECORD_BYTES), sha256 }).optional(),
  oversize: z.object({ bytes: count.min(MAX_RECORD_BYTES + 1), sha256 }).optional(),
});

const TEXTS = new Set(["stream", "host", "file"]);
const FIELDS = Object.entries(HEADERS);

/**
 * The record with the origin that `ship` gave it. Anyone who can write to the topic can write these headers, so a
 * message whose headers are not all in order stays what it is.
 */
export function asShipped(raw: Raw, headers: Message["headers"]): Arriving {
  if (headers?.[HEADERS.stream] === undefined) return raw;
  const { data } = claims.safeParse(valuesOf(headers));
  if (!data) return raw;
  const { stream, position, host, file, line, labels, context, part, oversize } = data;
  const { bytes, receivedAt, origin } = raw;
  if (oversize && (part || bytes.length > 0)) return raw;
  if (part && (bytes.length === 0 || part.offset + bytes.length > part.bytes)) return raw;
  return {
    origin: extended(origin, { stream: `ship:${stream}`, position, file, line, host, labels }),
    via: { stream: origin.stream, position: origin.position },
    receivedAt,
    bytes,
    context,
    part,
    oversize,
  };
}

function valuesOf(headers: NonNullable<Message["headers"]>): Record<string, unknown> | undefined {
  const values: Record<string, unknown> = {};
  for (const [field, name] of FIELDS) {
    const value = headers[name];
    if (value === undefined) continue;
    if (!Buffer.isBuffer(value) || value.length > MAX_HEADER_BYTES) return undefined;
    try {
      values[field] = TEXTS.has(field) ? value.toString() : JSON.parse(value.toString());
    } catch {
      return undefined;
    }
  }
  return values;
}
