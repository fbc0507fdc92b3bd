import type { FastifyError, FastifyReply } from "fastify";
import type { Log } from "../model/log.js";
import { Refusal } from "../sources/http/refusal.js";

/** Sets the status and headers for an error, and gives the text to send. Only our own refusals' text is safe to show. */
export function refuse(error: FastifyError | Refusal, reply: FastifyReply, log: Log): string {
  const { status, message, retryAfterSeconds } = asRefusal(error, log);
  reply.code(status);
  if (retryAfterSeconds !== undefined) reply.header("retry-after", retryAfterSeconds);
  if (status === 401) reply.header("www-authenticate", "Bearer");
  return message;
}

function asRefusal(error: FastifyError | Refusal, log: Log): Refusal {
  if (error instanceof Refusal) return error;
  if (error.statusCode !== undefined && error.statusCode < 500) {
    return new Refusal(error.statusCode, "The request's address or headers are not valid.");
  }
  log.error(`An HTTP request raised ${error.name}. Please report this.`);
  // Not 500, after which OTLP senders drop their data.
  return new Refusal(503, "The request failed. Send it again.", 5);
}
