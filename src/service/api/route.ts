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

/** The same routes, where clients of other APIs look for them. */
const WITH_IDS_IN_PATH: Record<string, string> = {
  "/v1/session": "/v1/sessions/:session",
  "/v1/session/steps": "/v1/sessions/:session/steps",
  "/v1/verification": "/v1/sessions/:session/verification",
  "/v1/bundle": "/v1/sessions/:session/bundle",
  "/v1/step": "/v1/sessions/:session/steps/:request",
  "/v1/action": "/v1/sessions/:session/steps/:request/action",
  "/v1/content": "/v1/sessions/:session/steps/:request/content",
};

/**
 * Ids can always come in the query, as clients and proxies rewrite ".." and "%2F" in a path. An unknown parameter is refused:
 * a misspelt filter must not pass for one that matched everything.
 */
export function addGet<Input extends z.ZodObject, Answer = unknown>(
  server: FastifyInstance,
  { path, summary, right, input, answer }: Route<Input, Answer>,
  handle: (input: z.output<Input>, reply: FastifyReply) => Promise<NoInfer<Answer>>,
): void {
  const add = (url: string, parameters: FastifySchema) =>
    server.get(url, {
      config: { right },
      exposeHeadRoute: false,
      schema: { summary, ...parameters, response: { 200: answer } },
      handler: ({ query, params }, reply) => handle(Object.assign({}, query, params) as z.output<Input>, reply),
    });
  add(path, { querystring: input.strict() });
  const nested = WITH_IDS_IN_PATH[path];
  if (nested === undefined) return;
  const ids = Object.fromEntries([...nested.matchAll(/:(\w+)/g)].map(([, name]) => [name, true]));
  add(nested, { params: input.pick(ids), querystring: input.omit(ids).strict() });
}

export function noSuch(thing: "session" | "step"): never {
  throw new Refusal(404, `The ledger holds no such ${thing}.`);
}
