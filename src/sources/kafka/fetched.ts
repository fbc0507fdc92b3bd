/** A record as kafkajs decodes it. Offsets and producer ids are decimal text. */
export interface Message {
  offset: string;
  timestamp?: string;
  key: Buffer | null;
  value: Buffer | null;
  /** A name that is given several times has a list. */
  headers?: Record<string, Buffer | null | (Buffer | null)[]>;
  isControlRecord?: boolean;
  /** Absent in the message format before Kafka 0.11. */
  batchContext?: { firstOffset: string; lastOffsetDelta: number; producerId: string; inTransaction: boolean };
}

/** One partition's part of a fetch response: whole batches, so it can start before the offset asked for. */
export interface Fetched {
  partition: number;
  messages: Message[];
  abortedTransactions?: { producerId: string; firstOffset: string }[];
}

/** A control record's key is a 16-bit version and a 16-bit type. */
const isAbortMarker = (control: Message) => control.key?.readInt16BE(2) === 0;

/** The messages from `position` on, less control records and aborted transactions, and the position after them all. */
export function committedMessages(fetched: Fetched, position: number): { messages: Message[]; next: number } {
  // The broker lists them in the order they ended. Here the one that starts first comes last.
  const upcoming = (fetched.abortedTransactions ?? []).toSorted(
    (a, b) => Number(b.firstOffset) - Number(a.firstOffset),
  );
  const aborting = new Set<string | undefined>();
  const messages = fetched.messages.filter((message) => {
    const offset = Number(message.offset);
    while (Number(upcoming.at(-1)?.firstOffset ?? Infinity) <= offset) aborting.add(upcoming.pop()?.producerId);
    const batch = message.batchContext;
    if (message.isControlRecord) {
      if (isAbortMarker(message)) aborting.delete(batch?.producerId);
      return false;
    }
    return offset >= position && !(batch?.inTransaction && aborting.has(batch.producerId));
  });
  const last = fetched.messages.at(-1);
  return { messages, next: last ? Math.max(position, batchEnd(last)) : position };
}

/** A batch keeps its extent when compaction removes its last records. */
function batchEnd({ offset, batchContext: batch }: Message): number {
  return (batch ? Number(batch.firstOffset) + batch.lastOffsetDelta : Number(offset)) + 1;
}
