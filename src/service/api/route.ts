import type { FastifyContextConfig, FastifyInstance, FastifyReply, FastifySchema } from "fastify";
import type { z } from "zod";
import { Refusal } from "../../sources/http/refusal.js";
import type { bytesAs } from "./openapi.js";

interface Route<Input, Answer> extends Required<Pick<FastifyContextConfig, "right">> {
  path: string;
  summary: string;
  input: Input;
  answer: z.ZodType<Answer> | ReturnType<typeof bytesAs>;
}

/**
 * Ids come as parameters, since clients and proxies rewrite ".." and "%2F" in a path. An unknown parameter is refused:
 * a misspelt filter must not pass for one that matched everything.
 */
export function addGet<Input extends z.ZodObject, Answer = unknown>(
  server: FastifyInstance,
  { path, summary, right, input, answer }: Route<Input, Answer>,
  handle: (input: z.output<Input>, reply: FastifyReply) => Promise<NoInfer<Answer>>,
): void {
  const schema: FastifySchema = { summary, querystring: input.strict(), response: { 200: answer } };
  server.get(path, {
    config: { right },
    exposeHeadRoute: false,
    schema,
    handler: (request, reply) => handle(request.query as z.output<Input>, reply),
  });
}

export function noSuch(thing: "session" | "step"): never {
  throw new Refusal(404, `The ledger holds no such ${thing}.`);
}
