import type { Detail } from "../model/step.js";
import { DOUBLE_ATTRIBUTES, type Span, type SpanAttributes, secondsAndNanos } from "./span.js";
import { PRODUCT } from "./tables.js";

const KIND_INTERNAL = 1;
const STATUS_ERROR = 2;

/** One OTLP/JSON export request, ready for `JSON.stringify`. */
export const toOtlpJson = (spans: Span[], resource: Record<string, string>): object => ({
  resourceSpans: [
    { resource: { attributes: keyValues(resource) }, scopeSpans: [{ scope: PRODUCT, spans: spans.map(spanJson) }] },
  ],
});

const spanJson = (span: Span) => ({
  traceId: span.traceId,
  spanId: span.spanId,
  parentSpanId: span.parentSpanId,
  name: span.name,
  kind: KIND_INTERNAL,
  startTimeUnixNano: unixNano(span.startTime),
  endTimeUnixNano: unixNano(span.endTime),
  attributes: keyValues(span.attributes),
  events: span.events.map(({ name, time, attributes }) => ({
    timeUnixNano: unixNano(time),
    name,
    attributes: keyValues(attributes),
  })),
  links: span.links.map((link) => ({ ...link, attributes: keyValues(link.attributes) })),
  status: span.error === undefined ? {} : { code: STATUS_ERROR, message: span.error },
});

function unixNano(time: number): string {
  const [seconds, nanos] = secondsAndNanos(time);
  return `${seconds}${String(nanos).padStart(9, "0")}`;
}

const keyValues = (attributes: SpanAttributes) =>
  Object.entries(attributes).map(([key, value]) => ({ key, value: anyValue(key, value) }));

function anyValue(key: string, value: Detail): object {
  if (typeof value === "string") return { stringValue: value };
  if (typeof value === "boolean") return { boolValue: value };
  if (typeof value === "number")
    return DOUBLE_ATTRIBUTES.has(key) ? { doubleValue: value } : { intValue: String(value) };
  return { arrayValue: { values: value.map((stringValue) => ({ stringValue })) } };
}
