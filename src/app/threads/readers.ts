import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import type { Keyring } from "../../audit/check/keyring.js";
import { readAlone } from "../../audit/reader.js";
import type { Raw } from "../../model/raw.js";
import { Waker } from "../waking.js";
import { claims, type PostedJob, type PostedRaw, SLICE_RECORDS, type SliceRead, sliceOf } from "./job.js";

/** A thread takes a moment and some memory to start, which a small input would not repay. */
const START_AFTER_BYTES = 2 * 1024 * 1024;
/** Each adds about 60 MB, and one thread has to fold what they all read. */
const USUAL_THREADS = 2;
const THREAD_LIMITS = { maxYoungGenerationSizeMb: 24, maxOldGenerationSizeMb: 256 };
/** A large record is left to the main thread, so that only one heap ever holds one. */
const MAX_RECORD_BYTES = 256 * 1024;
const BUFFER_BYTES = 2 * 1024 * 1024;

interface Job {
  raws: Raw[];
  answers: SliceRead[];
}

/**
 * Reads records ahead of their turn, on other threads as well as this one. Only a record that needs nothing from its
 * stream can be; any other, and all that a failed thread had claimed, is read in its turn as if there were no threads.
 */
export class Readers {
  #threads: Worker[] | undefined;
  #seenBytes = 0;
  #lastId = 0;
  readonly #jobs = new Map<number, Job>();
  readonly #spare: SharedArrayBuffer[] = [];
  readonly #answered = new Waker();

  /** `threads` counts this one. */
  constructor(
    private readonly keyring: Keyring,
    private readonly threads = Math.min(availableParallelism(), USUAL_THREADS),
  ) {}

  /** Lets other threads begin. The function returned joins in, and resolves when all is read. It must be called. */
  start(all: Raw[]): (() => Promise<void>) | undefined {
    if (!this.#isWorthIt(all)) return undefined;
    const jobs = Array.from(fitted(all), (raws) => this.#post(raws));
    return async () => {
      for (const finish of jobs) await finish();
    };
  }

  /** Other threads read each list while the caller works on the one before. */
  async *ahead<List extends Raw[]>(input: AsyncIterable<List>): AsyncGenerator<List> {
    const lists = input[Symbol.asyncIterator]();
    const after = (earlier: Promise<unknown>) => {
      const next = earlier
        .then(() => lists.next())
        .then(({ done, value }) => (done ? undefined : { raws: value, finish: this.start(value) }));
      // A failure is met in its turn, after what came before it.
      next.catch(() => {});
      return next;
    };
    let current = after(Promise.resolve());
    let next = after(current);
    try {
      for (let list = await current; list; list = await current) {
        [current, next] = [next, after(next)];
        await list.finish?.();
        yield list.raws;
      }
    } finally {
      void next.finally(() => lists.return?.()).catch(() => {});
    }
  }

  #isWorthIt(raws: Raw[]): boolean {
    if (this.threads < 2 || raws.length < 2 * SLICE_RECORDS || this.#threads?.length === 0) return false;
    if (!this.#threads) for (const { bytes } of raws) this.#seenBytes += bytes.length;
    const sample = raws.find(isSmall);
    if (this.#seenBytes < START_AFTER_BYTES || !sample || !readAlone(sample, this.keyring)) return false;
    this.#threads ??= Array.from({ length: this.threads - 1 }, () => this.#spawn());
    return true;
  }

  #spawn(): Worker {
    const thread = new Worker(new URL("./reading-thread.js", import.meta.url), {
      workerData: this.keyring.keys,
      resourceLimits: THREAD_LIMITS,
    });
    thread.on("message", (answer: SliceRead) => {
      this.#jobs.get(answer.id)?.answers.push(answer);
      this.#answered.wake();
    });
    thread.on("error", () => {
      for (const other of this.#threads ?? []) void other.terminate();
      this.#threads = [];
      this.#answered.wake();
    });
    thread.unref();
    return thread;
  }

  #post(raws: Raw[]): () => Promise<void> {
    const bytes = this.#spare.pop() ?? new SharedArrayBuffer(BUFFER_BYTES);
    const target = new Uint8Array(bytes);
    let end = 0;
    const posted = raws.map(({ origin, receivedAt, context, resendable, bytes: own }): PostedRaw => {
      target.set(own, end);
      end += own.length;
      return { origin, receivedAt, context, resendable, start: end - own.length, end };
    });
    const claimed = new Int32Array(new SharedArrayBuffer(4));
    const message: PostedJob = { id: ++this.#lastId, claimed, bytes, raws: JSON.stringify(posted) };
    const job: Job = { raws, answers: [] };
    this.#jobs.set(message.id, job);
    for (const thread of this.#threads ?? []) thread.postMessage(message);
    return async () => {
      await this.#finish(job, claimed);
      this.#jobs.delete(message.id);
      this.#spare.push(bytes);
    };
  }

  async #finish({ raws, answers }: Job, claimed: Int32Array): Promise<void> {
    let open = Math.ceil(raws.length / SLICE_RECORDS);
    for (const slice of claims(claimed, raws.length)) {
      for (const raw of sliceOf(raws, slice)) raw.ahead = readAlone(raw, this.keyring);
      open--;
    }
    // The wait has a timer, which keeps the process alive: the threads do not.
    while (answers.length < open && this.#threads?.length) await this.#answered.wait(1000);
    for (const { slice, readings } of answers) {
      const read: (Raw["ahead"] | null)[] = JSON.parse(readings);
      for (const [index, raw] of sliceOf(raws, slice).entries()) raw.ahead = read[index] ?? undefined;
    }
  }
}

const isSmall = ({ bytes, oversize, encoding }: Raw) => bytes.length <= MAX_RECORD_BYTES && !oversize && !encoding;

/** The small records, in lists that each fit a buffer. */
function* fitted(all: Raw[]): Generator<Raw[]> {
  let [raws, length] = [[] as Raw[], 0];
  for (const raw of all.filter(isSmall)) {
    if (length + raw.bytes.length > BUFFER_BYTES) {
      yield raws;
      [raws, length] = [[], 0];
    }
    raws.push(raw);
    length += raw.bytes.length;
  }
  yield raws;
}
