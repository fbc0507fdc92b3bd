import type { FastifyReply } from "fastify";
import { pause } from "../../app/waking.js";
import { type Database, isBadData, sqlState } from "../../ledger/database.js";
import { QUERY_CANCELED, stoppable } from "../../ledger/stoppable.js";
import { UserError } from "../../model/errors.js";
import type { Log } from "../../model/log.js";
import { Refusal } from "../../sources/http/refusal.js";
import type { HttpSettings } from "../../sources/http/settings.js";
import { Lane } from "./lane.js";

const WAITING_QUERIES = 256;
const EVIDENCE_AT_ONCE = 2;
const WAITING_EVIDENCE = 16;
/** The embedded store has one connection, so ingest waits for as long as a read takes. */
const EMBEDDED_LIMIT_SECONDS = 30;
/** After a read that kept the embedded store for longer, its lane leaves the store alone for as long again. */
const LONG_READ_MS = 1000;

/** `signal` is aborted, and reads of `database` end, when the client goes or the time is up. */
export type Job<Result> = (database: Database, signal: AbortSignal) => Promise<Result>;

/** Aborted when the answer has been sent, or can no longer be. */
export function whenClosed({ raw: response, request: { socket } }: FastifyReply): AbortSignal {
  const closed = new AbortController();
  const abort = () => {
    socket.off("close", abort);
    closed.abort(new Refusal(499, "The client has gone."));
  };
  response.once("close", abort);
  // An answer that waits behind another on its connection is not told when that closes.
  socket.setMaxListeners(0).once("close", abort);
  if (socket.destroyed) abort();
  return closed.signal;
}

/** Bounds what readers take of a worker. On a server, `database` is a pool that ingest and anchoring do not use. */
export class Reads {
  readonly #kinds;

  constructor(
    private readonly database: Database,
    settings: HttpSettings,
    private readonly log: Log,
  ) {
    const kind = (width: number, waiting: number, seconds: number, advice: string) => ({
      lane: new Lane(database.embedded ? 1 : width, waiting),
      seconds: database.embedded ? Math.min(seconds, EMBEDDED_LIMIT_SECONDS) : seconds,
      advice,
    });
    this.#kinds = {
      query: kind(settings.max_queries, WAITING_QUERIES, settings.query_timeout_seconds, "Ask for less"),
      evidence: kind(EVIDENCE_AT_ONCE, WAITING_EVIDENCE, settings.evidence_timeout_seconds, "Use the command"),
    };
  }

  /** Rejects with a refusal, and on time, whatever the job does. The job keeps its place until it has really ended. */
  async run<Result>(kind: "query" | "evidence", reply: FastifyReply, job: Job<Result>) {
    const { lane, seconds, advice } = this.#kinds[kind];
    const limitMs = seconds * 1000;
    const tooSlow = new Refusal(504, `There was no answer within ${seconds} s. ${advice}, or try again later.`);
    const stopping = new AbortController();
    const { signal } = stopping;
    const timer = setTimeout(() => stopping.abort(tooSlow), limitMs);
    const closed = whenClosed(reply);
    closed.addEventListener("abort", () => stopping.abort(closed.reason));
    try {
      closed.throwIfAborted();
      const leave = await lane.enter(signal);
      const startedAt = performance.now();
      return await new Promise<Result>((resolve, reject) => {
        signal.addEventListener("abort", () => reject(signal.reason));
        job(stoppable(this.database, { signal, limitMs }), signal)
          .then(resolve, reject)
          .then(() => this.#rest(performance.now() - startedAt))
          .then(leave);
      });
    } catch (error) {
      throw sqlState(error) === QUERY_CANCELED ? tooSlow : this.#asRefusal(error);
    } finally {
      clearTimeout(timer);
    }
  }

  #rest = (tookMs: number) => (this.database.embedded && tookMs > LONG_READ_MS ? pause(tookMs) : undefined);

  #asRefusal(error: unknown): Refusal {
    if (error instanceof Refusal) return error;
    if (isBadData(error)) return new Refusal(400, "A parameter holds a value that the database cannot take.");
    if (error instanceof UserError) {
      this.log.error(error.message);
      return new Refusal(503, "The worker cannot do this as it is set up. Its log says why.");
    }
    // Any other message can quote a row.
    const { name, code = "" }: Partial<NodeJS.ErrnoException> = error instanceof Error ? error : {};
    this.log.warn(`A read for the API failed: ${name} ${code}`);
    return new Refusal(503, "The ledger cannot answer now. Send the request again.", 5);
  }
}
