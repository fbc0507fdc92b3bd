import { Worker as Thread } from "node:worker_threads";
import type { Sql } from "../../ledger/database.js";
import { Refusal } from "../../sources/http/refusal.js";
import { errorOf, type FromThread, type Jobs, pack, type ToThread, troubleOf, unpack } from "./thread-messages.js";

const HEAP_MEGABYTES = 1024;
const KEEP_IDLE_MS = 60_000;

/**
 * Verifying and bundling hash every record of a session. On a thread of its own, that does not hold up ingest, can be
 * ended at any point, and cannot take the worker's memory. The thread's statements run here, in the caller's snapshot.
 */
export class EvidenceThreads {
  readonly #idle = new Map<Thread, NodeJS.Timeout>();

  async run<Name extends keyof Jobs>(job: Name, input: Jobs[Name]["input"], sql: Sql, signal: AbortSignal) {
    signal.throwIfAborted();
    const thread = this.#take();
    const send = (message: ToThread) => thread.postMessage(pack(message));
    const last = await new Promise<Exclude<FromThread, { query: number }>>((resolve, reject) => {
      signal.addEventListener("abort", () => reject(signal.reason));
      thread.on("error", reject).on("message", (bytes) => {
        const message = unpack<FromThread>(bytes);
        if (!("query" in message)) return resolve(message);
        const { query, text, values } = message;
        sql
          .query(text, values)
          .then(
            (rows) => send({ query, rows }),
            (error) => send({ query, trouble: troubleOf(error) }),
          )
          .catch(reject);
      });
      send({ job, input } as ToThread);
    }).catch(async (error) => {
      await thread.terminate();
      if (error.code !== "ERR_WORKER_OUT_OF_MEMORY") throw error;
      throw new Refusal(422, `The session needs over ${HEAP_MEGABYTES} MB. Use the command, which has no such limit.`);
    });
    this.#keep(thread);
    if ("result" in last) return last.result as Jobs[Name]["result"];
    const { status, message } = last.trouble;
    throw status === undefined ? errorOf(last.trouble) : new Refusal(status, message);
  }

  #take(): Thread {
    for (const [thread, timer] of this.#idle) {
      clearTimeout(timer);
      this.#idle.delete(thread);
      return thread.removeAllListeners("error");
    }
    const resourceLimits = { maxOldGenerationSizeMb: HEAP_MEGABYTES };
    return new Thread(new URL("./evidence-jobs.js", import.meta.url), { resourceLimits });
  }

  #keep(thread: Thread): void {
    const end = () => this.#idle.delete(thread) && thread.terminate();
    thread.removeAllListeners("message").on("error", end).unref();
    this.#idle.set(thread, setTimeout(end, KEEP_IDLE_MS).unref());
  }
}
