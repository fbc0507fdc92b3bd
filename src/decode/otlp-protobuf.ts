import { createRequire } from "node:module";
import { asArray, asObject, type JsonObject } from "../acs/json.js";

// The fields that the decoder reads, under OTLP's numbers. No message contains itself, so a body cannot nest deeply.
const SCHEMA = `syntax = "proto3";
  message ExportRequest { repeated ResourceSpans resource_spans = 1; }
  message ResourceSpans { repeated ScopeSpans scope_spans = 2; }
  message ScopeSpans { Scope scope = 1; repeated Span spans = 2; }
  message Scope { string name = 1; }
  message Span {
    bytes span_id = 2; string name = 5; fixed64 start_time_unix_nano = 7; fixed64 end_time_unix_nano = 8;
    repeated KeyValue attributes = 9; repeated Event events = 11;
  }
  message Event { fixed64 time_unix_nano = 1; string name = 2; repeated KeyValue attributes = 3; }
  message KeyValue { string key = 1; Value value = 2; }
  message Value { oneof value {
    string string_value = 1; bool bool_value = 2; int64 int_value = 3; double double_value = 4; List array_value = 5;
  } }
  message List { repeated Item values = 1; }
  message Item { oneof value {
    string string_value = 1; bool bool_value = 2; int64 int_value = 3; double double_value = 4;
  } }`;

/** A field can take two bytes to send and a hundred times that in memory. An attribute is four fields. */
export const MAX_FIELDS = 1_000_000;

class TooManyFields extends Error {}

function loadDecoder(): (bytes: Buffer) => JsonObject {
  const protobuf: typeof import("protobufjs") = createRequire(import.meta.url)("protobufjs");
  const type = protobuf.parse(SCHEMA).root.lookupType("ExportRequest");

  class BoundedReader extends protobuf.BufferReader {
    /** Each field has a tag, and most have a length. */
    #numbersLeft = 2 * MAX_FIELDS;

    override uint32(): number {
      if (this.#numbersLeft-- === 0) throw new TooManyFields();
      return super.uint32();
    }
  }
  return (bytes) => type.toObject(type.decode(new BoundedReader(bytes)), { longs: String, bytes: String });
}

let decoder: ReturnType<typeof loadDecoder> | undefined;

/** What `otlpTraces` reads of a protobuf export request, in OTLP/JSON's form. Undefined if it cannot be read. */
export function fromOtlpProtobuf(bytes: Buffer): JsonObject | undefined {
  const request = readOtlpProtobuf(bytes);
  return typeof request === "string" ? undefined : request;
}

export function readOtlpProtobuf(bytes: Buffer): JsonObject | "damaged" | "too_many_fields" {
  decoder ??= loadDecoder();
  let request: JsonObject;
  try {
    request = decoder(bytes);
  } catch (error) {
    return error instanceof TooManyFields ? "too_many_fields" : "damaged";
  }
  const spans = asArray(request.resourceSpans)
    .flatMap((resource) => asArray(asObject(resource).scopeSpans))
    .flatMap((scope) => asArray(asObject(scope).spans));
  for (const span of spans.map(asObject)) {
    if (typeof span.spanId === "string") span.spanId = Buffer.from(span.spanId, "base64").toString("hex");
  }
  return request;
}
