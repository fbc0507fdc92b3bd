import type { Context, Raw } from "../../model/raw.js";

/** A parcel holds at most this many lines, and about a megabyte unless one line is longer. */
export const MAX_PARCEL_LINES = 1000;

export interface ShippedLine extends Pick<Raw, "bytes" | "oversize"> {
  /** Counts the stream's records, from 0. */
  position: number;
  /** Where the record starts in its file, from 1. A pretty-printed record has line feeds in its `bytes`. */
  line: number;
  /** The session, or the stream's id for a line that has none. */
  key: string;
  context: Context;
}

/** Consecutive lines of one file. A line's identity is the stream and its position. */
export interface Parcel {
  /** An id of up to 64 letters, digits, `_` and `-`. The receiver puts it in a namespace of its own. */
  stream: string;
  host: string;
  labels: Record<string, string>;
  file: string;
  lines: ShippedLine[];
}

/** Where `ship` hands its lines over. Opening one checks its settings, and does not need it to be up. */
export interface Destination {
  /** For log lines, so without credentials. */
  readonly name: string;
  /**
   * One attempt, and one at a time. Resolves when every line is durable. After a rejection the same parcel is sent
   * again. A `UserError` says that the settings are wrong: it ends `ship` unless something was delivered before.
   */
  send(parcel: Parcel): Promise<void>;
  /** Also cuts off a `send` that is under way. */
  close(): Promise<void>;
}

/** The destination is overloaded, and has said how long to stay away. */
export class RetryLater extends Error {
  constructor(
    message: string,
    readonly afterMs: number,
  ) {
    super(message);
  }
}
