import type { Alarm } from "../../model/alarms.js";
import { generationOf, type Intake, type StreamWriter, SUPERSEDED } from "../../model/intake.js";
import { markOf } from "../../model/mark.js";
import { carrierOf, type Raw } from "../../model/raw.js";
import { committedMessages, type Fetched, type Message } from "./fetched.js";
import { offsetsExpired, partitionRewound, topicRemade } from "./losses.js";
import { asShipped } from "./shipped.js";
import type { Range } from "./topic.js";

/** Small enough for the ledger to merge several partitions' writes into one transaction. */
const RECORDS_PER_WRITE = 1000;
/** After a longer wait between fetches, the partition may have been cut and have grown again unseen. */
const UNWATCHED_MS = 3000;
const TOMBSTONE = Buffer.alloc(0);
const TOPIC_ID = "kafka:topic-id";
const LAST_READ = "kafka:last-read";

interface LastRead {
  offset: number;
  mark: string;
}

export const streamName = (topic: string, partition: number): string => `kafka:${topic}:${partition}`;

const markOfMessage = ({ timestamp, value }: Message) => `${timestamp}:${markOf(value ?? TOMBSTONE)}`;

/** A partition's stream, from the moment it is opened until it is lost. Every offset is handed over once, in order. */
export class Claim {
  /** The next offset to read. Until anything has been read, it is undefined and the earliest is meant. */
  private next: number | undefined;
  private writing: Promise<void> = Promise.resolve();
  private lastRead: LastRead | undefined;
  /** When the partition was last seen to hold what had been read from it. */
  private confirmedAt = 0;

  private constructor(
    private readonly topic: string,
    readonly partition: number,
    readonly stream: string,
    private readonly writer: StreamWriter,
  ) {
    this.next = writer.committed;
    this.lastRead = writer.memory.get(LAST_READ);
  }

  static async open(intake: Intake, topic: string, partition: number): Promise<Claim> {
    for (let generation = 1; ; generation++) {
      const stream = generationOf(streamName(topic, partition), generation);
      const writer = await intake.open(stream);
      if (writer.committed !== SUPERSEDED) return new Claim(topic, partition, stream, writer);
    }
  }

  get committed(): number | undefined {
    return this.writer.committed === SUPERSEDED ? undefined : this.writer.committed;
  }

  /** A superseded claim is done with, and its successor must be opened. */
  get isSuperseded(): boolean {
    return this.next === SUPERSEDED;
  }

  /** After any break, the last message is fetched again, to see that it is still the same. */
  fetchOffset(): number {
    return this.lastRead && Date.now() - this.confirmedAt > UNWATCHED_MS ? this.lastRead.offset : this.position;
  }

  noteBreak(): void {
    this.confirmedAt = 0;
  }

  /** True if the topic's id must be known to go on, even though a fetch returned nothing. */
  get needsTopicId(): boolean {
    return this.confirmedAt === 0;
  }

  /** Hands over what a fetch from the offset `from` returned. `topicId` must have been asked for after the fetch. */
  async take(fetched: Fetched, from: number, topicId: string | undefined): Promise<void> {
    const remade = this.remade(topicId);
    if (remade) return this.skip(SUPERSEDED, remade);
    if (from < this.position) {
      // The response was full before this partition's turn, or a new leader does not yet show its last messages.
      if (fetched.messages.length === 0) return;
      const again = fetched.messages.find(({ offset }) => Number(offset) === from);
      // Compaction may have removed it, which proves nothing.
      if (again && markOfMessage(again) !== this.lastRead?.mark) return this.rewind();
    }
    this.confirmedAt = Date.now();
    const { messages, next } = committedMessages(fetched, this.position);
    // The position of a partition that is still empty is stored too, or its first messages could expire unnoticed.
    if (next !== this.next) await this.advance(messages, next, topicId);
  }

  /** Deals with a fetch from `from` that the broker found out of range. False if this claim was not the cause. */
  async returnTo({ start, end }: Range, from: number, topicId: string | undefined, isRefused: boolean) {
    const remade = this.remade(topicId);
    if (remade) await this.skip(SUPERSEDED, remade);
    // The last stable offset alone proves nothing: it can step back for a moment when the leader changes.
    else if (isRefused && from > end) await this.rewind();
    else if (from >= start) return false;
    else {
      this.lastRead = undefined;
      if (this.next === undefined) await this.advance([], start, topicId);
      else if (this.next < start) await this.skip(start, offsetsExpired(this.stream, this.next, start));
    }
    return true;
  }

  /** Resolves when everything taken so far is durable. */
  async flush(): Promise<void> {
    await this.writing;
    await this.writer.flush();
  }

  private get position(): number {
    return this.next ?? 0;
  }

  private remade(topicId: string | undefined): Alarm | undefined {
    const known = this.writer.memory.get<string>(TOPIC_ID);
    return known && topicId && known !== topicId ? topicRemade(this.topic, known, topicId) : undefined;
  }

  /** A record's identity is its stream and offset, so offsets that are used again need a stream of their own. */
  private rewind(): Promise<void> {
    return this.skip(SUPERSEDED, partitionRewound(this.stream, this.position));
  }

  private skip(next: number, alarm: Alarm): Promise<void> {
    this.next = next;
    this.writing = this.writer.skip(next, alarm);
    return this.writing;
  }

  private advance(messages: Message[], next: number, topicId: string | undefined): Promise<void> {
    if (topicId && !this.writer.memory.get(TOPIC_ID)) this.writer.memory.set(TOPIC_ID, topicId);
    this.next = next;
    this.writing = this.write(messages, next);
    return this.writing;
  }

  private async write(messages: Message[], next: number): Promise<void> {
    const receivedAt = Date.now();
    const records = messages.map((message) => asShipped(this.toRaw(message, receivedAt), message.headers));
    for (let from = 0; from < records.length; from += RECORDS_PER_WRITE) {
      const following = records[from + RECORDS_PER_WRITE];
      const after = following ? carrierOf(following).position : next;
      await this.writer.write(records.slice(from, from + RECORDS_PER_WRITE), after);
    }
    // Noted after the records, which may be spread over transactions, so that it is never ahead of the position.
    const last = messages.at(-1);
    if (last) {
      this.lastRead = { offset: Number(last.offset), mark: markOfMessage(last) };
      this.writer.memory.set(LAST_READ, this.lastRead);
    }
    await this.writer.write([], next);
  }

  private toRaw({ offset, key, value }: Message, receivedAt: number): Raw {
    return {
      origin: { stream: this.stream, position: Number(offset), sender: `kafka:${this.topic}`, key: key?.toString() },
      receivedAt,
      bytes: value ?? TOMBSTONE,
      resendable: true,
    };
  }
}
