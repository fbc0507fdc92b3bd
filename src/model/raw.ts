/** Records above this size are refused: only their origin, size and digest are kept. */
export const MAX_RECORD_BYTES = 16 * 1024 * 1024;

/** A record's identity is its stream and position. */
export interface Origin {
  /** An ordered sequence of records: `kafka:<topic>:<partition>`, or one file. */
  stream: string;
  position: number;
  /** Who handed the record over: `kafka:<topic>`, or `files`. */
  sender: string;
  /** The Kafka message key. Requests pair only with responses under the same key. */
  key?: string;
  file?: string;
  line?: number;
}

export interface Raw {
  origin: Origin;
  /** Epoch milliseconds. */
  receivedAt: number;
  bytes: Buffer;
  /** The producer gave no position of its own, so a record that it sends again can be known only by its bytes. */
  resendable?: boolean;
  /** Set, with empty `bytes`, when a source did not keep a record above `MAX_RECORD_BYTES`. */
  oversize?: { bytes: number; sha256: string };
}
