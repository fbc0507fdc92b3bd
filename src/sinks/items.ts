import { type OcsfOptions, toOcsf } from "../map/ocsf.js";
import type { Event } from "../model/event.js";
import type { SendResult } from "./sink.js";

/** An item that is JSON text. It is an object, so that `Settled` can tell it from an equal one. */
export interface TextItem {
  text: string;
  /** With the separator that follows it in a request. */
  bytes: number;
}

export const textItem = (text: string): TextItem => ({ text, bytes: Buffer.byteLength(text) + 1 });

/** The first items that fit in `limit` bytes, and at least one. */
export function leading<Item extends TextItem>(items: Item[], limit: number): Item[] {
  let bytes = 0;
  const end = items.findIndex((item) => {
    bytes += item.bytes;
    return bytes > limit;
  });
  return end < 0 ? items : items.slice(0, Math.max(end, 1));
}

/**
 * Remembers which items of an unfinished delivery the backend has taken or refused, so that the next attempt sends
 * only the others. Losing this memory costs duplicates, never events.
 */
export class Settled<Item extends object> {
  readonly #refusals = new WeakMap<Item, string | undefined>();

  take(items: Item[]): void {
    for (const item of items) this.#refusals.set(item, undefined);
  }

  refuse(item: Item, reason: string): void {
    this.#refusals.set(item, reason);
  }

  unsettled(items: Item[]): Item[] {
    return items.filter((item) => !this.#refusals.has(item));
  }

  /** The result for items that are all settled. They are forgotten, so that they can be sent again on purpose. */
  conclude(items: Item[]): SendResult {
    const indexes: number[] = [];
    const reasons = new Set<string>();
    for (const [index, item] of items.entries()) {
      const reason = this.#refusals.get(item);
      if (reason === undefined) continue;
      indexes.push(index);
      reasons.add(reason);
    }
    for (const item of items) this.#refusals.delete(item);
    if (indexes.length === 0) return { status: "delivered" };
    return { status: "delivered", refused: { count: indexes.length, reason: [...reasons].join("; "), indexes } };
  }
}

/** The members of every OCSF event that sinks route by. */
export interface Ocsf {
  time: number;
  class_uid: number;
  severity_id: number;
  is_alert?: boolean;
  metadata: { uid: string; event_code: string };
  actor?: { user?: { uid?: string } };
  evidences?: { ai_agent?: { uid?: string } }[];
  unmapped?: { acs?: Record<string, unknown> };
}

export const ocsfOf = (event: Event, options: OcsfOptions) => toOcsf(event, options) as unknown as Ocsf[];
