/**
 * What a stream's reader must remember from one record to the next, as JSON values by key. It is stored with the
 * stream's position, so a reader resumes exactly where it stopped. Each user keeps to keys with its own prefix, and
 * bounds how many it keeps.
 */
export class StreamMemory {
  readonly #values: Map<string, unknown>;
  readonly #changed = new Set<string>();

  /** `tracked` is false for a reader that stores nothing. */
  constructor(
    stored: Iterable<[key: string, json: string]> = [],
    private readonly tracked = true,
  ) {
    this.#values = new Map(Array.from(stored, ([key, json]) => [key, JSON.parse(json)]));
  }

  get<Value>(key: string): Value | undefined {
    return this.#values.get(key) as Value | undefined;
  }

  /** A value that is changed in place must be set again. Keys must be short, and storable as Postgres text. */
  set(key: string, value: unknown): void {
    this.#values.set(key, value);
    if (this.tracked) this.#changed.add(key);
  }

  delete(key: string): void {
    if (this.#values.delete(key) && this.tracked) this.#changed.add(key);
  }

  entries<Value>(prefix: string): [key: string, value: Value][] {
    return [...this.#values].filter(([key]) => key.startsWith(prefix)) as [string, Value][];
  }

  /** The JSON of each key that changed since the last call; undefined for one that is gone. */
  takeChanges(): Map<string, string | undefined> {
    const changes = new Map(Array.from(this.#changed, (key) => [key, JSON.stringify(this.#values.get(key))]));
    this.#changed.clear();
    return changes;
  }
}
