import type { FastifyInstance, FastifyRequest } from "fastify";
import { z } from "zod";
import type { Log } from "../model/log.js";
import { bodyOf, MAX_BODY_BYTES, recordsOf, whole } from "../sources/http/body.js";
import { PARCELS_PATH, unpackParcel } from "../sources/http/parcel.js";
import type { Receiver } from "../sources/http/receiver.js";
import { NEEDS_SERVER, Refusal } from "../sources/http/refusal.js";
import { bytesAs } from "./api/openapi.js";
import { refuse } from "./refusals.js";
import { answerOtlp, OTLP_TYPES, readTraces } from "./traces.js";

const senderOf = ({ holder }: FastifyRequest) => `http:${holder.name}`;

const committed = { 200: z.object({ records: z.int() }).describe("Every record is committed") };

/** With no `receiver`, the routes only say why they are closed. */
export function addIntakeRoutes(routes: FastifyInstance, receiver: Receiver | undefined, log: Log): void {
  // The handlers read bodies themselves: the bytes as sent are the evidence, and each one counts against the budget.
  routes.removeAllContentTypeParsers();
  routes.addContentTypeParser("*", (_request, _body, done) => done(null));

  const receive = (request: FastifyRequest, read: Parameters<Receiver["receive"]>[1]) =>
    receiver ? receiver.receive(senderOf(request), read) : Promise.reject(new Refusal(501, NEEDS_SERVER));

  routes.post("/v1/records", {
    schema: {
      summary: "Store JSON Lines in any known format",
      consumes: ["application/x-ndjson"],
      response: committed,
    },
    handler: async (request) => ({
      records: await receive(request, async (hold) => ({
        records: await recordsOf(bodyOf(request.raw, MAX_BODY_BYTES, hold), hold),
      })),
    }),
  });

  routes.post(PARCELS_PATH, {
    schema: { summary: "Store what `ship --to` sends", consumes: ["application/octet-stream"], response: committed },
    handler: async (request) => ({
      records: await receive(request, async (hold) =>
        unpackParcel(await whole(bodyOf(request.raw, MAX_BODY_BYTES, hold)), senderOf(request)),
      ),
    }),
  });

  routes.post("/v1/traces", {
    schema: {
      summary: "Store an OTLP/HTTP trace export request",
      consumes: OTLP_TYPES,
      response: {
        200: bytesAs(OTLP_TYPES, "An empty export response"),
        default: bytesAs(OTLP_TYPES, "A google.rpc.Status"),
      },
    },
    errorHandler: (error, _request, reply) => answerOtlp(reply, refuse(error, reply, log)),
    handler: async (request, reply) => {
      await receive(request, (hold) => readTraces(request, hold));
      return answerOtlp(reply);
    },
  });
}
