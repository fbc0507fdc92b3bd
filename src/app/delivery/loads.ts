import type { Position, SetAside } from "../../ledger/cursors.js";
import type { Database } from "../../ledger/database.js";
import type { Event } from "../../model/event.js";
import { label } from "../../model/text.js";
import type { ConfiguredSink } from "../../sinks/policy.js";
import { withContent } from "./content.js";

/** An event and its place in the ledger. */
export interface Entry extends Position {
  /** Undefined if it was erased or has expired. It then counts as filtered. */
  body: Event | undefined;
}

/** One event's items. They are sent, counted and set aside together. */
export interface Parcel extends Position {
  items: unknown[];
}

/** What one request carries, and what became of the events in between. */
export interface Load {
  parcels: Parcel[];
  filtered: number;
  unencodable: SetAside[];
  /** The first entry that did not fit. Absent on the last load. */
  next?: Position;
}

/** Bounds the content that is in memory at once. */
const CONTENT_BYTES_AT_ONCE = 16 * 1024 * 1024;
/** Each lookup of content opens nearly every block of a batch, and holds its answers. */
const EVENTS_AT_ONCE = 1024;

export const entriesOf = (batches: Entry["body"][][], first: Position): Entry[] =>
  batches.flatMap((events, offset) =>
    events.map((body, event) => ({ seq: first.seq + offset, event, body })).slice(offset === 0 ? first.event : 0),
  );

export function setAside(first: Position, last: Position, count: number, reason: string): SetAside {
  const { seq, event } = first;
  return { seq, event, last_seq: last.seq, last_event: last.event, count, reason: label(reason, 1024) };
}

const emptyLoad = (): Load => ({ parcels: [], filtered: 0, unencodable: [] });

/** Filters and encodes entries, and cuts them into loads within the sink's limits. Always gives a last load. */
export async function* loadsOf(entries: Entry[], sink: ConfiguredSink, database: Database): AsyncGenerator<Load> {
  const { limits, policy: { content } = {} } = sink;
  const step = Math.min(
    EVENTS_AT_ONCE,
    content?.mode === "include" ? Math.ceil(CONTENT_BYTES_AT_ONCE / content.maxBytes) : EVENTS_AT_ONCE,
  );
  let load = emptyLoad();
  let used = { items: 0, bytes: 0 };
  for (let start = 0; start < entries.length; start += step) {
    const some = entries.slice(start, start + step);
    const views = await viewsOf(some, sink, database);
    for (const [index, { seq, event }] of some.entries()) {
      const encoded = encode(views[index], sink);
      if (encoded instanceof Error) {
        // The error's message could quote the event.
        const reason = `Encoding the event raised ${encoded.name}. Please report this.`;
        load.unencodable.push(setAside({ seq, event }, { seq, event }, 1, reason));
        continue;
      }
      const { items, bytes } = encoded;
      if (items.length === 0) {
        load.filtered++;
        continue;
      }
      if (used.items > 0 && (used.items + items.length > limits.items || used.bytes + bytes > limits.bytes)) {
        yield { ...load, next: { seq, event } };
        load = emptyLoad();
        used = { items: 0, bytes: 0 };
      }
      load.parcels.push({ seq, event, items });
      used.items += items.length;
      used.bytes += bytes;
    }
  }
  yield load;
}

type View = Event | Error | undefined;
const isEvent = (view: View): view is Event => view !== undefined && !(view instanceof Error);

async function viewsOf(entries: Entry[], { policy = {} }: ConfiguredSink, database: Database): Promise<View[]> {
  const { filter, content } = policy;
  const views = entries.map(({ body }) => (body && filter ? attempt(() => filter(body)) : body));
  if (!content) return views;
  const filled = (await withContent(database, views.filter(isEvent), content)).values();
  return views.map((view) => (isEvent(view) ? filled.next().value : view));
}

function encode(view: View, sink: ConfiguredSink): { items: unknown[]; bytes: number } | Error {
  if (!isEvent(view)) return view ?? { items: [], bytes: 0 };
  return attempt(() => {
    const items = sink.encode(view);
    return { items, bytes: items.reduce<number>((sum, item) => sum + sink.sizeOf(item), 0) };
  });
}

function attempt<Result>(work: () => Result): Result | Error {
  try {
    return work();
  } catch (error) {
    return error instanceof Error ? error : new Error();
  }
}
