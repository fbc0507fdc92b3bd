import { isUtf8 } from "node:buffer";
import { z } from "zod";
import { decodeBase64 } from "../acs/base64.js";
import { asObject } from "../acs/json.js";
import { parseStrict } from "../acs/strict-json.js";
import { UserError } from "../model/errors.js";
import { MAX_RECORD_BYTES } from "../model/raw.js";
import { newerFormat } from "./formats.js";
import { type FrameParts, SALT_BYTES } from "./frame.js";

// A bundle is JSON Lines; docs/evidence.md describes it. Its proofs cover all but the closing counts.

export const BUNDLE_FORMAT = "acs-trail-bundle/1";
export const MAX_BUNDLE_BYTES = 2 * 1024 ** 3;
/** The largest record in base64, and room for its header. */
export const MAX_LINE_BYTES = Math.ceil((MAX_RECORD_BYTES * 4) / 3) + 1024 * 1024;

const hex = (bytes: number) => z.string().regex(new RegExp(`^[0-9a-f]{${bytes * 2}}$`));
const count = z.int().min(0);
const path = z.array(hex(32)).max(64);
const framing = { salt: hex(SALT_BYTES), header: z.string() };

const bundleLine = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("bundle"), format: z.literal(BUNDLE_FORMAT), checkpoint: z.string() }),
  z.strictObject({ type: z.literal("session"), session_id: z.string() }),
  z.strictObject({ type: z.literal("record"), ...framing, text: z.string() }),
  z.strictObject({ type: z.literal("binary_record"), ...framing, base64: z.string() }),
  z.strictObject({ type: z.literal("withheld_record"), digest: hex(32) }),
  z.strictObject({
    type: z.literal("anchor"),
    anchor: z.strictObject({
      session_id: z.string(),
      records: count,
      trail: hex(32),
      head: hex(32).nullable(),
      sealed: z.boolean(),
    }),
    index: count,
    path,
    leaf: z.string(),
    leaf_index: count,
    leaf_path: path,
  }),
  z.strictObject({ type: z.literal("end"), sessions: count, records: count, anchors: count }),
]);

export type BundleLine = z.infer<typeof bundleLine>;

/** A reason, if the line is not one of a bundle. Throws if a later release wrote it. */
export function parseBundleLine(bytes: Buffer): BundleLine | string {
  const parsed = parseStrict(bytes);
  if ("problem" in parsed) return `is ${parsed.reason}`;
  if (parsed.flaw) return `has no single reading (${parsed.flaw})`;
  const line = bundleLine.safeParse(parsed.value);
  if (line.success) return line.data;
  const newer = newerFormat(asObject(parsed.value).format, BUNDLE_FORMAT);
  if (newer) throw new UserError(`Cannot read the bundle: ${newer}.`);
  const [member = "members"] = line.error.issues[0]?.path ?? [];
  return `has the wrong ${String(member)}`;
}

/** As text where that is exact, so that a person can read the evidence. */
export function recordLine({ salt, header, bytes }: FrameParts): BundleLine {
  const framing = { salt: salt.toString("hex"), header };
  return isUtf8(bytes) && bytes.length < MAX_RECORD_BYTES / 6
    ? { type: "record", ...framing, text: bytes.toString() }
    : { type: "binary_record", ...framing, base64: bytes.toString("base64") };
}

export function framePartsOf(line: Extract<BundleLine, { salt: string }>): FrameParts | undefined {
  const bytes = line.type === "record" ? Buffer.from(line.text) : decodeBase64(line.base64);
  return bytes && { salt: Buffer.from(line.salt, "hex"), header: line.header, bytes };
}
