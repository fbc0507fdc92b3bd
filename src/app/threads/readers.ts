import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import type { Keyring } from "../../audit/check/keyring.js";
import { readAlone } from "../../audit/reader.js";
import type { Depth } from "../../model/fact.js";
import type { Raw } from "../../model/raw.js";
import { Waker } from "../waking.js";
import { claims, type PostedJob, type PostedRaw, SLICE_RECORDS, type SliceRead, sliceOf } from "./job.js";
import { type PackedReading, readingFrom } from "./wire.js";

/** A thread takes a moment and some memory to start, which a small input would not repay. */
const START_AFTER_BYTES = 3 * 1024 * 1024;
/** Each adds about 60 MB, and one thread has to fold what they all read. */
const USUAL_THREADS = 2;
const THREAD_LIMITS = { maxYoungGenerationSizeMb: 24, maxOldGenerationSizeMb: 256 };
/** A large record is left to the main thread, so that only one heap ever holds one. */
const MAX_RECORD_BYTES = 256 * 1024;
const LISTS_AHEAD = 4;
const BUFFER_BYTES = 2 * 1024 * 1024;

interface Job {
  id: number;
  raws: Raw[];
  bytes: SharedArrayBuffer;
  claimed: Int32Array;
  /** How many slices no thread has read yet. */
  open: number;
}

/**
 * Joins in, and resolves when all is read. For as long as `hasOtherWork`, this thread is left to that, and the others
 * do the reading.
 */
type Finish = (hasOtherWork?: () => boolean) => Promise<void>;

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

  /** Lets other threads begin. The function returned must be called. */
  start(all: Raw[], depth: Depth): Finish | undefined {
    if (!this.#isWorthIt(all)) return undefined;
    const jobs = Array.from(fitted(all), (raws) => this.#post(raws, depth));
    return async (hasOtherWork = () => false) => {
      for (const job of jobs) {
        await this.#waitFor(job, hasOtherWork);
        for (const slice of claims(job.claimed, job.raws.length)) {
          for (const raw of sliceOf(job.raws, slice)) raw.ahead = readAlone(raw, this.keyring, depth);
          job.open--;
        }
        await this.#waitFor(job, () => true);
        this.#jobs.delete(job.id);
        this.#spare.push(job.bytes);
      }
    };
  }

  /** Other threads read the next lists while the caller works on one. */
  async *ahead<List>(input: AsyncIterable<List>, rawsOf: (list: List) => Raw[], depth: Depth): AsyncGenerator<List> {
    const lists = input[Symbol.asyncIterator]();
    let awaited = 0;
    const after = (earlier: Promise<unknown>) => {
      awaited++;
      const next = earlier
        .then(() => lists.next())
        .then(({ done, value }) => (done ? undefined : { value, finish: this.start(rawsOf(value), depth) }));
      const arrived = () => {
        awaited--;
        this.#answered.wake();
      };
      // A failure is met in its turn, after what came before it.
      next.then(arrived, arrived);
      return next;
    };
    let last = after(Promise.resolve());
    const coming = [last];
    try {
      for (let list = await coming.shift(); list; list = await coming.shift()) {
        const lead = list.finish ? LISTS_AHEAD : 1;
        while (coming.length < lead) {
          last = after(last);
          coming.push(last);
        }
        // Input arrives only while this thread waits, and the others must not run dry.
        await list.finish?.(() => awaited > LISTS_AHEAD / 2);
        yield list.value;
      }
    } finally {
      void last.finally(() => lists.return?.()).catch(() => {});
    }
  }

  #isWorthIt(raws: Raw[]): boolean {
    if (this.threads < 2 || raws.length < 2 * SLICE_RECORDS || this.#threads?.length === 0) return false;
    if (!this.#threads) for (const { bytes } of raws) this.#seenBytes += bytes.length;
    const sample = raws.find(isSmall);
    if (this.#seenBytes < START_AFTER_BYTES || !sample || !readAlone(sample, this.keyring, "brief")) return false;
    this.#threads ??= Array.from({ length: this.threads - 1 }, () => this.#spawn());
    return true;
  }

  #spawn(): Worker {
    const thread = new Worker(new URL("./reading-thread.js", import.meta.url), {
      workerData: this.keyring.keys,
      resourceLimits: THREAD_LIMITS,
    });
    thread.on("message", ({ id, slice, readings }: SliceRead) => {
      const job = this.#jobs.get(id);
      if (!job) return;
      const read: (PackedReading | null)[] = JSON.parse(readings);
      for (const [index, raw] of sliceOf(job.raws, slice).entries()) {
        const packed = read[index];
        if (packed) raw.ahead = readingFrom(packed, raw.origin);
      }
      job.open--;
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

  #post(raws: Raw[], depth: Depth): Job {
    const bytes = this.#spare.pop() ?? new SharedArrayBuffer(BUFFER_BYTES);
    const target = new Uint8Array(bytes);
    let end = 0;
    const posted = raws.map(({ origin, receivedAt, resendable = false, bytes: own }): PostedRaw => {
      target.set(own, end);
      end += own.length;
      return [end - own.length, own.length, origin.stream, receivedAt, resendable];
    });
    const claimed = new Int32Array(new SharedArrayBuffer(4));
    const message: PostedJob = { id: ++this.#lastId, claimed, bytes, raws: JSON.stringify(posted), depth };
    const job: Job = { id: message.id, raws, bytes, claimed, open: Math.ceil(raws.length / SLICE_RECORDS) };
    this.#jobs.set(message.id, job);
    for (const thread of this.#threads ?? []) thread.postMessage(message);
    return job;
  }

  async #waitFor(job: Job, mayWait: () => boolean): Promise<void> {
    // The wait has a timer, which keeps the process alive: the threads do not.
    while (job.open > 0 && this.#threads?.length && mayWait()) await this.#answered.wait(1000);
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
