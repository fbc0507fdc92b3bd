import { randomBytes } from "node:crypto";
import { StreamMemory } from "../../model/stream-memory.js";
import type { Bookmark } from "./cut.js";

/** Files that are gone are remembered, as they can come back: compressed, copied, or with a folder that is mounted. */
const MAX_GONE = 10_000;

/** Keeps JSON texts by key. */
export interface StateStore {
  readonly entries: Iterable<[key: string, json: string]>;
  /** All or nothing. It must be durable before anything that is sent after it can be. */
  save(changes: Map<string, string | undefined>): Promise<void>;
  /** Resolves when all that was saved, and sent, is durable. */
  flush(): Promise<void>;
}

/** How far one incarnation of a file has been sent. */
export interface Place {
  readonly id: string;
  stream: string;
  family: string;
  bookmark: Bookmark;
  /** Undefined while no file is known to have this content. */
  inode?: string;
  /** The version of that file of which everything has been sent. */
  sentVersion?: string;
  goneAt?: number;
}

/** The records of a file, and of the files that continue it. */
export interface Stream {
  readonly id: string;
  position: number;
  /** The place that fills the next positions. It is saved before they are sent, so a restart fills them alike. */
  current: string;
}

export const randomId = (): string => randomBytes(12).toString("hex");

/** The follower's state. Changes are kept back until `save`. */
export class Places {
  readonly #places = new Map<string, Place>();
  readonly #streams = new Map<string, Stream>();
  readonly #memories = new Map<string, StreamMemory>();
  #changes = new Map<string, string | undefined>();

  constructor(private readonly store: StateStore) {
    const remembered = new Map<string, Map<string, string>>();
    for (const [key, json] of store.entries) {
      const [kind, id = "", ...inner] = key.split(":");
      if (kind === "file") this.#places.set(id, JSON.parse(json));
      else if (kind === "stream") this.#streams.set(id, JSON.parse(json));
      else remembered.set(id, (remembered.get(id) ?? new Map()).set(inner.join(":"), json));
    }
    for (const [id, entries] of remembered) this.#memories.set(id, new StreamMemory(entries));
  }

  get all(): Iterable<Place> {
    return this.#places.values();
  }

  streamOf({ stream }: Place): Stream {
    const found = this.#streams.get(stream);
    if (!found) throw new Error(`the follower's state lacks the stream ${stream}`);
    return found;
  }

  memoryOf({ id }: Stream): StreamMemory {
    const memory = this.#memories.get(id) ?? new StreamMemory();
    this.#memories.set(id, memory);
    return memory;
  }

  /** Returns the id of a new stream, which starts with this place. */
  startStream(current: string): string {
    const stream = { id: randomId(), position: 0, current };
    this.setStream(stream);
    return stream.id;
  }

  set(place: Place): void {
    this.#places.set(place.id, place);
    this.#changes.set(`file:${place.id}`, JSON.stringify(place));
  }

  /** Takes the stream's memory along. */
  setStream(stream: Stream): void {
    this.#streams.set(stream.id, stream);
    this.#changes.set(`stream:${stream.id}`, JSON.stringify(stream));
    for (const [key, json] of this.memoryOf(stream).takeChanges())
      this.#changes.set(`memory:${stream.id}:${key}`, json);
  }

  async save(): Promise<void> {
    const changes = this.#changes;
    if (changes.size === 0) return;
    this.#changes = new Map();
    await this.store.save(changes);
  }

  forgetLongGone(): void {
    const gone = [...this.all].filter(({ goneAt }) => goneAt !== undefined);
    if (gone.length <= MAX_GONE) return;
    for (const { id } of gone.sort((a, b) => (b.goneAt ?? 0) - (a.goneAt ?? 0)).slice(MAX_GONE)) {
      this.#places.delete(id);
      this.#changes.set(`file:${id}`, undefined);
    }
    const inUse = new Set(Array.from(this.all, ({ stream }) => stream));
    for (const stream of this.#streams.values()) if (!inUse.has(stream.id)) this.#forgetStream(stream);
  }

  #forgetStream(stream: Stream): void {
    for (const [key] of this.memoryOf(stream).entries("")) this.#changes.set(`memory:${stream.id}:${key}`, undefined);
    this.#changes.set(`stream:${stream.id}`, undefined);
    this.#memories.delete(stream.id);
    this.#streams.delete(stream.id);
  }
}
