import type { FastifyReply, FastifyRequest } from "fastify";
import protobuf from "protobufjs";
import { isObject, type JsonObject } from "../acs/json.js";
import { parseStrict } from "../acs/strict-json.js";
import { hasAcsSpan, otlpTraces } from "../decode/otlp.js";
import { MAX_FIELDS, readOtlpProtobuf } from "../decode/otlp-protobuf.js";
import { MAX_RECORD_BYTES } from "../model/raw.js";
import { bodyOf, whole } from "../sources/http/body.js";
import type { Hold } from "../sources/http/budget.js";
import { notTooDense } from "../sources/http/density.js";
import type { Delivery } from "../sources/http/receiver.js";
import { Refusal } from "../sources/http/refusal.js";

const PROTOBUF = "application/x-protobuf";
const JSON_TYPE = "application/json";
export const OTLP_TYPES = [PROTOBUF, JSON_TYPE];
/** Field 2 of `google.rpc.Status`, length-delimited. */
const STATUS_MESSAGE_TAG = 0x12;

const mediaType = ({ headers }: FastifyRequest) => headers["content-type"]?.split(";")[0]?.trim().toLowerCase();

/** An export request is one record. One with no ACS span is accepted and not stored, which also ends any loop. */
export async function readTraces(request: FastifyRequest, hold: Hold): Promise<Delivery> {
  const type = mediaType(request);
  if (type !== PROTOBUF && type !== JSON_TYPE) {
    throw new Refusal(415, `The Content-Type must be ${PROTOBUF} or ${JSON_TYPE}.`);
  }
  const body = bodyOf(request.raw, MAX_RECORD_BYTES, hold);
  const bytes = await whole(type === PROTOBUF ? body : notTooDense(body));
  const traces = type === PROTOBUF ? readOtlpProtobuf(bytes) : fromOtlpJson(bytes);
  if (traces === "too_many_fields") throw new Refusal(413, `The request has over ${MAX_FIELDS} fields.`);
  if (traces === "damaged") throw new Refusal(400, "The body is not an OTLP trace export request.");
  const encoding = type === PROTOBUF ? "otlp_protobuf" : undefined;
  return { records: hasAcsSpan(traces) ? [{ bytes, encoding }] : [] };
}

function fromOtlpJson(bytes: Buffer): JsonObject | "damaged" {
  const parsed = parseStrict(bytes);
  if ("problem" in parsed || !isObject(parsed.value)) return "damaged";
  // Records that were posted to the wrong path must not be taken for an empty export.
  return otlpTraces.recognises(parsed.value) || Object.keys(parsed.value).length === 0 ? parsed.value : "damaged";
}

/** An empty export response, or with `message` a `google.rpc.Status`, in the request's encoding. */
export function answerOtlp(reply: FastifyReply, message?: string): FastifyReply {
  const [type, body] =
    mediaType(reply.request) === PROTOBUF
      ? [
          PROTOBUF,
          message === undefined ? "" : protobuf.Writer.create().uint32(STATUS_MESSAGE_TAG).string(message).finish(),
        ]
      : [JSON_TYPE, JSON.stringify({ message })];
  // As bytes, so that no charset is added: some exporters compare the whole header.
  return reply.type(type).send(Buffer.from(body));
}
