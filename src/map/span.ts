import { sha256Hex } from "../acs/chain.js";
import { ROOT_SPAN } from "../model/event.js";
import type { Detail } from "../model/step.js";
import { otelTable } from "./tables.js";

export type SpanAttributes = Record<string, Detail>;

export interface SpanEvent {
  name: string;
  time: number;
  attributes: SpanAttributes;
}

export interface SpanLink {
  traceId: string;
  spanId: string;
  attributes: SpanAttributes;
}

/** A finished span of kind INTERNAL. Ids are lowercase hex and times are epoch milliseconds. */
export interface Span {
  traceId: string;
  spanId: string;
  parentSpanId?: string;
  name: string;
  startTime: number;
  endTime: number;
  attributes: SpanAttributes;
  events: SpanEvent[];
  links: SpanLink[];
  /** The message of an error status. Absent when the status is unset. */
  error?: string;
}

/** Attributes of span events that are doubles even when their value is whole. Every other number is an integer. */
export const DOUBLE_ATTRIBUTES: ReadonlySet<string> = new Set(
  Object.entries(otelTable.decision.attributes).flatMap(([name, { type }]) => (type === "double" ? [name] : [])),
);

export function secondsAndNanos(time: number): [seconds: number, nanos: number] {
  return [Math.floor(time / 1000), Math.floor((time % 1000) * 1e6)];
}

const UUID = /^[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}$/i;
const NIL_UUID = "00000000-0000-0000-0000-000000000000";

export const traceIdOf = (sessionId: string): string =>
  UUID.test(sessionId) && sessionId !== NIL_UUID
    ? sessionId.replaceAll("-", "").toLowerCase()
    : sha256Hex(`acs.trace:${sessionId}`).slice(0, 32);

/** From the session id's exact spelling, so two spellings of one UUID share a trace but no span. */
export const spanIdOf = (sessionId: string, place: string): string =>
  sha256Hex(place === ROOT_SPAN ? `acs.session:${sessionId}` : `acs.span:${sessionId}\0${place}`).slice(0, 16);
