import { createRequire } from "node:module";
import type { Type } from "protobufjs";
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

let exportRequest: Type | undefined;

function loadSchema(): Type {
  const protobuf: typeof import("protobufjs") = createRequire(import.meta.url)("protobufjs");
  return protobuf.parse(SCHEMA).root.lookupType("ExportRequest");
}

/** What `otlpTraces` reads of a protobuf export request, in OTLP/JSON's form. Undefined if the bytes are not one. */
export function fromOtlpProtobuf(bytes: Buffer): JsonObject | undefined {
  exportRequest ??= loadSchema();
  let request: JsonObject;
  try {
    request = exportRequest.toObject(exportRequest.decode(bytes), { longs: String, bytes: String, arrays: true });
  } catch {
    return undefined;
  }
  const spans = asArray(request.resourceSpans)
    .flatMap((resource) => asArray(asObject(resource).scopeSpans))
    .flatMap((scope) => asArray(asObject(scope).spans));
  for (const span of spans.map(asObject)) {
    if (typeof span.spanId === "string") span.spanId = Buffer.from(span.spanId, "base64").toString("hex");
  }
  return request;
}
