import swagger, { type SwaggerTransform } from "@fastify/swagger";
import type { FastifyInstance } from "fastify";
import { jsonSchemaTransform } from "fastify-type-provider-zod";
import { z } from "zod";
import { PRODUCT } from "../../map/tables.js";
import { errorAnswer } from "../../model/answers/access.js";
import { Refusal } from "../../sources/http/refusal.js";

/** A response that the handler encodes itself. */
export const bytesAs = (types: string[], description: string) => ({
  description,
  content: Object.fromEntries(types.map((type) => [type, { schema: z.unknown() }])),
});

/** Makes the zod schemas of the routes that follow check their parameters, and describe them at /v1/openapi.json. */
export async function useSchemas(server: FastifyInstance, publicUrl: string | undefined): Promise<void> {
  server.setValidatorCompiler<z.ZodObject>(({ schema }) => (given) => {
    const { data: value, error } = schema.safeParse(given);
    return error ? { error: new Refusal(400, complaint(schema, error)) } : { value };
  });
  // Answers are not checked: a row that was tampered with is what an investigator needs to see.
  server.setSerializerCompiler(() => (answer) => JSON.stringify(answer));
  await server.register(swagger, {
    openapi: {
      openapi: "3.1.0",
      info: { title: PRODUCT.name, version: PRODUCT.version },
      servers: [{ url: publicUrl?.slice(0, -1) ?? "/" }],
      components: { securitySchemes: { token: { type: "http", scheme: "bearer" } } },
    },
    transform: describe,
  });
  server.get("/v1/openapi.json", {
    config: { right: "any" },
    schema: { summary: "This document", response: { 200: z.looseObject({ openapi: z.string() }) } },
    handler: async () => server.swagger(),
  });
}

/** Quotes nothing that was sent, not even a name: it may be a token in the wrong place. */
function complaint({ shape }: z.ZodObject, { issues: [issue] }: z.ZodError): string {
  if (issue?.code === "unrecognized_keys") {
    return `A parameter is not known. This route takes: ${Object.keys(shape).join(", ") || "none"}.`;
  }
  return `${issue?.path.length ? `The parameter ${String(issue.path[0])}` : "A parameter"} is not valid: ${issue?.message}.`;
}

const describe: SwaggerTransform = (context) => {
  const { schema: own, url, route } = context;
  if (!own?.summary) return { url, schema: { hide: true } };
  const right = route.config?.right ?? "";
  const response = { default: errorAnswer.describe("A refusal"), ...(own.response as object) };
  const { schema } = jsonSchemaTransform({ ...context, schema: { ...own, response } });
  return {
    url,
    schema: {
      ...schema,
      operationId: url
        .replace(/^\/v1\/|\.json$/g, "")
        .replaceAll("/:", "_by_")
        .replaceAll("/", "_"),
      tags: [right],
      security: [{ token: right === "any" ? [] : [right] }],
      // As a route's own schema, it would have Fastify parse the body.
      ...(own.consumes && { body: { type: "string", format: "binary" } }),
    },
  };
};
