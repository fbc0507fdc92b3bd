import type { ReadAhead } from "./fact.js";

/** Records above this size are refused: only their origin, size and digest are kept. */
export const MAX_RECORD_BYTES = 16 * 1024 * 1024;

/** A record's identity is its stream and position. */
export interface Origin {
  /** An ordered sequence of records: `kafka:<topic>:<partition>`, or one file, also when it is shipped. */
  stream: string;
  position: number;
  /** Who handed the record over: `kafka:<topic>`, `http:<token's name>`, or `files`. */
  sender: string;
  /** The Kafka message key. Requests pair only with responses under the same key. */
  key?: string;
  file?: string;
  line?: number;
  /** The machine that the record names or was followed on, and its operator's labels. Both are the sender's claims. */
  host?: string;
  labels?: Record<string, string>;
}

/**
 * What only the rest of its stream can tell about a record. It is worked out once, by whoever reads the whole stream,
 * and then travels with the record: through Kafka, which spreads a file over partitions, and into the ledger.
 */
export interface Context {
  /** For each response in the record, the position of its request; -1 if there is none, -2 if there are several. */
  answers?: number[];
  /** The log's `seq` jumped to this record's from this number. */
  jumpedFrom?: number;
  /** The session of a record that names none. */
  session?: string;
  /** In a log that was rotated, the stream of its first file. */
  log?: string;
}

export interface Raw {
  origin: Origin;
  /** Epoch milliseconds. */
  receivedAt: number;
  bytes: Buffer;
  /** On the first record of a file: the stream of the file that was rotated away before it. */
  continues?: string;
  /** Its place in the stream that carried it here, where that is not its origin. */
  via?: Pick<Origin, "stream" | "position">;
  /** Set, even if empty, when the record was read with its stream before it came here. */
  context?: Context;
  /** The quarantined record of which this is a second reading. */
  releases?: [batch: number, n: number];
  /** Set for a record that is not JSON. */
  encoding?: "otlp_protobuf";
  /** The producer gave no position of its own, so a record that it sends again can be known only by its bytes. */
  resendable?: boolean;
  /** Set, with empty `bytes`, when a source did not keep a record above `MAX_RECORD_BYTES`. */
  oversize?: { bytes: number; sha256: string };
  /** What it says, if it was read before its turn. */
  ahead?: ReadAhead;
}

/** The place whose stream is committed with the record. */
export const carrierOf = ({ via, origin }: Raw): Pick<Origin, "stream" | "position"> => via ?? origin;
