import { hash } from "node:crypto";
import { z } from "zod";
import type { Origin, Raw } from "../model/raw.js";
import type { Policy } from "../model/session.js";

// A frame is a record as it is hashed and stored: salt, header length, header, and the bytes as received.
// The salt keeps a digest from confirming a guess at the content once the frame is gone.

export const SALT_BYTES = 16;
const PREAMBLE_BYTES = SALT_BYTES + 4;

/** The sender of the records in which acs-trail commits to its own findings. */
export const OWN_SENDER = "acs-trail";

export interface Header extends Origin, Pick<Raw, "encoding" | "context"> {
  received_at: number;
  resendable?: boolean;
  /** What each signature's check gave on receipt, a letter for each; see docs/evidence.md. */
  checks?: string;
  policy?: Policy;
  /** The record also held messages of an erased session, so its SHA-256, in hex, is kept in place of its bytes. */
  digest_only?: true;
}

export interface FrameParts {
  salt: Buffer;
  header: string;
  bytes: Buffer;
}

export const frameLength = ({ header, bytes }: Omit<FrameParts, "salt">): number =>
  PREAMBLE_BYTES + Buffer.byteLength(header) + bytes.length;

/** Writes into `target`, which has the frame's exact length. */
export function writeFrame(target: Buffer, { salt, header, bytes }: FrameParts): Buffer {
  target.set(salt);
  const headerLength = target.write(header, PREAMBLE_BYTES);
  target.writeUInt32BE(headerLength, SALT_BYTES);
  target.set(bytes, PREAMBLE_BYTES + headerLength);
  return target;
}

export function splitFrame(frame: Buffer): FrameParts | undefined {
  if (frame.length < PREAMBLE_BYTES) return undefined;
  const end = PREAMBLE_BYTES + frame.readUInt32BE(SALT_BYTES);
  if (end > frame.length) return undefined;
  return {
    salt: frame.subarray(0, SALT_BYTES),
    header: frame.toString("utf8", PREAMBLE_BYTES, end),
    bytes: frame.subarray(end),
  };
}

const optional = { text: z.string().optional(), number: z.number().optional(), flag: z.literal(true).optional() };
const LATEST_DATE = 8.64e15;

/** A header is read before any proof has vouched for it, so no member is taken on trust. */
const headerShape = z.object({
  stream: z.string(),
  position: z.int(),
  sender: z.string(),
  received_at: z.int().min(-LATEST_DATE).max(LATEST_DATE),
  key: optional.text,
  file: optional.text,
  line: optional.number,
  host: optional.text,
  labels: z.record(z.string(), z.string()).optional(),
  encoding: z.literal("otlp_protobuf").optional(),
  context: z
    .object({
      answers: z.array(z.number()).optional(),
      jumpedFrom: optional.number,
      session: optional.text,
      log: optional.text,
    })
    .optional(),
  resendable: z.boolean().optional(),
  checks: optional.text,
  policy: z.object({ pinRecipe: optional.flag, requireSignatures: optional.flag }).optional(),
  digest_only: optional.flag,
} satisfies Record<keyof Header, z.ZodType>);

export function parseHeader(text: string): Header | undefined {
  try {
    const header: Header = JSON.parse(text);
    return headerShape.safeParse(header).success ? header : undefined;
  } catch {
    return undefined;
  }
}

export const digestOf = (frame: Buffer): string => hash("sha256", frame, "hex");

export const EMPTY_TRAIL = "00".repeat(32);

const link = Buffer.alloc(64);

/** SHA-256 of the trail so far and the next record's digest, both as raw bytes. */
export function extendTrail(trail: string, digest: string): string {
  link.write(trail, 0, "hex");
  link.write(digest, 32, "hex");
  return hash("sha256", link, "hex");
}
