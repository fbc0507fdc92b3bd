import { ProtobufTraceSerializer } from "@opentelemetry/otlp-transformer";
import protobuf from "protobufjs";
import { asObject, isObject } from "../acs/json.js";
import { toOtlpJson } from "../map/otlp-json.js";
import { DOUBLE_ATTRIBUTES, type Span, type SpanAttributes, secondsAndNanos } from "../map/span.js";
import { PRODUCT } from "../map/tables.js";
import type { OtlpAnswer } from "./otlp-answers.js";

export interface Encoding {
  contentType: string;
  /** The most bytes that one UTF-16 unit of text, and the framing of one value, can take. */
  bytesPerChar: number;
  bytesPerValue: number;
  request(spans: Span[], resource: Record<string, string>): Buffer;
  /** Throws on a body that it cannot read. */
  readResponse(body: Uint8Array): unknown;
}

const rpc = protobuf.parse(`syntax = "proto3";
  message Status { int32 code = 1; string message = 2; repeated Any details = 3; }
  message Any { string type_url = 1; bytes value = 2; }
  message RetryInfo { Duration retry_delay = 1; }
  message Duration { uint32 seconds = 1; int32 nanos = 2; }`).root;
const decode = (type: string, bytes: Uint8Array) => rpc.lookupType(type).toObject(rpc.lookupType(type).decode(bytes));
const parseJson = (body: Uint8Array): unknown => JSON.parse(Buffer.from(body).toString());

export const JSON_ENCODING: Encoding = {
  contentType: "application/json",
  bytesPerChar: 6,
  bytesPerValue: 56,
  request: (spans, resource) => Buffer.from(JSON.stringify(toOtlpJson(spans, resource))),
  readResponse: parseJson,
};

export const PROTOBUF_ENCODING: Encoding = {
  contentType: "application/x-protobuf",
  bytesPerChar: 3,
  bytesPerValue: 24,
  request(spans, attributes) {
    const resource = { attributes };
    const finished = spans.map((span) => finishedSpan(span, resource)) as unknown as FinishedSpans;
    const { buffer, byteOffset, length } = ProtobufTraceSerializer.serializeRequest(finished) as Uint8Array;
    return restoreDoubles(Buffer.from(buffer, byteOffset, length));
  },
  readResponse: (body) => ProtobufTraceSerializer.deserializeResponse(body),
};

type FinishedSpans = Parameters<typeof ProtobufTraceSerializer.serializeRequest>[0];
const KIND_INTERNAL = 0;
const SAMPLED = 1;
const STATUS_UNSET = { code: 0 };
const STATUS_ERROR = 2;

/** The members of the SDK's `ReadableSpan` that its serialiser reads. */
function finishedSpan(span: Span, resource: object) {
  const context = { traceId: span.traceId, spanId: span.spanId, traceFlags: SAMPLED };
  return {
    name: span.name,
    kind: KIND_INTERNAL,
    spanContext: () => context,
    parentSpanContext: span.parentSpanId === undefined ? undefined : { spanId: span.parentSpanId },
    startTime: secondsAndNanos(span.startTime),
    endTime: secondsAndNanos(span.endTime),
    status: span.error === undefined ? STATUS_UNSET : { code: STATUS_ERROR, message: span.error },
    attributes: span.attributes,
    events: span.events.map(({ name, time, attributes }) => ({
      name,
      time: secondsAndNanos(time),
      attributes: withStandIns(attributes),
    })),
    links: span.links.map(({ traceId, spanId, attributes }) => ({
      context: { traceId, spanId, traceFlags: SAMPLED },
      attributes,
    })),
    resource,
    instrumentationScope: PRODUCT,
    droppedAttributesCount: 0,
    droppedEventsCount: 0,
    droppedLinksCount: 0,
  };
}

// The SDK writes every whole number as an int, so a confidence of 0 or 1 would change the attribute's type. These go
// in as infinities and are put right in the bytes. No text can match: the bytes of an infinity are not valid UTF-8.
const STAND_INS = new Map<unknown, number>([
  [0, Number.NEGATIVE_INFINITY],
  [1, Number.POSITIVE_INFINITY],
]);
const DOUBLE_BYTES = 8;
/** `KeyValue.value`, nine bytes long, holding `AnyValue.double_value`. */
const DOUBLE_VALUE_TAGS = "\x12\x09\x21";
const REPAIRS = [...DOUBLE_ATTRIBUTES].flatMap((name) =>
  [...STAND_INS].map(([value, standIn]) => {
    const bytes = Buffer.concat([Buffer.from(name + DOUBLE_VALUE_TAGS), Buffer.alloc(DOUBLE_BYTES)]);
    bytes.writeDoubleLE(standIn, bytes.length - DOUBLE_BYTES);
    return { bytes, value: Number(value) };
  }),
);

function withStandIns(attributes: SpanAttributes): SpanAttributes {
  let result = attributes;
  for (const name of DOUBLE_ATTRIBUTES) {
    const standIn = STAND_INS.get(attributes[name]);
    if (standIn !== undefined) result = { ...result, [name]: standIn };
  }
  return result;
}

function restoreDoubles(request: Buffer): Buffer {
  for (const { bytes, value } of REPAIRS) {
    for (let at = request.indexOf(bytes); at >= 0; at = request.indexOf(bytes, at + bytes.length)) {
      request.writeDoubleLE(value, at + bytes.length - DOUBLE_BYTES);
    }
  }
  return request;
}

/** The status of an answer stands even if its body cannot be read. */
function readOrIgnore<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** Undefined unless the body is an export response, which may be empty. */
export function acceptance(encoding: Encoding, body: Uint8Array): OtlpAnswer | undefined {
  const response = body.length === 0 ? {} : readOrIgnore(() => encoding.readResponse(body));
  if (!isObject(response)) return undefined;
  return { kind: "accepted", rejectedSpans: Number(asObject(response.partialSuccess).rejectedSpans ?? 0) };
}

/** The delay that the `RetryInfo` in a `google.rpc.Status` asks for, if it has one. */
export const retryDelayMs = (status: Uint8Array): number | undefined =>
  readOrIgnore(() => {
    const details: { typeUrl: string; value?: Uint8Array }[] = decode("Status", status).details ?? [];
    const info = details.find(({ typeUrl }) => typeUrl.endsWith("google.rpc.RetryInfo"));
    if (info === undefined) return undefined;
    const { seconds = 0, nanos = 0 } = decode("RetryInfo", info.value ?? new Uint8Array()).retryDelay ?? {};
    return seconds * 1000 + Math.ceil(nanos / 1e6);
  });

const BYTES_PER_PART = 320;

/** An upper estimate of a span's size in a request. */
export function sizeOf(span: Span, { bytesPerChar, bytesPerValue }: Encoding): number {
  let chars = span.error?.length ?? 0;
  let values = 0;
  const parts = [span, ...span.events, ...span.links];
  for (const { attributes } of parts) {
    for (const key in attributes) {
      const value = attributes[key];
      chars += key.length;
      values++;
      if (typeof value === "string") chars += value.length;
      else if (Array.isArray(value)) {
        for (const item of value) chars += item.length;
        values += value.length;
      }
    }
  }
  return parts.length * BYTES_PER_PART + chars * bytesPerChar + values * bytesPerValue;
}
