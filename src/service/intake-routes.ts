import type { FastifyInstance, FastifyRequest } from "fastify";
import type { Log } from "../model/log.js";
import { bodyOf, MAX_BODY_BYTES, recordsOf, whole } from "../sources/http/body.js";
import { PARCELS_PATH, unpackParcel } from "../sources/http/parcel.js";
import type { Receiver } from "../sources/http/receiver.js";
import { NEEDS_SERVER, Refusal } from "../sources/http/refusal.js";
import type { Access } from "./access.js";
import { refuse } from "./refusals.js";
import { answerOtlp, readTraces } from "./traces.js";

const RECORDS_PATH = "/v1/records";
const TRACES_PATH = "/v1/traces";

const senderOf = ({ holder }: FastifyRequest) => `http:${holder.name}`;

/** With no `receiver`, the routes only say why they are closed. */
export const intakeRoutes =
  (receiver: Receiver | undefined, access: Access, log: Log) => async (routes: FastifyInstance) => {
    // The handlers read bodies themselves: the bytes as sent are the evidence, and each one counts against the budget.
    routes.removeAllContentTypeParsers();
    routes.addContentTypeParser("*", (_request, _body, done) => done(null));

    if (receiver === undefined) {
      for (const path of [RECORDS_PATH, PARCELS_PATH, TRACES_PATH]) {
        routes.post(path, () => Promise.reject(new Refusal(501, NEEDS_SERVER)));
      }
      return;
    }
    routes.addHook("onRequest", access("ingest"));

    routes.post(RECORDS_PATH, async (request) => ({
      records: await receiver.receive(senderOf(request), async (hold) => ({
        records: await recordsOf(bodyOf(request.raw, MAX_BODY_BYTES, hold), hold),
      })),
    }));

    routes.post(PARCELS_PATH, async (request) => ({
      records: await receiver.receive(senderOf(request), async (hold) =>
        unpackParcel(await whole(bodyOf(request.raw, MAX_BODY_BYTES, hold)), senderOf(request)),
      ),
    }));

    routes.post(TRACES_PATH, {
      errorHandler: (error, _request, reply) => answerOtlp(reply, refuse(error, reply, log)),
      handler: async (request, reply) => {
        await receiver.receive(senderOf(request), (hold) => readTraces(request, hold));
        return answerOtlp(reply);
      },
    });
  };
