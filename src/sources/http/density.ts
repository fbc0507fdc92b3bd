import { BACKSLASH, COMMA, LINE_FEED, OPEN_ARRAY, OPEN_OBJECT, QUOTE } from "../file/bytes.js";
import { Refusal } from "./refusal.js";

const MAX_MARKS = 2_000_000;

/**
 * Passes JSON text on, up to a bound on its lines, members and items. Each can take two bytes to send and a hundred
 * times that to read, so they are counted before anything is built from them.
 */
export async function* notTooDense(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const counter = new MarkCounter();
  for await (const chunk of chunks) {
    if (counter.add(chunk) > MAX_MARKS) throw new Refusal(413, `The body has over ${MAX_MARKS} lines and JSON values.`);
    yield chunk;
  }
}

class MarkCounter {
  #state = { marks: 0, inString: false, escaped: false };

  /** The line feeds so far, and the commas and opening brackets outside strings. */
  add(chunk: Buffer): number {
    let { marks, inString, escaped } = this.#state;
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at];
      if (byte === LINE_FEED) {
        marks++;
        inString = escaped = false;
      } else if (escaped) escaped = false;
      else if (byte === QUOTE) inString = !inString;
      else if (inString) escaped = byte === BACKSLASH;
      else if (byte === COMMA || byte === OPEN_OBJECT || byte === OPEN_ARRAY) marks++;
    }
    this.#state = { marks, inString, escaped };
    return marks;
  }
}
