import {
  BACKSLASH,
  CLOSE_ARRAY,
  CLOSE_OBJECT,
  COLON,
  COMMA,
  isBlank,
  LINE_FEED,
  OPEN_ARRAY,
  OPEN_OBJECT,
  QUOTE,
} from "./bytes.js";

/**
 * Finds where a JSON value ends, a chunk at a time. It checks only enough grammar to notice that the value broke off
 * and another began: the core judges the rest.
 */
export class ValueScanner {
  /** `confirmed` is for an array being probed: an element has ended on a later line than the first. */
  state: "open" | "closed" | "damaged" | "confirmed" = "open";
  depth = 0;

  private inString = false;
  private escaped = false;
  /** The last byte that was not whitespace. A value starts as if after a comma. */
  private previous = COMMA;
  private atMargin = false;
  private spansLines = false;
  /** Printed with line breaks but no indentation, so that a brace in the first column is not a new record. */
  private unindented = false;

  constructor(private readonly probesArray = false) {}

  /** Reads on from `start`, and returns where it stopped: after the value, at the damage, or at `end`. */
  scan(bytes: Buffer, start: number, end = bytes.length): number {
    let at = start;
    while (at < end && this.state === "open") {
      if (this.inString) at = this.scanString(bytes, at, end);
      else if (this.accept(bytes[at] as number)) at++;
    }
    return at;
  }

  private scanString(bytes: Buffer, start: number, end: number): number {
    let { escaped } = this;
    let at = start;
    while (at < end) {
      const byte = bytes[at++];
      if (byte === LINE_FEED) {
        this.state = "damaged";
        break;
      }
      if (escaped) escaped = false;
      else if (byte === BACKSLASH) escaped = true;
      else if (byte === QUOTE) {
        this.inString = false;
        break;
      }
    }
    this.escaped = escaped;
    return at;
  }

  /** Whether the byte belongs to the value. */
  private accept(byte: number): boolean {
    const { atMargin, previous } = this;
    this.atMargin = byte === LINE_FEED;
    if (this.depth === 0 && (byte === COMMA || byte === CLOSE_ARRAY || byte === LINE_FEED)) {
      this.state = "closed";
      return false;
    }
    if (isBlank(byte)) {
      if (byte !== LINE_FEED) this.unindented &&= !atMargin;
      else if (!this.spansLines) {
        this.spansLines = true;
        this.unindented = this.depth === 1 && (previous === OPEN_OBJECT || previous === OPEN_ARRAY);
      }
      return true;
    }

    this.previous = byte;
    if (byte === QUOTE) this.inString = true;
    else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
      const startsRecord = atMargin && (this.probesArray ? this.depth > 1 : !this.unindented);
      if (startsRecord || (previous !== COLON && previous !== COMMA && previous !== OPEN_ARRAY)) {
        this.state = "damaged";
        return false;
      }
      this.depth++;
    } else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) {
      if (--this.depth <= 0) this.state = "closed";
    } else if (byte === COMMA && this.probesArray && this.depth === 1 && this.spansLines) this.state = "confirmed";
    return true;
  }
}
