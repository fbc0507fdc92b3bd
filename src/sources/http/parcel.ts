import { z } from "zod";
import { MAX_RECORD_BYTES, type Raw } from "../../model/raw.js";
import { label } from "../../model/text.js";
import { Refusal } from "./refusal.js";

// What `ship` sends: a manifest on one line, then the lines' bytes end to end, so that no byte is escaped or changed.

export const PARCELS_PATH = "/v1/parcels";
/** Fewer than a stream remembers, so that a repeated parcel is always recognised. */
const MAX_MANIFEST_LINES = 2000;
const MAX_PATH_LENGTH = 1024;
const MAX_LABELS = 64;

const count = z.int().min(0);
const claim = z.string().transform((text) => label(text));

const manifestSchema = z.object({
  stream: z.string().regex(/^[\w-]{1,64}$/),
  host: claim,
  labels: z.record(claim, claim).refine((labels) => Object.keys(labels).length <= MAX_LABELS),
  file: z.string().transform((path) => label(path, MAX_PATH_LENGTH)),
  lines: z
    .array(
      z.object({
        position: count.max(2 ** 52),
        line: count.max(2 ** 31 - 1),
        key: claim,
        context: z.object({
          answers: z.array(z.int().min(-2)).optional(),
          jumpedFrom: z.number().optional(),
          session: z.string().optional(),
        }),
        length: count.max(MAX_RECORD_BYTES),
        oversize: z
          .object({ bytes: count.gt(MAX_RECORD_BYTES), sha256: z.string().regex(/^[0-9a-f]{64}$/) })
          .optional(),
      }),
    )
    .max(MAX_MANIFEST_LINES),
});

export type Manifest = z.input<typeof manifestSchema>;

export const packParcel = (manifest: Manifest, contents: Buffer[]): Buffer =>
  Buffer.concat([Buffer.from(`${JSON.stringify(manifest)}\n`), ...contents]);

export interface Shipment {
  /** The ledger's stream that the records are written to. */
  carrier: string;
  records: Raw[];
}

/** Each stream's name holds the sender's, so no sender can reach another's streams. */
export function unpackParcel(body: Buffer, sender: string): Shipment {
  let offset = body.indexOf("\n") + 1;
  const { stream: id, host, labels, file, lines } = readManifest(body.subarray(0, offset));
  if (lines.reduce((end, { length }) => end + length, offset) !== body.length) {
    throw new Refusal(400, "The parcel is not as long as its manifest says.");
  }
  const stream = `ship:${sender}:${id}`;
  const receivedAt = Date.now();
  const records = lines.map(({ position, line, key, context, length, oversize }) => {
    offset += length;
    const origin = { stream, position, sender, key, file, line, host, labels };
    return { origin, receivedAt, bytes: body.subarray(offset - length, offset), context, oversize };
  });
  return { carrier: `file:${sender}:${id}`, records };
}

function readManifest(line: Buffer): z.output<typeof manifestSchema> {
  try {
    return manifestSchema.parse(JSON.parse(line.toString()));
  } catch {
    throw new Refusal(400, "The parcel does not start with a valid manifest.");
  }
}
