import { hash } from "node:crypto";
import { type Event, isSessionEvent } from "../model/event.js";

/** Takes an erased event's place, so that the sinks' cursors stay right and the batch's other events can be checked. */
export interface ErasedEvent {
  kind: "erased";
  sessionId: string;
  digest: string;
}

export type StoredEvent = Event | ErasedEvent;

/** The session that an event is erased with. A notice about a session is not, and stays. */
export const ownerOf = (event: StoredEvent): string | undefined =>
  event.kind === "erased" || isSessionEvent(event) ? event.sessionId : undefined;

const digestOf = (text: string) => hash("sha256", text, "base64url");

/** What a leaf commits to. It is the same after an erasure, and tells whose each erased event was. */
export function eventDigests(events: StoredEvent[], texts = events.map((event) => JSON.stringify(event))): string {
  const pairs = events.map((event, index) => [
    ownerOf(event) ?? null,
    event.kind === "erased" ? event.digest : digestOf(texts[index] ?? ""),
  ]);
  return hash("sha256", JSON.stringify(pairs), "hex");
}

/** Undefined if none of the events is of these sessions. */
export function withoutSessions(events: StoredEvent[], sessionIds: ReadonlySet<string>): StoredEvent[] | undefined {
  const kept = events.map((event): StoredEvent => {
    const sessionId = ownerOf(event);
    if (event.kind === "erased" || sessionId === undefined || !sessionIds.has(sessionId)) return event;
    return { kind: "erased", sessionId, digest: digestOf(JSON.stringify(event)) };
  });
  return kept.some((event, index) => event !== events[index]) ? kept : undefined;
}
