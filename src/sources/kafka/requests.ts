export interface OutgoingMessage {
  key?: string;
  value: Buffer | string;
  headers?: Record<string, string>;
}

/** Upper bounds for the lengths, offset and timestamp around a record and a header. */
const RECORD_OVERHEAD_BYTES = 32;
const HEADER_OVERHEAD_BYTES = 10;

/** A message above the limit goes alone, for the topic may allow more than the default. */
export function* requests<Message extends OutgoingMessage>(messages: Message[], limit: number): Generator<Message[]> {
  let request: Message[] = [];
  let bytes = 0;
  for (const message of messages) {
    const size = sizeOf(message);
    if (request.length > 0 && bytes + size > limit) {
      yield request;
      request = [];
      bytes = 0;
    }
    request.push(message);
    bytes += size;
  }
  if (request.length > 0) yield request;
}

export function sizeOf({ key = "", value, headers = {} }: OutgoingMessage): number {
  let bytes = RECORD_OVERHEAD_BYTES + Buffer.byteLength(key) + Buffer.byteLength(value);
  for (const header of Object.entries(headers)) bytes += HEADER_OVERHEAD_BYTES + Buffer.byteLength(header.join(""));
  return bytes;
}
