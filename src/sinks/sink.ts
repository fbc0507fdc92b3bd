import type { OcsfOptions } from "../map/ocsf.js";
import type { Event } from "../model/event.js";
import type { Log } from "../model/log.js";
import type { KafkaSettings } from "../sources/kafka/settings.js";

export type SendResult =
  /** The backend has the items, except those that it refused for good. It may not say which those were. */
  | { status: "delivered"; refused?: { count: number; reason: string; indexes?: number[] }; bookmark?: string }
  /** A passing fault: the same items are sent again after a back-off. */
  | { status: "retry"; reason: string; afterMs?: number }
  /** A fault that an operator must fix, such as a wrong token: the data is held, and an alarm is raised. */
  | { status: "hold"; reason: string }
  /** Something in the request is refused for good. It is split until the items at fault can be set aside. */
  | { status: "refused"; reason: string };

/** A backend. Cursors, batching, retries and counting belong to the delivery loop. */
export interface Sink<Item = unknown> {
  /** Names the sink's cursor in the ledger. */
  readonly name: string;
  /** The most that one `send` takes. An item above `bytes` is sent alone. */
  readonly limits: { items: number; bytes: number };
  /** The items that an event becomes here; often none. Pure: the same event always gives the same items. */
  encode(event: Event): Item[];
  /** An upper estimate of an item's size on the wire. */
  sizeOf(item: Item): number;
  /**
   * Resolves only when the backend has answered, and never rejects. `bookmark` is the one that the last recorded
   * delivery returned: with it, a sink can recognise items that it wrote before a crash. After `retry` or `hold`,
   * pass the same item objects again: a sink then leaves out those that the backend already took.
   */
  send(items: Item[], bookmark: string | undefined): Promise<SendResult>;
  /** Tries the backend without adding an event to it. Resolves with one line that says what to fix, if anything. */
  probe(): Promise<string | undefined>;
  close(): Promise<void>;
}

/** What a sink takes from the rest of the configuration. */
export interface SinkContext {
  ocsf: OcsfOptions;
  kafka: KafkaSettings;
  log: Log;
}

/** Why nothing got through this time. */
export type Setback = Extract<SendResult, { status: "retry" | "hold" }>;
